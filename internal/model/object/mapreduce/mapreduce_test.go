package mapreduce

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/model/object"
)

// runner returns a function that runs phases on a bucket whose objects are 0 to count-1.
func runner(t *testing.T, count int) func(query string, timeout int) (string, error) {
	engine, err := object.Open(t.Context(), storetest.Open(t), object.Options{Mapper: Map, Periodic: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(engine.Close)
	for i := range count {
		id := object.ID{Bucket: object.Bucket{Type: object.DefaultType, Name: "b"}, Key: fmt.Sprint(i)}
		if _, err := engine.Write(t.Context(), id, &object.Write{Content: object.Content{Value: []byte(id.Key)}}, object.Quorums{}); err != nil {
			t.Fatal(err)
		}
	}
	return func(query string, timeout int) (string, error) {
		text := fmt.Appendf(nil, `{"inputs": "b", "query": [%s], "timeout": %d}`, query, timeout)
		job, err := Parse(t.Context(), engine, text, func(object.Bucket) error { return nil })
		var all [][]byte
		if err == nil {
			err = job.Run(t.Context(), func(_ int, results [][]byte) error {
				all = append(all, results...)
				return nil
			})
		}
		return string(AppendList(nil, all)), err
	}
}

func script(kind, body string) string {
	return fmt.Sprintf(`{%q: {"language": "javascript", "source": %s}}`, kind, marshal("function (v) {"+body+"}"))
}

func builtIn(name, arg string) string {
	return fmt.Sprintf(`{"reduce": {"language": "javascript", "name": "Riak.%s", "arg": %s}}`, name, arg)
}

func erlang(name string) string {
	return fmt.Sprintf(`{"reduce": {"language": "erlang", "module": %q, "function": "reduce_%s"}}`, ErlangModule, name)
}

func TestReduceFunctions(t *testing.T) {
	run := runner(t, 1)
	const numbers, mixed = `[10, 9, 2.5, 9]`, `["a", [1], {}, true, null, false, 2, 1, "a"]`
	for _, test := range [][3]string{
		{numbers, builtIn("reduceSum", "null"), "[30.5]"}, {"[]", builtIn("reduceSum", "null"), "[0]"},
		{numbers, builtIn("reduceMin", "null"), "[2.5]"}, {numbers, builtIn("reduceMax", "null"), "[10]"},
		{numbers, builtIn("reduceSort", "null"), "[10,2.5,9,9]"}, {numbers, builtIn("reduceNumericSort", "null"), "[2.5,9,9,10]"},
		{numbers, builtIn("reduceSort", `"function (a, b) { return b - a }"`), "[10,9,9,2.5]"},
		{numbers, builtIn("reduceLimit", "2"), "[10,9]"}, {numbers, builtIn("reduceSlice", "[1, 3]"), "[9,2.5]"},
		{`[null, {not_found: {}}]`, builtIn("filterNotFound", "null"), "[null]"},
		{numbers, erlang("sum"), "[30.5]"}, {mixed, erlang("set_union"), `[1,2,false,null,true,{},[1],"a"]`},
		{numbers, erlang("sort"), "[2.5,9,9,10]"}, {numbers, erlang("identity"), "[10,9,2.5,9]"},
		{`["9007199254740993", "1"]`, erlang("string_to_integer") + "," + erlang("sum"), "[9007199254740994]"},
		{`[JSON.stringify({b: 1, a: {a: 2, c: 3}}, ["a", "b"])]`, erlang("identity"), `["{\"a\":{\"a\":2},\"b\":1}"]`},
	} {
		if got, err := run(script("map", "return "+test[0])+","+test[1], 0); err != nil || got != test[2] {
			t.Errorf("%s of %s gives %s, %v", test[1], test[0], got, err)
		}
	}
}

// The map's results are several times what waits for a reduce, which therefore runs on its own results too.
func TestALongJobMapsEachObjectOnce(t *testing.T) {
	const count = 3*batchInputs + 1
	run, padded := runner(t, count), script("map", `return [{n: +v.key, pad: "x".repeat(5000)}]`)
	for query, want := range map[string]int{
		padded + "," + erlang("count_inputs"):                                                 count,
		padded + "," + script("reduce", `return [v.reduce((sum, x) => sum + (x.n ?? x), 0)]`): count * (count - 1) / 2,
	} {
		if got, err := run(query, 0); err != nil || got != fmt.Sprint([]int{want}) {
			t.Errorf("%s gives %s, %v", query, got, err)
		}
	}
}

func TestScriptsAreFencedIn(t *testing.T) {
	run := runner(t, 1)
	const shared = "let a = [1]; for (let i = 0; i < 60; i++) a = [a, a]; "
	for _, body := range []string{"for (;;);", shared + "return a", shared + "JSON.stringify(a, ['k'])", "return [{toJSON() { for (;;); }}]"} {
		if _, err := run(script("map", body), 30); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s gives %v", body, err)
		}
	}
	for body, want := range map[string]string{
		"const all = []; for (;;) all.push('x'.repeat(1 << 23))": "Out of memory", "(function f() { f() })()": "recursion",
		"require('fs')": "not defined", "eval('1')": "not defined", "const a = []; a.push(a); return a": "circular",
	} {
		if _, err := run(script("map", body), 0); !errors.Is(err, object.ErrScript) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", body, err)
		}
	}
}

func TestKeyFilters(t *testing.T) {
	for filters, want := range map[string]bool{
		`[]`: true, `[["to_upper"]]`: false, `[["urldecode"], ["to_lower"], ["eq", "ab c-12"]]`: true,
		`[["tokenize", "-", 3], ["neq", "x"]]`: false, `[["tokenize", "-", 2], ["string_to_float"], ["less_than", 12.5]]`: true,
		`[["tokenize", "-", 2], ["string_to_int"], ["between", 12, 13, false]]`:                   false,
		`[["tokenize", "-", 2], ["string_to_int"], ["int_to_string"], ["set_member", "7", "12"]]`: true,
		`[["and", [["starts_with", "Ab"]], [["ends_with", "x"]]]]`:                                false, `[["or", [["starts_with", "x"]], [["matches", "\\d$"]]]]`: true,
		`[["not", [["greater_than_eq", "B"]]]]`: true, `[["similar_to", "b+c-123", 2]]`: true, `[["similar_to", "b+c-123", 1]]`: false,
	} {
		if passes, err := parseFilters([]byte(filters)); err != nil || passes("Ab+c-12") != want {
			t.Errorf("%s: %v", filters, err)
		}
	}
}
