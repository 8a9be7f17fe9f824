package document

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
)

func formatPage(t *testing.T) []byte {
	page, err := os.ReadFile("../../../docs/format/documents.md")
	must(t, err)
	return page
}

func TestDocumentedDefinition(t *testing.T) {
	_, example, _ := strings.Cut(string(formatPage(t)), "```json")
	example, _, _ = strings.Cut(example, "```")
	stored := bson.MustJSON(example)

	c, err := collectionCodec{}.Decode(testNS.name(), stored)
	must(t, err)
	if spaces := (collectionCodec{}).Spaces(c); !slices.Equal(spaces, []kv.Space{64, 65}) || len(c.readable.Indexes) != 1 {
		t.Errorf("it has spaces %v and readable indexes %v", spaces, c.readable.Indexes)
	}
	if again := (collectionCodec{}).Encode(c); !bytes.Equal(again, stored) {
		t.Errorf("it is stored as %s", bson.Doc(again).JSON())
	}
}
