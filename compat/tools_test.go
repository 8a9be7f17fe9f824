//go:build compat

package compat

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/steledb/stele"
	"github.com/steledb/stele/internal/model/document/bson"
)

// offlineShell keeps mongosh from contacting anything but the server.
const offlineShell = `{"enableTelemetry": false, "telemetryEndpoint": "", "updateURL": "", "snippetIndexSourceURLs": ""}`

func TestMongosh(t *testing.T) {
	inEachPresentation(t, func(t *testing.T, uri string) {
		home := t.TempDir()
		settings := filepath.Join(home, ".mongodb", "mongosh")
		check(t, os.MkdirAll(settings, 0o700))
		check(t, os.WriteFile(filepath.Join(settings, "config"), []byte(offlineShell), 0o600))
		// With --shell it greets and prompts as it does for a person, until its input ends.
		stdout, stderr, err := attempt(t, []string{"HOME=" + home}, "mongosh", withDatabase(t, uri, "shelf"), "--shell",
			"--eval", `load("node/shell.js")`, "--eval", "show dbs")
		for _, want := range []string{`Using MongoDB:\s+8\.0`, `(?m)^passed$`, `(?m)^shelf +[\d.]+ \w*B$`, `\[.*(mongos|primary)\] shelf>`} {
			if err != nil || !regexp.MustCompile(want).MatchString(stdout) {
				t.Fatalf("mongosh ended with %v, want %s in:\n%s%s", err, want, stdout, stderr)
			}
		}
	})
}

func TestMongoexport(t *testing.T) {
	export := func(t *testing.T, uri string) string {
		importEarthquakes(t, uri)
		return output(t, "mongoexport", "--uri", withDatabase(t, uri, "usgs"), "--collection", "quakes", "--type", "csv",
			"--fields", "id,properties.mag,properties.felt,geometry", "--query", `{"properties.type": "earthquake"}`, "--sort", `{"id": 1}`)
	}
	want := export(t, startMongod(t))
	if !strings.Contains(want, "\nci37868143,2,") {
		t.Fatalf("mongod's export lacks a row:\n%s", want)
	}
	inEachPresentation(t, func(t *testing.T, uri string) { sameLines(t, "mongoexport", want, export(t, uri)) })
}

func TestMongostat(t *testing.T) {
	inEachPresentation(t, func(t *testing.T, uri string) {
		connect(t, uri, "test").fill("c", bson.Empty, bson.Empty, bson.Empty)
		var hosts map[string]map[string]string
		report := output(t, "mongostat", "--uri", uri, "--rowcount", "1", "--json", "-O", "opcounters.insert=inserted")
		check(t, json.Unmarshal([]byte(report), &hosts))
		if len(hosts) != 1 {
			t.Fatalf("want one host in %s", report)
		}
		for _, row := range hosts {
			for _, column := range []string{"conn", "res", "net_in", "net_out"} {
				if !strings.ContainsAny(row[column], "123456789") {
					t.Errorf("want a figure for %s in %s", column, report)
				}
			}
			if row["inserted"] != "3" {
				t.Errorf("want three inserts in %s", report)
			}
		}
	})
}

// TestToolsThatCannotWork wants a failure that gives the cause, and no dump that only seems whole.
func TestToolsThatCannotWork(t *testing.T) {
	inEachPresentation(t, func(t *testing.T, uri string) {
		connect(t, uri, "test").fill("c", bson.Empty)
		for _, tool := range []struct {
			name, cause string
			args        []string
		}{
			{"mongodump", `--oplog option when dumping from a mongos|oplog.* is not supported`, []string{"--oplog", "--out", t.TempDir()}},
			{"mongotop", `cannot run mongotop against a mongos|top is not supported`, []string{"--rowcount", "1"}},
		} {
			_, stderr, err := attempt(t, nil, tool.name, append(tool.args, "--uri", uri)...)
			if err == nil || !regexp.MustCompile(tool.cause).MatchString(stderr) {
				t.Errorf("%s ended with %v, want %s in:\n%s", tool.name, err, tool.cause, stderr)
			}
		}
	})
}

func TestGridFS(t *testing.T) {
	const fileBytes = 100 << 20
	db := connect(t, startStele(t, stele.Options{Dir: t.TempDir()}), "files")
	bucket, sent, received := db.GridFSBucket(), sha256.New(), sha256.New()
	id, err := bucket.UploadFromStream(t.Context(), "noise", io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{}), fileBytes), sent))
	check(t, err)
	size, err := bucket.DownloadToStreamByName(t.Context(), "noise", received)
	check(t, err)
	if size != fileBytes || !bytes.Equal(sent.Sum(nil), received.Sum(nil)) {
		t.Errorf("the file came back changed, with %d bytes", size)
	}
	check(t, bucket.Delete(t.Context(), id))
	if left := db.must("count", "fs.chunks").Get("n").AsInt(); left != 0 {
		t.Errorf("%d chunks outlive their file", left)
	}
}

func TestCompressors(t *testing.T) {
	uri := startStele(t, stele.Options{})
	for _, name := range []string{"snappy", "zlib", "zstd"} {
		t.Run(name, func(t *testing.T) {
			var traffic meter
			client, err := mongo.Connect(options.Client().ApplyURI(uri).SetCompressors([]string{name}).SetDialer(&traffic))
			check(t, err)
			defer func() { check(t, client.Disconnect(t.Context())) }()
			db := database{t, client.Database(name)}
			doc := bson.D("_id", 1, "text", strings.Repeat("all work and no play ", 100_000))
			db.fill("c", doc)
			if found := firstBatch(db.must("find", "c")); len(found) != 1 || !bytes.Equal(found[0], doc) {
				t.Error("the document came back changed")
			}
			if moved := traffic.Load(); moved == 0 || int(moved) > len(doc)/2 {
				t.Errorf("%d bytes carried a document of %d there and back", moved, len(doc))
			}
		})
	}
}

// meter is a dialer that counts the bytes on its connections, both ways.
type meter struct{ atomic.Int64 }

type meteredConn struct {
	net.Conn
	meter *meter
}

func (m *meter) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	return meteredConn{conn, m}, err
}

func (c meteredConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.meter.Add(int64(n))
	return n, err
}

func (c meteredConn) Write(p []byte) (int, error) {
	c.meter.Add(int64(len(p)))
	return c.Conn.Write(p)
}
