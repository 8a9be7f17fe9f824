package index

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/text"
)

const (
	// In the key pattern of a text index these two stand for all of its text fields.
	termField  = "_fts"
	scoreField = "_ftsx"
	maxWeight  = 99999
)

func normalizeText(d *draft) error {
	weights := map[string]int64{}
	if err := collapseTextKey(d, weights); err != nil {
		return err
	}
	if err := readWeights(d, weights); err != nil {
		return err
	}
	b := bson.NewBuilder(nil)
	for _, path := range slices.Sorted(maps.Keys(weights)) {
		b.Add(path, bson.Int(weights[path]))
	}
	d.values["weights"] = bson.Document(b.Doc())
	d.setDefault("default_language", bson.String("english"))
	d.setDefault("language_override", bson.String("language"))
	d.setDefault("textIndexVersion", bson.Int32(3))
	override := d.values["language_override"].Text()
	switch version := d.values["textIndexVersion"]; {
	case text.LanguageNamed(d.values["default_language"].Text()) == nil:
		return cannotCreate("default_language %s is not valid", d.values["default_language"])
	case override == "" || override[0] == '$' || strings.Contains(override, "."):
		return cannotCreate("language_override %q is not the name of a field", override)
	case version.AsInt() < 1 || version.AsInt() > 3:
		return cannotCreate("bad textIndexVersion: %s", version)
	}
	return nil
}

// collapseTextKey moves the text fields from the key pattern into the weights.
func collapseTextKey(d *draft, weights map[string]int64) error {
	positions := fieldsOfKind(d.fields, Text)
	first := positions[0]
	if positions[len(positions)-1]-first >= len(positions) {
		return cannotCreate("'text' fields in index must all be adjacent")
	}
	collapsed := d.fields[first].Path == termField
	if collapsed && (len(positions) > 1 || first+1 == len(d.fields) || d.fields[first+1].Path != scoreField) {
		return cannotCreate("'%s' must be followed by '%s'", termField, scoreField)
	}
	b := bson.NewBuilder(nil)
	for i, v := range d.values["key"].Doc().Values() {
		switch f := d.fields[i]; {
		case f.Kind == Ordered && math.Abs(v.AsDouble()) != 1:
			return cannotCreate("the other fields of a text index must be 1 or -1")
		case !collapsed && (f.Path == termField || f.Path == scoreField):
			return cannotCreate("the field name '%s' is reserved in a text index", f.Path)
		case collapsed || f.Kind == Ordered:
			b.Add(f.Path, v)
		default:
			if weights[f.Path] = 1; i == first {
				b.AddAll(bson.D(termField, string(Text), scoreField, 1))
			}
		}
	}
	d.values["key"] = bson.Document(b.Doc())
	return nil
}

func readWeights(d *draft, weights map[string]int64) error {
	switch given := d.values["weights"]; {
	case given.IsMissing():
	case given.Type == bson.TypeString && given.Text() == anyPath:
		weights[anyPath] = 1
	case given.Type != bson.TypeDoc:
		return cannotCreate("'weights' must be an object or '%s'", anyPath)
	default:
		for path, v := range given.Doc().All() {
			if !v.IsNumber() || v.AsInt() < 1 || v.AsInt() > maxWeight {
				return cannotCreate("the weight of '%s' must be a number from 1 to %d, not %s", path, maxWeight, v)
			}
			weights[path] = v.AsInt()
		}
	}
	for path := range weights {
		if path == anyPath {
			continue
		}
		if err := checkPath(Field{Path: path}); err != nil {
			return err
		}
	}
	if len(weights) == 0 {
		return cannotCreate("text index option 'weights' must specify fields or the wildcard")
	}
	return nil
}

// Prose finds the strings of a document that a text index holds.
type Prose struct {
	// Language is that of a document that names none.
	Language *text.Language

	override string
	weights  map[string]float64
	parents  map[string]bool // the paths that lead to one with a weight
	wildcard bool

	index   *Index
	field   int
	scalars []Field // the other fields, which may not hold arrays
}

var scorers = sync.Pool{New: func() any { return new(text.Scorer) }}

func openText(ix *Index) (deriver, error) {
	p := &Prose{
		Language: text.LanguageNamed(ix.Spec.Get("default_language").Text()),
		override: ix.Spec.Get("language_override").Text(),
		weights:  map[string]float64{}, parents: map[string]bool{},
		index: ix, field: fieldsOfKind(ix.Fields, Text)[0],
	}
	for path, weight := range object(ix.Spec, "weights").All() {
		p.weights[path], p.wildcard = weight.AsDouble(), p.wildcard || path == anyPath
		for at := range len(path) {
			if path[at] == '.' {
				p.parents[path[:at]] = true
			}
		}
	}
	p.scalars = slices.Concat(ix.Fields[:p.field], ix.Fields[p.field+2:])
	// Keys end with the term, so that a term's entries are in the order of their records and
	// a search can merge them. Only a unique index needs the rest.
	if ix.Fields = slices.Delete(ix.Fields, p.field+1, p.field+2); !ix.Unique {
		ix.Fields = ix.Fields[:p.field+1]
	}
	return p, nil
}

// Prose returns what finds the strings of a text index.
func (ix *Index) Prose() *Prose { return ix.deriver.(*Prose) }

// TextScore returns the score in the detail of a text index's entry.
func TextScore(detail []byte) float64 { return math.Float64frombits(binary.BigEndian.Uint64(detail)) }

func (p *Prose) derive(doc bson.Doc, out *Entries) error {
	for _, f := range p.scalars {
		if _, flat := scalarAt(doc, f.Path); !flat {
			return errcode.New(errcode.CannotBuildIndexKeys, "Field '%s' of text index contains an array", f.Path)
		}
	}
	scorer := scorers.Get().(*text.Scorer)
	defer scorers.Put(scorer)
	defer scorer.Reset()
	if err := p.Each(doc, scorer.Add); err != nil {
		return err
	}
	var detail [8]byte
	for _, score := range scorer.Scores() {
		binary.BigEndian.PutUint64(detail[:], math.Float64bits(score.Value))
		values := []bson.Value{bson.String(score.Term), bson.Double(score.Value)}
		if !p.index.Unique {
			values = values[:1]
		}
		if err := out.offer(p.field, detail[:], values...); err != nil {
			return err
		}
	}
	return nil
}

// Each calls visit with each string that the index holds, its language and its weight.
func (p *Prose) Each(doc bson.Doc, visit func(s string, l *text.Language, weight float64)) error {
	return p.object(make([]byte, 0, 64), doc, p.Language, visit)
}

func (p *Prose) object(prefix []byte, doc bson.Doc, l *text.Language, visit func(string, *text.Language, float64)) error {
	if name := doc.Get(p.override); name.Type == bson.TypeString {
		if l = text.LanguageNamed(name.Text()); l == nil {
			return errcode.New(17262, "language override unsupported: %s", name.Text())
		}
	} else if !name.IsMissing() {
		return errcode.New(17261, "found language override field in document with non-string value")
	}
	for name, v := range doc.All() {
		if v.Type != bson.TypeString && !v.IsContainer() || p.wildcard && name == p.override {
			continue
		}
		// Past this length a path has no weight of its own, and need not be looked up or extended.
		path := append(prefix, name[:min(len(name), len(p.index.Spec))]...)
		weight := p.weights[string(path)]
		if weight == 0 && p.wildcard {
			weight = 1
		}
		if weight > 0 || p.parents[string(path)] {
			if err := p.value(path, v, l, weight, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Prose) value(path []byte, v bson.Value, l *text.Language, weight float64, visit func(string, *text.Language, float64)) error {
	switch {
	case v.Type == bson.TypeString && weight > 0:
		visit(v.Text(), l, weight)
	case v.Type == bson.TypeDoc && (p.wildcard || p.parents[string(path)]):
		return p.object(append(path, '.'), v.Doc(), l, visit)
	case v.Type == bson.TypeArray:
		for _, element := range v.Doc().All() {
			if element.Type == bson.TypeArray && !p.wildcard {
				continue
			}
			if err := p.value(path, element, l, weight, visit); err != nil {
				return err
			}
		}
	}
	return nil
}
