package query

import (
	"bytes"
	"context"
	"errors"
	"testing"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
)

// counted is a table (p int, c int, v blob, PRIMARY KEY (p, c)) that counts the rows that are read.
type counted struct {
	table  *schema.Table
	memory *rows.Memory
	visits int
}

func newCounted(partitions, rowsEach int, value []byte) *counted {
	table := &schema.Table{ID: [16]byte{1}}
	table.SetColumns([]*schema.Column{
		{Name: "p", Type: types.Int},
		{Name: "c", ID: 1, Type: types.Int, Kind: schema.Clustering},
		{Name: "v", ID: 2, Type: types.Blob, Kind: schema.Regular},
	})
	c := &counted{table: table, memory: rows.NewMemory(table)}
	for i := range partitions * rowsEach {
		c.memory.Add([][]byte{types.IntValue(int32(i / rowsEach)), types.IntValue(int32(i % rowsEach)), value})
	}
	return c
}

func (c *counted) Read(ctx context.Context, q *rows.Query, visit func(*rows.Row) (rows.Step, error)) error {
	return c.memory.Read(ctx, q, func(row *rows.Row) (rows.Step, error) {
		c.visits++
		return visit(row)
	})
}

func (c *counted) compile(t testing.TB, text string) *Select {
	t.Helper()
	parsed, err := syntax.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	s, err := Compile(&term.Scope{}, c.table, c, parsed.Statement.(*syntax.Select))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func page(ctx context.Context, s *Select, size int, state []byte) (*stmt.Result, error) {
	result := &stmt.Result{}
	return result, s.Execute(ctx, &stmt.Options{Consistency: stmt.One, PageSize: size, PagingState: state}, result)
}

func TestReadsNoMoreThanItNeeds(t *testing.T) {
	c := newCounted(10, 100, nil)
	for text, want := range map[string]int{
		"SELECT * FROM t WHERE p = 1 ORDER BY c DESC LIMIT 10":       10,
		"SELECT * FROM t WHERE p IN (1, 2, 3) ORDER BY c LIMIT 2":    6,
		"SELECT DISTINCT p FROM t":                                   10,
		"SELECT * FROM t GROUP BY p":                                 10,
		"SELECT * FROM t PER PARTITION LIMIT 3":                      30,
		"SELECT * FROM t WHERE p > 8 ALLOW FILTERING":                109,
		"SELECT count(*) FROM t GROUP BY p, c PER PARTITION LIMIT 1": 20,
	} {
		c.visits = 0
		if _, err := page(t.Context(), c.compile(t, text), 0, nil); err != nil || c.visits != want {
			t.Errorf("%s read %d rows, not %d: %v", text, c.visits, want, err)
		}
	}
}

func TestPagesAreBoundedInBytes(t *testing.T) {
	const count, size = 30, 512 << 10
	c := newCounted(1, count, make([]byte, size))
	for _, text := range []string{"SELECT v FROM t", "SELECT max(v) FROM t GROUP BY p, c"} {
		s, total := c.compile(t, text), 0
		for state := []byte{}; state != nil; {
			result, err := page(t.Context(), s, 5000, state)
			if err != nil || len(result.Data) > maxPageBytes+size {
				t.Fatalf("%s: a page of %d bytes: %v", text, len(result.Data), err)
			}
			state, total = result.PagingState, total+result.RowCount
		}
		if total != count {
			t.Errorf("%s: %d rows", text, total)
		}
	}
}

func TestBadPagingStatesAreRefused(t *testing.T) {
	c := newCounted(2, 3, nil)
	s := c.compile(t, "SELECT * FROM t")
	first, err := page(t.Context(), s, 2, nil)
	if err != nil {
		t.Fatal(err)
	}
	good := first.PagingState
	refused := func(state []byte) {
		t.Helper()
		if _, err := page(t.Context(), s, 2, state); cqlerr.CodeOf(err) != cqlerr.CodeProtocol {
			t.Errorf("%x in place of %x: %v", state, good, err)
		}
	}
	for i := range good {
		flipped := bytes.Clone(good)
		flipped[i] ^= 1
		refused(flipped)
		refused(good[:max(i, 1)])
	}
	c.table.ID[0]++
	refused(good)
}

// FuzzPagingState forges states with a good checksum. They may be refused, but may not crash a read or break its limits.
func FuzzPagingState(f *testing.F) {
	c := newCounted(3, 3, nil)
	s := c.compile(f, "SELECT * FROM t PER PARTITION LIMIT 2 LIMIT 4")
	first, err := page(f.Context(), s, 1, nil)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(1, 1, false, first.PagingState[positionAt:])
	f.Add(9, -1, true, []byte{0})
	f.Fuzz(func(t *testing.T, returned, inPartition int, past bool, position []byte) {
		forged := progress{returned, inPartition, position, past}
		result, err := page(t.Context(), s, 10, forged.encode(c.table))
		if err != nil && cqlerr.CodeOf(err) != cqlerr.CodeProtocol || result.RowCount > 4 {
			t.Errorf("%d rows: %v", result.RowCount, err)
		}
	})
}

func TestCancellation(t *testing.T) {
	c := newCounted(1, 10*rowsBetweenChecks, nil)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := page(ctx, c.compile(t, "SELECT count(*) FROM t"), 0, nil); !errors.Is(err, context.Canceled) || c.visits > rowsBetweenChecks {
		t.Errorf("read %d rows: %v", c.visits, err)
	}
}
