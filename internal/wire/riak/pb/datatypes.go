package pb

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/wire/riak"
)

// rootKinds has the data types by their numbers, which order the fields of DtOp and DtValue too. In a map, the
// numbers are the model's own.
var rootKinds = []object.Kind{1: object.Counter, object.Set, object.Map, object.HLL, object.GSet}

func rootNumber(kind object.Kind) (number protowire.Number) {
	for rootKinds[number] != kind {
		number++
	}
	return number
}

// appendValue appends a value as the field, or the repeated field, of a number.
func appendValue(dst []byte, number protowire.Number, v object.Value) []byte {
	switch v.Kind {
	case object.Counter:
		return appendSigned(dst, number, v.Number)
	case object.HLL:
		return appendUint(dst, number, uint64(v.Number))
	case object.Register:
		return appendBytes(dst, number, v.Register)
	case object.Flag:
		return appendBool(dst, number, len(v.Members) > 0)
	}
	for _, member := range v.Members {
		dst = appendBytes(dst, number, member)
	}
	for _, f := range v.Fields {
		var entry, name field
		dst, entry = openField(dst, number, 0)
		dst, name = openField(dst, 1, 0)
		dst = name.close(appendUint(appendBytes(dst, 1, f.Name), 2, uint64(f.Kind)))
		dst = entry.close(appendValue(dst, protowire.Number(f.Kind)+1, f))
	}
	return dst
}

var fetchLayout = layout{
	1: bucketField, 2: keyField, 3: typeField, 4: rField, 5: prField, 6: basicField, 7: notFoundField, 8: timeoutField,
	9: sloppyField, 10: nField, 12: confirmsField,
}

func (c *conn) fetchData(m *message) error {
	var t target
	withContext := true
	for t.next(m, fetchLayout) {
		if m.number == 11 {
			withContext = m.bool()
		}
	}
	if err := c.admit(&t, m, fetchLayout); err != nil {
		return err
	}
	ctx, cancel := riak.Within(c.ctx, t.timeout)
	defer cancel()
	kind, err := c.KindOf(ctx, t.Bucket)
	if err != nil {
		return err
	}
	state, err := c.Get(ctx, t.ID, t.quorums)
	if err != nil {
		return err
	}
	c.begin(codeFetchData + 1)
	value := state.Value(kind)
	if value.Kind != 0 && withContext && riak.HasContext(kind) {
		c.out = appendContext(c.out, 1, state.Clock)
	}
	if c.out = appendUint(c.out, 2, uint64(rootNumber(kind))); value.Kind != 0 {
		dst, opened := openField(c.out, 3, 0)
		c.out = opened.close(appendValue(dst, rootNumber(kind), value))
	}
	return c.end()
}

var updateLayout = layout{
	1: bucketField, 3: typeField, 6: wField, 7: dwField, 8: pwField, 10: timeoutField, 11: sloppyField, 12: nField, 14: confirmsField,
}

func (c *conn) updateData(m *message) error {
	var t target
	var update riak.Update
	keyed, body, withContext := false, false, true
	for t.next(m, updateLayout) {
		switch m.number {
		case 2:
			t.Key, keyed = m.string(), true
		case 4:
			update.Context = m.context()
		case 5:
			m.fail(readRootOp(m.inner(), &update))
		case 9:
			body = m.bool()
		case 13:
			withContext = m.bool()
		}
	}
	if err := c.admit(&t, m, updateLayout); err != nil {
		return err
	} else if _, err := c.KindOf(c.ctx, t.Bucket); err != nil {
		return err
	} else if update.Kind == 0 {
		return riak.Invalid("the update has no operation")
	} else if !keyed {
		t.Key = riak.NewKey()
	}
	ctx, cancel := riak.Within(c.ctx, t.timeout)
	defer cancel()
	state, err := c.Write(ctx, t.ID, &update.Write, t.quorums)
	if err != nil {
		return err
	}
	if c.begin(codeUpdateData + 1); !keyed {
		c.out = appendBytes(c.out, 1, t.Key)
	}
	if body && withContext && riak.HasContext(update.Kind) {
		c.out = appendContext(c.out, 2, state.Clock)
	}
	if body {
		c.out = appendValue(c.out, rootNumber(update.Kind)+2, state.Value(update.Kind))
	}
	return c.end()
}

func readRootOp(m message, u *riak.Update) error {
	for m.next() {
		if int(m.number) < len(rootKinds) {
			u.Kind = rootKinds[m.number]
			m.fail(readOp(m.inner(), u, object.Root(u.Kind), u.Kind))
		}
	}
	return m.err
}

// readOp reads the operation of a counter, a set, a HyperLogLog or a map.
func readOp(m message, u *riak.Update, path object.Path, kind object.Kind) error {
	amount := int64(1)
	m.fail(u.Add(object.Step{Path: path}))
	for m.next() {
		switch first := m.number == 1; {
		case m.number > 2:
		case kind == object.Counter && first:
			amount = m.signed()
		case kind == object.HLL && first:
			m.fail(u.Add(object.Step{Action: object.Observe, Path: path, Value: m.bytes()}))
		case kind == object.Map && first:
			inner, _ := readField(&m, path)
			m.fail(u.Add(object.Step{Action: object.Remove, Path: inner}))
		case kind == object.Map:
			m.fail(readMapUpdate(m.inner(), u, path))
		case first:
			m.fail(u.Add(object.Step{Path: path.Member(m.string())}))
		case kind == object.Set:
			m.fail(u.Add(object.Step{Action: object.Remove, Path: path.Member(m.string())}))
		}
	}
	if kind == object.Counter {
		m.fail(u.Add(object.Step{Action: object.Increment, Path: path, Amount: amount}))
	}
	return m.err
}

// readField reads the MapField in the current field of m.
func readField(m *message, path object.Path) (object.Path, object.Kind) {
	name, kind, f := "", uint64(0), m.inner()
	for f.next() {
		switch f.number {
		case 1:
			name = f.string()
		case 2:
			kind = f.uint()
		}
	}
	if m.fail(f.err); kind == 0 || kind > uint64(object.Map) {
		m.fail(riak.Invalid("the field %.100q has no known type", name))
	}
	return path.Field(object.Kind(kind), name), object.Kind(kind)
}

func readMapUpdate(m message, u *riak.Update, outer object.Path) error {
	var path object.Path
	var kind object.Kind
	again := m // the field's name may follow its operation
	for m.next() {
		if m.number == 1 && path == nil {
			path, kind = readField(&m, outer)
		}
	}
	if m.err != nil {
		return m.err
	}
	done := false
	for m = again; m.next(); {
		if kind == 0 || m.number != protowire.Number(kind)+1 {
			continue
		}
		switch done = true; {
		case kind == object.Register:
			m.fail(u.Add(object.Step{Action: object.Assign, Path: path, Value: m.bytes()}))
		case kind == object.Flag && m.uint() == 1:
			m.fail(u.Add(object.Step{Path: path.Member("")}))
		case kind == object.Flag && m.uint() != 2:
			m.fail(riak.Invalid("a flag is enabled by 1 and disabled by 2"))
		case kind == object.Flag:
			m.fail(u.Add(object.Step{Action: object.Remove, Path: path.Member("")}))
		default:
			m.fail(readOp(m.inner(), u, path, kind))
		}
	}
	if !done {
		return riak.Invalid("an update of a map's field needs the field, and an operation of its type")
	}
	return m.err
}

func (c *conn) addCounter(m *message) error {
	var t target
	roles := layout{1: bucketField, 2: keyField, 4: wField, 5: dwField, 6: pwField, 8: confirmsField}
	amount, wanted := int64(0), false
	for t.next(m, roles) {
		switch m.number {
		case 3:
			amount = m.signed()
		case 7:
			wanted = m.bool()
		}
	}
	if err := c.admit(&t, m, roles); err != nil {
		return err
	}
	state, err := c.Write(c.ctx, t.ID, riak.Increment(amount), t.quorums)
	if err != nil {
		return err
	}
	if c.begin(codeAddCounter + 1); wanted {
		c.out = appendValue(c.out, 1, state.Value(object.Counter))
	}
	return c.end()
}

func (c *conn) getCounter(m *message) error {
	var t target
	err := c.admit(&t, m, layout{1: bucketField, 2: keyField, 3: rField, 4: prField, 5: basicField, 6: notFoundField, 7: confirmsField})
	if err != nil {
		return err
	}
	value, err := c.Counter(c.ctx, t.ID, t.quorums)
	if err != nil {
		return err
	}
	c.begin(codeGetCounter + 1)
	c.out = appendValue(c.out, 1, value)
	return c.end()
}
