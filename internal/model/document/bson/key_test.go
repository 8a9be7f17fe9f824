package bson_test

import (
	"bytes"
	"encoding/hex"
	"math"
	"os"
	"regexp"
	"strings"
	"testing"

	driver "go.mongodb.org/mongo-driver/v2/bson"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/bson/bsontest"
)

// foldCase is a collation under which different strings are equal.
type foldCase struct{}

func (foldCase) Compare(a, b string) int {
	return strings.Compare(strings.ToLower(a), strings.ToLower(b))
}

func (foldCase) AppendKey(dst []byte, s string) []byte { return append(dst, strings.ToLower(s)...) }

// sampleValues returns values of every type, and numbers of every type that lie close together.
func sampleValues() (values []bson.Value) {
	r := bsontest.New(1)
	for range 500 {
		values = append(values, r.Value(r.IntN(3)))
	}
	for range 25 {
		n := int64(r.Uint64()) >> r.IntN(16)
		f := math.Float64frombits(r.Uint64())
		values = append(values, bson.Int64(n), bson.Int64(n+1), bson.Double(float64(n)), bson.Double(f))
		for _, text := range []string{bson.Int64(n).String(), bson.Int64(n).String() + ".50", bson.Double(f).String()} {
			if d, err := driver.ParseDecimal128(text); err == nil {
				values = append(values, bson.Decimal(d))
			}
		}
	}
	return values
}

func TestKeysSortAsValuesCompare(t *testing.T) {
	values := sampleValues()
	for _, collator := range []bson.Collator{nil, foldCase{}} {
		keys := make([][]byte, len(values))
		for i, v := range values {
			keys[i] = bson.AppendKey(nil, v, collator)
		}
		for i, a := range values {
			for j, b := range values {
				order := bson.Compare(a, b, collator)
				if got := bytes.Compare(keys[i], keys[j]); got != order {
					t.Fatalf("%v and %v compare as %d, but their keys as %d", a, b, order, got)
				}
				if order != 0 && bytes.HasPrefix(keys[i], keys[j]) {
					t.Fatalf("the key of %v starts with that of %v", a, b)
				}
			}
		}
	}
}

func TestNumbersCompareByExactValue(t *testing.T) {
	var finite []bson.Value
	for _, v := range sampleValues() {
		if v.IsNumber() && v.Rat() != nil {
			finite = append(finite, v)
		}
	}
	for _, a := range finite {
		exact := a.Rat()
		for _, b := range finite {
			if got, want := bson.Compare(a, b, nil), exact.Cmp(b.Rat()); got != want {
				t.Fatalf("%v and %v compare as %d, want %d", a, b, got, want)
			}
		}
	}
}

func TestKeyLen(t *testing.T) {
	for _, v := range sampleValues() {
		key := bson.AppendKey(nil, v, nil)
		joined := bson.AppendKey(bytes.Clone(key), v, nil)
		plain := bson.KeyLen(joined, 0)
		keyenc.Invert(joined)
		if inverted := bson.KeyLen(joined, 0xFF); plain != len(key) || inverted != len(key) {
			t.Fatalf("the key of %v has %d bytes, but measures %d, and %d inverted", v, len(key), plain, inverted)
		}
	}
}

func TestValueOfKey(t *testing.T) {
	held := 0
	for _, v := range sampleValues() {
		if !bson.KeyHolds(v, nil) {
			continue
		}
		held++
		if got := bson.ValueOfKey(v.Type, bson.AppendKey(nil, v, nil)); !bson.Identical(got, v) {
			t.Errorf("the key of the %v %v gives back %v", v.Type, v, got)
		}
	}
	if held < 100 {
		t.Errorf("only %d values were held by their keys", held)
	}
}

func TestDocumentedKeys(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/format/keys.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?m)^\\| `(.+)` \\| `([0-9a-f ]+)` \\|$").FindAllStringSubmatch(string(page), -1)
	if len(examples) < 5 {
		t.Fatalf("found only %d examples", len(examples))
	}
	for _, example := range examples {
		v := bson.MustJSON(`{"v": ` + example[1] + `}`).Get("v")
		documented, err := hex.DecodeString(strings.ReplaceAll(example[2], " ", ""))
		if key := bson.AppendKey(nil, v, nil); err != nil || !bytes.Equal(key, documented) {
			t.Errorf("the key of %s is % x, but the page says %s", example[1], key, example[2])
		} else if bson.KeyHolds(v, nil) && !bson.Identical(bson.ValueOfKey(v.Type, documented), v) {
			t.Errorf("%s does not decode to %s", example[2], example[1])
		}
	}
}
