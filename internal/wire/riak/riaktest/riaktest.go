// Package riaktest gives the tests of Riak's protocols a service.
package riaktest

import (
	"context"
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/model/object/mapreduce"
	"github.com/steledb/stele/internal/wire/riak"
)

// Rewrite is the flag that has tests write their expected files.
var Rewrite = flag.Bool("rewrite", false, "rewrite the recorded replies, and the generated part of the compatibility page")

// Must ends a test at an error.
func Must(t testing.TB, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// Open returns the service of an empty store, whose time stands still and whose contexts are always the same. It has
// the type "multi", and one named after each data type. The keys of [faulty] fail.
func Open(t testing.TB, config riak.Config) *riak.Service {
	return OpenOn(t, storetest.Open(t), config)
}

// OpenOn is [Open] for a store of the test's choice.
func OpenOn(t testing.TB, store kv.Store, config riak.Config) *riak.Service {
	now := time.Unix(1_800_000_000, 0)
	engine, err := object.Open(t.Context(), store, object.Options{
		Now: func() time.Time { return now }, Rand: func() uint64 { return 1 }, Mapper: mapreduce.Map,
	})
	Must(t, err)
	t.Cleanup(engine.Close)
	for _, name := range []string{"multi", "counter", "set", "map", "hll", "gset"} {
		change := object.Change{Bucket: object.Bucket{Type: name}, Create: true, Activate: true}
		if name != "multi" {
			change.Set = map[string]any{"datatype": name}
		}
		_, err := engine.Define(t.Context(), change)
		Must(t, err)
	}
	return riak.NewService(faulty{engine}, config)
}

// faulty fails the writes of the keys "no-quorum", "no-space", "slow" and "panic".
type faulty struct{ *object.Engine }

func (f faulty) Write(ctx context.Context, id object.ID, write *object.Write, quorums object.Quorums) (object.State, error) {
	switch id.Key {
	case "no-quorum":
		return object.State{}, &object.QuorumError{Name: "pw", Need: 2, Got: 1}
	case "no-space":
		return object.State{}, kv.ErrNoSpace
	case "slow":
		if _, limited := ctx.Deadline(); limited {
			<-ctx.Done()
			return object.State{}, ctx.Err()
		}
	case "panic":
		panic("as the test asked")
	}
	return f.Engine.Write(ctx, id, write, quorums)
}

// Replay runs the cases of a file. Each is a comment, a request, a line of four dashes, the reply and an empty line.
func Replay(t *testing.T, path string, ask func(request string) string) {
	text, err := os.ReadFile(path)
	Must(t, err)
	var cases []string
	for block := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		head, want, _ := strings.Cut(block, "\n----\n")
		request := head
		for strings.HasPrefix(request, "#") {
			_, request, _ = strings.Cut(request, "\n")
		}
		got := ask(request)
		if cases = append(cases, head+"\n----\n"+got+"\n"); got != want && !*Rewrite {
			t.Errorf("%s\ngot:\n%s\nwant:\n%s", head, got, want)
		}
	}
	if *Rewrite {
		Must(t, os.WriteFile(path, []byte(strings.Join(cases, "\n")), 0o644))
	}
}

// CheckPage checks the part of the compatibility page that a package's test generates.
func CheckPage(t *testing.T, pkg, want string) {
	const path, end = "../../../../docs/compatibility/riak.md", "<!-- End of what is generated. -->\n"
	mark := "<!-- Generated: go test ./internal/wire/riak/" + pkg + " -run Page -rewrite -->\n"
	page, err := os.ReadFile(path)
	Must(t, err)
	before, rest, _ := strings.Cut(string(page), mark)
	if got, after, _ := strings.Cut(rest, end); *Rewrite {
		Must(t, os.WriteFile(path, []byte(before+mark+want+end+after), 0o644))
	} else if got != want {
		t.Errorf("%s is out of date: run this test with -rewrite", path)
	}
}
