package accum

import (
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// list is $push. It builds its array as it goes.
type list struct {
	name  string
	array bson.Builder
	count int
}

func (a *list) Add(v bson.Value) error {
	if v.IsMissing() {
		return nil
	}
	if err := checkMemory(a.name, a.Bytes()+v.Size()); err != nil {
		return err
	}
	if a.count == 0 {
		a.array = bson.NewBuilder(a.array.Buf[:0])
	}
	a.array.Push(a.count, v)
	a.count++
	return nil
}

func (a *list) Result() (bson.Value, error) {
	if a.count == 0 {
		return bson.Array(bson.Empty), nil
	}
	// With no room to spare, closing the array copies it and leaves the open one as it was.
	closed := a.array
	closed.Buf = slices.Clip(closed.Buf)
	return bson.Array(closed.Doc()), nil
}

func (a *list) Bytes() int { return valueOverhead + len(a.array.Buf) }
func (a *list) Reset()     { a.array.Buf, a.count = a.array.Buf[:0], 0 }

// set is $addToSet. Its result lists values in the order they first came.
type set struct {
	list
	collator bson.Collator
	seen     map[string]struct{}
	keyBytes int
	key      []byte
}

func (a *set) Add(v bson.Value) error {
	if v.IsMissing() {
		return nil
	}
	a.key = bson.AppendKey(a.key[:0], v, a.collator)
	if _, ok := a.seen[string(a.key)]; ok {
		return nil
	}
	if a.seen == nil {
		a.seen = map[string]struct{}{}
	}
	a.seen[string(a.key)] = struct{}{}
	a.keyBytes += valueOverhead + len(a.key)
	return a.list.Add(v)
}

func (a *set) Bytes() int { return a.list.Bytes() + a.keyBytes }

func (a *set) Reset() {
	a.list.Reset()
	a.seen, a.keyBytes = nil, 0
}

// merger is $mergeObjects. A field keeps its first position and takes its last value.
type merger struct {
	positions map[string]int
	names     []string
	values    []bson.Value
	bytes     int
}

func (a *merger) Add(v bson.Value) error {
	if v.IsNullish() {
		return nil
	}
	if v.Type != bson.TypeDoc {
		return errcode.New(40400, "$mergeObjects requires object inputs, but input %v is of type %s", v, v.Type)
	}
	if a.positions == nil {
		a.positions = map[string]int{}
	}
	for name, field := range v.Doc().All() {
		i, ok := a.positions[name]
		if !ok {
			i, name = len(a.names), strings.Clone(name)
			a.positions[name] = i
			a.names, a.values = append(a.names, name), append(a.values, bson.Missing)
			a.bytes += 2*valueOverhead + len(name)
		}
		a.bytes += field.Size() - a.values[i].Size()
		a.values[i] = field.Clone()
	}
	return checkMemory("$mergeObjects", a.bytes)
}

func (a *merger) Result() (bson.Value, error) {
	b := bson.NewBuilder(nil)
	for i, name := range a.names {
		b.Add(name, a.values[i])
	}
	return bson.Document(b.Doc()), nil
}

func (a *merger) Bytes() int { return a.bytes }
func (a *merger) Reset()     { *a = merger{} }
