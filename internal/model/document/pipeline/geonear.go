package pipeline

import (
	"cmp"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/expr"
	"github.com/steledb/stele/internal/model/document/match"
)

type geoNear struct {
	*compiler
	// near, minDistance and maxDistance may use variables, so they are evaluated for each run.
	near, minDistance, maxDistance expr.Expr
	key                            string
	spherical                      bool
	query                          bson.Doc
}

func compileGeoNear(c *compiler, s *stage) error {
	if !s.spec.IsContainer() {
		return errcode.New(10065, "the $geoNear specification must be an object, but found %s", s.spec.Type)
	}
	spec := s.spec.Doc()
	distance, location, multiplier, key := spec.Get("distanceField"), spec.Get("includeLocs"), spec.Get("distanceMultiplier"), spec.Get("key")
	if spec.Get("near").IsMissing() {
		return errcode.New(5860400, "$geoNear requires a 'near' argument")
	}
	if distance.IsMissing() {
		return errcode.New(25278, "$geoNear requires a 'distanceField' argument")
	}
	if err := cmp.Or(
		s.expect("limit", 50858, "a $limit stage instead", bson.Value.IsMissing),
		s.expect("num", 50857, "a $limit stage instead", bson.Value.IsMissing),
		s.expect("start", 50856, "left out", bson.Value.IsMissing),
		s.only(errcode.BadValue, "near", "distanceField", "distanceMultiplier", "includeLocs", "key", "maxDistance", "minDistance", "query", "spherical", "uniqueDocs"),
		s.expect("distanceField", 16606, "a string", isString),
		s.expect("includeLocs", 16607, "a string", isString),
		s.expect("distanceMultiplier", errcode.TypeMismatch, "a number", bson.Value.IsNumber),
		s.expect("distanceMultiplier", errcode.BadValue, "at least 0", isNotNegative),
		s.expect("query", errcode.TypeMismatch, "an object", isObject),
		s.expect("key", errcode.TypeMismatch, "a string", isString),
		s.expect("key", errcode.BadValue, "a field path", func(v bson.Value) bool { return !isString(v) || v.Text() != "" }),
	); err != nil {
		return err
	}
	if err := checkPaths(distance, location, key); err != nil {
		return err
	}
	g := &geoNear{compiler: c, key: key.Text(), spherical: spec.Get("spherical").Truthy(), query: spec.Get("query").Doc()}
	if err := cmp.Or(
		g.compileArgument(&g.near, spec.Get("near"), 5860402),
		g.compileArgument(&g.minDistance, spec.Get("minDistance"), 7555701),
		g.compileArgument(&g.maxDistance, spec.Get("maxDistance"), 7555702),
	); err != nil {
		return err
	}
	if _, err := c.compileFilter(g.query, match.AllowText); err != nil {
		return err
	}
	c.meta = append(c.meta, "geoNearDistance", "geoNearPoint")
	s.near, s.reads.whole = g.filter, true
	var measured, located bson.Doc
	c.each(s, func(doc bson.Doc) (bson.Doc, error) {
		d := c.Env.Meta.GeoDistance
		if !multiplier.IsMissing() {
			d = bson.Double(d.AsDouble() * multiplier.AsDouble())
		}
		if measured = setField(measured, doc, distance.Text(), d); location.IsMissing() {
			return measured, nil
		}
		located = setField(located, measured, location.Text(), c.Env.Meta.GeoPoint)
		return located, nil
	})
	return nil
}

func (g *geoNear) compileArgument(dst *expr.Expr, spec bson.Value, notConstant errcode.Code) (err error) {
	if spec.IsMissing() {
		return nil
	}
	if *dst, err = expr.Compile(spec, g.Env); err != nil {
		return err
	}
	if paths, whole := expr.Fields(*dst); whole || len(paths) > 0 {
		return errcode.New(notConstant, "the arguments of $geoNear must be constants, but found %v", spec)
	}
	return nil
}

// filter returns the stage as a query with $near or $nearSphere.
func (g *geoNear) filter() (bson.Doc, error) {
	point, err := g.near.Eval(bson.Empty)
	if err != nil {
		return nil, err
	}
	if !point.IsContainer() {
		return nil, errcode.New(5860401, "$geoNear requires 'near' to be an object or an array, but found %v", point)
	}
	operator := "$near"
	if g.spherical {
		operator = "$nearSphere"
	}
	b := bson.NewBuilder(nil)
	b.Add(operator, point)
	if err := cmp.Or(addDistance(&b, "$maxDistance", g.maxDistance), addDistance(&b, "$minDistance", g.minDistance)); err != nil {
		return nil, err
	}
	path, err := g.indexedPath()
	return conjunction(bson.D(path, b.Doc()), g.query), err
}

func addDistance(b *bson.Builder, name string, distance expr.Expr) error {
	if distance == nil {
		return nil
	}
	switch v, err := distance.Eval(bson.Empty); {
	case err != nil:
		return err
	case !v.IsNumber():
		return errcode.New(errcode.TypeMismatch, "the %s of $geoNear must be a number, but found %s", name[1:], v.Type)
	case v.IsNaN() || v.AsDouble() < 0:
		return errcode.New(errcode.BadValue, "the %s of $geoNear must not be negative", name[1:])
	default:
		b.Add(name, bson.Double(v.AsDouble()))
		return nil
	}
}

// indexedPath returns the key option, or else the field of the only 2d index, or of the only 2dsphere one.
func (g *geoNear) indexedPath() (string, error) {
	indexes, err := g.Store.Indexes(g.ns)
	if err == nil && len(indexes) == 0 {
		err = errcode.New(errcode.NamespaceNotFound, "$geoNear requires a geo index, but %s does not exist", g.ns)
	}
	if err != nil || g.key != "" {
		return g.key, err
	}
	for _, kind := range []string{"2d", "2dsphere"} {
		var found []string
		for _, ix := range indexes {
			for path, v := range ix.Key.All() {
				if isString(v) && v.Text() == kind {
					found = append(found, path)
					break
				}
			}
		}
		if len(found) > 1 {
			return "", errcode.New(errcode.IndexNotFound, "There is more than one %s index on %s; unsure which to use for $geoNear", kind, g.ns)
		}
		if len(found) == 1 {
			return found[0], nil
		}
	}
	return "", errcode.New(errcode.IndexNotFound, "$geoNear requires a 2d or 2dsphere index, but none were found")
}
