package hashed

import (
	"testing"

	"github.com/steledb/stele/internal/model/document/bson"
)

func TestAgreesWithMongoDB(t *testing.T) {
	for json, want := range map[string]int64{
		`1`:                         5902408780260971510,
		`2.9`:                       848411777775835583,
		`{"$numberDecimal": "2.9"}`: -1529429926180645992,
		`{"$numberDouble": "NaN"}`:  4854801880128277513,
		`1e30`:                      921523596458303250,
		`9.223372036854776e18`:      4532067210535695462,
		`"a"`:                       2780795045148116090,
		`null`:                      2338878944348059895,
		`{"a": 1}`:                  -8705610352600103477,
		`[1]`:                       2057342063119257436,
		`{"$minKey": 1}`:            7961148599568647290,
	} {
		if got := Of(bson.MustJSON(`{"v": ` + json + `}`).Get("v")); got != want {
			t.Errorf("Of(%s) = %d, want %d", json, got, want)
		}
	}
}
