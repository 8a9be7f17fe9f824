package collections

import (
	"bytes"
	"context"
	"hash/maphash"
	"slices"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/fields"
	"github.com/steledb/stele/internal/sql/source"
)

// reader turns documents into the rows of one request. It is safe for concurrent use.
type reader struct {
	*table
	// read has the columns that are tested or returned. The place of one in it is its slot.
	read []*column
	// slots finds them by the field's name, if they are too many to try in turn.
	slots map[string]int
	tests []slotTest
	exact []bool
	// output has a slot, docSlot or recordSlot for each value of a row.
	output []int
	tally  tally
}

const (
	docSlot = -1 - iota
	recordSlot
)

type slotTest struct {
	slot   int
	passes func(bson.Value) bool
}

// fewSlots is how many names it is quicker to compare than to look up.
const fewSlots = 8

func (t *table) newReader(request *source.Request) *reader {
	r := &reader{table: t, exact: make([]bool, len(request.Filters)), output: make([]int, len(request.Columns))}
	if len(request.Filters)+len(request.Columns) > fewSlots {
		r.slots = map[string]int{}
	}
	for i, f := range request.Filters {
		if f.Column >= len(t.columns) {
			continue
		}
		if passes := t.columns[f.Column].test(f); passes != nil {
			r.tests, r.exact[i] = append(r.tests, slotTest{r.want(f.Column), passes}), true
		}
	}
	for i, place := range request.Columns {
		r.output[i] = r.want(place)
	}
	return r
}

func (r *reader) want(place int) (slot int) {
	switch place {
	case r.docColumn():
		return docSlot
	case r.recordColumn():
		return recordSlot
	}
	c := &r.columns[place]
	if slot = r.slotOf(c.field); slot >= 0 {
		return slot
	}
	if r.read = append(r.read, c); r.slots != nil {
		r.slots[c.field] = len(r.read) - 1
	}
	return len(r.read) - 1
}

func (r *reader) slotOf(field string) int {
	if r.slots == nil {
		for slot, c := range r.read {
			if c.field == field {
				return slot
			}
		}
	} else if slot, ok := r.slots[field]; ok {
		return slot
	}
	return -1
}

// fieldNames returns those that r reads, or nil if it needs whole documents.
func (r *reader) fieldNames() []string {
	names := make([]string, 0, len(r.read))
	for _, c := range r.read {
		if names = append(names, c.field); !isPlain(c.field) {
			return nil
		}
	}
	if slices.Contains(r.output, docSlot) || slices.Contains(r.output, recordSlot) {
		return nil
	}
	return names
}

// part returns the rows of the documents that find visits.
func (r *reader) part(find func(context.Context, kv.Reader, document.Visit) error) source.Part {
	r.tally.parts.Add(1)
	return func(ctx context.Context, from kv.Reader, yield func(source.Row) bool) error {
		p := r.newPass()
		err := find(ctx, from, func(record []byte, doc bson.Doc) bool {
			row := p.rowOf(record, doc)
			p.examined++
			p.stopped = row == nil && p.err != nil || row != nil && !yield(row)
			return !p.stopped
		})
		p.sample(ctx, p.stopped || err != nil)
		if p.misfit != nil && r.view != nil {
			r.view.outgrown.Store(true)
		} else if p.misfit != nil && err == nil {
			err = r.handle.Learn(ctx, p.misfit)
		}
		if err != nil {
			return translate(err)
		}
		return p.err
	}
}

// pass is one goroutine's use of a reader.
type pass struct {
	*reader
	values []bson.Value
	row    source.Row
	rows   int
	// examined counts documents, until the pass is stopped.
	examined int
	stopped  bool
	// known has short strings that were lately returned, so that a column of few values allocates nothing.
	known *[knownStrings]source.Value
	err   error
	// misfit is a document that the table's columns cannot hold.
	misfit bson.Doc
}

const knownStrings, maxKnownBytes = 4096, 24

var knownSeed = maphash.MakeSeed()

func (r *reader) newPass() *pass {
	return &pass{reader: r, values: make([]bson.Value, len(r.read)), row: make(source.Row, len(r.output))}
}

// rowOf returns nil for a document that fails a test, and after an error.
func (p *pass) rowOf(record []byte, doc bson.Doc) source.Row {
	if !p.pick(doc) {
		p.misfit, p.err = doc.Clone(), source.ErrStale
		return nil
	}
	for _, test := range p.tests {
		if !test.passes(p.values[test.slot]) {
			return nil
		}
	}
	if p.rows++; p.rows == knownStrings {
		p.known = new([knownStrings]source.Value)
	}
	for i, slot := range p.output {
		switch {
		case slot == docSlot:
			p.row[i], p.err = jsonOf(bson.Document(doc))
		case slot == recordSlot:
			p.row[i] = bytes.Clone(record)
		case isNull(p.values[slot]):
			p.row[i] = nil
		default:
			p.row[i], p.err = p.value(p.read[slot], p.values[slot])
		}
		if p.err != nil {
			return nil
		}
	}
	return p.row
}

// pick finds the values of a document, and reports whether their columns hold them.
func (p *pass) pick(doc bson.Doc) bool {
	clear(p.values)
	for walk, left := doc.Fields(), len(p.read); left > 0; {
		name, v := walk.Next()
		if v.IsMissing() {
			break
		}
		if slot := p.slotOf(name); slot >= 0 && p.values[slot].IsMissing() {
			if p.values[slot], left = v, left-1; fields.Of(v)&p.read[slot].traits == 0 {
				return false
			}
		}
	}
	// Only a view can have a field that its table lacks, unless the table has all that it can.
	if p.view != nil && len(p.columns) < fields.MaxFields {
		for name := range doc.All() {
			if _, ok := p.places[name]; !ok && len(name) <= fields.MaxNameBytes {
				return false
			}
		}
	}
	return true
}

func (p *pass) value(c *column, v bson.Value) (_ source.Value, err error) {
	if p.known == nil || v.Type != bson.TypeString || c.Kind != source.Text || len(v.Text()) > maxKnownBytes {
		return c.value(v)
	}
	known := &p.known[maphash.String(knownSeed, v.Text())%knownStrings]
	if s, ok := (*known).(string); !ok || s != v.Text() {
		*known, err = c.value(v)
	}
	return *known, err
}
