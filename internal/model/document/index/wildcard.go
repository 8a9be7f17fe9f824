package index

import (
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/project"
)

// anyPath ends the path of a wildcard field. In [Index.Multikey] it stands for every path.
const anyPath = "$**"

func isWildcardPath(path string) bool { return path == anyPath || strings.HasSuffix(path, "."+anyPath) }

func normalizeWildcard(d *draft) error {
	for _, name := range []string{"unique", "sparse", "expireAfterSeconds"} {
		if d.values[name].Truthy() || name == "expireAfterSeconds" && d.has(name) {
			return cannotCreate("Index type 'wildcard' does not support the '%s' option", name)
		}
	}
	positions := fieldsOfKind(d.fields, Wildcard)
	if len(positions) > 1 {
		return errcode.New(7246201, "an index can have only one wildcard field")
	}
	path, projection := d.fields[positions[0]].Path, d.values["wildcardProjection"]
	switch {
	case projection.IsMissing() && path == anyPath && len(d.fields) > 1:
		return cannotCreate("a compound index on '$**' needs a 'wildcardProjection'")
	case projection.IsMissing():
	case path != anyPath:
		return errcode.New(errcode.FailedToParse, "'wildcardProjection' is only allowed with the key '$**'")
	case projection.Doc().IsEmpty():
		return errcode.New(errcode.FailedToParse, "'wildcardProjection' cannot be an empty object")
	}
	w, err := newWildcard(path, projection.Doc())
	if err != nil {
		return err
	}
	for _, f := range d.fields {
		switch whole, part := w.reach(f.Path); {
		case f.Kind == Wildcard || !whole && !part:
		case projection.IsMissing():
			return errcode.New(7246204, "the field '%s' overlaps the wildcard field", f.Path)
		case w.including:
			return errcode.New(7246208, "'wildcardProjection' includes the index's own field '%s'", f.Path)
		default:
			return errcode.New(7246209, "'wildcardProjection' must exclude the index's own field '%s'", f.Path)
		}
	}
	return nil
}

// wildcard derives a key, made of a path and a value, for each leaf of a document that it selects.
type wildcard struct {
	field              int
	including          bool // only what is in included is selected
	included, excluded []string
}

func openWildcard(ix *Index) (deriver, error) {
	field := fieldsOfKind(ix.Fields, Wildcard)[0]
	w, err := newWildcard(ix.Fields[field].Path, object(ix.Spec, "wildcardProjection"))
	if err != nil {
		return nil, err
	}
	w.field = field
	return w, nil
}

func newWildcard(path string, projection bson.Doc) (*wildcard, error) {
	if root, ok := strings.CutSuffix(path, "."+anyPath); ok {
		return &wildcard{including: true, included: []string{root}}, nil
	}
	w := &wildcard{}
	if err := w.read("", projection); err != nil {
		return nil, err
	}
	if projection != nil {
		if _, err := project.Compile(projection, &eval.Env{}); err != nil {
			return nil, err
		}
	}
	// _id is left out unless it is asked for, and may be asked for among exclusions.
	isID := func(path string) bool { return Within(path, "_id") }
	w.including = len(w.included) > 0 && !slices.ContainsFunc(w.excluded, func(p string) bool { return !isID(p) })
	if !slices.ContainsFunc(w.included, isID) && !slices.ContainsFunc(w.excluded, isID) {
		w.excluded = append(w.excluded, "_id")
	}
	return w, nil
}

func (w *wildcard) read(prefix string, projection bson.Doc) error {
	for name, v := range projection.All() {
		var inner string
		if v.Type == bson.TypeDoc {
			inner, _ = v.Doc().First()
		}
		switch {
		case v.Type == bson.TypeDoc && !strings.HasPrefix(inner, "$"):
			if err := w.read(prefix+name+".", v.Doc()); err != nil {
				return err
			}
		case v.Type != bson.TypeBool && !v.IsNumber():
			return errcode.New(51271, "'wildcardProjection' cannot compute the field '%s'", prefix+name)
		case v.Truthy():
			w.included = append(w.included, prefix+name)
		default:
			w.excluded = append(w.excluded, prefix+name)
		}
	}
	return nil
}

// reach reports whether the index selects path, and whether it selects or leaves out only a part of it.
func (w *wildcard) reach(path string) (selected, part bool) {
	selected = !w.including
	for _, p := range w.included {
		selected = selected || Within(path, p)
		part = part || w.including && len(p) > len(path) && Within(p, path)
	}
	for _, p := range w.excluded {
		if Within(path, p) {
			return false, false
		}
		part = part || selected && Within(p, path)
	}
	return selected, part
}

// Reaches reports whether a wildcard index has keys for everything at and below path.
func (ix *Index) Reaches(path string) bool {
	selected, part := ix.deriver.(*wildcard).reach(path)
	return selected && !part
}

func (w *wildcard) derive(doc bson.Doc, out *Entries) error {
	for _, f := range out.index.Fields {
		if _, flat := scalarAt(doc, f.Path); f.Kind == Ordered && !flat {
			return errcode.New(7246301, "the field '%s' of a compound wildcard index cannot hold an array", f.Path)
		}
	}
	if err := w.object("", doc, out); err != nil || len(out.offers[w.field]) > 0 || len(out.offers) == 1 {
		return err
	}
	// The other fields of a compound index still need an entry.
	return out.offer(w.field, nil, bson.MinKey, bson.MinKey)
}

func (w *wildcard) object(prefix string, doc bson.Doc, out *Entries) error {
	for name, v := range doc.All() {
		path := prefix + name
		selected, part := w.reach(path)
		if !selected && !part {
			continue
		}
		if err := out.spend(len(path)); err != nil {
			return err
		}
		if err := w.value(path, v, selected, out); err != nil {
			return err
		}
	}
	return nil
}

func (w *wildcard) value(path string, v bson.Value, selected bool, out *Entries) error {
	if v.Type != bson.TypeArray {
		return w.element(path, v, selected, out)
	}
	out.sawArray(path)
	if v.Doc().IsEmpty() {
		return w.element(path, bson.Undefined, selected, out)
	}
	for _, element := range v.Doc().All() {
		if err := w.element(path, element, selected, out); err != nil {
			return err
		}
	}
	return nil
}

func (w *wildcard) element(path string, v bson.Value, selected bool, out *Entries) error {
	switch {
	case v.Type == bson.TypeDoc && !v.Doc().IsEmpty():
		return w.object(path+".", v.Doc(), out)
	case selected:
		return out.offer(w.field, nil, bson.String(path), v)
	}
	return nil
}
