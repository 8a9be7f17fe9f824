package mongo

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/document/bson"
)

var original = flag.String("mongod", "", "run the transcripts against the replica set at this host:port, to check them")

// TestReportedFaults runs cases that restate faults reported against other compatible servers.
// Each names its report, and has mongod 8.0's replies.
func TestReportedFaults(t *testing.T) {
	file, err := os.ReadFile("testdata/reported.jsonl")
	must(t, err)
	for line := range strings.Lines(string(file)) {
		test := bson.MustJSON(line)
		t.Run(test.Get("name").Text(), func(t *testing.T) {
			c := startNode(t).connect()
			for _, step := range test.Get("steps").Doc().All() {
				command, want := step.Doc().Get("run").Doc(), step.Doc().Get("want").Doc()
				if got := c.observe(c.send(command), want); !slices.Equal(got, want) && (want != nil || got != nil) {
					t.Fatalf("%s\n got %s\nwant %s", command, got.JSON(), want.JSON())
				}
			}
		})
	}
}

// observe puts a reply in the form of a case's want. With no want it returns nil for success.
func (c *client) observe(reply, want bson.Doc) bson.Doc {
	if want == nil && succeeded(reply) {
		return nil
	} else if want == nil {
		return reply
	}
	got := bson.NewBuilder(nil)
	for name, wanted := range want.All() {
		v := reply.Get(name)
		switch name {
		case "unordered":
			v = wanted
		case "docs":
			docs := c.drain(reply)
			if order := wanted.Doc().Values(); want.Get("unordered").Truthy() {
				place := func(d bson.Value) int {
					return slices.IndexFunc(order, func(o bson.Value) bool { return bson.Identical(o, d) })
				}
				slices.SortFunc(docs, func(a, b bson.Value) int { return place(a) - place(b) })
			}
			v = bson.ArrayOf(docs...)
		case "writeErrorCodes":
			var codes []bson.Value
			for _, e := range reply.Get("writeErrors").Doc().All() {
				codes = append(codes, e.Doc().Get("code"))
			}
			v = bson.ArrayOf(codes...)
		}
		got.Add(name, v)
	}
	return got.Doc()
}

var placeholder = regexp.MustCompile(`@(cursor|token|s\d|txn\d+|start\d+)`)

// TestTranscripts runs testdata/*.txt. A line that starts with ">" is a command, and the one
// after it that starts with "<" is what its reply must hold; without one, it must succeed.
// "==" starts a case on an empty database. In a command,
//
//	@cursor is the last cursor's id, and @token the _id of the last document in a batch;
//	@s1 names a session, @txn7 is a statement of transaction 7, and @start7 its first.
func TestTranscripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	must(t, err)
	for _, path := range files {
		file, err := os.ReadFile(path)
		must(t, err)
		for _, test := range strings.Split(string(file), "== ")[1:] {
			name, script, _ := strings.Cut(test, "\n")
			t.Run(filepath.Base(path)+"/"+name, func(t *testing.T) { runTranscript(t, name, script) })
		}
	}
}

func runTranscript(t *testing.T, name, script string) {
	var c *client
	if *original == "" {
		c = startNode(t).connect()
	} else {
		if strings.HasPrefix(name, "unlike mongod") {
			t.Skip("a listed difference")
		}
		conn, err := net.Dial("tcp", *original)
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		c = &client{t: t, conn: conn, db: "test"}
		c.run(`{"dropDatabase": 1}`)
	}
	sessions := rand.IntN(1e10) * 10
	var cursor int64
	var token bson.Doc
	fill := func(name string) string {
		switch digits := strings.TrimLeft(name, "@abcdefghijklmnopqrstuvwxyz"); strings.TrimSuffix(name, digits) {
		case "@cursor":
			return fmt.Sprintf(`{"$numberLong": "%d"}`, cursor)
		case "@token":
			return token.JSON()
		case "@s":
			n, _ := strconv.Atoi(digits)
			return lsid(sessions + n)
		case "@txn":
			return fmt.Sprintf(`"txnNumber": {"$numberLong": "%s"}, "autocommit": false`, digits)
		default:
			return fmt.Sprintf(`"txnNumber": {"$numberLong": "%s"}, "autocommit": false, "startTransaction": true`, digits)
		}
	}
	for _, step := range strings.Split("\n"+script, "\n> ")[1:] {
		command, want, checked := strings.Cut(step, "\n< ")
		if !checked {
			want = `{"ok": 1, "writeErrors": "absent"}`
		}
		reply := c.expect(want, "%s", placeholder.ReplaceAllStringFunc(command, fill))
		if id := reply.Lookup("cursor.id").Int(); id != 0 {
			cursor = id
		}
		if _, batch := reply.Get("cursor").Doc().First(); batch.Type == bson.TypeArray {
			for _, doc := range batch.Doc().All() {
				if id := doc.Doc().Get("_id"); id.Type == bson.TypeDoc {
					token = id.Doc()
				}
			}
		}
	}
}
