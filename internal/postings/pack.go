package postings

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/steledb/stele/internal/kv"
)

// Records yields the records from start up to end, which is nil for no bound, in order and with
// their terms, until yield returns false. Yield keeps neither.
type Records func(ctx context.Context, start, end []byte, yield func(record []byte, terms []uint64) bool) error

// Packer makes an index's segments. Several may work on one index, but they waste each other's work.
type Packer struct {
	Index
	Store kv.Reader
	// Records has every commit that was finished when it is called.
	Records Records
	// Commit applies a batch, unless the index has been dropped.
	Commit func(context.Context, *kv.Batch) error

	segment segment
	marks   []kv.Condition
	batch   kv.Batch
}

const (
	// FewMarks is how many marks are never worth packing.
	FewMarks = 128
	// A zone is packed again once it has a mark for one in staleShare of its records.
	staleShare = 8
	// maxMarks bounds the marks that one packing deletes.
	maxMarks       = 2 * maxRecords
	marksPerCommit = 1024
)

// Pack packs the zones that have many marks, and those that were never packed. So the first call is
// the backfill, which goes on where it stopped, and must begin after every writer is setting marks.
// An index that was made with no records needs none. Pack returns about how many marks it left.
func (p *Packer) Pack(ctx context.Context) (left int, err error) {
	var at []byte
	for split := false; ; {
		zones, err := p.zonesAt(ctx, p.Store, at, 1)
		if err != nil {
			return 0, err
		}
		z := zones[0]
		if err := p.readMarks(ctx, &z); err != nil {
			return 0, err
		}
		end := z.end
		if split || z.unpacked || len(p.marks) > max(FewMarks, z.records/staleShare) {
			if end, err = p.packZone(ctx, &z); errors.Is(err, kv.ErrConflict) {
				continue
			}
		} else {
			left += len(p.marks)
		}
		if err != nil || end == nil {
			return left, err
		}
		at, split = end, !bytes.Equal(end, z.end)
	}
}

// Forget packs the zones that held only records from start up to end. It is for after those were deleted with no marks.
func (p *Packer) Forget(ctx context.Context, start, end []byte) error {
	for at := start; ; {
		zones, err := p.zonesAt(ctx, p.Store, at, 1)
		if err != nil {
			return err
		}
		z := &zones[0]
		if z.end == nil || bytes.Compare(z.end, end) > 0 {
			return nil
		}
		if err := p.readMarks(ctx, z); err != nil {
			return err
		}
		if at = z.end; z.records+len(p.marks) > 0 && (len(z.start) == 0 || bytes.Compare(z.start, start) >= 0) {
			if _, err := p.packZone(ctx, z); err != nil && !errors.Is(err, kv.ErrConflict) {
				return err
			}
		}
	}
}

func (p *Packer) readMarks(ctx context.Context, z *zone) error {
	p.marks = p.marks[:0]
	for pair, err := range p.Store.Scan(ctx, p.span(markTag, z.start, z.end)) {
		if err != nil {
			return err
		}
		if p.marks = append(p.marks, kv.Condition{Key: pair.Key.Clone(), Version: pair.Version}); len(p.marks) == maxMarks {
			break
		}
	}
	return ctx.Err()
}

// packZone gives a zone a new segment, and returns where the zone now ends. The records that did not
// fit are a new zone, which keeps the old segment.
func (p *Packer) packZone(ctx context.Context, z *zone) (end []byte, err error) {
	most := maxRecords
	if expected := z.records + len(p.marks); z.end != nil && expected > most && expected < most*3/2 {
		most = most * 3 / 4 // so that the rest is not a sliver
	}
	s, end := &p.segment, z.end
	s.reset()
	err = p.Records(ctx, z.start, z.end, func(record []byte, terms []uint64) bool {
		if len(terms) == 0 {
			return true
		}
		if s.count == most || s.isFull() {
			end = bytes.Clone(record)
			return false
		}
		s.add(record, terms)
		return true
	})
	if err != nil {
		return nil, err
	}
	key, next := p.key(zoneTag, z.start), zone{records: s.count}
	p.batch.Reset()
	p.batch.Require(key, z.version)
	if s.count > 0 {
		next.segment = rand.Uint64() | 1
		s.stage(p.Index, next.segment, &p.batch)
	}
	if s.count == 0 && len(z.start) > 0 {
		p.batch.Delete(key) // the zone before takes in its range
	} else {
		p.batch.Set(key, next.encode())
	}
	if !bytes.Equal(end, z.end) {
		p.batch.Set(p.key(zoneTag, end), z.encode())
	} else if z.segment != 0 {
		for page := range 1 << pageBits {
			if p.batch.Delete(p.pageKey(pageTag, z.segment, page)); page*recordsPerPage < z.records {
				p.batch.Delete(p.pageKey(recordsTag, z.segment, page))
			}
		}
	}
	if err := p.Commit(ctx, &p.batch); err != nil {
		return nil, err
	}
	covered := slices.DeleteFunc(p.marks, func(mark kv.Condition) bool { return !before(mark.Key.Bytes[1:], end) })
	for marks := range slices.Chunk(covered, marksPerCommit) {
		if err := p.deleteMarks(ctx, marks); err != nil {
			return nil, err
		}
	}
	return end, nil
}

// deleteMarks deletes those that no writer has set again.
func (p *Packer) deleteMarks(ctx context.Context, marks []kv.Condition) error {
	p.batch.Reset()
	for _, mark := range marks {
		p.batch.Require(mark.Key, mark.Version)
		p.batch.Delete(mark.Key)
	}
	switch err := p.Commit(ctx, &p.batch); {
	case !errors.Is(err, kv.ErrConflict):
		return err
	case len(marks) == 1:
		return nil
	}
	if err := p.deleteMarks(ctx, marks[:len(marks)/2]); err != nil {
		return err
	}
	return p.deleteMarks(ctx, marks[len(marks)/2:])
}
