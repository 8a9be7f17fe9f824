package cell

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
)

// sweepPageKeys is how many keys a sweep reads under one lease, and so at most for one commit.
const sweepPageKeys = 2048

// sweep goes through a table and deletes what no read returns. Each delete is conditional on its key
// being unchanged, and a marker goes no sooner than all that it masks.
type sweep struct {
	engine *Engine
	table  *Table
	// Markers that were made after this time stay.
	madeBy int64
	// unfinished is set if a marker or a page was left for another time.
	unfinished bool

	rest  kv.Span
	batch kv.Batch
	now   int64

	// key is the last key up to its timestamp, and familyLen the length of its row and family.
	key       []byte
	familyLen int
	// family is nil for one that the definition lacks. That has been dropped, unless it is newer.
	family         *Family
	familyIsNewer  bool
	masked, erased int64
	versions       int
	columnIsMasked bool
	// familyMarker and columnMarker go once the sweep is past what they cover.
	familyMarker, columnMarker *kv.Condition
}

// run sweeps all of the table. After each page it rests for that many times as long as the page took.
func (s *sweep) run(ctx context.Context, restPerWork int) error {
	s.rest = kv.Whole(s.table.cells)
	for _, page := range []func(context.Context, *lease) (bool, error){s.cells, s.guards} {
		for more := true; more; {
			began := time.Now()
			held, err := s.engine.leaseAgain(ctx, s.table)
			if err != nil {
				return err
			}
			more, err = page(ctx, held)
			if held.Release(); err != nil {
				return err
			}
			select {
			case <-time.After(time.Duration(restPerWork) * time.Since(began)):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		s.rest = kv.Whole(s.table.guards).After(s.table.dueKey())
	}
	return nil
}

// page shows see the next keys, and reports whether there may be more.
func (s *sweep) page(ctx context.Context, see func(kv.Pair)) (more bool, err error) {
	const maxKeyBytes = 4 << 20
	count, size := 0, 0
	s.batch.Reset()
	for pair, err := range s.engine.store.Scan(ctx, s.rest) {
		if err != nil {
			return false, err
		}
		see(pair)
		if count, size = count+1, size+len(pair.Key.Bytes); count == sweepPageKeys || size > maxKeyBytes {
			s.rest = s.rest.After(pair.Key)
			return true, nil
		}
	}
	return false, nil
}

// guards deletes a page of guards. An update that has read one only starts again.
func (s *sweep) guards(ctx context.Context, held *lease) (bool, error) {
	more, err := s.page(ctx, func(pair kv.Pair) { s.batch.Delete(pair.Key.Clone()) })
	if err == nil && !s.batch.Empty() {
		err = s.engine.commit(ctx, held, &s.batch)
	}
	return more, err
}

func (s *sweep) cells(ctx context.Context, held *lease) (bool, error) {
	s.now = s.engine.now().UnixMilli()
	if s.table = held.Value; s.familyLen > 0 {
		s.findFamily()
	}
	more, err := s.page(ctx, s.see)
	if err != nil {
		return false, err
	} else if !more {
		s.drop(&s.columnMarker)
		s.drop(&s.familyMarker)
	}
	if !s.batch.Empty() {
		err = s.engine.commit(ctx, held, &s.batch)
	}
	if errors.Is(err, kv.ErrConflict) {
		s.familyMarker, s.columnMarker, s.unfinished, err = nil, nil, true, nil
	}
	return more, err
}

func (s *sweep) findFamily() {
	encoded := s.key[keyenc.StringLen(s.key, 0):s.familyLen]
	name, rest, _ := bytes.Cut(encoded, []byte{0})
	number, _ := binary.Uvarint(rest)
	s.family, s.familyIsNewer = nil, number > s.table.lastNumber
	if at, err := s.table.family(name); err == nil && s.table.numbers[at] == number {
		s.family = &s.table.Families[at]
	}
}

func (s *sweep) enter(column []byte) {
	sameFamily := s.familyLen > 0 && bytes.HasPrefix(column, s.key[:s.familyLen])
	s.drop(&s.columnMarker)
	s.key, s.versions, s.erased, s.columnIsMasked = append(s.key[:0], column...), 0, -1, false
	if !sameFamily {
		s.drop(&s.familyMarker)
		rowLen := keyenc.StringLen(column, 0)
		s.familyLen, s.masked = rowLen+familyLen(column[rowLen:]), -1
		s.findFamily()
	}
}

func (s *sweep) see(pair kv.Pair) {
	column, timestamp, kind := splitTail(pair.Key.Bytes)
	if !bytes.Equal(column, s.key) {
		s.enter(column)
	}
	switch {
	case s.familyIsNewer:
	case s.family == nil || s.columnIsMasked || timestamp <= s.masked || timestamp < oldest(s.family.TTL, s.now):
		s.remove(pair)
	case column[s.familyLen] == familySection:
		s.masked, s.familyMarker = timestamp, s.ripe(pair)
	case kind != putKind:
		s.drop(&s.columnMarker) // one of a version, which the sweep is past, or which this one covers
		s.erased, s.columnIsMasked, s.columnMarker = timestamp, kind == olderMarker, s.ripe(pair)
	case timestamp == s.erased || s.versions >= s.family.Versions:
		s.remove(pair)
	default:
		s.versions++
	}
}

// ripe returns a marker if it is old enough to go.
func (s *sweep) ripe(marker kv.Pair) *kv.Condition {
	if int64(binary.BigEndian.Uint64(marker.Value)) > s.madeBy {
		s.unfinished = true
		return nil
	}
	return &kv.Condition{Key: marker.Key.Clone(), Version: marker.Version}
}

func (s *sweep) drop(marker **kv.Condition) {
	if m := *marker; m != nil {
		s.remove(kv.Pair{Key: m.Key, Item: kv.Item{Version: m.Version}})
		*marker = nil
	}
}

func (s *sweep) remove(pair kv.Pair) {
	key := pair.Key.Clone()
	s.batch.Require(key, pair.Version)
	s.batch.Delete(key)
}
