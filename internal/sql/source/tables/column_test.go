package tables

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/steledb/stele/internal/model/table/types"
	"github.com/steledb/stele/internal/sql/source"
)

func decimal(text string) *apd.Decimal {
	d, _, _ := apd.NewFromString(text)
	return d
}

func TestEveryCQLTypeComesBackAsItWas(t *testing.T) {
	f := newFixture(t)
	f.cql(`CREATE TYPE place (city text, "Zip" int, zip int)`)
	for i, c := range [][3]string{
		{"ascii", "'a'", "a"},
		{"text", "''", ""},
		{"blob", "0x", ""},
		{"boolean", "true", "1"},
		{"tinyint", "-128", "-128"},
		{"smallint", "32767", "32767"},
		{"bigint", "-9223372036854775808", "-9223372036854775808"},
		{"varint", "-123456789012345678901234567890", "-123456789012345678901234567890"},
		{"decimal", "1.500", "1.500"},
		{"decimal", "-12345678901234567890.123456789012345678901", "-12345678901234567890.123456789012345678901"},
		{"float", "0.1", "0.1"},
		{"float", "-Infinity", "-Inf"},
		{"double", "NaN", "NaN"},
		{"double", "-0.0", "-0"},
		{"date", "'1969-12-31'", "1969-12-31"},
		{"date", "0", "-5877641-06-23"},
		{"time", "'23:59:59.999999999'", "23:59:59.999999999"},
		{"timestamp", "-1", "1969-12-31 23:59:59.999"},
		{"timestamp", "9223372036854775807", "292278994-08-17 07:12:55.807"},
		{"uuid", "123E4567-e89b-42d3-a456-426614174000", "123e4567-e89b-42d3-a456-426614174000"},
		{"timeuuid", "50554d6e-29bb-11e5-b345-feff819cdc9f", "50554d6e-29bb-11e5-b345-feff819cdc9f"},
		{"inet", "'2001:db8::1'", "2001:db8::1"},
		{"inet", "blobAsInet(0x00000000000000000000ffff01020304)", "::ffff:1.2.3.4"},
		{"duration", "-1y2d3ns", "-1y2d3ns"},
		{"duration", "0s", "0s"},
		{"list<double>", "[1.5, NaN, Infinity]", `[1.5, "NaN", "Infinity"]`},
		{"set<decimal>", "{0.10000000000000000000001, 1E+3}", "[0.10000000000000000000001, 1E+3]"},
		{"map<int, blob>", "{2: 0x00, 10: 0x}", `{"2": "0x00", "10": "0x"}`},
		{"frozen<list<int>>", "[]", "[]"},
		{"frozen<list<int>>", "[blobAsInt(0x)]", `[""]`},
		{"list<timestamp>", "[0, 9223372036854775807]", `["1970-01-01 00:00:00.000Z", 9223372036854775807]`},
		{"list<date>", "['2024-02-29']", `["2024-02-29"]`},
		{"map<frozen<tuple<int, text>>, duration>", `{(1, '"'): 0s}`, `{"[1, \"\\\"\"]": "0s"}`},
		{"tuple<int, text, time>", "(1, null, '01:02:03')", `[1, null, "01:02:03.000000000"]`},
		{"place", `{city: 'Oslo', "Zip": 1, zip: 2}`, `{"city": "Oslo", "Zip": 1, "zip": 2}`},
		{"vector<float, 2>", "[0.1, 2]", "[0.1, 2.0]"},
	} {
		name := fmt.Sprint("t", i)
		f.cql(fmt.Sprintf("CREATE TABLE %s (k int PRIMARY KEY, v %s)", name, c[0]), fmt.Sprintf("INSERT INTO %s (k, v) VALUES (1, %s)", name, c[1]))
		f.want(f.rows(name), "1 "+c[2])
		f.insert(name, 2, f.find(name)[0][1])
		value := "v"
		if types.Native(c[0]) != nil && c[0] != "blob" && c[2] != "NaN" {
			value = c[0] + "AsBlob(v)"
		}
		f.want(f.cql("SELECT "+value+" FROM "+name+" WHERE k = 2"), f.cql("SELECT "+value+" FROM "+name+" WHERE k = 1"))
	}
}

func TestEverySQLKindComesBackAsItWas(t *testing.T) {
	f := newFixture(t)
	for i, c := range []struct {
		column source.Column
		value  source.Value
		cql    string
	}{
		{source.Column{Kind: source.Text}, "", "text"},
		{source.Column{Kind: source.Bytes}, []byte{0, 255}, "blob"},
		{source.Column{Kind: source.Bool}, false, "boolean"},
		{source.Column{Kind: source.Int, Bits: 24}, int64(-1 << 23), "int"},
		{source.Column{Kind: source.Uint, Bits: 8}, uint64(255), "smallint"},
		{source.Column{Kind: source.Uint, Bits: 32}, uint64(math.MaxUint32), "bigint"},
		{source.Column{Kind: source.Uint}, uint64(math.MaxUint64), "varint"},
		{source.Column{Kind: source.Float, Bits: 32}, 0.5, "float"},
		{source.Column{Kind: source.Decimal}, decimal("-0.50"), "decimal"},
		{source.Column{Kind: source.Date}, epoch, "date"},
		{source.Column{Kind: source.DateTime, Digits: 3}, epoch.Add(time.Millisecond), "timestamp"},
		{source.Column{Kind: source.DateTime, Digits: 6}, epoch.Add(time.Microsecond), "bigint"},
		{source.Column{Kind: source.Time}, -838 * time.Hour, "time"},
		{source.Column{Kind: source.JSON}, source.JSONText(`{"a": [1]}`), "text"},
	} {
		name, value := fmt.Sprint("t", i), c.column
		value.Name, value.Declared, c.column.Name, c.column.NotNull = "v", "v's type", "k", true
		definition := source.Definition{Columns: []source.Column{value, c.column}, Indexes: []source.Index{primary("k")}, Declared: "the table's"}
		must(t, f.CreateTable(f.ctx, "db", name, &definition))
		f.insert(name, c.value, c.value)
		if got := f.find(name)[0][:2]; !reflect.DeepEqual(got, source.Row{c.value, c.value}) {
			t.Errorf("%v came back as %v", c.value, got)
		}
		got := f.table(name).Definition()
		f.want([]any{got.Columns[:2], got.Declared}, []any{definition.Columns, definition.Declared})
		f.want(f.table(name).columns[0].Type, c.cql)
		f.delete(name)
		f.want(f.rows(name), "")
	}
	before := *f.table("t11").Definition()
	f.restart(true)
	f.want(*f.table("t11").Definition(), before)
	for _, text := range []string{"INSERT INTO t4 (k) VALUES (256)", "UPDATE t6 SET v = -1 WHERE k = 1", "INSERT INTO t13 (k, v) VALUES ('1', '{')"} {
		if _, err := f.tryCQL(text); err == nil {
			t.Errorf("%s wrote what SQL cannot read", text)
		}
	}
}

func TestValuesThatDoNotFitAreRefused(t *testing.T) {
	f := newFixture(t)
	f.cql("CREATE TABLE t (k int PRIMARY KEY, a ascii, u uuid, n varint, l list<int>, d time, f float)")
	for place, value := range []source.Value{int64(1 << 31), "é", "x", decimal("1.5"), source.JSONText("[null]"), 25 * time.Hour, 1e39} {
		row := source.Row{1, nil, nil, nil, nil, nil, nil}
		row[place] = value
		f.wantError(f.tryInsert("t", row...), source.ErrBadValue)
	}
	f.wantError(f.tryInsert("t", nil), source.ErrBadValue)
	f.want(f.rows("t"), "")
}

func TestEmptyValuesAndNamesThatDifferInCase(t *testing.T) {
	f := newFixture(t)
	f.cql(`CREATE TABLE t (k int, c int, v int, "V" int, v_2 int, PRIMARY KEY (k, c))`,
		`INSERT INTO t (k, c, v, "V") VALUES (1, blobAsInt(0x), blobAsInt(0x), 3)`)
	var names []string
	for _, c := range f.table("t").Definition().Columns {
		names = append(names, c.Name)
	}
	f.want(names, "[k c v V_2 v_2_2]")
	f.set("t", 3, 4, source.Filter{Column: 2, Op: source.IsNull})
	f.want(f.rows("t"), "1 NULL NULL 4 NULL")
	f.want(f.cql(`SELECT intAsBlob(v), "V" FROM t`), "0x 4")
}

func FuzzJSON(f *testing.F) {
	place := types.UserOf("db", "place", []string{"a", "B"}, []*types.Type{types.Decimal, types.Inet})
	kinds := []*types.Type{types.MapOf(types.TupleOf(types.Int, types.Text), place), types.SetOf(types.Double), types.VectorOf(types.Duration, 2)}
	for _, seed := range []string{`{"[1, \"a\"]": {"a": 1.50, "b": "::1"}}`, `[1e3, "NaN"]`, `["1d", "0s"]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, kind := range kinds {
			stored, err := parseJSON(kind, source.JSONText(text))
			if err != nil || stored == nil {
				continue
			}
			must(t, kind.Validate(stored))
			shown := appendJSON(nil, kind, stored)
			if again, err := parseJSON(kind, source.JSONText(shown)); err != nil || !json.Valid(shown) || kind.Compare(stored, again) != 0 {
				t.Fatalf("%s as a %s is shown as %s, which is not the same: %v", text, kind, shown, err)
			}
		}
	})
}
