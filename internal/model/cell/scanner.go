package cell

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/cell/filter"
)

// Scan is a query over a range of rows.
type Scan struct {
	Query
	// Start is the first row and Stop the one after the last, in the scan's direction. An empty one is
	// no bound. As in HBase, a scan from a row to itself returns that row.
	Start, Stop            []byte
	WithoutStart, WithStop bool
	// Prefix narrows the range to the rows that start with it.
	Prefix  []byte
	Reverse bool
	// Batch, if set, splits a row into several of at most so many cells.
	Batch int
	// Limit, if set, ends the scan after so many rows.
	Limit int
}

func (s *Scan) rows() filter.Range {
	withStop := s.WithStop || bytes.Equal(s.Start, s.Stop)
	rows := filter.NewRange(s.Start, !s.WithoutStart, s.Stop, withStop)
	if s.Reverse {
		rows = filter.NewRange(s.Stop, withStop, s.Start, !s.WithoutStart)
	}
	rows = rows.Intersect(filter.Prefixed(s.Prefix)).Intersect(filter.Rows(s.Filter))
	return filter.Range{Start: bytes.Clone(rows.Start), End: bytes.Clone(rows.End)}
}

// Limits say when [Scanner.Next] has read enough. A zero is no limit.
type Limits struct {
	Rows int
	// Cells may stop it within a row, and so may the size of the result if Split is set. Neither does
	// under a filter that needs the whole row.
	Cells int
	Split bool
}

// Scanner reads a table a part at a time. Between the parts it holds only its place, so each part
// sees the table as it is by then. It is safe for concurrent use.
type Scanner struct {
	engine *Engine
	table  *Table
	// namedBytes is about the size of the keys, families and columns that it holds.
	namedBytes int
	// from, if set, is read in place of a new snapshot for each part.
	from kv.Reader

	mu     sync.Mutex
	reader reader
	span   kv.Span
}

// NewScanner checks a scan and reads nothing yet. It keeps the filter, and none of the scan's bytes.
func (e *Engine) NewScanner(ctx context.Context, table string, scan *Scan) (*Scanner, error) {
	if max(len(scan.Start), len(scan.Stop), len(scan.Prefix)) > MaxRowKeyBytes {
		return nil, failure(ErrInvalid, "a scan's bounds have at most %d bytes", MaxRowKeyBytes)
	}
	held, err := e.lease(ctx, table)
	if err != nil {
		return nil, err
	}
	defer held.Release()
	s := &Scanner{engine: e, table: held.Value, namedBytes: len(scan.Start) + len(scan.Stop) + len(scan.Prefix) + 16*len(held.Value.Families)}
	r, q := &s.reader, scan.Query
	q.Columns = slices.Clone(q.Columns)
	for i := range q.Columns {
		q.Columns[i].Qualifier = bytes.Clone(q.Columns[i].Qualifier)
		s.namedBytes += len(q.Columns[i].Qualifier) + 4
	}
	if err := r.plan(e, s.table, &q); err != nil {
		return nil, err
	}
	if r.reverse, r.batch, r.rows = scan.Reverse, max(0, scan.Batch), scan.rows(); scan.Limit > 0 {
		r.rowsLeft = scan.Limit
	}
	r.aimAtRow(r.rows.Start)
	s.span, r.done = s.table.span(r.rows), r.rows.IsEmpty()
	return s, nil
}

// Table returns the name of the table that is scanned.
func (s *Scanner) Table() string { return s.table.Name }

// NeedsWholeRows reports whether the scanner's filter keeps it from stopping within a row.
func (s *Scanner) NeedsWholeRows() bool { return s.reader.wholeRow }

// Next resets a result and reads into it. An empty result is the end. So is an error, since the rows
// that were read before it are lost. One that would otherwise pass becomes [ErrScanLost].
func (s *Scanner) Next(ctx context.Context, limits Limits, result *Result) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &s.reader
	result.Reset()
	r.begin(result, limits, s.engine.now().UnixMilli())
	defer func() { r.result = nil }()
	for !r.done {
		if err := s.read(ctx); err != nil {
			if r.done, r.err = true, err; errors.Is(err, kv.ErrRetryable) || ctx.Err() != nil {
				r.err = failure(ErrScanLost, "%v", err)
			}
		} else if r.rowLen > 0 {
			r.closePiece()
			break
		} else if r.hasEnough() {
			break
		}
	}
	return r.err
}

// read goes on under one lease and one snapshot.
func (s *Scanner) read(ctx context.Context) error {
	held, err := s.engine.leaseAgain(ctx, s.table)
	if err != nil {
		return err
	}
	defer held.Release()
	view := s.from
	if view == nil {
		snapshot, err := kv.Glance(ctx, s.engine.store)
		if err != nil {
			return err
		}
		defer snapshot.Close()
		view = snapshot
	}
	r := &s.reader
	if r.paused, r.steps = false, 0; r.reverse {
		r.readBackward(ctx, view, s.table)
	} else {
		r.readForward(ctx, view, s.span, false)
		r.done = r.done || !r.paused
	}
	return r.err
}
