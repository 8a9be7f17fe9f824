//go:build compat

package compat

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	driver "go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/steledb/stele"
	"github.com/steledb/stele/bench/harness"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/bson/bsontest"
	"github.com/steledb/stele/internal/model/document/errcode"
)

var (
	seedFlag   = flag.Uint64("seed", 1, "seed of the first round of a differential test")
	roundsFlag = flag.Int("rounds", 50, "rounds of a differential test, each with new documents and the next seed")
)

const (
	// minAgreement is the share of random commands on which Stele must agree with the original.
	minAgreement = 0.995
	// maxShownDifferences keeps the log of a bad run readable.
	maxShownDifferences = 40
	startTimeout        = time.Minute
)

// program returns the path of a program on PATH.
func program(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("this test needs %s on PATH: %v", name, err)
	}
	return path
}

// freePort returns a loopback port that was free a moment ago.
func freePort(t *testing.T) string {
	t.Helper()
	port, err := harness.FreePort()
	check(t, err)
	return strconv.Itoa(port)
}

// startMongod runs a standalone mongod until the test ends, and returns its URI.
func startMongod(t *testing.T, flags ...string) string {
	t.Helper()
	dir, port := t.TempDir(), freePort(t)
	log := filepath.Join(dir, "mongod.log")
	mongod := exec.CommandContext(t.Context(), program(t, "mongod"), "--dbpath", dir, "--logpath", log,
		"--bind_ip", "127.0.0.1", "--port", port, "--nounixsocket", "--wiredTigerCacheSizeGB", "0.25",
		"--setParameter", "diagnosticDataCollectionEnabled=false")
	mongod.Args = append(mongod.Args, flags...)
	if err := mongod.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = mongod.Wait() // it ends by being killed
		close(exited)
	}()
	t.Cleanup(func() { <-exited })

	address := net.JoinHostPort("127.0.0.1", port)
	for deadline := time.After(startTimeout); ; {
		if conn, err := net.Dial("tcp", address); err == nil {
			_ = conn.Close() // nothing was sent
			return "mongodb://" + address + "/?directConnection=true"
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-exited:
		case <-deadline:
		}
		written, _ := os.ReadFile(log)
		t.Fatalf("mongod did not start:\n%s", written)
	}
}

// startStele runs Stele until the test ends, and returns its URI.
func startStele(t *testing.T, options stele.Options) string {
	t.Helper()
	server, err := stele.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	return server.MongoURI()
}

// database sends commands as bytes, so that nothing converts a type on the way there or back.
type database struct {
	t *testing.T
	*mongo.Database
}

func connect(t *testing.T, uri, name string) database {
	t.Helper()
	client, err := mongo.Connect(options.Client().ApplyURI(uri))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := client.Disconnect(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return database{t, client.Database(name)}
}

// run returns the reply to a command. The error is an [*errcode.Error]: the command's, or its
// first write's, with that part of the reply as Extra. Any other failure ends the test.
func (db database) run(command bson.Doc) (bson.Doc, error) {
	db.t.Helper()
	reply, err := db.RunCommand(db.t.Context(), driver.Raw(command)).Raw()
	var failure bson.Doc
	if e, ok := errors.AsType[mongo.CommandError](err); ok && e.Code != 0 {
		failure = bson.Doc(e.Raw)
	} else if e, ok := errors.AsType[mongo.WriteException](err); ok && len(e.WriteErrors) > 0 {
		failure = bson.Doc(e.WriteErrors[0].Raw)
	} else if err != nil {
		db.t.Fatalf("%v: %v", command, err)
	} else {
		return bson.Doc(reply), nil
	}
	return nil, &errcode.Error{Code: errcode.Code(failure.Get("code").AsInt()), Message: failure.Get("errmsg").Text(), Extra: failure}
}

// must is run for a command that may not fail, given as [bson.D] reads it.
func (db database) must(pairs ...any) bson.Doc {
	db.t.Helper()
	reply, err := db.run(bson.D(pairs...))
	if err != nil {
		db.t.Fatalf("%v: %v", bson.D(pairs...), err)
	}
	return reply
}

// fill leaves exactly docs in a collection, and keeps its indexes.
func (db database) fill(collection string, docs ...bson.Doc) {
	db.t.Helper()
	db.must("delete", collection, "deletes", []bson.Doc{bson.D("q", bson.Empty, "limit", 0)})
	if len(docs) > 0 {
		db.must("insert", collection, "documents", docs)
	}
}

// firstBatch returns the documents in the reply to a find or an aggregate.
func firstBatch(reply bson.Doc) []bson.Doc { return bsontest.Docs(reply.Lookup("cursor.firstBatch")) }

// outcome returns what two servers must agree on: an error's code, or the results in a reply.
func (db database) outcome(command bson.Doc) bson.Doc {
	db.t.Helper()
	reply, err := db.run(command)
	switch {
	case err != nil:
		return bson.D("code", int32(errcode.Of(err)))
	case !reply.Get("cursor").IsMissing():
		return bson.D("documents", firstBatch(reply))
	}
	return bsontest.Without(reply, "ok", "$clusterTime", "operationTime", "electionId", "opTime")
}

// tally counts the commands on which two servers agree.
type tally struct {
	name            string
	total, differed int
}

// compare counts one command, and logs it if the outcomes differ in any byte.
func (c *tally) compare(t *testing.T, what string, want, got bson.Doc) bool {
	t.Helper()
	if c.total++; bytes.Equal(want, got) {
		return true
	}
	if c.differed++; c.differed <= maxShownDifferences {
		t.Logf("%s: %s\n%s", c.name, what, firstDifference("", bson.Document(want), bson.Document(got)))
	}
	return false
}

// firstDifference narrows two values down to the first whole documents, or fields, that differ.
func firstDifference(path string, want, got bson.Value) string {
	if want.IsContainer() && want.Type == got.Type && want.Doc().Get("_id").IsMissing() {
		for a, b := want.Doc().Fields(), got.Doc().Fields(); ; {
			name, x := a.Next()
			other, y := b.Next()
			if want.Type == bson.TypeDoc && name != other || x.IsMissing() && y.IsMissing() {
				break
			}
			if !bson.Identical(x, y) {
				return firstDifference(path+"/"+cmp.Or(name, other), x, y)
			}
		}
	}
	return fmt.Sprintf("at %s\nwant %s\ngot  %s", path, relaxedJSON(bson.D("v", want)), relaxedJSON(bson.D("v", got)))
}

// report logs the rate of agreement, and fails if it is below least.
func (c *tally) report(t *testing.T, least float64) {
	t.Helper()
	rate := 1 - float64(c.differed)/float64(c.total)
	t.Logf("%s: %d of %d commands agree, %.3f%%", c.name, c.total-c.differed, c.total, 100*rate)
	if c.total == 0 || rate < least {
		t.Errorf("%s: the agreement is below %.1f%%", c.name, 100*least)
	}
}

var plainInt = regexp.MustCompile(`\{"\$numberInt":"(-?\d+)"\}`)

// relaxedJSON is canonical Extended JSON with ints as plain numbers, which reads back the same.
func relaxedJSON(doc bson.Doc) string { return plainInt.ReplaceAllString(doc.JSON(), "$1") }
