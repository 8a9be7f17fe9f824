package plan

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/document/bson"
)

var lawRounds = flag.Int("rounds", 90, "collections that TestIndexesNeverChangeAResult makes")

// generator writes random documents, indexes and queries over a few names and values, so that they meet often.
type generator struct {
	*rand.Rand
	arrays bool
}

var (
	somePaths   = strings.Fields("a a a a b b b c a.b a.b a.c a.c b.a a.b.c a.0 a.0.b a.1 _id")
	someScalars = strings.Fields(`0 1 1 1 2 2 3 1.0 2.5 -0.0 null null "" "a" "a" "A" "ab" "b" true
		{"$numberLong":"2"} {"$numberDecimal":"2.5"} {"$numberDouble":"NaN"} {"$numberDouble":"-Infinity"}
		{"$minKey":1} {"$maxKey":1} {"$symbol":"a"} {"$date":{"$numberLong":"5"}} {}`)
)

const caseBlind = `"collation":{"locale":"en","strength":2}`

func (g generator) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g generator) list(least, most int, one func() string) string {
	items := make([]string, least+g.IntN(most-least+1))
	for i := range items {
		items[i] = one()
	}
	return strings.Join(items, ",")
}

// fields lists distinct names, each with a value.
func (g generator) fields(names []string, least, most int, value func() string) string {
	var items, used []string
	for range least + g.IntN(most-least+1) {
		if name := g.pick(names...); !slices.Contains(used, name) {
			used, items = append(used, name), append(items, fmt.Sprintf("%q:%s", name, value()))
		}
	}
	return strings.Join(items, ",")
}

func (g generator) value(depth int) string {
	inner := func() string { return g.value(depth - 1) }
	switch n := g.IntN(20); {
	case depth > 0 && n < 5:
		return "{" + g.fields([]string{"a", "b", "b", "c", "c", "0"}, 1, 3, inner) + "}"
	case depth > 0 && n < 10 && g.arrays:
		return "[" + g.list(0, 3, inner) + "]"
	case n == 19 && depth == 3:
		return g.pick(`{"$undefined":true}`, `{"$regularExpression":{"pattern":"^a","options":""}}`)
	}
	return g.pick(someScalars...)
}

func (g generator) operand() string { return g.value(g.IntN(5) / 4) }

func (g generator) operator(depth int) string {
	switch n := g.IntN(20); {
	case n < 5:
		return `"$eq":` + g.operand()
	case n < 11:
		return g.pick(`"$lt":`, `"$lte":`, `"$gt":`, `"$gte":`, `"$ne":`) + g.operand()
	case n < 14:
		return g.pick(`"$in":[`, `"$in":[`, `"$in":[`, `"$nin":[`, `"$all":[`) + g.list(0, 3, g.operand) + "]"
	case n < 17 || depth == 0:
		return g.pick(`"$exists":true`, `"$exists":false`, `"$type":"string"`, `"$type":["number","null"]`, `"$type":"array"`,
			`"$type":"undefined"`, `"$regex":"^a"`, `"$regex":"^a.*b"`, `"$regex":"b"`, `"$size":1`, `"$mod":[2,0]`)
	case n == 17:
		return `"$not":` + g.operators(depth-1)
	case n == 18:
		return `"$elemMatch":` + g.operators(depth-1)
	}
	return `"$elemMatch":{` + g.fields([]string{"b", "c", "b.c", "0"}, 1, 3, func() string { return g.operators(depth - 1) }) + "}"
}

func (g generator) operators(depth int) string {
	return "{" + g.list(1, 1+g.IntN(2), func() string { return g.operator(depth) }) + "}"
}

func (g generator) filter(paths []string, depth int) string {
	text := g.fields(paths, 1, 2, func() string { return g.operators(2) })
	var more string
	switch n := g.IntN(10); {
	case n < 3 && depth > 0:
		more = g.pick(`"$or":[`, `"$or":[`, `"$or":[`, `"$and":[`, `"$nor":[`) + g.list(1, 3, func() string { return g.filter(paths, depth-1) }) + "]"
	case n == 3:
		more = fmt.Sprintf(`"$expr":{%q:["$%s",{"$literal":%s}]}`, g.pick("$eq", "$lt", "$lte", "$gt", "$gte"), g.pick(paths...), g.operand())
	default:
		return "{" + text + "}"
	}
	return "{" + g.pick(text+",", "") + more + "}"
}

func (g generator) direction() string { return g.pick("1", "1", "-1") }

func (g generator) index() string {
	switch g.IntN(12) {
	case 0:
		return g.pick(`{"key":{"$**":1}}`, `{"key":{"a.$**":-1}}`, `{"key":{"c":-1,"a.$**":1}}`, `{"key":{"a.$**":1,"c":1}}`,
			`{"key":{"$**":1},"wildcardProjection":{"a.b":0}}`, `{"key":{"$**":1},`+caseBlind+`}`)
	case 1:
		return `{"key":` + g.pick(`{"c":"hashed"}`, `{"c":"hashed","b":-1}`, `{"b":1,"c":"hashed"}`) + g.pick("", `,"sparse":true`, ","+caseBlind) + "}"
	}
	key := g.fields(somePaths[:len(somePaths)-1], 1, 3, g.direction)
	partial := `,"partialFilterExpression":{"` + g.pick("a", "b", "a.b") + `":` +
		g.pick(`{"$exists":true}`, `{"$gte":1}`, `{"$in":[null,"a",1]}`, `{"$type":"number"}`, `{"$lt":"b"}`) + "}"
	return `{"key":{` + key + "}" + g.pick("", "", "", `,"sparse":true`, partial) + g.pick("", "", "", "", "", "", `,"unique":true`, ","+caseBlind) + "}"
}

func (g generator) find(paths []string) string {
	text := `"filter":` + g.filter(paths, 2)
	if g.IntN(3) == 0 {
		text = g.pick(text, text, text, `"filter":{}`) + `,"sort":{` + g.fields(paths, 1, 2, g.direction) + "}"
		text += g.pick("", "", `,"limit":3`, `,"skip":2,"limit":4`)
	}
	return text + g.pick("", "", "", "", ","+caseBlind) + g.pick("", "", `,"count":true`, `,"write":true`,
		`,"projection":{"_id":0,"`+strings.Replace(g.pick(paths...), "_id", "c", 1)+`":1}`, `,"projection":{"_id":0,"b":1,"a":1}`)
}

func TestIndexesNeverChangeAResult(t *testing.T) {
	f := newFixture(t)
	seen := map[string]int{}
	for seed := range uint64(*lawRounds) {
		g := generator{rand.New(rand.NewPCG(seed, 0)), seed%3 != 0}
		indexes := []string{g.index(), g.index(), g.index()}[:1+g.IntN(3)]
		f.create(indexes...)
		docs := map[string]bson.Doc{}
		for id := range 80 {
			doc := bson.MustJSON(fmt.Sprintf(`{"_id":%s,%s}`, g.pick(fmt.Sprint(id), fmt.Sprint(id), fmt.Sprintf(`"a%d"`, id)),
				g.fields([]string{"a", "a", "b", "c"}, 1, 6, func() string { return g.value(3) })))
			if f.insert(doc) {
				docs[string(bson.AppendKey(nil, doc.Get("_id"), nil))] = doc
			}
		}
		paths := []string{g.pick(somePaths...), g.pick(somePaths...)}
		for _, ix := range f.collection.Indexes {
			for _, field := range ix.Fields {
				paths = append(paths, strings.Replace(field.Path, "$**", "b", 1))
			}
		}
		for range 60 {
			find := g.find(paths)
			if problem := compareWithScan(f, docs, find, g.IntN(2) == 0, seen); problem != "" {
				t.Fatalf("seed %d, indexes %s\nfind {%s}\n%s", seed, indexes, find, problem)
			}
		}
	}
	for _, name := range []string{"IXSCAN", "OR", "SORT_MERGE", "AND_HASH", "PROJECTION_COVERED"} {
		if seen[name] == 0 {
			t.Errorf("no plan had a %s stage: %v", name, seen)
		}
	}
}

// compareWithScan runs every candidate for a query, and says how one differs from a collection scan.
func compareWithScan(f *fixture, docs map[string]bson.Doc, find string, pause bool, seen map[string]int) string {
	scan, err := f.plan(bson.MustJSON(`{` + find + `,"hint":{"$natural":1}}`))
	if err != nil {
		return ""
	}
	want, err := drain(scan, false)
	if err != nil {
		return "" // parallel arrays cannot be sorted
	}
	for at := -1; ; at++ {
		p := must(f.plan(bson.MustJSON("{" + find + "}")))
		candidates := p.candidates
		if both, ok := p.planner.intersectionCandidate(candidates[0], candidates); ok {
			candidates = append(candidates, both)
		}
		if at == len(candidates) {
			return ""
		}
		if at >= 0 {
			p.execution.budget = 0
			p.start(candidates[at])
		}
		got := must(drain(p, pause))
		for _, name := range stages(p) {
			seen[name]++
		}
		if problem := differences(&p.query, docs, got, want); problem != "" {
			explained, _ := p.Explain("queryPlanner")
			return problem + "\n" + explained.Get("winningPlan").Doc().JSON()
		}
	}
}

func differences(q *Query, docs map[string]bson.Doc, got, want []Row) string {
	if q.Sort != nil && !slices.EqualFunc(got, want, func(a, b Row) bool {
		return bytes.Equal(must(q.Sort.AppendKey(nil, docs[string(a.Record)])), must(q.Sort.AppendKey(nil, docs[string(b.Record)])))
	}) && (q.Limit > 0 || len(got) == len(want)) {
		return "the order differs"
	}
	if q.Limit > 0 {
		return "" // documents that tie may be cut differently
	}
	missing := map[string]bson.Doc{}
	for _, row := range want {
		missing[string(row.Record)] = row.Doc
	}
	for _, row := range got {
		doc, ok := missing[string(row.Record)]
		if !ok || !q.Partial && !bytes.Equal(doc, row.Doc) {
			return fmt.Sprintf("%v gave %v, want %v", docs[string(row.Record)], row.Doc, doc)
		}
		delete(missing, string(row.Record))
	}
	for record := range maps.Keys(missing) {
		return fmt.Sprint("missed ", docs[record])
	}
	return ""
}
