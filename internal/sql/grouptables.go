//go:build gms_pure_go

package sql

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"maps"
	"slices"

	gms "github.com/dolthub/go-mysql-server/sql"

	"github.com/steledb/stele/internal/spill"
)

// partialBytes is the memory of a partial, besides what its value points to.
const partialBytes = 40

type groupTable struct {
	part   int
	groups map[string][]partial
	grant  spill.Grant
	// unpaid is memory that is in use and not yet in the grant, and charged is what counts against the statement's limit.
	unpaid, charged int
	finished        bool
	key, scratch    []byte
}

func (g *grouping) makeTables(count int) {
	for part := range count {
		g.tables = append(g.tables, &groupTable{part: part, groups: map[string][]partial{}, grant: g.statement.engine.options.Pool.NewGrant(true)})
	}
}

func groupSize(keyBytes int, group []partial) int {
	size := keyBytes + rowBytes
	for i := range group {
		size += partialBytes + sizeOf(group[i].value)
	}
	return size
}

// pay gets the memory that a table has grown by, and reports whether the table may stay in memory.
func (g *grouping) pay(t *groupTable) (bool, error) {
	const stepBytes = 16 << 10
	size := t.unpaid
	if size < stepBytes {
		return true, nil
	}
	if t.unpaid = 0; g.mergeable {
		return t.grant.Grow(int64(size)), nil
	}
	t.charged += size
	return true, g.statement.charge(size, "a GROUP BY with an aggregate that cannot spill")
}

// finish merges a part's table, and any later ones that were waiting for it.
func (g *grouping) finish(ctx *gms.Context, t *groupTable) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	first := g.tables[0]
	for t.finished = true; g.merged < len(g.tables) && g.tables[g.merged].finished; g.merged++ {
		later := g.tables[g.merged]
		if later == first {
			continue
		}
		if g.spilled != nil {
			if err := g.spill(ctx, later); err != nil {
				return err
			}
		}
		for key, group := range later.groups {
			if into, known := first.groups[key]; !known {
				first.groups[key], first.unpaid = group, first.unpaid+groupSize(len(key), group)
			} else if err := g.merge(ctx, into, group); err != nil {
				return err
			}
		}
		later.groups = nil
		later.grant.Set(0)
		if fits, _ := g.pay(first); !fits {
			if err := g.spill(ctx, first); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *grouping) merge(ctx *gms.Context, into, later []partial) error {
	for i := range g.folds {
		if err := g.folds[i].merge(ctx, &into[i], later[i]); err != nil {
			return err
		}
	}
	return nil
}

// partBytes is the size of the number that ends a spilled key, so that a group's states come back in the parts' order.
const partBytes = 4

// spill empties a table into the sorter.
func (g *grouping) spill(ctx *gms.Context, t *groupTable) (err error) {
	if g.spilled == nil {
		g.spilled = g.statement.engine.options.Pool.NewSorter(0, true)
	}
	t.grant.Set(0)
	var key, value []byte
	for name, group := range t.groups {
		key, value = binary.BigEndian.AppendUint32(append(key[:0], name...), uint32(t.part)), value[:0]
		for _, p := range group {
			if value, err = g.codec.appendRow(ctx, value, gms.Row{p.count, p.whole, p.real, p.value}); err != nil {
				return err
			}
		}
		if err := g.spilled.Add(key, value); err != nil {
			return err
		}
	}
	t.groups = map[string][]partial{}
	return nil
}

func (g *grouping) results(ctx *gms.Context, group []partial) (row gms.Row, err error) {
	row = make(gms.Row, len(group))
	for i := range group {
		if row[i], err = g.folds[i].result(ctx, &group[i]); err != nil {
			return nil, err
		}
	}
	return row, nil
}

func (g *grouping) fromTable(t *groupTable) func(*gms.Context) (gms.Row, error) {
	keys := slices.Sorted(maps.Keys(t.groups))
	return func(ctx *gms.Context) (gms.Row, error) {
		if len(keys) == 0 {
			return nil, io.EOF
		}
		group := t.groups[keys[0]]
		keys = keys[1:]
		return g.results(ctx, group)
	}
}

func (g *grouping) fromSorter() func(*gms.Context) (gms.Row, error) {
	const fields = 4
	var current []byte
	var group []partial
	ended := false
	return func(ctx *gms.Context) (gms.Row, error) {
		for !ended {
			key, value, ok, err := g.spilled.Next()
			if ended = !ok; ended && (err != nil || group == nil) {
				return nil, cmp.Or(err, io.EOF)
			} else if ended {
				return g.results(ctx, group)
			}
			row, err := g.codec.readRow(value, fields*len(g.folds))
			if err != nil {
				return nil, err
			}
			next := make([]partial, 0, len(g.folds))
			for p := range slices.Chunk(row, fields) {
				next = append(next, partial{p[0].(int64), p[1].(int64), p[2].(float64), p[3]})
			}
			if key = key[:len(key)-partBytes]; group != nil && bytes.Equal(key, current) {
				if err := g.merge(ctx, group, next); err != nil {
					return nil, err
				}
				continue
			}
			whole := group
			if current, group = append(current[:0], key...), next; whole != nil {
				return g.results(ctx, whole)
			}
		}
		return nil, io.EOF
	}
}
