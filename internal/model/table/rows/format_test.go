package rows

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
)

func TestDocumentedExample(t *testing.T) {
	_, example, _ := strings.Cut(string(must(os.ReadFile("../../../../docs/format/tables.md"))), "```hex\n")
	example, _, _ = strings.Cut(example, "```")

	tags := types.SetOf(types.Text)
	table := newTable("p:p d:c s:s r:v r:tags", map[string]*types.Type{"p": types.Text, "tags": tags})
	f := newFixture(t, withView(withIndex(table, "v", schema.Whole, schema.Readable), "p:v c:p c:c", schema.Readable))
	p := []byte("a")
	f.write(
		Mutation{Partition: p, Clustering: nums(1), Timestamp: 10, Marker: true, Ops: []Op{
			{Column: table.Column("s"), Value: num(5)},
			{Column: table.Column("v"), Value: num(7)},
		}},
		Mutation{Partition: p, Clustering: nums(1), Timestamp: 12, TTL: 60, Ops: []Op{
			{Column: table.Column("tags"), Value: tags.Join([][]byte{[]byte("x")})},
		}},
		Mutation{Partition: p, Clustering: nums(2), Timestamp: 20, Kind: DeleteRow},
		Mutation{Partition: p, Slice: Slice{End: Bound{Values: nums(9)}}, Timestamp: 30, Kind: DeleteRange},
	)
	var stored strings.Builder
	for _, space := range append(f.table.Spaces(), catalog.SweepSpace) {
		for _, pair := range f.firstPage(space) {
			fmt.Fprintf(&stored, "%d %016x %x = %x\n", space, pair.Key.Token, pair.Key.Bytes, pair.Value)
		}
	}
	if strings.ReplaceAll(stored.String(), " ", "") != strings.ReplaceAll(example, " ", "") {
		t.Errorf("the store holds\n%sand the page says\n%s", stored.String(), example)
	}
}
