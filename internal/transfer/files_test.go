package transfer_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	driver "go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/steledb/stele"
	"github.com/steledb/stele/internal/transfer/client"
	"github.com/steledb/stele/internal/transfer/export"
	"github.com/steledb/stele/internal/transfer/load"
	"github.com/steledb/stele/internal/transfer/records"
	"github.com/steledb/stele/internal/transfer/rows"
)

var formats = []rows.Format{rows.CSV, rows.TSV, rows.JSONArray, rows.JSONLines, rows.Parquet}

// rig is a server, and a user of the two commands.
type rig struct {
	*testing.T
	server *stele.Server
	target *client.Server
	// refused holds what the imports have reported.
	refused []string
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, target: &client.Server{Host: "127.0.0.1", Ports: map[string]int{}}}
	var err error
	r.server, err = stele.Start(t.Context(), stele.Options{})
	r.must(err)
	t.Cleanup(func() { _ = r.server.Close() })
	for _, protocol := range []string{"mongo", "sql"} {
		_, port, _ := net.SplitHostPort(r.server.Addr(protocol))
		r.target.Ports[protocol], _ = strconv.Atoi(port)
	}
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) options(into string, key ...string) load.Options {
	name, err := client.ParseName(into)
	r.must(err)
	return load.Options{Server: r.target, Into: name, Key: key, Refused: func(where string, cause error) {
		r.refused = append(r.refused, fmt.Sprint(where, ": ", cause))
	}}
}

func (r *rig) try(ctx context.Context, input io.Reader, options load.Options) (*load.Summary, error) {
	in, err := records.Open(ctx, "-", input, records.Options{})
	r.must(err)
	defer in.Close()
	return load.File(ctx, in, options)
}

// load imports what must all be stored.
func (r *rig) load(input []byte, into string, key ...string) {
	r.Helper()
	summary, err := r.try(r.Context(), bytes.NewReader(input), r.options(into, key...))
	if err != nil || !summary.Complete() {
		r.Fatalf("%v %v %.3q", summary, err, r.refused)
	}
}

func (r *rig) export(from string, format rows.Format, zipped bool) []byte {
	r.Helper()
	var out bytes.Buffer
	_, err := export.To(r.Context(), &out, export.Options{Server: r.target, From: r.options(from).Into, Format: format, Gzip: zipped})
	r.must(err)
	return out.Bytes()
}

func (r *rig) database() *mongo.Database {
	connection, err := r.target.Mongo(r.Context())
	r.must(err)
	r.Cleanup(func() { _ = connection.Disconnect(context.Background()) })
	return connection.Database("t")
}

func TestEveryTypeComesBackToACollection(t *testing.T) {
	const documents = `{"_id":{"$oid":"5f1d7f3e9c1b2a3d4e5f6a7b"},"text":"=1+1","zip":"10001","big":9007199254740993,"f":2.0,"ok":true,` +
		`"at":{"$date":"2024-02-29T12:00:00.123Z"},"bin":{"$binary":{"base64":"/wA=","subType":"00"}},"mixed":"5",` +
		`"nested":{"a":[1,2.5,null],"d":{"$numberDecimal":"1.10"}},"late":null}` + "\n" +
		`{"_id":{"$oid":"5f1d7f3e9c1b2a3d4e5f6a7c"},"text":"","zip":"1,234","big":-1,"f":{"$numberDouble":"NaN"},"ok":null,` +
		`"at":{"$date":{"$numberLong":"-1"}},"bin":{"$binary":{"base64":"YQ==","subType":"00"}},"mixed":-5,"nested":[],"late":"a\r\n\"b\""}` + "\n"
	r := newRig(t)
	r.load([]byte(documents), "mongo_t.first")
	for _, format := range formats {
		r.load(r.export("mongo_t.first", format, true), "mongo_t."+string(format))
		if got := r.export("mongo_t."+string(format), "", false); string(got) != documents {
			t.Errorf("through %s:\n%s", format, got)
		}
	}
	if csv := string(r.export("mongo_t.first", rows.CSV, false)); !strings.Contains(csv, `,'=1+1,"10001",`) {
		t.Error(csv)
	}
}

func TestRefusedDocuments(t *testing.T) {
	r := newRig(t)
	summary, err := r.try(t.Context(), strings.NewReader("SKU,n\na,1\nb\na,3\n\n,4\nc,5\n"), r.options("mongo_t.c", "sku"))
	const want = "Stored 2 records in mongo_t.c.\nRefused 3 records, not stored: lines 3 to 4, line 6.\n"
	if slices.Sort(r.refused); err != nil || summary.String() != want || !strings.HasPrefix(r.refused[1], "line 4: E11000") {
		t.Errorf("%v %v %q", summary, err, r.refused)
	}
	r.load([]byte("sku,N\n7,6\n"), "mongo_t.c", "sku")
	const stored = `{"_id":"7","SKU":"7","n":6}` + "\n" + `{"_id":"a","SKU":"a","n":1}` + "\n" + `{"_id":"c","SKU":"c","n":5}` + "\n"
	if got := r.export("mongo_t.c", "", false); string(got) != stored {
		t.Errorf("%s", got)
	}
}

// endless yields numbered records, and calls a function at one of them.
type endless struct {
	line, at int
	then     func()
	left     []byte
}

func (e *endless) Read(p []byte) (int, error) {
	if len(e.left) == 0 {
		for range 100 {
			if e.line++; e.line == e.at {
				e.then()
			}
			e.left = fmt.Appendf(e.left, "{\"_id\":%d}\n", e.line)
		}
	}
	n := copy(p, e.left)
	e.left = e.left[n:]
	return n, nil
}

func TestAnInterruptedImportSaysWhereToGoOn(t *testing.T) {
	r := newRig(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	summary, err := r.try(ctx, &endless{at: 4500, then: interrupt}, r.options("mongo_t.c"))
	count, countErr := r.database().Collection("c").CountDocuments(t.Context(), driver.D{})
	r.must(countErr)
	if !errors.Is(err, context.Canceled) || count == 0 || summary.Stored != count || summary.Unread != count+1 || summary.Unknown.Count > 0 {
		t.Fatalf("with %d stored: %v %v", count, summary, err)
	}
	again := r.options("mongo_t.c")
	again.FromLine = summary.Unread
	summary, err = r.try(t.Context(), bytes.NewReader(append(r.export("mongo_t.c", "", false), "{}\n"...)), again)
	if err != nil || summary.Stored != 1 || !summary.Complete() {
		t.Errorf("%v %v", summary, err)
	}
}

func TestALostConnectionAccountsForEveryRecord(t *testing.T) {
	r := newRig(t)
	r.target.Patience = time.Second
	summary, err := r.try(t.Context(), &endless{at: 8000, then: func() { _ = r.server.Close() }}, r.options("mongo_t.c"))
	if err == nil || summary.Stored == 0 || summary.Stored+summary.Unknown.Count+summary.Unsent.Count+summary.Refused.Count != summary.Unread-1 {
		t.Errorf("%v %v", summary, err)
	}
}

func TestFolder(t *testing.T) {
	r, dir := newRig(t), t.TempDir()
	media := make([]byte, 2<<20+5)
	_, _ = rand.NewChaCha8([32]byte{}).Read(media)
	files := map[string][]byte{
		"notes/plan.md": []byte("\ufeffThe lighthouse is painted."), "photo.png": media, "empty.txt": {}, "old.txt": []byte("Zo\xeb"), ".env": {1},
	}
	store := func(want string) {
		t.Helper()
		for name, content := range files {
			r.must(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
			r.must(os.WriteFile(filepath.Join(dir, name), content, 0o600))
		}
		if summary, err := load.Folder(t.Context(), dir, records.Options{}, r.options("mongo_t.docs")); err != nil || !strings.HasPrefix(summary.String(), want) {
			t.Fatalf("%v %v", summary, err)
		}
	}
	r.must(os.Symlink("photo.png", filepath.Join(dir, "link")))
	store("Stored 4 files in mongo_t.docs.files.\nPassed over 2 names")
	files["photo.png"] = media[:300_000]
	store("Stored 1 file in mongo_t.docs.files.\nFound 3 files there already.")

	db := r.database()
	delete(files, ".env")
	for name, content := range files {
		var got bytes.Buffer
		_, err := db.GridFSBucket(options.GridFSBucket().SetName("docs")).DownloadToStreamByName(t.Context(), name, &got)
		if err != nil || !bytes.Equal(got.Bytes(), content) {
			t.Errorf("%s has %d bytes: %v", name, got.Len(), err)
		}
	}
	if chunks, err := db.Collection("docs.chunks").CountDocuments(t.Context(), driver.D{}); chunks != 4 {
		t.Errorf("%d chunks: %v", chunks, err)
	}
	var found struct {
		Filename, Text string
		Type           string `bson:"contentType"`
	}
	r.must(db.Collection("docs.files").FindOne(t.Context(), driver.M{"$text": driver.M{"$search": "painting"}}).Decode(&found))
	if found.Filename != "notes/plan.md" || found.Type != "text/markdown" || found.Text != "The lighthouse is painted." {
		t.Errorf("%+v", found)
	}
}

func TestAFailedExportLeavesTheFile(t *testing.T) {
	r, name := newRig(t), filepath.Join(t.TempDir(), "out.csv")
	r.must(os.WriteFile(name, []byte("old"), 0o600))
	r.must(os.Symlink(name, name+".link"))
	for _, to := range []string{name, name + ".link"} {
		_, err := export.ToFile(t.Context(), to, export.Options{Server: r.target, From: r.options("mongo_t.misspelt").Into})
		content, _ := os.ReadFile(name)
		if left, _ := os.ReadDir(filepath.Dir(name)); err == nil || string(content) != "old" || len(left) != 2 {
			t.Errorf("%v leaves %q in %v", err, content, left)
		}
	}
}

func TestAnImportOfOneLongLineCanGoOn(t *testing.T) {
	r := newRig(t)
	summary, _ := r.try(t.Context(), strings.NewReader(`[{"a":1},{"a":},{"a":3},{"a"`), r.options("mongo_t.c"))
	const want = "Stored 2 records in mongo_t.c.\nRefused 1 record, not stored: record 2.\n" +
		"Stored nothing from record 4 on. To go on from there, add --from-line 4.\n"
	if summary.String() != want {
		t.Error(summary)
	}
	again := r.options("mongo_t.c")
	again.FromLine = summary.Unread
	if summary, err := r.try(t.Context(), strings.NewReader(`[{"a":1},{"a":2},{"a":3},{"a":4}]`), again); err != nil || summary.Stored != 1 {
		t.Errorf("%v %v", summary, err)
	}
	summary, _ = r.try(t.Context(), strings.NewReader("[{},\n{},{"), r.options("mongo_t.c"))
	if text := summary.String(); !strings.Contains(text, "within line 2") || strings.Contains(text, "--from-line") {
		t.Error(text)
	}
}
