package expr

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
)

// root is the document that the cases in testdata are evaluated on.
var root = bson.MustJSON(`{"n": 7, "x": 2.5, "s": "héllo wörld", "nil": null, "list": [3, 1, 2, 3],
	"when": {"$date": "2021-03-14T06:30:15.250Z"}, "o": {"a": 1, "b": {"c": 2}},
	"items": [{"k": "a", "v": 1}, {"k": "b", "v": [2, 3]}, {"k": "c"}, 4, [{"k": "d"}]]}`)

// recordedCase is a line of a file in testdata: an expression, a tab, and MongoDB 8.0's answer,
// which is a value, "missing", or "error" and a code.
type recordedCase struct{ place, spec, answer string }

func recordedCases(t testing.TB) []recordedCase {
	files, err := filepath.Glob("testdata/*.tsv")
	if err != nil || len(files) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	var cases []recordedCase
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for i, line := range strings.Split(strings.TrimSpace(string(text)), "\n") {
			spec, answer, _ := strings.Cut(line, "\t")
			cases = append(cases, recordedCase{fmt.Sprintf("%s:%d", file, i+1), spec, answer})
		}
	}
	return cases
}

func parse(json string) bson.Value { return bson.MustJSON(`{"v": ` + json + `}`).Get("v") }

func evaluate(spec bson.Value, env *eval.Env) (bson.Value, error) {
	e, err := Compile(spec, env)
	if err != nil {
		return bson.Missing, err
	}
	// The second answer must not depend on what the first left behind.
	if _, err := e.Eval(root); err != nil {
		return bson.Missing, err
	}
	return e.Eval(root)
}

func mustCompile(t testing.TB, json string, env *eval.Env) Expr {
	t.Helper()
	e, err := Compile(parse(json), env)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func describe(v bson.Value, err error) string {
	switch {
	case err != nil:
		return fmt.Sprintf("error %d", errcode.Of(err))
	case v.IsMissing():
		return "missing"
	}
	return bson.D("v", v).JSON()
}

func TestRecordedAnswers(t *testing.T) {
	for _, c := range recordedCases(t) {
		want := c.answer
		if want != "missing" && !strings.HasPrefix(want, "error") {
			want = describe(parse(want), nil)
		}
		v, err := evaluate(parse(c.spec), &eval.Env{})
		if got := describe(v, err); got != want {
			t.Errorf("%s: %s\n got %s (%v)\nwant %s", c.place, c.spec, got, err, want)
		}
	}
}

func TestEveryOperatorHasACase(t *testing.T) {
	cases := recordedCases(t)
	for _, name := range Operators() {
		if !slices.ContainsFunc(cases, func(c recordedCase) bool { return strings.Contains(c.spec, `"`+name+`"`) }) {
			t.Errorf("no case uses %s", name)
		}
	}
}

// MongoDB loses a second here, and splits the character there.
func TestMongoDBsMistakesAreNotCopied(t *testing.T) {
	for spec, want := range map[string]bson.Value{
		`{"$dateAdd": {"startDate": {"$date": {"$numberLong": "-1"}}, "unit": "hour", "amount": 1}}`: bson.Date(3599999),
		`{"$replaceAll": {"input": "é", "find": "", "replacement": "-"}}`:                            bson.String("-é-"),
	} {
		if got, err := evaluate(parse(spec), &eval.Env{}); err != nil || !bson.Identical(got, want) {
			t.Errorf("%s = %v, %v; want %v", spec, got, err, want)
		}
	}
}

func TestInspection(t *testing.T) {
	env := &eval.Env{Now: 5}
	if err := Let(bson.MustJSON(`{"low": {"$add": [1, 2]}, "unused": 0}`), env); err != nil {
		t.Fatal(err)
	}
	e := mustCompile(t, `{"$and": [{"$gt": ["$o.a", "$$low"]}, {"$and": [{"$lt": ["$when", {"$add": ["$$NOW", 1]}]},
		{"$map": {"input": "$list", "in": "$$this"}}]}]}`, env)
	if paths, whole := Fields(e); whole || !slices.Equal(paths, []string{"list", "o.a", "when"}) {
		t.Errorf("Fields = %v, %v", paths, whole)
	}
	if used := Variables(e); len(used) != 1 || used[0].Name != "low" || used[0].Value.Int() != 3 {
		t.Errorf("Variables = %v", used)
	}
	conjuncts := Conjuncts(e)
	if len(conjuncts) != 3 {
		t.Fatalf("%d conjuncts, want 3", len(conjuncts))
	}
	op, left, right, _ := Comparison(conjuncts[1])
	path, _ := FieldPath(left)
	if bound, _ := Constant(right); op != "$lt" || path != "when" || !bson.Identical(bound, bson.Date(6)) {
		t.Errorf("Comparison = %s %s %v", op, path, bound)
	}
	if _, whole := Fields(mustCompile(t, `{"$getField": "a"}`, env)); !whole {
		t.Error("$getField reads the whole document")
	}
	for _, spec := range []string{`{"$add": ["$$low", 1]}`, `{"$add": [{"$rand": {}}, 1]}`, `{"$range": [0, 100000]}`} {
		if _, folded := Constant(mustCompile(t, spec, env)); folded {
			t.Errorf("%s was folded", spec)
		}
	}
	if err := Let(bson.MustJSON(`{"v": "$n"}`), env); errcode.Of(err) != 4890500 {
		t.Errorf("a let that reads a field: %v", err)
	}
}

func TestGrowthIsBounded(t *testing.T) {
	for body, want := range map[string]errcode.Code{
		`"initialValue": "x", "in": {"$concat": ["$$value", "$$value"]}`:                                           16493,
		`"initialValue": "x", "in": {"$replaceAll": {"input": "$$value", "find": "x", "replacement": "xxxxxxxx"}}`: 16493,
		`"initialValue": "x", "in": ["$$value", "$$value", "$$value", "$$value"]`:                                  errcode.ExceededMemoryLimit,
		`"initialValue": "x", "in": {"a": "$$value", "b": "$$value", "c": "$$value"}`:                              errcode.ExceededMemoryLimit,
		`"initialValue": "x", "in": ["$$value"]`:                                                                   errcode.Overflow,
	} {
		_, err := evaluate(parse(`{"$reduce": {"input": {"$range": [0, 1000]}, `+body+`}}`), &eval.Env{})
		if errcode.Of(err) != want {
			t.Errorf("%s: got %v, want code %d", body, err, want)
		}
	}
}

func TestLiteralStringsAreBounded(t *testing.T) {
	if _, err := Compile(bson.String(strings.Repeat("x", maxStringBytes)), &eval.Env{}); errcode.Of(err) != 16493 {
		t.Errorf("got %v, want code 16493", err)
	}
}

func TestLoopsStopWithTheirOperation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	e := mustCompile(t, `{"$map": {"input": {"$range": [0, 1000]}, "in": 1}}`, &eval.Env{Context: ctx})
	cancel()
	if _, err := e.Eval(root); errcode.Of(err) != errcode.Interrupted {
		t.Errorf("got %v, want an interruption", err)
	}
}

func FuzzCompile(f *testing.F) {
	for i, c := range recordedCases(f) {
		if i%4 == 0 && !strings.Contains(c.spec, "$function") {
			f.Add([]byte(bson.D("v", parse(c.spec))))
		}
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		spec, err := bson.Validate(input)
		if err != nil {
			return
		}
		v, err := evaluate(bson.Document(spec), &eval.Env{})
		if err != nil && errcode.Of(err) == 0 {
			t.Fatalf("an error without a code: %v", err)
		}
		if _, invalid := bson.Validate(bson.D("v", v)); err == nil && invalid != nil && spec.Depth() < bson.MaxDepth/2 {
			t.Fatalf("the result is not BSON: %v", invalid)
		}
	})
}

func BenchmarkEval(b *testing.B) {
	for name, spec := range map[string]string{
		"arithmetic": `{"$multiply": [{"$add": ["$n", 1]}, "$x"]}`,
		"condition":  `{"$cond": [{"$gt": ["$o.b.c", 1]}, "$s", null]}`,
		"date":       `{"$dateTrunc": {"date": "$when", "unit": "week", "timezone": "Europe/Oslo"}}`,
		"logarithm":  `{"$ln": "$x"}`,
		"map":        `{"$sum": {"$map": {"input": "$list", "in": {"$multiply": ["$$this", 2]}}}}`,
		"script":     `{"$function": {"body": "function(o) { return o.a + 1 }", "args": ["$o"], "lang": "js"}}`,
	} {
		e := mustCompile(b, spec, &eval.Env{})
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := e.Eval(root); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// Each expression would take hours if it walked its array once for every element.
func TestLoopsDoNotWalkAnArrayAgain(t *testing.T) {
	const n = 200_000
	numbers := make([]bson.Value, n)
	for i := range numbers {
		numbers[i] = bson.Int(i / 2)
	}
	for _, test := range []string{
		`{"$eq": [{"$arrayElemAt": ["$a", {"$multiply": ["$$this", 2]}]}, "$$this"]}`,
		`{"$eq": [{"$arrayElemAt": ["$a", {"$subtract": [{"$multiply": ["$$this", 2]}, {"$size": "$a"}]}]}, "$$this"]}`,
		`{"$eq": [{"$indexOfArray": ["$a", "$$this"]}, {"$multiply": ["$$this", 2]}]}`,
		`{"$eq": [{"$indexOfArray": ["$a", "$$this", {"$add": ["$$this", "$$this", 1]}]}, {"$add": ["$$this", "$$this", 1]}]}`,
		`{"$eq": [{"$indexOfArray": ["$a", "$$this", 0, {"$multiply": ["$$this", 2]}]}, -1]}`,
		`{"$and": [{"$in": [{"$toDouble": "$$this"}, "$a"]}, {"$not": {"$in": [{"$add": ["$$this", 0.5]}, "$a"]}}]}`,
	} {
		e := mustCompile(t, `{"$size": {"$filter": {"input": "$a", "cond": `+test+`}}}`, &eval.Env{})
		if got, err := e.Eval(bson.D("a", numbers)); got.AsInt() != n || err != nil {
			t.Errorf("%s holds for %v elements: %v", test, got, err)
		}
	}
}

func TestMemoEndsWithItsDocument(t *testing.T) {
	e := mustCompile(t, `{"$last": {"$map": {"input": "$a", "in": {"$in": [-1, "$a"]}}}}`, &eval.Env{})
	doc := bson.D("a", slices.Repeat([]bson.Value{bson.Int(0)}, 100))
	for _, want := range []bool{false, true} {
		if got, err := e.Eval(doc); got.Bool() != want || err != nil {
			t.Errorf("got %v, %v, want %v", got, err, want)
		}
		copy(doc, bson.D("a", slices.Repeat([]bson.Value{bson.Int(-1)}, 100)))
	}
}
