package restrict

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
)

// intTable has the partition key (p, q), and the clustering columns c0, c1 and so on.
func intTable(descending ...bool) *schema.Table {
	columns := []*schema.Column{{Name: "p", Type: types.Int}, {Name: "q", ID: 1, Type: types.Blob}}
	for i, d := range descending {
		columns = append(columns, &schema.Column{Name: fmt.Sprint("c", i), ID: schema.ColumnID(2 + i), Type: types.Int, Kind: schema.Clustering, Descending: d})
	}
	table := &schema.Table{}
	table.SetColumns(columns)
	return table
}

func compile(t *testing.T, table *schema.Table, text string) *Where {
	t.Helper()
	relations, err := syntax.ParseWhere(text)
	if err != nil {
		t.Fatal(err)
	}
	w, err := Compile(&term.Scope{}, table, relations, Options{Statement: Select})
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return w
}

// TestTupleRanges checks, for every mix of directions, that the slices of a range of tuples hold exactly the rows
// in the range, each once and in the table's order.
func TestTupleRanges(t *testing.T) {
	const width, values = 4, 3
	r := rand.New(rand.NewPCG(1, 0))
	for range 3000 {
		table := intTable(r.IntN(2) == 0, r.IntN(2) == 0, r.IntN(2) == 0, r.IntN(2) == 0)
		text, from := "p = 1 AND q = 0x", r.IntN(2)
		var tests []func([]int) bool
		if from == 1 {
			text += " AND c0 IN (2, 0, 2)"
			tests = append(tests, func(row []int) bool { return row[0] != 1 })
		}
		for i, op := range []string{">", "<"} {
			side := 1 - 2*i
			if r.IntN(4) == 0 {
				continue
			}
			end, inclusive := make([]int, 1+r.IntN(width-from)), r.IntN(2) == 0
			for i := range end {
				end[i] = r.IntN(values)
			}
			if inclusive {
				op += "="
			}
			text += fmt.Sprintf(" AND (%s) %s (%s)", names(table.Clustering[from:from+len(end)], ","), op, strings.ReplaceAll(strings.Trim(fmt.Sprint(end), "[]"), " ", ","))
			tests = append(tests, func(row []int) bool {
				order := slices.Compare(row[from:from+len(end)], end)
				return order == side || order == 0 && inclusive
			})
		}

		w := compile(t, table, text)
		runs, err := w.Slices(&term.Env{}, &Buffer{})
		if err != nil {
			t.Fatal(err)
		}
		last := 0
		for n := range values * values * values * values {
			row, clustering := make([]int, width), make([][]byte, width)
			for i := width - 1; i >= 0; i, n = i-1, n/values {
				if row[i] = n % values; table.Clustering[i].Descending {
					row[i] = values - 1 - row[i]
				}
				clustering[i] = types.IntValue(int32(row[i]))
			}
			var holders []int
			for i, run := range runs {
				if w.beyond(clustering, run.Start, 1) && w.beyond(clustering, run.End, -1) {
					holders = append(holders, i)
				}
			}
			wanted := !slices.ContainsFunc(tests, func(passes func([]int) bool) bool { return !passes(row) })
			if wanted != (len(holders) > 0) || len(holders) > 1 || wanted && holders[0] < last {
				t.Fatalf("%s: row %v is in slices %v of %v, after slice %d", text, row, holders, runs, last)
			}
			if wanted {
				last = holders[0]
			}
		}
	}
}

func TestCombinationsAreBounded(t *testing.T) {
	numbers := make([]string, 400)
	for i := range numbers {
		numbers[i] = fmt.Sprint(i)
	}
	list, table := " IN ("+strings.Join(numbers, ",")+")", intTable(slices.Repeat([]bool{false}, 9)...)

	text := "p = 1 AND q = 0x"
	for _, column := range table.Clustering { // enough to overflow a count
		text += " AND " + column.Name + list
	}
	if _, err := compile(t, table, text).Slices(&term.Env{}, &Buffer{}); err != errTooManyCombinations {
		t.Errorf("400 values for each of 9 columns: %v", err)
	}
	if runs, err := compile(t, table, strings.TrimSuffix(text, list)+" IN ()").Slices(&term.Env{}, &Buffer{}); err != nil || len(runs) > 0 {
		t.Errorf("with an empty list: %d slices, %v", len(runs), err)
	}

	long := compile(t, table, "p"+list+" AND q = 0x"+strings.Repeat("00", 60_000))
	if _, err := long.Partitions(&term.Env{}, &Buffer{}); err == nil || !strings.Contains(err.Error(), "bytes of partition keys") {
		t.Errorf("400 keys of 60,000 bytes: %v", err)
	}
}
