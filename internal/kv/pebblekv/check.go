package pebblekv

import (
	"bytes"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/steledb/stele/internal/kv"
)

// minAscendingRun is how many keys must come in order before they are taken to be neighbours,
// and not scattered over their space.
const minAscendingRun = 8

// check returns kv.ErrConflict unless all conditions hold. The caller holds their latches, so
// the hot values are exact. It reorders the conditions.
func (s *Store) check(conditions []condition) error {
	if isPage(conditions) {
		return s.checkCold(conditions, false)
	}
	flushed := conditions[:0]
	var recent []condition
	for i, c := range conditions {
		if c.version == kv.Absent && s.rosters.rulesOut(decodeKey(c.bytes).Space, c.hash) {
			continue
		}
		item, _, hot := s.hot.get(c.hash, c.bytes, &s.latches[latchOf(c.hash)])
		switch {
		case hot && item.Version != c.version:
			return kv.ErrConflict
		case hot:
		case s.unflushed.mayHave(c.hash):
			recent = append(slices.Grow(recent, len(conditions)-i), c)
		default:
			flushed = append(flushed, c)
		}
	}
	if err := s.checkCold(flushed, true); err != nil {
		return err
	}
	return s.checkCold(recent, false)
}

// isPage reports whether conditions look like a page of a scan, which one walk checks fastest.
func isPage(conditions []condition) bool {
	return len(conditions) >= minAscendingRun && conditions[0].version != kv.Absent &&
		slices.IsSortedFunc(conditions, compareConditions)
}

func (s *Store) checkCold(cold []condition, skipMemtables bool) error {
	if len(cold) == 0 {
		return nil
	}
	// Most cold keys are new ones, for which the last level's filters are worth reading.
	it, err := s.db.NewIter(&pebble.IterOptions{UseL6Filters: true, OnlyReadGuaranteedDurable: skipMemtables})
	if err != nil {
		return err
	}
	slices.SortStableFunc(cold, func(a, b condition) int { return bytes.Compare(a.head(), b.head()) })
	for len(cold) > 0 && err == nil {
		run := 1
		for run < len(cold) && bytes.Equal(cold[run].head(), cold[0].head()) {
			run++
		}
		err, cold = s.checkRun(it, cold[:run]), cold[run:]
	}
	if closeErr := it.Close(); closeErr != nil {
		return errors.Join(err, closeErr)
	}
	return err
}

func (c condition) head() []byte { return c.bytes[:keyHeadBytes] }

func compareConditions(a, b condition) int { return bytes.Compare(a.bytes, b.bytes) }

// checkRun checks conditions on keys of one space and token.
func (s *Store) checkRun(it *pebble.Iterator, run []condition) error {
	ascending := slices.IsSortedFunc(run, compareConditions)
	if !ascending {
		slices.SortFunc(run, compareConditions)
	}
	neighbours := ascending && len(run) >= minAscendingRun
	if neighbours && allNew(it, run) {
		return nil
	}
	found := false
	for _, c := range run {
		var item kv.Item
		var err error
		if neighbours && c.version != kv.Absent {
			// The key should be the next one, or near it, so filters would only add work.
			found = found && it.NextPrefix() && bytes.Equal(it.Key(), c.bytes) ||
				it.SeekGE(c.bytes) && bytes.Equal(it.Key(), c.bytes)
		} else {
			found = it.SeekPrefixGE(c.bytes)
		}
		if found {
			item, err = itemAt(it)
		} else {
			err = it.Error()
			s.rosters.noteMiss(decodeKey(c.bytes).Space, c.hash)
		}
		if err != nil {
			return err
		}
		if item.Version != c.version {
			return kv.ErrConflict
		}
	}
	return nil
}

// allNew reports whether one seek proves a sorted run: every key must be absent, and the store
// has nothing from the first to the last.
func allNew(it *pebble.Iterator, run []condition) bool {
	if slices.ContainsFunc(run, func(c condition) bool { return c.version != kv.Absent }) {
		return false
	}
	last := run[len(run)-1].bytes
	if it.SeekGEWithLimit(run[0].bytes, append(last, 0)) == pebble.IterValid {
		return bytes.Compare(it.Key(), last) > 0
	}
	return it.Error() == nil
}
