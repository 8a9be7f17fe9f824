package geo

import (
	"slices"

	"github.com/golang/geo/r2"
	"github.com/golang/geo/s1"
	"github.com/golang/geo/s2"
)

// footprint is a geometry as an [s2.Region] that takes in all that touches its points and lines.
type footprint struct {
	*Geometry
	// segments holds the lines as they lie on each face of the cube, where they are straight.
	segments [s2.NumFaces][][2]r2.Point
	clipped  [s2.NumFaces]bool
}

func (f *footprint) RectBound() s2.Rect {
	bound := s2.EmptyRect()
	for _, p := range f.points {
		bound = bound.AddPoint(s2.LatLngFromPoint(p))
	}
	for _, line := range f.lines {
		bound = bound.Union(line.RectBound())
	}
	for _, p := range f.polygons {
		bound = bound.Union(p.RectBound())
	}
	return bound
}

func (f *footprint) CapBound() s2.Cap       { return f.RectBound().CapBound().Expanded(margin) }
func (f *footprint) CellUnionBound() []Cell { return f.CapBound().CellUnionBound() }

func (f *footprint) ContainsPoint(p s2.Point) bool { return f.distance(p) == 0 }

func (f *footprint) ContainsCell(c s2.Cell) bool {
	return slices.ContainsFunc(f.polygons, func(p *polygon) bool { return p.ContainsCell(c) })
}

func (f *footprint) IntersectsCell(c s2.Cell) bool {
	return slices.ContainsFunc(f.polygons, func(p *polygon) bool { return p.IntersectsCell(c) }) ||
		slices.ContainsFunc(f.points, func(p s2.Point) bool { return c.Distance(p) <= s1.ChordAngleFromAngle(margin) }) ||
		f.lineMeets(c)
}

func (f *footprint) lineMeets(c s2.Cell) bool {
	face := c.Face()
	if !f.clipped[face] {
		f.clipped[face] = true
		for _, line := range f.lines {
			for i := range line.NumEdges() {
				if a, b, ok := s2.ClipToPaddedFace(line[i], line[i+1], face, margin.Radians()); ok {
					f.segments[face] = append(f.segments[face], [2]r2.Point{a, b})
				}
			}
		}
	}
	square := c.BoundUV().ExpandedByMargin(margin.Radians())
	return slices.ContainsFunc(f.segments[face], func(s [2]r2.Point) bool {
		_, _, meets := s2.ClipEdge(s[0], s[1], square)
		return meets
	})
}
