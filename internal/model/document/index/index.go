// Package index says which entries a document has in an index. It reads and writes nothing.
//   - An entry's key is one [bson.AppendKey] for each of [Index.Fields], inverted where the field
//     descends, and then the document's record, unless the index is unique.
//   - Every value that a filter can find along a field's path is in some key of the document.
//     Keys may hold more, so a reader always checks the filter again.
//   - An [Index] is immutable and safe for concurrent use.
//
// docs/format/indexes.md has the layout.
package index

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/collation"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/match"
)

// IDName is the name of the index on _id.
const IDName = "_id_"

// Field is one part of an index's keys.
type Field struct {
	Path       string
	Descending bool
	// Kind is Ordered for a field whose keys are the document's own values.
	Kind Kind
}

// Index is a compiled index specification.
type Index struct {
	// Spec is the index as listIndexes shows it.
	Spec  bson.Doc
	Name  string
	Key   bson.Doc
	Space kv.Space

	Unique, Sparse, Hidden bool
	TTL                    bool
	ExpireAfterSeconds     int64
	Collation              *collation.Collation
	// Multikey lists the paths at which some document has held an array.
	Multikey []string

	// Packed indexes have no entries: package postings keeps what [Index.AppendTerms] gives.
	Packed bool

	Kind   Kind
	Fields []Field
	// Partial is the filter of a partial index. It is there to be read, never to match with.
	Partial *match.Node

	arrays   map[string]bool // Multikey, as a set
	deriver  deriver         // nil if every field is Ordered
	shape    *shape          // nil if entries cannot rebuild fields
	partials *sync.Pool      // of *match.Filter; nil unless the index is partial
}

// New compiles a specification that [Normalize] returned.
func New(spec bson.Doc, space kv.Space, multikey []string) (*Index, error) {
	spec = spec.Clone()
	expiry := spec.Get("expireAfterSeconds")
	ix := &Index{
		Spec:     spec,
		Name:     spec.Get("name").Text(),
		Key:      object(spec, "key"),
		Space:    space,
		Sparse:   spec.Get("sparse").Truthy(),
		Hidden:   spec.Get("hidden").Truthy(),
		TTL:      expiry.IsNumber(),
		Multikey: slices.Clone(multikey),
		arrays:   make(map[string]bool, len(multikey)),
	}
	ix.Unique = spec.Get("unique").Truthy() || ix.Name == IDName
	if ix.TTL {
		ix.ExpireAfterSeconds = expiry.AsInt()
	}
	for _, path := range multikey {
		ix.arrays[path] = true
	}
	var err error
	if ix.Collation, err = collation.Parse(object(spec, "collation")); err != nil {
		return nil, err
	}
	if ix.Fields, ix.Kind, err = parseKey(ix.Key); err != nil {
		return nil, err
	}
	if err := ix.openPartial(); err != nil {
		return nil, err
	}
	ix.Packed = ix.Kind == NGram || spec.Get("packed").Truthy()
	k := kinds[ix.Kind]
	if k.covers {
		ix.shape = newShape(ix.Fields)
	}
	if k.open != nil {
		if ix.deriver, err = k.open(ix); err != nil {
			return nil, err
		}
	}
	return ix, nil
}

// object returns the named field if it is an object, and nil otherwise.
func object(d bson.Doc, name string) bson.Doc {
	if v := d.Get(name); v.Type == bson.TypeDoc {
		return v.Doc()
	}
	return nil
}

// ArrayDepth returns the length of the longest prefix of path, in whole names, at which a
// document may hold an array, or 0 if there is none.
func (ix *Index) ArrayDepth(path string) int {
	if len(ix.arrays) == 0 {
		return 0
	}
	for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '.') {
		if ix.arrays[path[:end]] || ix.arrays[anyPath] {
			return end
		}
	}
	return 0
}

// Within reports whether path is parent itself or lies below it.
func Within(path, parent string) bool {
	return strings.HasPrefix(path, parent) && (len(path) == len(parent) || path[len(parent)] == '.')
}

// identity lists the options that let two indexes on one key stand side by side.
var identity = []string{"collation", "unique", "sparse", "partialFilterExpression", "wildcardProjection"}

// incidental lists the options that never make one index differ from another.
var incidental = []string{"v", "key", "name", "background", "packed", "textIndexVersion", "2dsphereIndexVersion"}

// Conflict reports whether wanted is an index that exists already, and gives an error if it
// cannot be created beside existing.
func Conflict(existing, wanted *Index) (same bool, err error) {
	alike := bson.Compare(bson.Document(existing.Key), bson.Document(wanted.Key), nil) == 0
	for _, name := range identity {
		alike = alike && sameOption(existing, wanted, name)
	}
	named := existing.Name == wanted.Name
	switch {
	case alike && !sameOptions(existing, wanted):
		return false, errcode.New(errcode.IndexOptionsConflict,
			"An equivalent index already exists with different options. Requested index: %s, existing index: %s",
			wanted.Spec, existing.Spec)
	case alike && !named:
		return false, errcode.New(errcode.IndexOptionsConflict,
			"Index already exists with a different name: %s", existing.Name)
	case alike:
		return true, nil
	case named:
		return false, errcode.New(errcode.IndexKeySpecsConflict,
			"An existing index has the same name as the requested index. Requested index: %s, existing index: %s",
			wanted.Spec, existing.Spec)
	case existing.Kind == wanted.Kind && kinds[wanted.Kind].single:
		return false, errcode.New(errcode.CannotCreateIndex,
			"only one %s index per collection allowed, found existing index %q", wanted.Kind, existing.Name)
	}
	return false, nil
}

func sameOptions(a, b *Index) bool {
	for _, o := range options {
		if !slices.Contains(incidental, o.name) && !sameOption(a, b, o.name) {
			return false
		}
	}
	return true
}

func sameOption(a, b *Index, name string) bool {
	x, y := a.Spec.Get(name), b.Spec.Get(name)
	switch name {
	case "unique", "sparse":
		return x.Truthy() == y.Truthy()
	case "partialFilterExpression":
		return bytes.Equal(a.partialKey(), b.partialKey())
	}
	return bson.Compare(x, y, nil) == 0
}
