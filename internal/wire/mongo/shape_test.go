package mongo

import (
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/document/bson"
)

func requestOf(t *testing.T, body bson.Doc, sequences ...sequence) *request {
	r := &request{server: &Server{commands: commandsByName()}, db: "shop", body: body, sequences: sequences}
	must(t, r.findCommand(body))
	return r
}

func TestShapesOfSequences(t *testing.T) {
	set := bson.D("q", bson.D("_id", 1), "u", bson.D("$set", bson.D("name", "Ada")))
	for want, r := range map[string]*request{
		`{insert: "orders", ordered: ?, documents: (2)}`: requestOf(t, bson.D("insert", "orders", "ordered", true),
			sequence{name: []byte("documents"), docs: []bson.Doc{set, set}}),
		`{update: "orders", updates: [{q: {_id: ?}, u: {$set: {name: ?}}}, …, {q: {}}]}`: requestOf(t, bson.D("update", "orders"),
			sequence{name: []byte("updates"), docs: []bson.Doc{set, set, set, bson.D("q", bson.Empty)}}),
		`{bulkWrite: ?, ops: [{insert: ?, document: ?}, …]}`: requestOf(t, bson.D("bulkWrite", 1),
			sequence{name: []byte("ops"), docs: []bson.Doc{bson.D("insert", 0, "document", set), bson.D("insert", 1, "document", bson.D("Ada", 1))}}),
	} {
		if got, _ := r.describe(); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestShapeOfALargeCommandIsSmall(t *testing.T) {
	deep, name := bson.Empty, strings.Repeat("n", 1000)
	for range 90 {
		deep = bson.D(name, []bson.Doc{deep}, "other", 1)
	}
	r := requestOf(t, bson.D("update", "orders", "let", deep), sequence{name: []byte("updates"), docs: slices.Repeat([]bson.Doc{deep}, 100_000)})
	if got, _ := r.describe(); len(got) > 2*meter.MaxShapeBytes {
		t.Errorf("the shape has %d bytes", len(got))
	}
}

func TestMeasuringAllocatesNothing(t *testing.T) {
	r, tally := requestOf(t, bson.D("find", "orders")), meter.New("mongo", meter.NewSlowLog(0, nil)).Tally()
	if got := testing.AllocsPerRun(100, func() { tally.Record(r.caller, meter.Since(r.began), false, r.describe) }); got > 0 {
		t.Errorf("it allocates %v times", got)
	}
}
