package catalog

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/steledb/stele/internal/kv/pebblekv"
)

func TestDocumentedExample(t *testing.T) {
	_, example, _ := strings.Cut(string(must(os.ReadFile("../../docs/format/store.md"))), "```hex\n")
	example, _, _ = strings.Cut(example, "```")

	options := pebblekv.Options{FS: vfs.NewMem(), Dir: "data", Now: func() time.Time {
		return time.Date(2027, time.January, 15, 8, 0, 0, 0, time.UTC)
	}}
	store := must(pebblekv.Open(options))
	f := open(t, store, "m")
	f.edit(func(e *Edit[table]) { e.Put(Name{"a", "b"}, table{must(f.NewSpace(f.ctx))}) })
	f.Close()
	check(store.Close())

	db := must(pebble.Open(options.Dir, &pebble.Options{FS: options.FS, ReadOnly: true}))
	it := must(db.NewIter(nil))
	var stored strings.Builder
	for it.First(); it.Valid(); it.Next() {
		fmt.Fprintf(&stored, "%x=%x\n", it.Key(), must(it.ValueAndErr()))
	}
	check(it.Close())
	check(db.Close())
	if want := strings.ReplaceAll(example, " ", ""); stored.String() != want {
		t.Errorf("the store holds\n%sand the page says\n%s", stored.String(), want)
	}
}
