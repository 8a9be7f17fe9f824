package plan

import (
	"bytes"
	"slices"
	"sort"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/index"
)

const (
	// beyond follows a key to make a bound above all that start with it: no part starts so.
	beyond = 0xFF
	// A seek costs as much as several steps. So once a scan has made eagerSeeks, it tries
	// stepsBeforeSeek keys before each further one.
	eagerSeeks      = 8
	stepsBeforeSeek = 6
)

// stretch is an interval as its keys are stored: from low, up to but not including high.
type stretch struct {
	low, high []byte
	// Whether each end is a key that belongs to the stretch, which later columns can then refine.
	closedLow, closedHigh bool
}

// lane is the stretches of one column, in stored order.
type lane struct {
	flip      byte
	stretches []stretch
}

func newLane(c column) lane {
	l := lane{flip: c.Flip(), stretches: make([]stretch, len(c.keys))}
	for i, k := range c.keys {
		low, high := k.low, k.high
		if c.Descending {
			low, high, i = inverted(high), inverted(low), len(c.keys)-1-i
		}
		l.stretches[i] = stretch{low.bound(), high.bound(), !low.after, high.after}
	}
	return l
}

func inverted(c cut) cut {
	key := bytes.Clone(c.key)
	keyenc.Invert(key)
	return cut{key: key, after: !c.after}
}

func (c cut) bound() []byte {
	if c.after {
		return append(slices.Clip(c.key), beyond)
	}
	return c.key
}

// walker reads the keys of a space that lie within some columns, seeking over the gaps.
// Between calls it holds only the span that is left.
type walker struct {
	*execution
	span  kv.Span
	lanes []lane // nil if every key in the span is wanted
	// lookups means that each stretch of the one lane is a whole key.
	lookups bool
	// tail keeps the place after the last key, so that a later walk finds what was added.
	tail bool
	done bool
	// merger is set if several buckets are read, and ahead once lookups are made many at a time.
	merger *merger
	ahead  *lookAhead

	examined, seeks int64
}

func (x *execution) newWalker(a *access, reverse bool) walker {
	w := walker{execution: x}
	w.cover(a.index.Space, a.min, a.max)
	w.span.Reverse = reverse
	if !slices.Contains(x.indexNames, a.index.Name) {
		x.indexNames = append(x.indexNames, a.index.Name)
	}
	columns := a.columns
	for len(columns) > 0 && columns[len(columns)-1].keys.isEverything() {
		columns = columns[:len(columns)-1]
	}
	contiguous := true
	for i, c := range columns {
		if w.done = len(c.keys) == 0; w.done {
			return w
		}
		w.lanes = append(w.lanes, newLane(c))
		contiguous = contiguous && (c.keys.isPoint() || len(c.keys) == 1 && i == len(columns)-1)
	}
	if w.lookups = a.isLookups(); w.lookups || len(columns) == 0 {
		return w
	}
	w.span.Start, w.span.End = w.appendStart(nil, 0, 0), w.appendEnd(nil, 0, len(w.lanes[0].stretches)-1)
	if contiguous {
		w.lanes = nil
	}
	return w
}

// isLookups reports whether each key that a wants is known in full.
func (a *access) isLookups() bool {
	return a.index.Unique && a.index.Kind == index.Ordered && len(a.columns) == 1 && a.columns[0].keys.arePoints()
}

// appendStart appends the least key that can lie in a stretch of a lane.
func (w *walker) appendStart(dst []byte, lane, at int) []byte {
	for ; ; lane, at = lane+1, 0 {
		s := w.lanes[lane].stretches[at]
		if dst = append(dst, s.low...); !s.closedLow || lane == len(w.lanes)-1 {
			return dst
		}
	}
}

// appendEnd appends a bound just above the greatest key that can lie in a stretch of a lane.
func (w *walker) appendEnd(dst []byte, lane, at int) []byte {
	for ; ; lane, at = lane+1, len(w.lanes[lane+1].stretches)-1 {
		s := w.lanes[lane].stretches[at]
		if dst = append(dst, s.high...); !s.closedHigh || lane == len(w.lanes)-1 {
			return dst
		}
		dst = dst[:len(dst)-1]
	}
}

// locate returns the first lane that key lies outside of, or -1 if there is none. It also
// returns where that lane's part of the key starts, and the first stretch that ends above it.
func (w *walker) locate(key []byte) (lane, offset, next int) {
	for i, l := range w.lanes {
		part := key[offset : offset+bson.KeyLen(key[offset:], l.flip)]
		next = sort.Search(len(l.stretches), func(j int) bool { return bytes.Compare(part, l.stretches[j].high) < 0 })
		if next == len(l.stretches) || bytes.Compare(part, l.stretches[next].low) < 0 {
			return i, offset, next
		}
		offset += len(part)
	}
	return -1, 0, 0
}

// seek narrows the span to leave out the gap that locate found after prefix.
func (w *walker) seek(prefix []byte, lane, next int) {
	prefix = append(make([]byte, 0, len(prefix)+32), prefix...)
	switch {
	case w.span.Reverse && next == 0:
		w.span.End = prefix
	case w.span.Reverse:
		w.span.End = w.appendEnd(prefix, lane, next-1)
	case next == len(w.lanes[lane].stretches):
		w.span.Start = append(prefix, beyond)
	default:
		w.span.Start = w.appendStart(prefix, lane, next)
	}
}

// walk yields the wanted keys until yield returns false. A later call goes on after that key.
func (w *walker) walk(yield func(key []byte, item kv.Item) bool) (done bool, err error) {
	if w.lookups && (w.query.Remote || w.buckets != nil) {
		return w.lookUpMany(yield)
	}
	if w.lookups {
		return w.lookUp(yield)
	}
	for !w.done && (w.span.End == nil || bytes.Compare(w.span.Start, w.span.End) < 0) {
		if again, err := w.scan(yield); !again {
			done, w.done = w.done, w.done && !w.tail
			return done, err
		}
	}
	return true, nil
}

// scan reads on until the span ends, yield stops it, or it has to seek, when it returns true.
func (w *walker) scan(yield func(key []byte, item kv.Item) bool) (again bool, err error) {
	w.seeks++
	misses := 0
	for pair, err := range w.pairs() {
		if err != nil {
			return false, w.failure(err)
		}
		w.examined, w.walked = w.examined+1, w.walked+1
		if err := w.charge(keyCost); err != nil {
			return false, err
		}
		if lane, offset, next := w.locate(pair.Key.Bytes); lane >= 0 {
			if misses++; w.seeks > eagerSeeks && misses <= stepsBeforeSeek {
				continue
			}
			w.seek(pair.Key.Bytes[:offset], lane, next)
			return true, nil
		}
		misses = 0
		more := yield(pair.Key.Bytes, pair.Item)
		if !more || w.tail {
			w.span = w.span.After(pair.Key)
		}
		if !more {
			return false, nil
		}
	}
	w.done = true
	return false, nil
}

func (w *walker) nextLookup() (key []byte) {
	left := &w.lanes[0].stretches
	if last := len(*left) - 1; w.span.Reverse {
		key, *left = (*left)[last].low, (*left)[:last]
	} else {
		key, *left = (*left)[0].low, (*left)[1:]
	}
	return key
}

// lookUp reads whole keys one by one, which the store does faster than it scans for them.
func (w *walker) lookUp(yield func(key []byte, item kv.Item) bool) (done bool, err error) {
	for left := &w.lanes[0].stretches; len(*left) > 0; {
		key := w.nextLookup()
		w.seeks++
		item, err := w.get(w.span.Space, key)
		if err != nil {
			return false, err
		}
		if item.Exists() {
			if w.examined++; !yield(key, item) {
				return len(*left) == 0, nil
			}
		}
	}
	return true, nil
}
