package accum

import (
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

func create(name string) Accumulator {
	if a, ok := New(name, nil); ok {
		return a
	}
	if a, ok := NewN(name, 2, nil); ok {
		return a
	}
	return NewPercentile([]float64{0.5}, true)
}

// Each accumulator is used twice, is asked for results midway, and has its input overwritten.
func TestResults(t *testing.T) {
	const mixed = `["b", 3, null, 1, 3.0, "a"]`
	for _, c := range []struct{ name, input, want string }{
		{"$sum", mixed, `7.0`},
		{"$avg", `[1, "x", 2]`, `1.5`},
		{"$avg", `[]`, `null`},
		{"$min", mixed, `1`},
		{"$max", mixed, `"b"`},
		{"$first", mixed, `"b"`},
		{"$last", mixed, `"a"`},
		{"$push", mixed, mixed},
		{"$push", `[]`, `[]`},
		{"$addToSet", mixed, `["b", 3, null, 1, "a"]`},
		{"$stdDevPop", `[1, 3]`, `1.0`},
		{"$stdDevSamp", `[1]`, `null`},
		{"$mergeObjects", `[{"a": "x", "b": 1}, null, {"c": "y", "a": "z"}]`, `{"a": "z", "b": 1, "c": "y"}`},
		{"$firstN", mixed, `["b", 3]`},
		{"$lastN", mixed, `[3.0, "a"]`},
		{"$minN", mixed, `[1, 3]`},
		{"$maxN", mixed, `["b", "a"]`},
		{"$median", `[5, 1, "x", 2, 9]`, `2.0`},
	} {
		a := create(c.name)
		for range 2 {
			input := bson.MustJSON(`{"v": ` + c.input + `}`)
			for _, v := range input.Get("v").Doc().All() {
				if _, err := a.Result(); err != nil {
					t.Fatal(err)
				}
				if err := a.Add(v); err != nil {
					t.Fatal(err)
				}
			}
			clear(input)
			got, err := a.Result()
			a.Reset()
			if want := bson.MustJSON(`{"v": ` + c.want + `}`).Get("v"); err != nil || !bson.Identical(got, want) {
				t.Errorf("%s of %s = %v, %v; want %v", c.name, c.input, got, err, want)
			}
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	half := bson.String(strings.Repeat("x", MaxBytes/2))
	for _, name := range []string{"$push", "$lastN", "$maxN"} {
		a := create(name)
		if err := a.Add(half); err != nil {
			t.Fatal(err)
		}
		if err := a.Add(half); errcode.Of(err) != errcode.ExceededMemoryLimit {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
