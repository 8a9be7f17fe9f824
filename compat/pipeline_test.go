//go:build compat

package compat

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/bson/bsontest"
)

// TestDifferentialPipelines sends random pipelines to Stele and to mongod. The documents that
// come back, or the codes of the errors, must agree in every byte. Every other round has indexes.
func TestDifferentialPipelines(t *testing.T) {
	mongod, ours := connect(t, startMongod(t), "pipelines"), connect(t, startStele(t, stele.Options{}), "pipelines")
	agreement, failed := tally{name: "pipelines"}, 0
	for seed := *seedFlag; seed < *seedFlag+uint64(*roundsFlag); seed++ {
		r := randomPipelines{bsontest.New(seed)}
		for _, collection := range []string{"c", "f"} {
			docs := make([]bson.Doc, documentsPerRound)
			for i := range docs {
				docs[i] = bsontest.WithID(i, r.record())
			}
			for _, db := range []database{mongod, ours} {
				db.fill(collection, docs...)
				if db.must("dropIndexes", collection, "index", "*"); seed%2 == 0 {
					db.must("createIndexes", collection, "indexes", []bson.Doc{bson.D("key", bson.D("k", 1), "name", "k")})
				}
			}
		}
		for range commandsPerRound {
			command := bson.D("aggregate", "c", "pipeline", r.pipeline(), "cursor", bson.D("batchSize", 100_000))
			want := mongod.outcome(command)
			if !want.Get("code").IsMissing() {
				failed++
			}
			agreement.compare(t, fmt.Sprintf("seed %d: %s", seed, relaxedJSON(command)), want, ours.outcome(command))
		}
	}
	agreement.report(t, minAgreement)
	t.Logf("mongod answered %d of them with an error", failed)
}

// randomPipelines makes pipelines whose results, order included, are fully specified.
type randomPipelines struct{ bsontest.Random }

func (r randomPipelines) pick(choices ...any) any { return bsontest.Pick(r.Random, choices...) }

// record returns a document with a key k, a number n, a string s, a date t, a list l and an
// object o, any of which may be null or missing, and then fields of any type.
func (r randomPipelines) record() bson.Doc {
	b := bson.NewBuilder(nil)
	add := func(name string, v any) {
		if r.OneIn(6) {
			v = r.pick(nil, bson.Missing)
		}
		b.Add(name, bson.Of(v))
	}
	add("k", r.IntN(6))
	add("n", r.pick(r.IntN(20)-5, r.IntN(20), int64(r.IntN(9)), float64(r.IntN(40))/4))
	add("s", r.Text())
	add("t", bson.Date(1_700_000_000_000+r.Int64N(400*24)*3_600_000))
	add("l", r.List(r.IntN(4), func() bson.Value { return bson.Int(r.IntN(6)) }))
	add("o", bson.D("k", r.IntN(3), "s", r.Text()))
	for name, v := range r.Doc(2).All() {
		// Some of mongod's $lookup and $group plans turn these into other types on their way through.
		if !slices.Contains([]bson.Type{bson.TypeSymbol, bson.TypeCode, bson.TypeMinKey, bson.TypeMaxKey}, v.Type) {
			b.Add(name, v)
		}
	}
	return b.Doc()
}

// signatures gives, for each kind of value, the operators that make it and the kinds they take:
// number, string, time, list, object, boolean, or x for any.
var signatures = map[byte][]string{
	'n': {"$add nn", "$subtract nn", "$multiply nn", "$divide nn", "$mod nn", "$abs n", "$ceil n", "$floor n", "$round n", "$trunc n",
		"$max nn", "$min l", "$sum l", "$avg l", "$sum xx", "$cmp xx", "$year t", "$dayOfWeek t", "$isoWeek t", "$hour t", "$subtract tt",
		"$cond bnn", "$ifNull nn", "$indexOfArray ln", "$indexOfCP ss", "$strcasecmp ss", "$first l", "$last l", "$toLong n", "$toDouble n"},
	's': {"$concat ss", "$toUpper s", "$toLower s", "$toString n", "$toString t", "$type x", "$ifNull ss", "$cond bss"},
	't': {"$add tn", "$max tt", "$ifNull tt"},
	'l': {"$concatArrays ll", "$reverseArray l", "$ifNull ll", "$cond bll", "$objectToArray o"},
	'o': {"$mergeObjects oo", "$ifNull oo"},
	'b': {"$eq xx", "$ne xx", "$lt xx", "$gte nn", "$gt ss", "$lte tt", "$and bb", "$or bx", "$not x", "$isNumber x", "$isArray x", "$toBool x"},
}

func (r randomPipelines) expression(kind byte, depth int) any {
	if kind == 'x' {
		if r.OneIn(2) {
			return r.pick("$"+r.Path(), "$"+r.Name(), "$o.k", bson.D("$literal", r.Value(1)))
		}
		kind = "nnstlob"[r.IntN(7)]
	}
	switch leaf := depth == 0 || r.OneIn(3); {
	case leaf && kind == 'b':
		return bson.D("$gt", []any{"$n", r.IntN(10)})
	case leaf && kind == 'n':
		return r.pick("$n", "$n", "$k", bson.D("$literal", 1+r.IntN(4)))
	case leaf:
		return "$" + string(kind)
	case kind == 'l' && r.OneIn(2):
		list, operand := r.expression('l', depth-1), []any{"$$this", r.expression('n', depth-1)}
		return r.pick(bson.D("$map", bson.D("input", list, "in", bson.D("$max", operand))),
			bson.D("$filter", bson.D("input", list, "cond", bson.D("$lt", operand))), []any{r.expression('n', depth-1), "$k"})
	case kind == 't' && r.OneIn(2):
		unit, zone := r.pick("day", "week", "month"), r.pick("UTC", "America/New_York", "+05:30")
		return r.pick(bson.D("$dateTrunc", bson.D("date", "$t", "unit", unit, "timezone", zone)),
			bson.D("$dateAdd", bson.D("startDate", "$t", "unit", unit, "amount", r.IntN(9)-4, "timezone", zone)))
	}
	operator, kinds, _ := strings.Cut(bsontest.Pick(r.Random, signatures[kind]...), " ")
	var operands []any
	for i := range len(kinds) {
		operands = append(operands, r.expression(kinds[i], depth-1))
	}
	return bson.D(operator, operands)
}

// value returns an expression that is no array, which an accumulator would refuse.
func (r randomPipelines) value() any {
	v := r.expression('x', 2)
	if _, isArray := v.([]any); isArray {
		return "$l"
	}
	return v
}

func (r randomPipelines) accumulator() bson.Doc {
	n, by := 1+r.IntN(3), bson.D(r.pick("n", "s", "k"), r.pick(1, -1), "_id", 1)
	return bsontest.Pick(r.Random,
		bson.D(r.pick("$sum", "$avg"), r.pick("$n", "$k", "$s")),
		bson.D(r.pick("$min", "$max"), r.pick("$k", "$s", "$t", "$o")),
		bson.D(r.pick("$first", "$last", "$push"), r.value()),
		bson.D("$count", bson.Empty),
		bson.D(r.pick("$firstN", "$lastN", "$minN", "$maxN"), bson.D("input", r.pick("$k", "$s", "$l"), "n", n)),
		bson.D(r.pick("$top", "$bottom"), bson.D("output", "$s", "sortBy", by)),
		bson.D(r.pick("$topN", "$bottomN"), bson.D("output", "$k", "sortBy", by, "n", n)),
		bson.D("$median", bson.D("input", "$n", "method", "approximate")),
	)
}

func (r randomPipelines) windowFunction() bson.Doc {
	if r.OneIn(3) {
		return bsontest.Pick(r.Random, bson.D(r.pick("$rank", "$denseRank", "$documentNumber"), bson.Empty),
			bson.D("$shift", bson.D("output", "$s", "by", r.IntN(5)-2, "default", 0)), bson.D(r.pick("$locf", "$linearFill"), "$n"))
	}
	b := bson.NewBuilder(nil)
	b.AddAll(r.accumulator())
	edges := []any{r.pick("unbounded", "current", -r.IntN(4)), r.pick("unbounded", "current", r.IntN(4))}
	b.Add("window", bson.Of(bson.D(r.pick("documents", "documents", "range"), edges)))
	return b.Doc()
}

var (
	sortByID = bson.D("$sort", bson.D("_id", 1))
	// wrapID makes an _id that is an array sort whole, and so without ties.
	wrapID = bson.D("$replaceWith", bson.D("$mergeObjects", []any{"$$ROOT", bson.D("_id", bson.D("key", "$_id"))}))
)

// keepingID returns stages after which no two documents have one _id, if none had before.
func (r randomPipelines) keepingID() []bson.Doc {
	target := r.pick("x", "y", "a", "a.b", "o.x")
	switch r.IntN(15) {
	case 0:
		return []bson.Doc{bson.D("$match", r.Filter(1))}
	case 1:
		return []bson.Doc{bson.D("$match", r.pick(bson.D("$expr", r.expression('b', 2)), bson.D("k", bson.D(r.pick("$gte", "$ne"), r.IntN(4)))))}
	case 2, 3:
		return []bson.Doc{bson.D("$addFields", bson.D(target, r.expression('x', 3)))}
	case 4:
		return []bson.Doc{bson.D("$project", bson.D("k", 1, "n", 1, "l", 1, r.pick("s", "o.k", "a"), 1, "y", r.expression('x', 3)))}
	case 5:
		return []bson.Doc{bson.D("$unset", r.pick("s", "o.k", []string{r.Name(), "l"}))}
	case 6:
		return []bson.Doc{bson.D("$sort", bson.D(r.pick("k", "n", "l", "o.s", r.Name()), r.pick(1, -1), "_id", -1))}
	case 7:
		return []bson.Doc{bson.D(r.pick("$skip", "$limit"), 1+r.IntN(10))}
	case 8:
		join := bson.D("from", "f", "localField", r.pick("k", "l", "o.k", "s"), "foreignField", r.pick("k", "l", "_id", "o.s"), "as", "j",
			"pipeline", r.pick(bson.Missing, []bson.Doc{bson.D("$project", bson.D("k", 1))}))
		return []bson.Doc{bson.D("$lookup", join), sortedByID("j")}
	case 9:
		condition := bson.D("$expr", bson.D(r.pick("$eq", "$eq", "$lt"), []any{r.pick("$k", "$l", "$o.k"), "$$v"}))
		stages := []bson.Doc{bson.D("$match", condition), sortByID, bson.D("$limit", 3), bson.D("$project", bson.D("v", "$$v"))}
		return []bson.Doc{bson.D("$lookup", bson.D("from", "f", "let", bson.D("v", r.pick("$k", "$n", "$l")), "pipeline", stages, "as", target))}
	case 10:
		search := bson.D("from", "f", "startWith", r.pick("$k", "$l"), "connectFromField", r.pick("l", "n"), "connectToField", r.pick("_id", "k"),
			"as", "j", "depthField", "depth", "maxDepth", r.pick(0, 1, bson.Missing))
		return []bson.Doc{bson.D("$graphLookup", search), sortedByID("j")}
	case 11, 12:
		windows := bson.D("partitionBy", r.pick("$k", bson.Missing), "sortBy", bson.D("_id", 1), "output", bson.D(target, r.windowFunction()))
		return []bson.Doc{bson.D("$setWindowFields", windows), sortByID}
	case 13:
		how := r.pick(bson.D("method", "locf"), bson.D("method", "linear"), bson.D("value", 0))
		return []bson.Doc{bson.D("$fill", bson.D("sortBy", bson.D("_id", 1), "output", bson.D("n", how)))}
	}
	return []bson.Doc{bson.D("$redact", bson.D("$cond", []any{bson.D("$eq", []any{"$k", r.IntN(3)}), "$$PRUNE", r.pick("$$DESCEND", "$$KEEP")}))}
}

func sortedByID(field string) bson.Doc {
	return bson.D("$set", bson.D(field, bson.D("$sortArray", bson.D("input", "$"+field, "sortBy", bson.D("_id", 1)))))
}

// ending returns stages that may merge or multiply documents.
func (r randomPipelines) ending() []bson.Doc {
	outputs := bson.D("p", r.accumulator(), "q", r.accumulator())
	switch r.IntN(14) {
	case 0, 1, 2:
		key := r.pick("$k", nil, r.expression('x', 1), bson.D("u", "$k", "v", r.pick("$s", "$l")))
		return []bson.Doc{bson.D("$group", bson.D("_id", key, "p", r.accumulator(), "q", r.accumulator())), wrapID, sortByID}
	case 3:
		return []bson.Doc{bson.D("$bucket", bson.D("groupBy", "$n", "boundaries", []any{0, 3, 7.5}, "default", "other", "output", outputs))}
	case 4:
		return []bson.Doc{bson.D("$bucketAuto", bson.D("groupBy", r.pick("$k", "$s", "$_id"), "buckets", 1+r.IntN(5)))}
	case 5:
		return []bson.Doc{bson.D("$sortByCount", r.pick("$k", "$s", "$l")), wrapID, bson.D("$sort", bson.D("count", -1, "_id", 1))}
	case 6, 7:
		return []bson.Doc{bson.D("$unwind", bson.D("path", r.pick("$l", "$j", "$"+r.Path()),
			"includeArrayIndex", r.pick("i", bson.Missing), "preserveNullAndEmptyArrays", r.OneIn(2)))}
	case 8:
		return []bson.Doc{bson.D("$facet", bson.D("one", r.keepingID(), "other", []bson.Doc{bson.D("$count", "n")}))}
	case 9:
		return []bson.Doc{bson.D("$unionWith", bson.D("coll", "f", "pipeline", append([]bson.Doc{sortByID}, r.keepingID()...)))}
	case 10:
		return []bson.Doc{bson.D("$replaceWith", bson.D("$mergeObjects", []any{r.expression('o', 1), bson.D("x", r.expression('x', 2))}))}
	case 11:
		span := bson.D("step", 1+r.IntN(3), "bounds", r.pick("full", []any{-3, 12}))
		return []bson.Doc{bson.D("$project", bson.D("k", 1)), bson.D("$densify", bson.D("field", "_id", "range", span))}
	}
	return nil
}

func (r randomPipelines) pipeline() []bson.Doc {
	stages := []bson.Doc{sortByID}
	for range r.IntN(4) {
		stages = append(stages, r.keepingID()...)
	}
	return append(stages, r.ending()...)
}

// askPipeline answers with the result of a pipeline on the collection c, beside which there is f.
func askPipeline(db database, c bson.Doc) (bson.Value, error) {
	db.fill("c", bsontest.Docs(c.Get("c"))...)
	db.fill("f", bsontest.Docs(c.Get("f"))...)
	reply, err := db.run(bson.D("aggregate", "c", "pipeline", c.Get("pipeline"), "cursor", bson.Empty))
	if c.Get("writes").Truthy() && err == nil {
		reply = db.must("find", "f", "sort", bson.D("_id", 1))
	}
	return bson.Of(firstBatch(reply)), err
}
