package plan

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/steledb/stele/internal/kv"
)

// Reading ahead starts small, since the caller may want little, and grows while the values are small.
const (
	firstAheadKeys = 16
	maxAheadKeys   = 256
	maxAheadBytes  = 2 << 20
	// maxAheadPlaces counts a key once for each bucket that it is sought in.
	maxAheadPlaces = 1024
)

// stride is how many keys to read at once. Its zero value is for a first read.
type stride int

func (s stride) keys(q *Query) int {
	return cmp.Or(int(s), int(min(cmp.Or(q.wanted(), firstAheadKeys), firstAheadKeys)))
}

// getMany reads keys in one request, and sets the stride of the next.
func (x *execution) getMany(keys []kv.Key, s *stride) ([]kv.Item, error) {
	items, err := x.reader.MultiGet(x.env.Context, keys, nil)
	if err != nil {
		return nil, x.failure(err)
	}
	largest := 1
	for _, item := range items {
		largest = max(largest, len(item.Value))
	}
	*s = stride(max(1, min(4*s.keys(x.query), maxAheadKeys, maxAheadBytes/largest)))
	return items, nil
}

// prefetch is the items that a fetch has taken from its input and not yet passed on.
type prefetch struct {
	waiting []item
	drained bool
	stride  stride
}

// runAhead is run with one request for many documents. It keeps none of them between calls.
func (f *fetch) runAhead(yield func(*item) bool) (done bool, err error) {
	for a := f.ahead; ; {
		if wanted := a.stride.keys(f.query); !a.drained && len(a.waiting) < wanted {
			a.drained, err = f.input.run(func(it *item) bool {
				a.waiting = append(a.waiting, item{Row: Row{Record: bytes.Clone(it.Record)}, index: it.index, key: bytes.Clone(it.key)})
				return len(a.waiting) < wanted
			})
		}
		if err != nil || len(a.waiting) == 0 {
			return err == nil, err
		}
		keys := make([]kv.Key, len(a.waiting))
		for i := range keys {
			keys[i] = f.keyOf(f.collection.Space, a.waiting[i].Record)
		}
		docs, err := f.getMany(keys, &a.stride)
		if err != nil {
			return false, err
		}
		for _, doc := range docs {
			it := a.waiting[0]
			a.waiting = a.waiting[1:]
			if err := f.charge(fetchCost); err != nil {
				return false, err
			}
			if ok, err := f.test(&it, doc); err != nil {
				return false, err
			} else if !ok {
				continue
			}
			if f.returned++; !yield(&it) {
				return a.drained && len(a.waiting) == 0, nil
			}
		}
	}
}

// lookAhead is the lookups that a walker has made and not yet passed on.
type lookAhead struct {
	keys   []kv.Key
	items  []kv.Item
	stride stride
}

// lookUpMany is lookUp with one request for many keys, each in every bucket that is read.
func (w *walker) lookUpMany(yield func(key []byte, item kv.Item) bool) (done bool, err error) {
	if w.ahead == nil {
		w.ahead = &lookAhead{}
	}
	a, left, places := w.ahead, &w.lanes[0].stretches, w.places()
	for len(a.keys) > 0 || len(*left) > 0 {
		if len(a.keys) == 0 {
			for n := a.stride.keys(w.query); n > 0 && len(*left) > 0 && len(a.keys) < maxAheadPlaces; n-- {
				a.keys = w.appendPlaces(a.keys, w.nextLookup())
			}
			if a.items, err = w.getMany(a.keys, &a.stride); err != nil {
				return false, err
			}
		}
		if len(a.keys)%places == 0 {
			w.seeks++
			if err := w.charge(fetchCost); err != nil {
				return false, err
			}
		}
		key, item := a.keys[0], a.items[0]
		if a.keys, a.items = a.keys[1:], a.items[1:]; item.Exists() {
			if w.examined++; !yield(key.Bytes, item) {
				return len(*left) == 0 && !slices.ContainsFunc(a.items, kv.Item.Exists), nil
			}
		}
	}
	return true, nil
}
