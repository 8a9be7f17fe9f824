package table

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"sync"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
)

// A node takes numbers in blocks that double, so a quiet table skips few after a crash, and a busy one seldom syncs.
const firstBlock, largestBlock = 16, 1 << 16

// sequence is the block of a table's numbers that this node has: those from next and below end.
type sequence struct {
	mu              sync.Mutex
	next, end, size uint64
	// version is that of the stored end, as this node wrote it.
	version kv.Version
	locks   kv.Locks
}

// Next returns a number of at least floor, and at least 1, that no node has returned for the table since it was emptied.
func (e *Engine) Next(ctx context.Context, table *schema.Table, floor uint64) (uint64, error) {
	return e.number(ctx, table, floor, true)
}

// Pass keeps [Engine.Next] from returning a number, or any below it, except from a block that another node has.
func (e *Engine) Pass(ctx context.Context, table *schema.Table, number uint64) error {
	_, err := e.number(ctx, table, min(number, math.MaxUint64-1), false)
	return err
}

// number takes the next number from floor on. Unless it is wanted, it takes none above floor.
func (e *Engine) number(ctx context.Context, table *schema.Table, floor uint64, wanted bool) (uint64, error) {
	if !table.Numbered {
		return 0, cqlerr.Invalid("Table %s.%s does not number its rows", table.Keyspace, table.Name)
	}
	held, found := e.sequences.Load(table.Sequence)
	if !found {
		held, _ = e.sequences.LoadOrStore(table.Sequence, new(sequence))
	}
	s := held.(*sequence)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !wanted && floor < s.next {
		return 0, nil
	}
	if first := max(floor, s.next, 1); first >= s.end {
		if err := e.takeBlock(ctx, table, s, first); err != nil {
			return 0, err
		}
	}
	if wanted || floor >= s.next {
		s.next = max(s.next, floor) + 1
	}
	return s.next - 1, nil
}

// takeBlock syncs, since the rows that use the block have other tokens and could outlast it in a crash.
func (e *Engine) takeBlock(ctx context.Context, table *schema.Table, s *sequence, floor uint64) error {
	entry := e.catalog.Lease(nameOf(table))
	if entry == nil {
		return ErrStale
	}
	defer entry.Release()
	if entry.Value.Table.Sequence != table.Sequence {
		return ErrStale
	}
	size := min(max(firstBlock, 2*s.size), largestBlock)
	var first, end uint64
	key := kv.Key{Space: table.Sequence}
	at, err := kv.Update(ctx, e.store, &s.locks, key, func(item kv.Item, batch *kv.Batch) error {
		if item.Exists() && len(item.Value) != 8 {
			return record.ErrDamaged
		}
		if first = max(floor, uint64(types.Int64(item.Value))); first == math.MaxUint64 {
			return cqlerr.Invalid("Table %s.%s has run out of numbers", table.Keyspace, table.Name)
		}
		end = first + min(size, math.MaxUint64-first)
		batch.Set(key, binary.BigEndian.AppendUint64(nil, end))
		return nil
	})
	if err == nil {
		err = e.store.Sync(ctx)
	}
	if errors.Is(err, kv.ErrUnknownOutcome) {
		entry.OutlastCommit()
	} else if err == nil {
		s.next, s.end, s.size, s.version = first, end, size, kv.Version(at)
	}
	return err
}

// returnNumbers gives back the rest of each block that is still the last, so that a restart leaves no gap.
func (e *Engine) returnNumbers() {
	ctx, cancel := context.WithTimeout(context.Background(), buildPatience)
	defer cancel()
	for table := range e.storedTables() {
		held, found := e.sequences.LoadAndDelete(table.Sequence)
		if !found || held.(*sequence).version == kv.Absent {
			continue
		}
		s, key := held.(*sequence), kv.Key{Space: table.Sequence}
		var batch kv.Batch
		batch.Require(key, s.version)
		batch.Set(key, binary.BigEndian.AppendUint64(nil, s.next))
		if entry := e.catalog.Lease(nameOf(table)); entry != nil {
			if entry.Value.Table.Sequence == table.Sequence {
				_, _ = e.store.Commit(ctx, &batch) // a failure only leaves a gap
			}
			entry.Release()
		}
	}
}
