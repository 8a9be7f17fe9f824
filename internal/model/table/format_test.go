package table

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/model/table/schema"
)

var exampleName = catalog.Name{Database: "ks", Object: "staff"}

// documentedExample returns the statements and the definition in the page on the stored form.
func documentedExample(t testing.TB) (statements string, definition []byte) {
	page, err := os.ReadFile("../../../docs/format/schemas.md")
	must(t, err)
	block := func(language string) string {
		_, text, _ := strings.Cut(string(page), "```"+language)
		text, _, _ = strings.Cut(text, "```")
		return strings.TrimSpace(text)
	}
	var compact bytes.Buffer
	must(t, json.Compact(&compact, []byte(block("json"))))
	return block("cql"), compact.Bytes()
}

func TestDocumentedDefinition(t *testing.T) {
	statements, want := documentedExample(t)
	f := newFixture(t)
	for text := range strings.SplitSeq(statements, ";\n") {
		f.run(text)
		must(t, f.AwaitBuilds(f.ctx))
	}
	decoded, err := codec{}.Decode(exampleName, want)
	must(t, err)
	for _, d := range []schema.Definition{f.catalog.Get(exampleName).Value, decoded} {
		if got := d.Encode(); !bytes.Equal(got, want) {
			t.Errorf("it is stored as %s", got)
		}
	}
}

func TestUnreadableDefinitions(t *testing.T) {
	_, example := documentedExample(t)
	for _, test := range []struct{ old, new, want string }{
		{`"version":1`, `"version":2,"added":true`, "newer Stele"},
		{`"version":1`, `"version":1,"added":true`, "damaged"},
		{`"user":"place"`, `"user":"other"`, "damaged"},
		{`"column":3`, `"column":9`, "damaged"},
		{`"rows":65`, `"rows":9`, "damaged"},
		{`"kind":3`, `"kind":4`, "damaged"},
	} {
		_, err := codec{}.Decode(exampleName, bytes.Replace(example, []byte(test.old), []byte(test.new), 1))
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("with %s: got %v", test.new, err)
		}
	}
}

func FuzzDefinition(f *testing.F) {
	_, example := documentedExample(f)
	f.Add(example)
	f.Fuzz(func(t *testing.T, stored []byte) {
		d, err := schema.Decode("ks", stored)
		if err != nil {
			return
		}
		again, err := schema.Decode("ks", d.Encode())
		if err != nil || !bytes.Equal(again.Encode(), d.Encode()) {
			t.Errorf("%s does not read back: %v", d.Encode(), err)
		}
	})
}
