package geo

import (
	"math"

	"github.com/golang/geo/r2"
	"github.com/golang/geo/s1"
	"github.com/golang/geo/s2"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// metric is how a [Near] measures.
type metric uint8

const (
	flat    metric = iota // $near a coordinate pair
	radians               // $nearSphere a coordinate pair
	meters                // either of them, a GeoJSON point
)

// Near is a search outward from a point.
type Near struct {
	// Min and Max are the least and the greatest distance that is wanted.
	Min, Max float64

	metric metric
	pair   r2.Point
	center s2.Point
}

// IsNearOperator reports whether name is one of the spellings of a search.
func IsNearOperator(name string) bool {
	return name == "$near" || name == "$nearSphere" || name == "$geoNear"
}

// ParseNear compiles an object whose first operator is a search. Its distances stand beside
// a bare point, as in {$near: [0, 0], $maxDistance: 1}, or else beside its $geometry.
func ParseNear(operators bson.Doc) (*Near, error) {
	n := &Near{Max: math.Inf(1)}
	bare := false
	for name, v := range operators.All() {
		var err error
		switch {
		case IsNearOperator(name) && !v.IsContainer():
			err = invalid("%s needs a point, not %s", name, v)
		case IsNearOperator(name):
			if bare = v.Doc().Get("$geometry").IsMissing(); bare {
				err = n.readBare(name, v)
			}
		case name == "$minDistance":
			n.Min, err = readDistance(name, v, 16893, 16894)
		case name == "$maxDistance":
			n.Max, err = readDistance(name, v, 16895, 16896)
		case name != "$uniqueDocs":
			err = errcode.New(34413, "invalid argument in geo near query: %s", name)
		}
		if err != nil {
			return nil, err
		}
	}
	if !bare {
		if err := n.readWrapped(operators); err != nil {
			return nil, err
		}
	}
	if n.metric == flat {
		return n, nil
	}
	n.center = onSphere(n.pair)
	return n, checkLngLat(n.pair)
}

func readDistance(name string, v bson.Value, notNumber, negative errcode.Code) (float64, error) {
	switch {
	case !v.IsNumber():
		return 0, errcode.New(notNumber, "%s must be a number", name)
	case v.IsNaN() || v.AsDouble() < 0:
		return 0, errcode.New(negative, "%s must be non-negative", name)
	}
	return v.AsDouble(), nil
}

// readBare reads a GeoJSON point, or a pair that the greatest distance may follow.
func (n *Near) readBare(operator string, v bson.Value) error {
	if !isPair(v) {
		return n.readPoint(v)
	}
	pair, rest, err := leadingPair(v)
	if err != nil {
		return err
	}
	if n.pair, n.metric = pair, flat; operator == "$nearSphere" {
		n.metric = radians
	}
	_, third := rest.Next()
	if _, fourth := rest.Next(); !fourth.IsMissing() {
		return invalid("%s needs a point, not %s", operator, v)
	}
	if !third.IsMissing() {
		n.Max, err = readDistance("the distance that follows a point", third, errcode.BadValue, 18522)
	}
	return err
}

func (n *Near) readWrapped(operators bson.Doc) error {
	operator, operand := operators.First()
	if operators.Len() > 1 {
		return invalid("%s with a $geometry takes its arguments beside the $geometry", operator)
	}
	for name, v := range operand.Doc().All() {
		var err error
		switch name {
		case "$geometry":
			err = n.readPoint(v)
		case "$minDistance":
			n.Min, err = readDistance(name, v, errcode.BadValue, errcode.BadValue)
		case "$maxDistance":
			n.Max, err = readDistance(name, v, errcode.BadValue, errcode.BadValue)
		default:
			err = invalid("invalid argument in geo near query: %s", name)
		}
		if err == nil && v.IsNumber() && !isFinite(v.AsDouble()) {
			err = invalid("%s must be finite", name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readPoint reads a GeoJSON point, whose type may be left out.
func (n *Near) readPoint(v bson.Value) (err error) {
	if v.Type != bson.TypeDoc || isPair(v) {
		return invalid("invalid point in geo near query: %s", v)
	}
	strict, err := isStrict(v.Doc().Get("crs"))
	if err != nil {
		return err
	}
	if kind := v.Doc().Get("type"); strict || !kind.IsMissing() && textOf(kind) != "Point" {
		return invalid("invalid point in geo near query: %s", v)
	}
	n.metric = meters
	n.pair, _, err = leadingPair(v.Doc().Get("coordinates"))
	return err
}

// Test passes whatever may be a geometry: the stage that reads the index does the measuring.
func (n *Near) Test(v bson.Value) (bool, error) { return v.IsContainer(), nil }

// Distance returns how far away g is, or false if g is not on the surface that n measures.
func (n *Near) Distance(g *Geometry) (float64, bool) {
	if n.metric == flat {
		return planeDistance(n.pair, g.pair), g.isPoint
	}
	return n.measure(g.distance(n.center)), g.isOnSphere()
}

func (n *Near) measure(angle s1.Angle) float64 {
	if n.metric == meters {
		return angle.Radians() * earthRadiusMeters
	}
	return angle.Radians()
}
