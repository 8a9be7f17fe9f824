//go:build compat

package compat

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/steledb/stele"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/bson/bsontest"
	"github.com/steledb/stele/internal/model/document/errcode"
)

const (
	documentsPerRound = 20
	commandsPerRound  = 40
)

// TestDifferentialQueries sends random reads and writes to Stele and to mongod, on a collection
// without indexes and on one with some. Replies, and the documents after a write, must agree in
// every byte. Stele must also agree with itself, indexes or not.
func TestDifferentialQueries(t *testing.T) {
	mongodURI, steleURI := startMongod(t), startStele(t, stele.Options{})
	mongodPlain, mongodIndexed := connect(t, mongodURI, "plain"), connect(t, mongodURI, "indexed")
	stelePlain, steleIndexed := connect(t, steleURI, "plain"), connect(t, steleURI, "indexed")
	plain, indexed := tally{name: "without indexes"}, tally{name: "with indexes"}
	itself := tally{name: "Stele with indexes beside Stele without"}
	inconsistent := 0

	for seed := *seedFlag; seed < *seedFlag+uint64(*roundsFlag); seed++ {
		r := bsontest.New(seed)
		docs := make([]bson.Doc, documentsPerRound)
		for i := range docs {
			docs[i] = bsontest.WithID(i, r.Doc(3))
		}
		for _, db := range []database{mongodPlain, mongodIndexed, stelePlain, steleIndexed} {
			db.fill("c", docs...)
		}
		var indexes []bson.Doc
		for i := range 3 {
			index := randomIndex(r, fmt.Sprint("i", i))
			create := bson.D("createIndexes", "c", "indexes", []bson.Doc{index})
			want, got := mongodIndexed.outcome(create).Get("code"), steleIndexed.outcome(create).Get("code")
			indexed.compare(t, fmt.Sprint("seed ", seed, ": ", relaxedJSON(create)), bson.D("code", want), bson.D("code", got))
			if want.IsMissing() && got.IsMissing() {
				indexes = append(indexes, index)
			} else { // one difference is not to count again in each command that follows
				mongodIndexed.outcome(bson.D("dropIndexes", "c", "index", index.Get("name")))
				steleIndexed.outcome(bson.D("dropIndexes", "c", "index", index.Get("name")))
			}
		}

		for range commandsPerRound {
			c := randomCommand(r)
			what := fmt.Sprintf("seed %d: %s", seed, relaxedJSON(c.body))
			want, got := c.effect(mongodPlain, docs), c.effect(stelePlain, docs)
			plain.compare(t, what, want, got)
			if c.dependsOnOrder && !want.Lookup("reply.code").IsMissing() {
				continue // which document fails first depends on the index that is chosen
			}
			what += fmt.Sprint("\nindexes ", indexes)
			wantIndexed, gotIndexed := loosened(c.effect(mongodIndexed, docs)), loosened(c.effect(steleIndexed, docs))
			// An index may not change a result, so where one does in mongod, Stele is not to follow.
			if !refusedByIndex(wantIndexed) && !bytes.Equal(wantIndexed, loosened(want)) {
				inconsistent++
				wantIndexed = loosened(want)
			}
			indexed.compare(t, what, wantIndexed, gotIndexed)
			if !refusedByIndex(gotIndexed) {
				itself.compare(t, what, loosened(got), gotIndexed)
			}
		}
		mongodIndexed.must("dropIndexes", "c", "index", "*")
		steleIndexed.must("dropIndexes", "c", "index", "*")
	}
	plain.report(t, minAgreement)
	indexed.report(t, minAgreement)
	itself.report(t, 1)
	t.Logf("indexes changed mongod's own answer to %d commands, for which its answer without them counted", inconsistent)
}

func randomIndex(r bsontest.Random, name string) bson.Doc {
	switch r.IntN(6) {
	case 0:
		return bson.D("key", r.Sort(), "name", name, "sparse", true)
	case 1:
		condition := bsontest.Pick(r, bson.D("$exists", true), bson.D("$gt", 0), bson.D("$type", "string"))
		return bson.D("key", r.Sort(), "name", name, "partialFilterExpression", bson.D(r.Name(), condition))
	}
	return bson.D("key", r.Sort(), "name", name)
}

type command struct {
	body                   bson.Doc
	writes, dependsOnOrder bool
}

// randomCommand returns a command whose result does not depend on the order of a scan, unless
// it says so.
func randomCommand(r bsontest.Random) command {
	sometimes := func(n int, v any) any {
		if r.OneIn(n) {
			return v
		}
		return bson.Missing
	}
	filter, sort := r.Filter(2), bson.D("_id", bsontest.Pick(r, 1, -1))
	if r.OneIn(20) {
		filter = bson.D("$jsonSchema", r.Schema(3))
	}
	if r.OneIn(3) {
		b := bson.NewBuilder(nil)
		b.AddAll(r.Sort())
		b.AddAll(sort)
		sort = b.Doc()
	}
	update, arrayFilters := r.Update()
	filters := bson.Missing
	if arrayFilters != nil {
		filters = bson.Of(arrayFilters)
	}

	switch n := r.IntN(20); {
	case n < 8:
		projection := sometimes(2, r.Projection())
		return command{body: bson.D("find", "c", "filter", filter, "projection", projection, "sort", sort,
			"skip", sometimes(6, r.IntN(4)), "limit", sometimes(4, 1+r.IntN(5)),
			"collation", sometimes(8, bson.D("locale", "en", "strength", 2)))}
	case n == 8:
		return command{body: bson.D("count", "c", "query", filter, "skip", sometimes(4, r.IntN(4)))}
	case n == 9:
		return command{body: bson.D("distinct", "c", "key", r.Path(), "query", sometimes(2, filter))}
	case n == 10:
		return command{body: bson.D("delete", "c", "deletes", []bson.Doc{bson.D("q", filter, "limit", 0)}), writes: true}
	case n == 11:
		return command{body: bson.D("findAndModify", "c", "query", filter, "sort", sort, "remove", true), writes: true}
	case n < 14:
		return command{body: bson.D("findAndModify", "c", "query", filter, "sort", sort, "update", update,
			"arrayFilters", filters, "new", r.OneIn(2), "fields", sometimes(4, r.Projection())), writes: true}
	}
	// An update of one document names its _id, so that no scan's order chooses it.
	multi := r.OneIn(3)
	if !multi {
		filter = bsontest.WithID(r.IntN(documentsPerRound), bsontest.Pick(r, filter, nil))
	}
	upsert := !multi && r.OneIn(4)
	if upsert {
		// One path only, since mongod copies several into the new document in no fixed order.
		filter = bson.D("_id", documentsPerRound, r.Path(), bsontest.Pick(r, r.Value(1), r.Condition(1)))
	}
	statement := bson.D("q", filter, "u", update, "arrayFilters", filters, "multi", multi, "upsert", upsert)
	return command{body: bson.D("update", "c", "updates", []bson.Doc{statement}), writes: true, dependsOnOrder: multi}
}

// effect runs the command on a collection of docs. It returns the outcome and the documents
// after a write, which it then undoes.
func (c command) effect(db database, docs []bson.Doc) bson.Doc {
	reply := db.outcome(c.body)
	if !c.writes {
		return bson.D("reply", reply)
	}
	after := firstBatch(db.must("find", "c", "sort", bson.D("_id", 1)))
	if !slices.EqualFunc(after, docs, func(a, b bson.Doc) bool { return bytes.Equal(a, b) }) {
		db.fill("c", docs...)
	}
	effect := bson.D("after", after, "reply", reply)
	if id := reply.Lookup("upserted.0._id"); id.Type == bson.TypeObjectID { // each server makes up its own
		effect = bytes.ReplaceAll(effect, id.AppendTo(nil), make([]byte, id.Size()))
	}
	return effect
}

// loosened forgets which of several equal values a distinct met first, since an index decides that.
func loosened(effect bson.Doc) bson.Doc {
	values := effect.Lookup("reply.values")
	if values.IsMissing() {
		return effect
	}
	var keys []string
	for _, v := range values.Doc().All() {
		keys = append(keys, fmt.Sprintf("%x", bson.AppendKey(nil, v, nil)))
	}
	return bson.D("distinct keys", keys)
}

// refusedByIndex reports whether a write failed since an index cannot hold the new document.
func refusedByIndex(effect bson.Doc) bool {
	const ambiguousFieldName = 16746
	code := errcode.Code(effect.Lookup("reply.code").Int())
	return code == errcode.CannotIndexParallelArrays || code == ambiguousFieldName
}
