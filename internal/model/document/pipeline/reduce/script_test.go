package reduce

import (
	"testing"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
)

func TestScriptedAccumulatorStartsFromItsKey(t *testing.T) {
	spec := bson.MustJSON(`{"init": "function(city) { return city }", "initArgs": ["$city"],
		"accumulate": "function(text, n) { return text + n }", "accumulateArgs": ["$n"],
		"merge": "function(a, b) { return a + b }", "finalize": "function(text) { return text + '!' }", "lang": "js"}`)
	r, err := Compile("$accumulator", bson.Document(spec), &eval.Env{})
	if err != nil {
		t.Fatal(err)
	}
	a, err := r.New(bson.D("city", "Oslo"))
	if err != nil {
		t.Fatal(err)
	}
	for n := range 3 {
		input, err := r.Input.Eval(bson.D("n", n))
		if err != nil {
			t.Fatal(err)
		}
		if err := a.Add(input); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := a.Result(); err != nil || !bson.Identical(got, bson.String("Oslo012!")) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestScriptedAccumulatorChecksItsArguments(t *testing.T) {
	for spec, want := range map[string]errcode.Code{
		`{"init": "$a"}`:                   4544701,
		`{"init": 1}`:                      4544702,
		`{"lang": "lua"}`:                  4544705,
		`{"other": 1}`:                     4544706,
		`{"init": "0", "accumulate": "0"}`: 4544709,
	} {
		if _, err := Compile("$accumulator", bson.Document(bson.MustJSON(spec)), &eval.Env{}); errcode.Of(err) != want {
			t.Errorf("%s: got %v, want code %d", spec, err, want)
		}
	}
}
