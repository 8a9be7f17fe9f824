package cell

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/upkeep"
)

const (
	// sweepPageKeys is how many keys a sweep reads under one lease, and so at most for one commit.
	sweepPageKeys = 2048
	// maxWatchedVersions is how many of a column's versions are checked again when it goes on in another page.
	maxWatchedVersions = 64
)

// sweep goes through a table and deletes what no read returns. Each delete is conditional on its key
// being unchanged, and on what earlier pages showed still being so. A marker goes no sooner than all that it masks.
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
	// newest has the timestamps of the first of those versions.
	newest         []int64
	columnIsMasked bool
	columnIsSpared bool
	// familyMarker and columnMarker go once the sweep is past what they cover, if they are ripe.
	familyMarker, columnMarker *marker
}

type marker struct {
	kv.Condition
	ripe bool
}

// run sweeps all of the table. After each page it rests for that many times as long as the page took.
func (s *sweep) run(ctx context.Context, restPerWork int) (err error) {
	s.rest = kv.Whole(s.table.cells)
	for _, page := range []func(context.Context, *lease) (bool, error){s.cells, s.guards} {
		for more := true; more; {
			began := time.Now()
			if more, err = s.leased(ctx, page); err != nil {
				return err
			}
			if err := upkeep.Sleep(ctx, time.Duration(restPerWork)*time.Since(began)); err != nil {
				return err
			}
		}
		s.rest = kv.Whole(s.table.guards).After(s.table.dueKey())
	}
	return nil
}

func (s *sweep) leased(ctx context.Context, page func(context.Context, *lease) (bool, error)) (more bool, err error) {
	held, err := s.engine.leaseAgain(ctx, s.table)
	if err != nil {
		return false, err
	}
	defer held.Release()
	return page(ctx, held)
}

// page shows see the next keys, and reports whether there may be more.
func (s *sweep) page(ctx context.Context, see func(kv.Pair)) (more bool, err error) {
	const maxKeyBytes = 4 << 20
	count, size := 0, 0
	view, err := kv.Glance(ctx, s.engine.store)
	if err != nil {
		return false, err
	}
	defer view.Close()
	for pair, err := range view.Scan(ctx, s.rest) {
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
	s.batch.Reset()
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
	s.batch.Reset()
	grounds := s.grounds()
	more, err := s.page(ctx, s.see)
	if err != nil {
		return false, err
	} else if !more {
		s.drop(&s.columnMarker)
		s.drop(&s.familyMarker)
	}
	if !s.batch.Empty() {
		for _, ground := range grounds {
			s.batch.Require(ground.Key, ground.Version)
		}
		err = s.engine.commit(ctx, held, &s.batch)
	}
	if errors.Is(err, kv.ErrConflict) {
		s.familyMarker, s.columnMarker, s.masked, s.columnIsSpared, s.unfinished, err = nil, nil, -1, true, true, nil
	}
	return more, err
}

// grounds returns what the next page takes on trust: that the markers are still there, and that no
// version which was counted has been deleted. Otherwise a put that it takes for hidden may show.
func (s *sweep) grounds() (grounds []kv.Condition) {
	for _, m := range []*marker{s.familyMarker, s.columnMarker} {
		if m != nil {
			grounds = append(grounds, m.Condition)
		}
	}
	for _, timestamp := range s.newest {
		key := kv.Key{Space: s.rest.Space, Token: s.rest.First, Bytes: appendTail(bytes.Clone(s.key), timestamp, versionMarker)}
		grounds = append(grounds, kv.Condition{Key: key, Version: kv.Absent})
	}
	return grounds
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
	s.key, s.versions, s.newest, s.erased = append(s.key[:0], column...), 0, s.newest[:0], -1
	s.columnIsMasked, s.columnIsSpared = false, false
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
	case s.familyIsNewer || s.columnIsSpared:
	case s.family == nil:
		s.remove(pair)
	case timestamp <= s.masked:
		s.removeUnder(s.familyMarker, pair)
	case s.columnIsMasked:
		s.removeUnder(s.columnMarker, pair)
	case column[s.familyLen] == familySection:
		s.masked, s.familyMarker = timestamp, s.newMarker(pair)
	case kind != putKind:
		s.drop(&s.columnMarker) // one of a version, which the sweep is past, or which this one covers
		s.erased, s.columnIsMasked, s.columnMarker = timestamp, kind == olderMarker, s.newMarker(pair)
	case timestamp == s.erased || s.versions >= s.family.Versions || timestamp < oldest(s.family.TTL, s.now):
		s.remove(pair)
	default:
		if s.versions++; s.versions <= maxWatchedVersions {
			s.newest = append(s.newest, timestamp)
		}
	}
}

// isRipe reports whether a marker is old enough to go, or masks only what has expired.
func (s *sweep) isRipe(pair kv.Pair) bool {
	_, timestamp, _ := splitTail(pair.Key.Bytes)
	return int64(binary.BigEndian.Uint64(pair.Value)) <= s.madeBy || timestamp < oldest(s.family.TTL, s.now)
}

func (s *sweep) newMarker(pair kv.Pair) *marker {
	return &marker{kv.Condition{Key: pair.Key.Clone(), Version: pair.Version}, s.isRipe(pair)}
}

// removeUnder removes what a marker covers. If that is a young marker, the cover stays in its place.
func (s *sweep) removeUnder(cover *marker, pair kv.Pair) {
	if _, _, kind := splitTail(pair.Key.Bytes); kind != putKind && !s.isRipe(pair) {
		cover.ripe = false
	}
	s.remove(pair)
}

func (s *sweep) drop(held **marker) {
	m := *held
	if *held = nil; m != nil && m.ripe {
		s.remove(kv.Pair{Key: m.Key, Item: kv.Item{Version: m.Version}})
	} else if m != nil {
		s.unfinished = true
	}
}

func (s *sweep) remove(pair kv.Pair) {
	key := pair.Key.Clone()
	s.batch.Require(key, pair.Version)
	s.batch.Delete(key)
}
