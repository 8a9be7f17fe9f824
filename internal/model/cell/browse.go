package cell

import (
	"bytes"
	"context"
	"encoding/binary"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/cell/filter"
)

// maxBrowsedCells is how many cells a browse holds at once.
const maxBrowsedCells = 512

// Browse visits the cells of a scan until visit returns false, however wide their rows. It reads through any reader
// of the store, in pages that grow from the first's size, and has no scan open during a visit.
func (e *Engine) Browse(ctx context.Context, from kv.Reader, table string, scan *Scan, first int, visit func(row []byte, c Cell) bool) error {
	s, err := e.NewScanner(ctx, table, scan)
	if err != nil {
		return err
	}
	s.from = from
	result := NewResult()
	defer result.Release()
	for page := max(first, 1); !s.reader.done; page *= 2 {
		page = min(page, maxBrowsedCells)
		if err := s.Next(ctx, Limits{Cells: page, Split: true}, result); err != nil {
			return err
		}
		for row, c := range result.All() {
			if !visit(row, c) {
				return nil
			}
		}
	}
	return nil
}

// Divide cuts a range of rows into at most that many, in order. It spaces the cuts evenly between the
// first row and the last, in the bytes that follow those which they share.
func (e *Engine) Divide(ctx context.Context, t *Table, rows filter.Range, parts int) ([]filter.Range, error) {
	var ends [2][]byte
	for i := range ends {
		span := t.span(rows)
		span.Reverse = i == 1
		for pair, err := range e.store.Scan(ctx, span) {
			if err != nil {
				return nil, err
			}
			ends[i] = bytes.Clone(keyenc.String(pair.Key.Bytes))
			break
		}
	}
	if ends[0] == nil || bytes.Compare(ends[0], ends[1]) >= 0 {
		return []filter.Range{rows}, nil
	}
	shared := 0
	for shared < len(ends[0]) && ends[0][shared] == ends[1][shared] {
		shared++
	}
	low, high := uint64(tokenOf(ends[0][shared:])), uint64(tokenOf(ends[1][shared:]))
	step := (high - low) / uint64(parts)
	var ranges []filter.Range
	for i := 1; i < parts && step > 0 && shared+8 <= MaxRowKeyBytes; i++ {
		cut := binary.BigEndian.AppendUint64(bytes.Clone(ends[1][:shared]), low+uint64(i)*step)
		ranges, rows.Start = append(ranges, filter.Range{Start: rows.Start, End: cut}), cut
	}
	return append(ranges, rows), nil
}

// Estimate returns about how many columns a table's rows have in all.
func (e *Engine) Estimate(ctx context.Context, t *Table) (int64, error) {
	const sampleKeys = 128
	var count, size int64
	for pair, err := range e.store.Scan(ctx, kv.Whole(t.cells)) {
		if err != nil {
			return 0, err
		}
		if count, size = count+1, size+int64(len(pair.Key.Bytes)+len(pair.Value)); count == sampleKeys {
			break
		}
	}
	if count < sampleKeys {
		return count, nil
	}
	stored, err := e.store.Size(ctx, kv.Whole(t.cells))
	return max(stored/(size/count), 8*sampleKeys), err // the size may leave out the latest writes
}
