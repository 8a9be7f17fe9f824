package structures

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/sieve"
)

const listIndex, listValue = 1, 2

var lists = shape{
	kind: structure.ListKind,
	definition: source.Definition{
		Columns: []source.Column{sieve.TextColumn("key"), {Name: "index", Kind: source.Int}, sieve.TextColumn("value")},
		Indexes: []source.Index{primary("index")},
	},
	identity: 2,
	plan:     planList,
	insert: func(tx *structure.Tx, key structure.Key, row source.Row) error {
		list := structure.List(key)
		switch index, given := row[listIndex].(int64); {
		case given && (index < 0 || index > list.Len()):
			return fmt.Errorf("%w: the next index of the list %.200q is %d, not %d", source.ErrBadValue, key.Name(), list.Len(), index)
		case given && index < list.Len():
			return sieve.Duplicate(2, row[keyColumn], index, string(list.At(index)))
		}
		list.Insert(list.Len(), sieve.Bytes(row, listValue))
		notify(tx, structure.EventList, "rpush", key)
		return nil
	},
	update: func(tx *structure.Tx, key structure.Key, _, updated source.Row) error {
		list, index := structure.List(key), updated[listIndex].(int64)
		if index >= list.Len() {
			return errExpired
		}
		list.Set(index, sieve.Bytes(updated, listValue))
		notify(tx, structure.EventList, "lset", key)
		return nil
	},
	move: func(*structure.Tx, structure.Key, source.Row, source.Row) error {
		return fmt.Errorf("changing the key or index of a list's element is %w: delete it and insert another", source.ErrUnsupported)
	},
}

func planList(s *sieve.Sieve) (read reader, order []source.Order, index string) {
	reverse := s.Descends(listIndex)
	if s.Bounds[listIndex].Narrowed() {
		index = source.PrimaryIndex
	}
	indexes := sieve.Intervals[int64](&s.Bounds[listIndex], 0, math.MaxInt64, reverse)
	return func(feed *sieve.Feed, key structure.Key) bool {
		for _, in := range indexes {
			first, last := sieve.Ends(in)
			for index, element := range structure.List(key).Range(first, min(last, key.Len()-1)+1, reverse) {
				feed.Row[listIndex] = index
				if feed.SetText(listValue, element); !feed.Send() {
					return false
				}
			}
		}
		return true
	}, []source.Order{{Column: listIndex, Descending: reverse}}, index
}

// listTable removes elements only when a statement ends. Until then its other rows keep their indexes,
// and each list closes all of its gaps in one pass.
type listTable struct{ *table }

var _ source.Finisher = listTable{}

// removals is the elements that a statement has deleted from one database's lists.
type removals struct {
	// log only grows within a statement. An element's last entry says whether it is gone.
	log  []removal
	gone map[element]bool
}

type element struct {
	key   string
	index int64
}

type removal struct {
	element
	gone bool
}

func (t listTable) removals(joint *kv.Joint) *removals {
	return joint.Member(fmt.Sprint("lists of ", prefix, t.db), func() kv.Member { return &removals{gone: map[element]bool{}} }).(*removals)
}

func (r *removals) note(e element, gone bool) {
	r.log, r.gone[e] = append(r.log, removal{e, gone}), gone
}

func (r *removals) Mark() (undo func()) {
	before := r.log
	return func() {
		if len(before) == len(r.log) && (len(before) == 0 || &before[0] == &r.log[0]) {
			return
		}
		r.log, r.gone = before, map[element]bool{}
		for _, entry := range before {
			r.gone[entry.element] = entry.gone
		}
	}
}

func (r *removals) Prepare(context.Context) error {
	if len(r.log) > 0 {
		return errors.New("a statement that deletes from a list was not finished")
	}
	return nil
}

func (*removals) Finish(kv.Time, error) {}

func (t listTable) Delete(_ context.Context, joint *kv.Joint, old source.Row) error {
	t.removals(joint).note(element{old[keyColumn].(string), old[listIndex].(int64)}, true)
	return nil
}

// Insert puts a row in the place of one that the statement has deleted, as REPLACE does.
func (t listTable) Insert(ctx context.Context, joint *kv.Joint, rows []source.Row) error {
	r := t.removals(joint)
	if len(r.log) == 0 {
		return t.table.Insert(ctx, joint, rows)
	}
	for _, row := range rows {
		key, _ := row[keyColumn].(string)
		var err error
		if index, given := row[listIndex].(int64); !given || !r.gone[element{key, index}] {
			err = t.table.Insert(ctx, joint, []source.Row{row})
		} else if err = t.Update(ctx, joint, row, row); err == nil {
			r.note(element{key, index}, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t listTable) FinishStatement(ctx context.Context, joint *kv.Joint) error {
	r, indexes := t.removals(joint), map[string][]int64{}
	for e, gone := range r.gone {
		if gone {
			indexes[e.key] = append(indexes[e.key], e.index)
		}
	}
	for name, indexes := range indexes {
		slices.Sort(indexes)
		err := t.engine.Stage(ctx, joint, t.db, func(tx *structure.Tx) error {
			key := tx.Key([]byte(name))
			if !t.has(key) || indexes[len(indexes)-1] >= key.Len() {
				return errExpired
			}
			// A run at either end is trimmed, which need not read or delete each element.
			list, count := structure.List(key), int64(len(indexes))
			if indexes[count-1] == count-1 {
				list.Trim(count, list.Len())
			} else if indexes[0] == list.Len()-count {
				list.Trim(0, indexes[0])
			} else {
				list.Remove(indexes)
			}
			notify(tx, structure.EventList, "lrem", key)
			return nil
		})
		if err != nil {
			return err
		}
	}
	r.log, r.gone = nil, map[element]bool{}
	return nil
}
