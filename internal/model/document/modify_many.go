package document

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/steledb/stele/internal/kv"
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
)

// modifyMany changes each document that p finds, once, in the order found. That order decides
// whether shifting the values of a unique index succeeds.
func (m *modifier) modifyMany(p *plan.Plan) (err error) {
	var page []plan.Row
	updated, size := map[string]bool{}, 0
	for done := false; !done; page = page[:0] {
		if size > maxUpdatedBytes {
			return m.updateRest(p, updated)
		}
		done, err = p.Run(func(row *plan.Row) bool {
			page = append(page, plan.Row{Record: bytes.Clone(row.Record), Version: row.Version})
			return len(page) < candidatesPerPage
		})
		if err != nil {
			return err
		}
		for _, row := range page {
			if m.update != nil && p.MayRepeat() {
				if updated[string(row.Record)] {
					continue
				}
				updated[string(row.Record)] = true
				size += len(row.Record) + updatedEntryBytes
			}
			if err := m.modifyOne(row.Record, row.Version); err != nil && err != errStale {
				return err
			}
		}
	}
	return nil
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
