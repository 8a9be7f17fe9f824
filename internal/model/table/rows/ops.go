package rows

import (
	"encoding/binary"
	"slices"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
)

// changeBuilder turns the ops on one row into the cells that they write.
type changeBuilder struct {
	arena   *arena
	changes []record.Change
	before  []Cell // the row as it was
	// first and last are the places that list elements were last given. They start from the clock,
	// so that a place that a deleted element had is not given again.
	first, last int64
	// places are those of the live elements of the list placesOf, so that many ops find theirs at once.
	places   [][]byte
	placesOf *schema.Column

	// Of the op at hand.
	column    *schema.Column
	timestamp int64
	now       int64
	ttl       int32
}

func (b *changeBuilder) start(before []Cell, micros int64) {
	b.changes, b.before, b.first, b.last = b.changes[:0], before, -micros, micros
	b.places, b.placesOf = nil, nil
}

// add writes a value to a slot, or a tombstone if the value is nil.
func (b *changeBuilder) add(slot record.Slot, t *types.Type, path, value []byte) {
	cell := Cell{Slot: slot, Path: path, Value: value, Timestamp: b.timestamp}
	if value == nil {
		cell.State, cell.Expires = record.Deleted, b.now
	} else if b.ttl > 0 {
		cell.State, cell.Expires = record.Expiring, b.now+int64(b.ttl)
	}
	b.changes = append(b.changes, record.Change{Cell: cell, Type: t})
}

func (b *changeBuilder) put(path, value []byte) {
	b.add(record.SlotOf(b.column.ID), b.column.Type, path, value)
}

// noValue is the value of a marker or a set's element.
var noValue = []byte{}

func (b *changeBuilder) apply(op *Op) error {
	b.column = op.Column
	switch op.Kind {
	case Set:
		b.set(op.Value)
	case Delete:
		b.put(nil, nil)
	case Increment:
		b.put(nil, b.arena.keep(binary.BigEndian.AppendUint64(b.arena.tail(), uint64(op.Number))))
	case Add:
		b.addElements(op.Value)
	case Prepend:
		b.prepend(op.Value)
	case Remove:
		b.remove(op.Value)
	case SetKey:
		b.put(op.Key, op.Value)
	case SetField:
		b.setField(int(op.Number), op.Value)
	case SetIndex:
		return b.setIndex(op.Number, op.Value, "set an element on")
	case DeleteIndex:
		return b.setIndex(op.Number, nil, "delete an element from")
	}
	return nil
}

func (b *changeBuilder) set(value []byte) {
	if !b.column.Type.MultiCell() {
		b.put(nil, value)
		return
	}
	b.put(nil, nil)
	b.changes[len(b.changes)-1].Timestamp--
	b.addElements(value)
}

func (b *changeBuilder) addElements(value []byte) {
	t := b.column.Type
	if stored := b.stored(); t.Kind == types.KindList && len(stored) > 0 {
		b.last = max(b.last, keyenc.Int64(stored[len(stored)-1].Path))
	}
	for i, parts := 0, t.Parts(value); parts.More(); i++ {
		part, _ := parts.Next()
		switch t.Kind {
		case types.KindList:
			b.last++
			b.putAt(b.last, part)
		case types.KindSet:
			b.put(part, noValue)
		case types.KindMap:
			value, _ := parts.Next()
			b.put(part, value)
		default:
			if part != nil {
				b.setField(i, part)
			}
		}
	}
}

func (b *changeBuilder) prepend(list []byte) {
	if stored := b.stored(); len(stored) > 0 {
		b.first = min(b.first, keyenc.Int64(stored[0].Path))
	}
	b.first -= int64(types.Count(list))
	for place, parts := b.first, b.column.Type.Parts(list); parts.More(); place++ {
		element, _ := parts.Next()
		b.putAt(place, element)
	}
}

func (b *changeBuilder) putAt(place int64, element []byte) {
	b.put(b.arena.keep(keyenc.AppendInt64(b.arena.tail(), place)), element)
}

func (b *changeBuilder) setField(index int, value []byte) {
	b.put(b.arena.keep(binary.BigEndian.AppendUint16(b.arena.tail(), uint16(index))), value)
}

// stored returns the elements that the column had, deleted ones too.
func (b *changeBuilder) stored() []Cell {
	cells := record.Find(b.before, record.SlotOf(b.column.ID))
	if len(cells) > 0 && cells[0].Path == nil {
		return cells[1:]
	}
	return cells
}

func (b *changeBuilder) remove(collection []byte) {
	t := b.column.Type
	unwanted := t.Split(collection)
	if t.Kind != types.KindList {
		for _, key := range unwanted {
			b.put(key, nil)
		}
		return
	}
	slices.SortFunc(unwanted, t.Elems[0].Compare)
	for _, cell := range b.stored() {
		if _, found := slices.BinarySearchFunc(unwanted, cell.Value, t.Elems[0].Compare); found && cell.LiveAt(b.now) {
			b.put(cell.Path, nil)
		}
	}
}

func (b *changeBuilder) setIndex(index int64, value []byte, action string) error {
	if b.placesOf != b.column {
		b.places, b.placesOf = b.places[:0], b.column
		for _, cell := range b.stored() {
			if cell.LiveAt(b.now) {
				b.places = append(b.places, cell.Path)
			}
		}
	}
	switch size := int64(len(b.places)); {
	case size == 0:
		return cqlerr.Invalid("Attempted to %s a list which is null", action)
	case index < 0 || index >= size:
		return cqlerr.Invalid("List index %d out of bound, list has size %d", index, size)
	}
	b.put(b.places[index], value)
	return nil
}
