package collections

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/fields"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/text"
)

const (
	idName  = "_id"
	docName = "_doc"
	// recordName is the hidden column by which a write finds its document.
	recordName = "$record"
)

// table is one version of a collection or a view. Its columns are the fields, with _id first, then _doc and the record.
type table struct {
	handle     document.Handle
	definition source.Definition
	// columns has those that are fields, and places finds them by the field's name.
	columns []column
	places  map[string]int
	// paths are the ways to find documents by their values.
	paths []path
	// searches are its text and n-gram indexes.
	searches []search
	view     *view

	estimate atomic.Pointer[estimate]
}

func (t *table) docColumn() int    { return len(t.columns) }
func (t *table) recordColumn() int { return len(t.columns) + 1 }

func (t *table) addColumns(record *fields.Record) {
	t.places = map[string]int{}
	list := []fields.Field{{Name: idName}}
	for _, f := range record.List() {
		if f.Name == idName {
			list[0] = f
		} else {
			list = append(list, f)
		}
	}
	taken := map[string]bool{"": true, docName: true, recordName: true}
	for _, f := range list {
		c := newColumn(f)
		// Writes add to the record only at its end, so a column never loses its name to a later one.
		base := c.Name
		for n := 2; taken[strings.ToLower(c.Name)]; n++ {
			c.Name = fmt.Sprint(base, "_", n)
		}
		taken[strings.ToLower(c.Name)], t.places[f.Name] = true, len(t.columns)
		t.columns, t.definition.Columns = append(t.columns, c), append(t.definition.Columns, c.Column)
	}
	t.definition.Columns = append(t.definition.Columns, source.Column{Name: docName, Kind: source.JSON})
}

func newTable(handle document.Handle, record *fields.Record) *table {
	t := &table{handle: handle}
	if t.addColumns(record); handle.IsView() {
		return t
	}
	t.definition.Columns = append(t.definition.Columns, source.Column{Name: recordName, Kind: source.Bytes, Hidden: true})
	t.definition.Declared = handle.Declared()
	if option := handle.Options().Get("retention"); !option.IsMissing() {
		t.definition.Retention.Keep = time.Duration(option.Doc().Get("seconds").AsInt()) * time.Second
		if field := option.Doc().Get("field"); !field.IsMissing() {
			t.definition.Retention.Column = field.Text()
		}
	}
	t.addPrimary()
	for _, ix := range handle.Indexes() {
		switch {
		case ix.Hidden || strings.EqualFold(ix.Name, source.PrimaryIndex):
		case ix.Kind == index.Ordered || ix.Kind == index.Hashed:
			t.addPath(ix)
		case ix.Kind == index.Text || ix.Kind == index.NGram:
			t.addSearch(ix)
		}
	}
	return t
}

// path is an index as far as its fields are columns.
type path struct {
	name string
	// index is nil for that on _id.
	index     *index.Index
	columns   []source.Order
	collation bson.Doc
	// hashed is the place among the columns of one that is, or -1.
	hashed int
	unique bool
	// withoutNulls says that it is partial just as SQL's UNIQUE needs.
	withoutNulls bool
}

func (t *table) collation() bson.Doc {
	if spec := t.handle.Options().Get("collation"); !spec.IsMissing() {
		return spec.Doc()
	}
	return nil
}

func (t *table) addPrimary() {
	p := path{name: source.PrimaryIndex, columns: []source.Order{{}}, collation: t.collation(), hashed: -1, unique: true}
	t.paths = append(t.paths, p)
	t.definition.Indexes = append(t.definition.Indexes, source.Index{
		Name: p.name, Columns: []string{idName}, Unique: t.columns[0].isFaithful() && (t.handle.FindsByID() || t.handle.IsCapped()),
	})
}

// place returns the column of an index's path, if it is a top-level field.
func (t *table) place(path string) (int, bool) {
	place, ok := t.places[path]
	return place, ok && !strings.Contains(path, ".")
}

func (t *table) addPath(ix *index.Index) {
	p, shown := path{name: ix.Name, index: ix, collation: ix.Collation.Spec(), hashed: -1}, source.Index{Name: ix.Name}
	faithful, names := true, []string(nil)
	for i, f := range ix.Fields {
		place, ok := t.place(f.Path)
		if !ok {
			break
		}
		if f.Kind == index.Hashed {
			p.hashed, shown.Hashed = i, i+1
		}
		p.columns, names = append(p.columns, source.Order{Column: place, Descending: f.Descending}), append(names, f.Path)
		shown.Columns, shown.Descending = append(shown.Columns, t.columns[place].Name), append(shown.Descending, f.Descending)
		faithful = faithful && t.columns[place].isFaithful()
	}
	if len(p.columns) == 0 {
		return
	}
	p.withoutNulls = bson.Identical(ix.Spec.Get("partialFilterExpression"), bson.Document(withoutNulls(names)))
	p.unique = ix.Unique && len(p.columns) == len(ix.Fields) && (ix.Partial == nil || p.withoutNulls)
	if shown.Unique = p.unique && faithful; shown.Hashed == len(p.columns) {
		shown.Kind, shown.Hashed = source.Hashed, 0
	}
	t.paths, t.definition.Indexes = append(t.paths, p), append(t.definition.Indexes, shown)
}

// search is a text or an n-gram index over some columns.
type search struct {
	*index.Index
	columns []int
	// complete says that the index has all the text that SQL sees in those, as the English terms that SQL searches by.
	complete bool
}

func (t *table) addSearch(ix *index.Index) {
	s, shown := search{Index: ix, complete: true}, source.Index{Name: ix.Name, Kind: source.NGram}
	paths, held := []string{ix.Fields[0].Path}, fields.String
	if ix.Kind == index.Text {
		if ix.Fields[0].Kind != index.Text || ix.Partial != nil {
			return
		}
		shown.Kind, paths = source.FullText, nil
		for path := range ix.Spec.Get("weights").Doc().All() {
			paths = append(paths, path)
		}
		override := ix.Spec.Get("language_override").Text()
		for _, c := range t.columns {
			if slices.Contains(paths, "$**") && c.traits&^fields.Null == fields.String && c.field != override && !slices.Contains(paths, c.field) {
				paths = append(paths, c.field)
			}
		}
		_, overridden := t.places[override]
		s.complete = !overridden && ix.Prose().Language == text.LanguageNamed("english")
	}
	for _, path := range paths {
		if place, ok := t.place(path); ok {
			s.columns, shown.Columns = append(s.columns, place), append(shown.Columns, t.columns[place].Name)
			s.complete = s.complete && t.columns[place].traits&^(held|fields.Null) == 0
		}
	}
	if len(s.columns) > 0 {
		t.searches, t.definition.Indexes = append(t.searches, s), append(t.definition.Indexes, shown)
	}
}

func (t *table) Definition() *source.Definition { return &t.definition }

type estimate struct {
	rows int64
	made time.Time
}

// Estimate reads up to a thousand documents, so it remembers its answer for a moment.
func (t *table) Estimate(ctx context.Context) (int64, error) {
	const fewRows, lifetime = 100, time.Second
	if t.view != nil {
		return t.view.rows, nil
	}
	if last := t.estimate.Load(); last != nil && last.rows > fewRows && time.Since(last.made) < lifetime {
		return last.rows, nil
	}
	rows, err := t.handle.Estimate(ctx)
	t.estimate.Store(&estimate{rows, time.Now()})
	return rows, translate(err)
}
