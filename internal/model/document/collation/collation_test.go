package collation

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"os"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

func mustParse(t testing.TB, spec bson.Doc) *Collation {
	c, err := Parse(spec)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// Each line of the file has a collation, and strings in groups that mongod holds equal, in its order.
func TestOrdersAsMongoDB(t *testing.T) {
	file, err := os.ReadFile("testdata/orders.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(file)) {
		test := bson.MustJSON(line)
		c := mustParse(t, test.Get("collation").Doc())
		previous, previousGroup := "", -1
		for group, equals := range test.Get("order").Doc().Values() {
			for _, v := range equals.Doc().All() {
				if got, want := c.Compare(previous, v.Text()), cmp.Compare(previousGroup, group); previousGroup >= 0 && got != want {
					t.Errorf("%v: Compare(%q, %q) = %d, want %d", test.Get("collation"), previous, v.Text(), got, want)
				}
				previous, previousGroup = v.Text(), group
			}
		}
	}
}

func TestKeysAreThoseOfKeyVersion(t *testing.T) {
	for spec, want := range map[string]string{
		`{"locale": "en"}`: "15ef010d14ed00000020004700200020000008020202",
		`{"locale": "sv", "strength": 4, "alternate": "shifted", "numericOrdering": true}`: "190714e614e614e714ed0000002000200020002000200000030202020200ff010d",
	} {
		if got := hex.EncodeToString(mustParse(t, bson.MustJSON(spec)).AppendKey(nil, "Ä-7")); got != want {
			t.Errorf("%s gives the key %s, but indexes of version %d hold %s", spec, got, KeyVersion, want)
		}
	}
}

func TestSimpleIsNil(t *testing.T) {
	for _, spec := range []bson.Doc{nil, bson.Empty, bson.D("locale", "simple")} {
		if c := mustParse(t, spec); c != nil || c.Collator() != nil || c.Spec() != nil || !Equal(c, nil) {
			t.Errorf("%v is not the simple collation", spec)
		}
	}
}

func TestRefusesAnOrderThatItLacks(t *testing.T) {
	if _, err := Parse(bson.D("locale", "zh@collation=zhuyin")); errcode.Of(err) != errcode.NotImplemented {
		t.Errorf("got %v, want a refusal", err)
	}
}

func FuzzKeys(f *testing.F) {
	f.Add("a-1", "Á\xff02", uint8(1))
	f.Add("\x00", "\u0301中", uint8(7))
	f.Fuzz(func(t *testing.T, a, b string, pick uint8) {
		c := mustParse(t, bson.D("locale", []string{"en", "th", "ja", "zh", "da"}[pick%5], "strength", 3+int(pick)%3,
			"numericOrdering", pick&1 != 0, "caseLevel", pick&2 != 0, "backwards", pick&4 != 0))
		if c.Compare(a, b) != bytes.Compare(c.AppendKey(nil, a), c.AppendKey(nil, b)) || c.Compare("", a) > 0 {
			t.Errorf("%v: %q and %q are out of order", c.Spec(), a, b)
		}
	})
}
