package cell

import (
	"bytes"
	"context"
	"slices"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
)

const (
	// localPatience is how many keys a reader steps over before it seeks. With remotePatience it
	// first uses up the page that a round trip has brought.
	localPatience  = 6
	remotePatience = 60
	// stepsPerView is how many keys a scan takes before it lets go of its snapshot and its lease.
	stepsPerView = 16 << 10
	// A row of up to this many keys and bytes is turned round in memory by a reverse scan.
	maxTurnedKeys, maxTurnedBytes = 256, 256 << 10
)

// aim starts a target with the first parts of the present key.
func (r *reader) aim(length int) {
	r.target, r.targetToken = append(r.target[:0], r.key[:length]...), r.token
}

func (r *reader) aimAtRow(row []byte) {
	r.skipLen, r.target, r.targetToken = 0, appendEscaped(r.target[:0], row), tokenOf(row)
}

func (r *reader) nextColumn() {
	wanted := r.families[r.family].qualifiers
	if wanted != nil && bytes.Equal(wanted[len(wanted)-1], r.cell.Qualifier) {
		r.toFamily(r.family + 1)
	} else {
		r.skipLen = r.columnLen
	}
}

// toColumn goes to the first column that is wanted, from a qualifier on.
func (r *reader) toColumn(qualifier []byte) {
	if wanted := r.families[r.family].qualifiers; wanted != nil {
		at, _ := slices.BinarySearchFunc(wanted, qualifier, bytes.Compare)
		if at == len(wanted) {
			r.toFamily(r.family + 1)
			return
		}
		qualifier = wanted[at]
	}
	r.aim(r.familyLen)
	r.target = appendColumn(r.target, qualifier)
}

func (r *reader) toFamily(at int) {
	if at == len(r.families) {
		r.nextRow()
		return
	}
	r.aim(r.rowLen)
	r.target = append(r.target, r.families[at].encoded...)
}

func (r *reader) nextRow() {
	r.skipLen = r.rowLen
	r.endRow()
}

func (r *reader) toRow(row []byte) {
	if r.nextRow(); r.reverse {
		r.rows.End, r.jumped = append(r.rows.End[:0], row...), true
	} else {
		r.aimAtRow(row)
	}
}

// isFull reports whether a scanner should stop before the next key.
func (r *reader) isFull() bool {
	out := r.result
	switch open := len(out.cells) - r.firstCell; {
	case !r.mayPause:
		return false
	case r.rowLen == 0:
		return r.hasEnough() || r.steps >= stepsPerView
	case r.wholeRow || open == 0:
		return false
	case r.batch > 0:
		return open%r.batch == 0 && (len(out.rows)+open/r.batch >= r.limits.Rows || out.Size()+r.repeatedKeyBytes() >= fullResultBytes)
	}
	return len(out.cells) >= r.limits.Cells || r.limits.Split && out.Size() >= fullResultBytes
}

func (r *reader) hasEnough() bool {
	out := r.result
	return len(out.rows) >= r.limits.Rows || len(out.cells) >= r.limits.Cells || out.Size() >= fullResultBytes
}

// resumeIn cuts from a span what the reader has seen or is passing over, and reports whether any is left.
func (r *reader) resumeIn(span *kv.Span) bool {
	if r.skipLen > 0 {
		span.First, r.start = r.token, appendPrefixEnd(r.start[:0], r.key[:r.skipLen])
	} else {
		span.First, r.start = r.targetToken, append(r.start[:0], r.target...)
	}
	span.Start = r.start
	return span.End == nil || bytes.Compare(span.Start, span.End) < 0
}

// readForward shows the reader a span from where it is aimed, until it pauses, is done or reaches the
// end. With oneRow, the end of a row is that of the span.
func (r *reader) readForward(ctx context.Context, view kv.Reader, span kv.Span, oneRow bool) {
	for seek := true; seek && r.resumeIn(&span); {
		seek = false
		passed := 0
		for pair, err := range view.Scan(ctx, span) {
			if err != nil {
				r.done, r.err = true, err
				return
			}
			if r.passesOver(pair.Key.Bytes) {
				if passed++; passed < r.patience {
					continue
				}
				seek = true
				break
			}
			passed = 0
			if r.visit(pair.Key, pair.Value); r.paused || r.done || oneRow && r.rowLen == 0 {
				return
			}
		}
	}
	if r.rowLen > 0 {
		r.endRow()
	}
}

// readRow reads a row from where the reader is aimed within it.
func (r *reader) readRow(ctx context.Context, view kv.Reader, t *Table, row []byte) {
	r.end = appendEscaped(r.end[:0], row)
	r.end[len(r.end)-1]++
	r.readForward(ctx, view, kv.Range(t.cells, tokenOf(row), nil, r.end), true)
}

// turned is a row's keys and values as a reverse scan has met them.
type turned struct {
	token kv.Token
	data  []byte
	// ends has where each key ends, and then its value, after a first 0.
	ends   []int
	rowLen int
}

func (b *turned) add(pair kv.Pair) {
	if len(b.ends) == 0 {
		b.token, b.data, b.ends, b.rowLen = pair.Key.Token, b.data[:0], append(b.ends, 0), keyenc.StringLen(pair.Key.Bytes, 0)
	}
	b.data = append(append(b.data, pair.Key.Bytes...), pair.Value...)
	b.ends = append(b.ends, len(b.data)-len(pair.Value), len(b.data))
}

// replay shows the reader a whole row in its forward order, and empties it.
func (r *reader) replay(b *turned) {
	r.skipLen, r.target = 0, r.target[:0]
	for i := len(b.ends) - 1; i > 0; i -= 2 {
		key, value := b.data[b.ends[i-2]:b.ends[i-1]], b.data[b.ends[i-1]:b.ends[i]]
		if !r.passesOver(key) {
			if r.visit(kv.Key{Token: b.token, Bytes: key}, value); r.paused || r.done {
				break
			}
		}
	}
	if b.ends = b.ends[:0]; r.rowLen > 0 && !r.paused {
		r.endRow()
	}
}

// readBackward reads rows from the last to the first, until the reader pauses or is done. Each row's
// cells still come in their forward order.
func (r *reader) readBackward(ctx context.Context, view kv.Reader, t *Table) {
	if r.rowLen > 0 {
		r.readRow(ctx, view, t, r.row)
	}
	var b turned
	for !r.paused && !r.done {
		if r.rows.IsEmpty() {
			r.done = true
		} else if wide := r.turnRows(ctx, view, t, &b); wide != nil {
			r.aimAtRow(wide)
			r.readRow(ctx, view, t, wide)
			if !r.paused && (r.rows.End == nil || bytes.Compare(wide, r.rows.End) < 0) {
				r.rows.End = wide
			}
		}
	}
}

// turnRows replays the rows of one reverse scan. It stops at a row that is too wide for that, and
// returns its key.
func (r *reader) turnRows(ctx context.Context, view kv.Reader, t *Table, b *turned) (wide []byte) {
	span := t.span(r.rows)
	span.Reverse, r.jumped, b.ends = true, false, b.ends[:0]
	for pair, err := range view.Scan(ctx, span) {
		if err != nil {
			r.done, r.err = true, err
			return nil
		}
		if len(b.ends) > 0 && !bytes.HasPrefix(pair.Key.Bytes, b.data[:b.rowLen]) {
			if r.replay(b); r.paused || r.done || r.jumped {
				return nil
			} else if r.paused = r.isFull(); r.paused {
				return nil
			}
		}
		if len(b.ends) > 2*maxTurnedKeys || len(b.ends) > 0 && len(b.data) > maxTurnedBytes {
			return bytes.Clone(keyenc.String(pair.Key.Bytes))
		}
		b.add(pair)
	}
	r.replay(b)
	r.done = r.done || !r.paused
	return nil
}
