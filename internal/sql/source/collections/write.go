package collections

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/fields"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/sql/source"
)

// writable is the table of a collection. That of a view is not.
type writable struct{ *table }

var _ source.Writer = writable{}

func (t writable) Insert(ctx context.Context, tx *kv.Joint, rows []source.Row) error {
	docs, declared := make([]bson.Doc, len(rows)), true
	for i, row := range rows {
		doc, err := t.newDocument(row)
		if err != nil {
			return err
		}
		docs[i], declared = doc, declared && row[t.docColumn()] == nil
		if id := doc.Get(idName); row[0] == nil && t.columns[0].Kind == source.Text && fields.Of(id)&printable != 0 {
			row[0] = strings.Clone(textOf(id))
		} else if id.Type == bson.TypeObjectID && t.columns[0].Kind != source.Text {
			declared = false
		}
	}
	return t.explain(t.handle.Insert(ctx, tx, docs, declared))
}

// newDocument starts from _doc, and sets in it the columns that are not NULL and that it does not already agree with.
// So a row that was read from one collection is the same document in another.
func (t writable) newDocument(row source.Row) (doc bson.Doc, err error) {
	if whole := row[t.docColumn()]; whole != nil {
		if doc, err = parseDocument(whole, nil); err != nil {
			return nil, err
		}
	}
	changes := make([]change, 0, len(t.columns))
	for i := range t.columns {
		c := &t.columns[i]
		switch given := doc.Get(c.field); {
		case row[i] != nil && !c.shows(given, row[i]):
			changes = append(changes, change{c, row[i]})
		case given.Type == bson.TypeInt32 && c.Kind == source.Int && c.traits&fields.Int32 == 0: // JSON does not say how wide it is
			changes = append(changes, change{c, c.encodeInt(given.Int(), bson.Missing)})
		case i == 0 && given.IsMissing() && (!c.required || c.Kind == source.Text):
			changes = append(changes, change{column: c, value: bson.NewOID()})
		case c.required && isNull(given):
			return nil, c.refuse("cannot be null")
		}
	}
	return apply(doc, changes)
}

// shows reports whether a BSON value reads as an SQL value, in this column or in another of its kind.
func (c *column) shows(v bson.Value, value source.Value) bool {
	if isNull(v) {
		return false
	}
	if n, isInt := value.(int64); isInt && v.Type == bson.TypeBool { // a copy's BOOLEAN is a TINYINT
		return n == 1 && v.Bool() || n == 0 && !v.Bool()
	}
	other := newColumn(fields.Field{Traits: fields.Of(v)})
	if c.Kind == source.Text && other.holdsOnly(printable) || c.Kind == source.JSON || c.Kind == source.Float && other.holdsOnly(numbers) {
		other.Kind = c.Kind
	}
	if text, isJSON := value.(source.JSONText); isJSON {
		parsed, err := parseJSON(text)
		return err == nil && bson.Identical(reconcile(v, parsed), v)
	}
	read, err := other.value(v)
	return err == nil && same(read, value)
}

func parseDocument(value source.Value, old bson.Doc) (bson.Doc, error) {
	text, _ := value.(source.JSONText)
	v, err := parseJSON(text)
	if err != nil || v.Type != bson.TypeDoc {
		return nil, errors.Join(fmt.Errorf("%w: _doc takes an object in Extended JSON", source.ErrBadValue), err)
	}
	if old != nil {
		v = reconcile(bson.Document(old), v)
	}
	return v.Doc(), nil
}

// change sets a field to an SQL value, or to a [bson.Value].
type change struct {
	*column
	value source.Value
}

func (c change) encode(old bson.Value) (bson.Value, error) {
	if v, ok := c.value.(bson.Value); ok {
		return v, nil
	}
	if c.value == nil && c.required {
		return old, c.refuse("cannot be null")
	}
	return c.column.encode(c.value, old)
}

// apply keeps each field in its place, and adds those that doc lacks at its end.
func apply(doc bson.Doc, changes []change) (bson.Doc, error) {
	b := bson.NewBuilder(make([]byte, 0, len(doc)+32*len(changes)))
	var places map[string]int
	if doc != nil {
		places = make(map[string]int, len(changes))
		for i, c := range changes {
			places[c.field] = i
		}
	}
	for name, v := range doc.All() {
		if at, ok := places[name]; ok {
			var err error
			if v, err = changes[at].encode(v); err != nil {
				return nil, err
			}
			delete(places, name)
		}
		b.Add(name, v)
	}
	for _, c := range changes {
		if _, left := places[c.field]; left || doc == nil {
			v, err := c.encode(bson.Missing)
			if err != nil {
				return nil, err
			}
			b.Add(c.field, v)
		}
	}
	return b.Doc(), nil
}

func (t writable) Update(ctx context.Context, tx *kv.Joint, old, updated source.Row) error {
	var changes []change
	for i := range t.columns {
		if !same(old[i], updated[i]) {
			changes = append(changes, change{&t.columns[i], updated[i]})
		}
	}
	whole := !same(old[t.docColumn()], updated[t.docColumn()])
	return t.explain(t.handle.Change(ctx, tx, old[t.recordColumn()].([]byte), whole, func(doc bson.Doc) (_ bson.Doc, err error) {
		if id := doc.Get(idName); whole {
			if doc, err = parseDocument(updated[t.docColumn()], doc); err != nil {
				return nil, err
			}
			if doc.Get(idName).IsMissing() && same(old[0], updated[0]) {
				changes = append(changes, change{&t.columns[0], id})
			}
		}
		return apply(doc, changes)
	}))
}

func (t writable) Delete(ctx context.Context, tx *kv.Joint, old source.Row) error {
	return t.explain(t.handle.Change(ctx, tx, old[t.recordColumn()].([]byte), false, func(bson.Doc) (bson.Doc, error) { return nil, nil }))
}

func same(a, b source.Value) bool {
	switch a := a.(type) {
	case []byte:
		b, ok := b.([]byte)
		return ok && bytes.Equal(a, b)
	case *apd.Decimal:
		b, ok := b.(*apd.Decimal)
		return ok && a.Cmp(b) == 0
	case time.Time:
		b, ok := b.(time.Time)
		return ok && a.Equal(b)
	}
	return a == b
}

// explain is translate for a write.
func (t writable) explain(err error) error {
	taken, ok := errors.AsType[*document.DuplicateError](err)
	if !ok {
		return translate(err)
	}
	failure, everything := &source.DuplicateError{Index: taken.Index, Key: showKey(taken.Key)}, &source.Request{}
	if taken.Index == index.IDName {
		failure.Index = source.PrimaryIndex
	}
	for place := range t.definition.Columns {
		everything.Columns = append(everything.Columns, place)
	}
	p := t.newReader(everything).newPass()
	if failure.Existing = p.rowOf(taken.Record, taken.Holder); p.err != nil {
		return p.err
	}
	return failure
}

func showKey(key bson.Doc) string {
	var parts []string
	for _, v := range key.All() {
		if fields.Of(v)&printable != 0 {
			parts = append(parts, textOf(v))
		} else {
			parts = append(parts, v.String())
		}
	}
	return strings.Join(parts, "-")
}
