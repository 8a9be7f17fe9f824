package pipeline

import (
	"bytes"
	"cmp"

	"github.com/steledb/stele/internal/model/document/accum"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/spill"
)

const (
	// groupBytes and accumulatorBytes are what a group and each of its accumulators cost when empty.
	groupBytes       = 96
	accumulatorBytes = 80
	// grantStepBytes is how much memory is asked of the pool at a time.
	grantStepBytes = 64 << 10
)

// budget counts memory, and goes to the shared pool only now and then.
type budget struct {
	spill.Grant
	used int64
}

// spend records n more bytes, and reports whether the pool has them.
func (b *budget) spend(n int) bool {
	b.used += int64(n)
	return b.used <= b.Held() || b.Grow(b.used-b.Held()+grantStepBytes)
}

// grouper runs a grouping in a hash table. Once memory is refused, the rows that would need more
// go to a sorter, and are added afterwards, a group at a time and in the order they came.
type grouper struct {
	*grouping
	memory       budget
	index        map[string]int
	ids          []bson.Value        // missing for a group that has been returned
	accumulators []accum.Accumulator // len(reducers) for each of ids
	overflow     *spill.Sorter

	keyBytes, row []byte
	// waitingKey and waiting are a row that was read from overflow and is not added yet.
	waitingKey, waiting []byte
	returned            int
	out                 bson.Doc
}

func (g *grouping) run(in Stream) (Stream, error) {
	r := &grouper{grouping: g, memory: budget{Grant: g.Pool.NewGrant(g.AllowDisk)}, index: map[string]int{}}
	err := Drain(in, r.add)
	if err == nil && r.overflow != nil {
		err = r.readOverflow()
	}
	if err != nil {
		r.Close()
		return nil, memoryError(err)
	}
	return r, nil
}

func (g *grouper) group(i int) []accum.Accumulator {
	return g.accumulators[i*len(g.reducers):][:len(g.reducers)]
}

func (g *grouper) add(doc bson.Doc) error {
	id, err := g.key(doc)
	if err != nil {
		return err
	}
	g.keyBytes = bson.AppendKey(g.keyBytes[:0], id, g.Env.Collator)
	i, known := g.index[string(g.keyBytes)]
	if g.overflow != nil && (g.grows || !known) {
		if g.row, err = g.appendInputs(appendValues(g.row[:0], id), doc); err != nil {
			return err
		}
		return g.overflow.Add(g.keyBytes, g.row)
	}
	growth := 0
	if !known {
		i, id = len(g.ids), id.Clone()
		if g.accumulators, err = g.start(g.accumulators, id); err != nil {
			return err
		}
		g.index[string(g.keyBytes)], g.ids = i, append(g.ids, id)
		growth = groupBytes + len(g.keyBytes) + id.Size() + accumulatorBytes*len(g.reducers)
	}
	for n, a := range g.group(i) {
		r := g.reducers[n]
		v, err := r.Input.Eval(doc)
		if err != nil {
			return err
		}
		measure := r.Grows || !known
		if measure && known {
			growth -= a.Bytes()
		}
		if err := a.Add(v); err != nil {
			return err
		}
		if measure {
			growth += a.Bytes()
		}
	}
	if growth != 0 && !g.memory.spend(growth) {
		if !g.AllowDisk {
			return spill.ErrMemory
		}
		g.overflow = g.Pool.NewSorter(0, true)
	}
	return nil
}

func (g *grouper) readOverflow() (err error) {
	g.waitingKey, g.waiting, _, err = g.overflow.Next()
	return err
}

func (g *grouper) Next() (_ bson.Doc, err error) {
	if g.waiting != nil {
		return g.nextOverflowed()
	}
	for ; g.returned < len(g.ids); g.returned++ {
		if !g.ids[g.returned].IsMissing() {
			return g.finish(g.returned)
		}
	}
	return nil, nil
}

func (g *grouper) finish(i int) (_ bson.Doc, err error) {
	g.out, err = g.result(g.out, g.ids[i], g.group(i))
	g.ids[i] = bson.Missing
	clear(g.group(i))
	return g.out, err
}

func (g *grouper) nextOverflowed() (_ bson.Doc, err error) {
	g.keyBytes = append(g.keyBytes[:0], g.waitingKey...)
	i, known := g.index[string(g.keyBytes)]
	if !known {
		// The group borrows a place after those of the table.
		i = len(g.index)
		row := values(g.waiting)
		g.ids = append(g.ids[:i], row.next().Clone())
		if g.accumulators, err = g.start(g.accumulators[:i*len(g.reducers)], g.ids[i]); err != nil {
			return nil, err
		}
	}
	for g.waiting != nil && bytes.Equal(g.waitingKey, g.keyBytes) {
		row := values(g.waiting)
		row.next()
		if err := cmp.Or(addRow(g.group(i), row), g.Env.Step(), g.readOverflow()); err != nil {
			return nil, err
		}
	}
	return g.finish(i)
}

func (g *grouper) Close() {
	if g.memory.Set(0); g.overflow != nil {
		g.overflow.Close()
	}
}
