package geo

import (
	"slices"

	"github.com/golang/geo/s2"

	"github.com/steledb/stele/internal/model/document/bson"
)

// setting is where a GeoJSON object stands, which limits what it may be.
type setting uint8

const (
	alone setting = iota
	inCollection
	inQuery
)

// strictWinding names the coordinate system in which a ring encloses what lies on its left,
// even if that is more than a hemisphere.
const strictWinding = "urn:x-mongodb:crs:strictwinding:EPSG:4326"

var coordinateSystems = []string{"EPSG:4326", "urn:ogc:def:crs:OGC:1.3:CRS84", strictWinding}

// geoJSONTypes holds how to read the coordinates of each type, or each of a list of them.
var geoJSONTypes = map[string]struct {
	add   func(*Geometry, bson.Value) error
	multi bool
}{
	"Point":           {(*Geometry).addPoint, false},
	"LineString":      {(*Geometry).addLine, false},
	"Polygon":         {(*Geometry).addPolygon, false},
	"MultiPoint":      {(*Geometry).addPosition, true},
	"MultiLineString": {(*Geometry).addLine, true},
	"MultiPolygon":    {(*Geometry).addPolygon, true},
}

func (g *Geometry) addGeoJSON(object bson.Doc, where setting) error {
	name := textOf(object.Get("type"))
	if name == "GeometryCollection" && where != inCollection {
		err := eachOf(object.Get("geometries"), "the geometries of a GeometryCollection", g.addMember)
		g.isPoint = false
		return err
	}
	kind, known := geoJSONTypes[name]
	if !known {
		return invalid("unknown GeoJSON type: %s", object)
	}
	coordinates := object.Get("coordinates")
	switch strict, err := isStrict(object.Get("crs")); {
	case err != nil:
		return err
	case strict && (name != "Polygon" || where != inQuery):
		return invalid("strict winding order is only for the Polygon of a query")
	case strict:
		return g.addRings(coordinates, true)
	case kind.multi:
		return eachOf(coordinates, "the coordinates of a "+name, func(v bson.Value) error { return kind.add(g, v) })
	}
	return kind.add(g, coordinates)
}

func (g *Geometry) addMember(v bson.Value) error {
	if v.Type != bson.TypeDoc {
		return invalid("a member of a GeometryCollection must be an object, not %s", v)
	}
	return g.addGeoJSON(v.Doc(), inCollection)
}

func textOf(v bson.Value) string {
	if v.Type != bson.TypeString {
		return ""
	}
	return v.Text()
}

// isStrict checks a crs field, which may be missing, and reports whether it names strictWinding.
func isStrict(crs bson.Value) (bool, error) {
	if crs.IsMissing() {
		return false, nil
	}
	if crs.Type != bson.TypeDoc || textOf(crs.Doc().Get("type")) != "name" {
		return false, invalid(`a GeoJSON CRS must be an object of type "name", not %s`, crs)
	}
	name := textOf(crs.Doc().Lookup("properties.name"))
	if !slices.Contains(coordinateSystems, name) {
		return false, invalid("unknown CRS name in %s", crs)
	}
	return name == strictWinding, nil
}

// eachOf visits the elements of an array that must have some.
func eachOf(list bson.Value, what string, visit func(bson.Value) error) error {
	if list.Type != bson.TypeArray || list.Doc().IsEmpty() {
		return invalid("%s must be an array that is not empty", what)
	}
	for _, v := range list.Doc().All() {
		if err := visit(v); err != nil {
			return err
		}
	}
	return nil
}

// addPoint reads the coordinates of a Point, which alone may be an object.
func (g *Geometry) addPoint(coordinates bson.Value) error {
	pair, _, err := leadingPair(coordinates)
	if err != nil {
		return err
	}
	g.setPair(pair)
	return checkLngLat(pair)
}

func position(v bson.Value) (s2.Point, error) {
	if v.Type != bson.TypeArray {
		return s2.Point{}, invalid("a GeoJSON position must be an array, not %s", v)
	}
	pair, _, err := leadingPair(v)
	if err != nil {
		return s2.Point{}, err
	}
	return onSphere(pair), checkLngLat(pair)
}

func (g *Geometry) addPosition(v bson.Value) error {
	p, err := position(v)
	g.points = append(g.points, p)
	return err
}

// path reads a list of positions, and drops any that repeats the one before.
func path(list bson.Value) (vertices []s2.Point, err error) {
	err = eachOf(list, "a line or a ring", func(v bson.Value) error {
		p, err := position(v)
		vertices = append(vertices, p)
		return err
	})
	return slices.Compact(vertices), err
}

func (g *Geometry) addLine(coordinates bson.Value) error {
	vertices, err := path(coordinates)
	if err != nil {
		return err
	}
	line := s2.Polyline(vertices)
	if len(line) < 2 || line.Validate() != nil {
		return invalid("GeoJSON LineString must have at least 2 vertices, and no edge between antipodes: %s", coordinates)
	}
	g.lines = append(g.lines, line)
	return nil
}

func (g *Geometry) addPolygon(coordinates bson.Value) error { return g.addRings(coordinates, false) }

func (g *Geometry) addRings(coordinates bson.Value, strict bool) error {
	var rings []*s2.Loop
	err := eachOf(coordinates, "the coordinates of a Polygon", func(v bson.Value) error {
		vertices, err := path(v)
		switch last := len(vertices) - 1; {
		case err != nil:
			return err
		case vertices[0] != vertices[last]:
			return invalid("Loop is not closed, first vertex does not equal last vertex: %s", v)
		case last < 3:
			return invalid("Loop must have at least 3 different vertices: %s", v)
		case strict && len(rings) > 0:
			return invalid("a polygon with strict winding order can have only one ring")
		case len(rings) == maxRings:
			return invalid("a polygon can have at most %d rings", maxRings)
		}
		ring := s2.LoopFromPoints(vertices[:len(vertices)-1])
		if !strict {
			ring.Normalize()
		}
		rings = append(rings, ring)
		return nil
	})
	if err != nil {
		return err
	}
	g.polygons = append(g.polygons, newPolygon(rings))
	return nil
}
