package index

import (
	"encoding/binary"
	"slices"
	"strings"
	"sync"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/geo"
)

// The kinds of index that hold places.
const (
	Plane  Kind = "2d"
	Sphere Kind = "2dsphere"
)

// numberOr returns an option's value, or its default if it is missing.
func numberOr(v bson.Value, otherwise float64) bson.Value {
	if v.IsMissing() {
		return bson.Double(otherwise)
	}
	return v
}

func newPlane(option func(name string) bson.Value) (geo.Plane, error) {
	return geo.NewPlane(numberOr(option("min"), -180).AsDouble(), numberOr(option("max"), 180).AsDouble(), numberOr(option("bits"), 26).AsInt())
}

func normalizePlane(d *draft) error {
	switch at := fieldsOfKind(d.fields, Plane); {
	case at[0] > 0:
		return errcode.New(16801, "2d has to be first in index")
	case len(at) > 1:
		return errcode.New(16800, "a 2d index can have only one geo field")
	}
	_, err := newPlane(func(name string) bson.Value { return d.values[name] })
	return err
}

// normalizeSphere checks the levels and otherwise ignores them, since they change no result.
func normalizeSphere(d *draft) error {
	d.setDefault("2dsphereIndexVersion", bson.Int32(3))
	version := d.values["2dsphereIndexVersion"]
	_, whole := version.ExactInt()
	coarsest, finest := numberOr(d.values["coarsestIndexedLevel"], 2).AsInt(), numberOr(d.values["finestIndexedLevel"], 16).AsInt()
	switch {
	case version.AsInt() < 1 || version.AsInt() > 3:
		return cannotCreate("2dsphereIndexVersion must be 1, 2 or 3, not %s", version)
	case !whole:
		return errcode.New(errcode.BadValue, "2dsphereIndexVersion must be a whole number, not %s", version)
	case coarsest < 0:
		return errcode.New(16747, "coarsestIndexedLevel cannot be negative")
	case finest > 30:
		return errcode.New(16748, "finestIndexedLevel cannot be above 30")
	case finest < coarsest:
		return errcode.New(16749, "finestIndexedLevel cannot be below coarsestIndexedLevel")
	}
	return nil
}

// locator derives the keys of geo fields: a cell for each point, and a few for any other shape.
type locator struct {
	index  *Index
	grid   geo.Grid
	fields []int
	// dense means that a document with no geometry has an entry all the same.
	dense bool
}

func openPlane(ix *Index) (deriver, error) {
	grid, err := newPlane(ix.Spec.Get)
	return &locator{index: ix, grid: grid, fields: []int{0}}, err
}

func openSphere(ix *Index) (deriver, error) {
	dense := ix.Spec.Get("2dsphereIndexVersion").AsInt() == 1
	return &locator{ix, geo.Sphere{}, fieldsOfKind(ix.Fields, Sphere), dense}, nil
}

// Grid returns the cells of a Plane or Sphere index.
func (ix *Index) Grid() geo.Grid { return ix.deriver.(*locator).grid }

// CellValue returns what a geo field holds for a cell. A timestamp is BSON's unsigned 64 bits.
func CellValue(c geo.Cell) bson.Value { return bson.Timestamp(uint64(c)) }

// CellOfKey is the inverse of [CellValue], for a key that starts with a geo field's part.
func CellOfKey(key []byte) geo.Cell {
	return geo.Cell(binary.BigEndian.Uint64(key[1:]))
}

// OnlyPoints reports whether all the cells of a geo field are at the grid's PointLevel.
func (ix *Index) OnlyPoints(path string) bool { return ix.Kind == Plane || ix.ArrayDepth(path) == 0 }

// located is the memory that deriving one document's cells takes.
type located struct {
	geometry geo.Geometry
	cells    []geo.Cell
}

var locatedPool = sync.Pool{New: func() any { return new(located) }}

func (l *locator) derive(doc bson.Doc, out *Entries) error {
	found := locatedPool.Get().(*located)
	defer locatedPool.Put(found)
	for _, field := range l.fields {
		found.cells = found.cells[:0]
		path := l.index.Fields[field].Path
		err := l.index.Locate(doc, path, &found.geometry, func(bson.Value) error {
			err := found.geometry.Check()
			if err == nil {
				found.cells = l.grid.AppendCells(found.cells, &found.geometry)
			}
			return err
		})
		if err != nil {
			return err
		}
		for i, c := range found.cells {
			if i > 0 || c.Level() < l.grid.PointLevel() {
				out.sawArray(path)
			}
			if err := out.offer(field, nil, CellValue(c)); err != nil {
				return err
			}
		}
	}
	if !l.dense && !slices.ContainsFunc(out.offers, func(offers []offer) bool { return len(offers) > 0 }) {
		return nil
	}
	for _, field := range l.fields {
		if len(out.offers[field]) == 0 {
			if err := out.offer(field, nil, bson.Null); err != nil {
				return err
			}
		}
	}
	return nil
}

// Locate parses each geometry that doc has in a geo field into g, and visits the value that it came from.
func (ix *Index) Locate(doc bson.Doc, path string, g *geo.Geometry, visit func(bson.Value) error) error {
	var blank bson.Value
	located := false
	err := eachValueAt(bson.Document(doc), path, func(v bson.Value) error {
		if v.IsNullish() || v.IsContainer() && v.Doc().IsEmpty() {
			blank = v
			return nil
		}
		located = true
		return ix.Grid().Locate(v, g, visit)
	})
	if err == nil && located && !blank.IsMissing() {
		err = ix.Grid().Locate(blank, g, visit) // only a field that has no geometry may be blank
	}
	if err != nil && ix.Kind == Sphere {
		return errcode.New(16755, "Can't extract geo keys: %s %v", doc, err)
	}
	return err
}

// eachValueAt visits the values that a filter finds at a path, leaving whole an array at its end.
func eachValueAt(v bson.Value, path string, visit func(bson.Value) error) error {
	switch {
	case v.IsMissing():
		return nil
	case path == "":
		return visit(v)
	case !v.IsContainer():
		return nil
	}
	name, rest, _ := strings.Cut(path, ".")
	if v.Type == bson.TypeDoc {
		return eachValueAt(v.Doc().Get(name), rest, visit)
	}
	for position, element := range v.Doc().All() {
		var err error
		if element.Type == bson.TypeDoc {
			err = eachValueAt(element, path, visit)
		}
		if err == nil && position == name {
			err = eachValueAt(element, rest, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
