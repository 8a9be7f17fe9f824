package item

import (
	"encoding/hex"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/kv"
)

func TestDocumentedExample(t *testing.T) {
	page, err := os.ReadFile("../../../docs/format/items.md")
	must(t, err)
	block := func(language string) string {
		_, text, _ := strings.Cut(string(page), "```"+language)
		text, _, _ = strings.Cut(text, "```")
		return strings.Join(strings.Fields(text), "")
	}
	f := newFixture(t, 0)
	write := set("greeting", "hello", 60)
	write.Flags = 5
	f.apply(write)
	var got string
	for pair, err := range f.store.Scan(f.ctx, kv.Whole(f.generation().Space)) {
		must(t, err)
		got += fmt.Sprintf("%016x%x=%x", pair.Key.Token, pair.Key.Bytes, pair.Value)
	}
	if got != block("hex") {
		t.Errorf("the item is stored as %s", got)
	}
	_, text, _ := strings.Cut(block("hex"), "=")
	record, err := hex.DecodeString(text)
	must(t, err)
	var it Item
	must(t, it.decode(kv.Item{Value: record, Version: 9}))
	if want := (Item{Value: write.Value, CAS: 9, Flags: 5, UsedAt: epoch, ExpiresAt: epoch + minute}); !reflect.DeepEqual(it, want) {
		t.Errorf("the record reads as %+v", it)
	}
	g, err := codec{}.Decode(Name, []byte(block("json")))
	if err != nil || string(codec{}.Encode(g)) != block("json") {
		t.Errorf("the definition reads as %+v, %v", g, err)
	}
	if _, err := (codec{}).Decode(Name, []byte(`{"space":64,"added":1}`)); err == nil {
		t.Error("a newer definition is accepted")
	}
}

func FuzzRecord(f *testing.F) {
	f.Add((&Item{Value: []byte("v"), CAS: 1, ExpiresAt: endOfTime, UsedAt: epoch, Flags: 2, Stale: true, Fetched: true}).appendRecord(nil))
	f.Add([]byte{hasCAS, 0, 0, 0, 0, 0, 0})
	f.Fuzz(func(t *testing.T, record []byte) {
		var first, again Item
		if first.decode(kv.Item{Value: record}) != nil {
			return
		}
		if err := again.decode(kv.Item{Value: first.appendRecord(nil)}); err != nil || !reflect.DeepEqual(first, again) {
			t.Errorf("%+v reads back as %+v, %v", first, again, err)
		}
	})
}
