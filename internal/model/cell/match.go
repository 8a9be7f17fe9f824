package cell

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/cell/filter"
)

// maxSkewMillis is how far ahead a marker may be and still count as made now, by another node's clock.
const maxSkewMillis = 5000

// reader is shown a row's keys in order, and keeps the cells that a query wants. After each key it
// says which to pass over. It holds nothing of the store's, so it can go on in a later request.
type reader struct {
	families []chosenFamily
	versions int
	times    Times
	filter   filter.Filter
	wholeRow bool
	reverse  bool
	batch    int
	patience int

	// rows is what is left of a reverse scan, and rowsLeft how many more rows a scan may return.
	rows     filter.Range
	rowsLeft int

	// What follows is set for each request.
	result   *Result
	limits   Limits
	now      int64
	mayPause bool
	steps    int
	// firstCell is where the present row's cells start in the result.
	firstCell            int
	paused, done, jumped bool
	err                  error

	// key is the last key up to its timestamp, and the lengths are those of its parts that are open.
	key                          []byte
	token                        kv.Token
	rowLen, familyLen, columnLen int
	row                          []byte
	rowAsked, rowHasCells        bool
	// family is the place of the present family, or of the next that is wanted.
	family int
	// masked is the newest timestamp that the family's markers cover, and erased a version's marker.
	masked, erased int64
	// seen counts the column's versions that are alive, and kept those that are returned.
	seen, kept int
	cell       filter.Cell
	// lastMarker is the newest marker met that is not from the future, and topMarker the newest of all.
	lastMarker, topMarker int64

	// The keys to pass over start with the first skipLen bytes of key, or else are below target.
	skipLen     int
	target      []byte
	targetToken kv.Token
	// start and end back the bounds of the scan that is under way.
	start, end []byte
}

var readers = sync.Pool{New: func() any { return new(reader) }}

func newReader() *reader { return readers.Get().(*reader) }

func (r *reader) release() {
	clear(r.families)
	*r = reader{families: r.families[:0], key: r.key[:0], row: r.row[:0], target: r.target[:0], start: r.start, end: r.end}
	readers.Put(r)
}

func (r *reader) begin(result *Result, limits Limits, now int64) {
	for _, limit := range []*int{&limits.Rows, &limits.Cells} {
		if *limit <= 0 {
			*limit = math.MaxInt32
		}
	}
	r.result, r.limits, r.now, r.mayPause, r.firstCell = result, limits, now, true, len(result.cells)
}

// passesOver reports whether a key is one that the reader has no use for.
func (r *reader) passesOver(key []byte) bool {
	if r.skipLen > 0 && bytes.HasPrefix(key, r.key[:r.skipLen]) || len(r.target) > 0 && bytes.Compare(key, r.target) < 0 {
		return true
	}
	r.skipLen, r.target = 0, r.target[:0]
	return false
}

// visit takes the next key that is not passed over.
func (r *reader) visit(key kv.Key, value []byte) {
	if r.rowLen > 0 && !bytes.HasPrefix(key.Bytes, r.key[:r.rowLen]) {
		r.endRow()
	}
	if r.done {
		return
	} else if r.isFull() {
		r.paused, r.target, r.targetToken = true, append(r.target, key.Bytes...), key.Token
		return
	}
	r.steps++
	column, timestamp, kind := splitTail(key.Bytes)
	if (r.columnLen == 0 || !bytes.Equal(column, r.key)) && !r.enter(key.Token, column) {
		return
	}
	if kind != putKind {
		if r.topMarker = max(r.topMarker, timestamp); timestamp <= r.now+maxSkewMillis {
			r.lastMarker = max(r.lastMarker, timestamp)
		}
	}
	switch f := &r.families[r.family]; {
	case r.columnLen == 0:
		r.masked, r.skipLen = timestamp, len(column)
	case kind == olderMarker || timestamp <= r.masked || timestamp < max(r.times.From, oldest(f.ttl, r.now)):
		r.nextColumn()
	case timestamp >= r.times.Before:
		// A seek to the time range could pass a marker that reaches into it.
	case kind == versionMarker:
		r.erased = timestamp
	case timestamp != r.erased:
		r.cell.Timestamp, r.cell.Value = timestamp, value
		r.match(f)
		r.cell.Value = nil
	}
}

// enter moves to another column, or to a family's markers, and reports whether that is wanted.
func (r *reader) enter(token kv.Token, column []byte) bool {
	sameFamily := r.familyLen > 0 && bytes.HasPrefix(column, r.key[:r.familyLen])
	r.key, r.columnLen = append(r.key[:0], column...), 0
	if r.rowLen == 0 {
		r.beginRow(token)
	}
	if !sameFamily && !r.enterFamily() {
		return false
	}
	if r.key[r.familyLen] == familySection {
		return true
	}
	r.cell.Qualifier = keyenc.String(r.key[r.familyLen+1:])
	if wanted := r.families[r.family].qualifiers; wanted != nil {
		if _, found := slices.BinarySearchFunc(wanted, r.cell.Qualifier, bytes.Compare); !found {
			r.toColumn(r.cell.Qualifier)
			return false
		}
	}
	r.cell.ColumnNumber++
	r.columnLen, r.seen, r.kept, r.erased = len(r.key), 0, 0, -1
	return true
}

func (r *reader) beginRow(token kv.Token) {
	r.token, r.rowLen, r.family = token, keyenc.StringLen(r.key, 0), 0
	r.row = append(r.row[:0], keyenc.String(r.key)...)
	r.rowAsked, r.rowHasCells = false, false
	if r.reverse {
		r.rows.End = append(r.rows.End[:0], r.row...)
	}
}

func (r *reader) enterFamily() bool {
	rest := r.key[r.rowLen:]
	for r.family < len(r.families) && !bytes.HasPrefix(rest, r.families[r.family].encoded) {
		if bytes.Compare(rest, r.families[r.family].encoded) < 0 {
			r.toFamily(r.family)
			return false
		}
		r.family++
	}
	if r.family == len(r.families) {
		r.nextRow()
		return false
	}
	f := &r.families[r.family]
	r.familyLen, r.masked, r.cell.Family = r.rowLen+len(f.encoded), -1, f.name
	r.cell.FamilyNumber++
	if r.filter != nil && !r.rowAsked {
		if r.rowAsked = true; r.filter.Done() || !r.filter.Row(r.row, r.reverse) {
			r.nextRow()
			return false
		}
	}
	return true
}

// match takes a version that is alive and within the time range. As in HBase, a filter is shown all
// the versions that the family keeps, and the query's number counts those that it passes.
func (r *reader) match(f *chosenFamily) {
	verdict := filter.Verdict{Keep: true}
	if r.filter != nil {
		verdict = r.filter.Cell(&r.cell)
	}
	r.seen++
	if verdict.Keep {
		if r.kept++; r.kept <= r.versions {
			r.keep(verdict.Strip)
		}
	}
	if r.seen == f.versions || r.kept > r.versions || r.kept == r.versions && r.filter == nil {
		verdict.Reach = max(verdict.Reach, filter.NextColumn)
	}
	if r.filter != nil && r.filter.Done() {
		r.nextRow()
		r.done = true
		return
	}
	switch verdict.Reach {
	case filter.NextColumn:
		r.nextColumn()
	case filter.ToColumn:
		r.toColumn(verdict.To)
	case filter.NextFamily:
		r.toFamily(r.family + 1)
	case filter.ToRow:
		r.toRow(verdict.To)
	}
}

func (r *reader) keep(strip filter.Strip) {
	var length [4]byte
	value := r.cell.Value
	switch strip {
	case filter.EmptyValue:
		value = nil
	case filter.ValueLength:
		value = binary.BigEndian.AppendUint32(length[:0], uint32(len(value)))
	}
	r.result.add(r.cell.Family, r.cell.Qualifier, value, r.cell.Timestamp)
	if r.result.Size()+r.repeatedKeyBytes() > MaxResultBytes {
		r.done, r.err = true, failure(ErrTooLarge, "a reply has at most %d bytes: read row %.100q in batches", MaxResultBytes, r.row)
	} else if headroom.Short(r.result.Size()) {
		r.done, r.err = true, headroom.ErrShort
	}
}

// repeatedKeyBytes returns what the present row's key adds to a reply that has it once for each batch.
func (r *reader) repeatedKeyBytes() int {
	if r.batch == 0 {
		return 0
	}
	return (len(r.result.cells) - r.firstCell) / r.batch * len(r.row)
}

// endRow lets the filter have its last word on the present row.
func (r *reader) endRow() {
	if out := r.result; r.wholeRow && r.firstCell < len(out.cells) {
		at := out.cells[r.firstCell].at
		left := slices.DeleteFunc(out.cells[r.firstCell:], func(ref cellRef) bool {
			c := ref.in(out.data)
			r.cell.Family, r.cell.Qualifier, r.cell.Timestamp = c.Family(), c.Qualifier(), c.Timestamp
			return !r.filter.Retains(&r.cell)
		})
		if out.cells = out.cells[:r.firstCell+len(left)]; len(left) == 0 || !r.filter.Accept() {
			out.data, out.cells = out.data[:at], out.cells[:r.firstCell]
		}
		r.cell.Family, r.cell.Qualifier = nil, nil
	}
	if r.closePiece(); r.rowHasCells {
		r.rowsLeft--
	}
	r.rowLen, r.familyLen, r.columnLen = 0, 0, 0
	if r.filter != nil {
		r.filter.Reset()
	}
	r.done = r.done || r.rowsLeft == 0 || r.filter != nil && r.filter.Done()
}

// closePiece puts what has been kept of the present row into the result's rows.
func (r *reader) closePiece() {
	r.rowHasCells = r.rowHasCells || r.firstCell < len(r.result.cells)
	r.result.closeRow(r.row, r.firstCell, r.batch)
	r.firstCell = len(r.result.cells)
}
