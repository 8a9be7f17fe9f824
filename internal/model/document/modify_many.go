package document

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/feed"
	"github.com/steledb/stele/internal/model/document/plan"
	"github.com/steledb/stele/internal/spill"
)

const (
	// candidatesPerPage is how many documents a multi-write finds before it changes them, so that
	// it holds no iterator while it waits for a lock.
	candidatesPerPage = 256
	// maxUpdatedBytes bounds the set of records that a multi-update has been to, at
	// updatedEntryBytes for each beside its own.
	maxUpdatedBytes   = 4 << 20
	updatedEntryBytes = 32
	// The least documents, and the most bytes, that a multi-write puts in one commit.
	minGroupDocs  = 4
	maxGroupBytes = 4 << 20
)

// modifyMany changes each document that p finds, once, in the order found. That order decides
// whether shifting the values of a unique index succeeds.
func (m *modifier) modifyMany(p *plan.Plan) (err error) {
	var page []plan.Row
	updated, size := map[string]bool{}, 0
	updates, grouped := m.update != nil, m.query.Remote && m.op.txn == nil && m.w.capped == nil
	for done := false; !done; page = page[:0] {
		if size > maxUpdatedBytes {
			return m.updateRest(p, updated)
		}
		pageBytes := 0
		done, err = p.Run(func(row *plan.Row) bool {
			if updates && p.MayRepeat() {
				if updated[string(row.Record)] {
					return true
				}
				updated[string(row.Record)] = true
				size += len(row.Record) + updatedEntryBytes
			}
			found := plan.Row{Record: bytes.Clone(row.Record), Version: row.Version}
			if grouped {
				found.Doc, pageBytes = row.Doc.Clone(), pageBytes+len(row.Doc)
			}
			page = append(page, found)
			return len(page) < candidatesPerPage && pageBytes < insertGroupBytes
		})
		if err == nil && grouped {
			err = m.modifyGroup(page)
		} else if err == nil {
			err = m.modifyEach(page)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *modifier) modifyEach(rows []plan.Row) error {
	for _, row := range rows {
		if err := m.modifyOne(row.Record, row.Version); err != nil && err != errStale {
			return err
		}
	}
	return nil
}

// modifyGroup is modifyEach in few commits, for a store where each is a round trip. A group that
// fails for a reason of one of its documents goes again in halves, and at last one by one.
func (m *modifier) modifyGroup(rows []plan.Row) error {
	if len(rows) < minGroupDocs {
		return m.modifyEach(rows)
	}
	err := m.modifyTogether(rows)
	if err == nil || errors.Is(err, kv.ErrUnknownOutcome) || errors.Is(err, kv.ErrRetryable) {
		return err
	}
	if err := m.op.Env.Check(); err != nil {
		return err
	}
	if err := m.modifyGroup(rows[:len(rows)/2]); err != nil {
		return err
	}
	return m.modifyGroup(rows[len(rows)/2:])
}

// modifyTogether changes all of the documents, if they are as the rows have them, or none.
func (m *modifier) modifyTogether(rows []plan.Row) error {
	w, locks := m.w, &m.op.engine.records
	if err := w.begin(); err != nil {
		return err
	}
	var modified int64
	for _, row := range rows {
		key := w.c.key(row.Record)
		if !locks.TryLock(key) {
			return errStale
		}
		defer locks.Unlock(key)
		kind, after, err := m.changed(row.Doc)
		if err == nil && !bytes.Equal(row.Doc, after) {
			modified++
			err = m.stage(kind, row.Record, kv.Item{Value: row.Doc, Version: row.Version}, after)
		}
		if err != nil {
			return err
		}
		if w.repeated || w.batch.Size() > maxGroupBytes {
			return errStale
		}
	}
	if modified > 0 {
		if err := w.commit(); err != nil {
			return err
		}
	}
	m.result.Matched, m.result.Modified = m.result.Matched+int64(len(rows)), m.result.Modified+modified
	return nil
}

// changed returns the new form of a document that has passed the filter, in memory of its own.
func (m *modifier) changed(before bson.Doc) (_ feed.Kind, after bson.Doc, err error) {
	if m.update == nil {
		return feed.Delete, nil, nil
	}
	position := -1
	if m.update.NeedsPosition() {
		if position, _, err = m.query.Filter.Position(before); err != nil {
			return "", nil, err
		}
	}
	after, err = m.update.Apply(nil, before, position)
	return feed.Update, after, err
}

// updateRest finds all the remaining documents before it changes any, and so need remember no more.
func (m *modifier) updateRest(p *plan.Plan, updated map[string]bool) error {
	found := m.op.engine.spill.NewSorter(0, true)
	defer found.Close()
	if err := m.gatherOnce(p, updated, found); err != nil {
		return err
	}
	for {
		placeAndVersion, record, ok, err := found.Next()
		if !ok || err != nil {
			return err
		}
		if err := m.modifyOne(record, kv.Version(binary.BigEndian.Uint64(placeAndVersion[8:]))); err != nil && err != errStale {
			return err
		}
	}
}

// gatherOnce adds each of p's records to found, under its place and version. Sorting them by
// record first shows up those that other writers made it meet twice.
func (m *modifier) gatherOnce(p *plan.Plan, except map[string]bool, found *spill.Sorter) (failure error) {
	byRecord := m.op.engine.spill.NewSorter(0, true)
	defer byRecord.Close()
	var place uint64
	var placeAndVersion [16]byte
	_, err := p.Run(func(row *plan.Row) bool {
		if place++; !except[string(row.Record)] {
			binary.BigEndian.PutUint64(placeAndVersion[:], place)
			binary.BigEndian.PutUint64(placeAndVersion[8:], uint64(row.Version))
			failure = byRecord.Add(row.Record, placeAndVersion[:])
		}
		return failure == nil
	})
	if err = cmp.Or(failure, err); err != nil {
		return err
	}
	for previous := []byte(nil); ; {
		record, key, ok, err := byRecord.Next()
		if !ok || err != nil {
			return err
		}
		if bytes.Equal(record, previous) {
			continue
		}
		previous = append(previous[:0], record...)
		if err := cmp.Or(m.op.Env.Step(), found.Add(key, record)); err != nil {
			return err
		}
	}
}
