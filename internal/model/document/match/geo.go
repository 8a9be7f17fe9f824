package match

import (
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/geo"
)

func init() {
	pathOperators["$geoWithin"] = region(GeoWithin, geo.Within)
	pathOperators["$within"] = region(GeoWithin, geo.Within)
	pathOperators["$geoIntersects"] = region(GeoIntersects, geo.Intersecting)
	for _, name := range []string{"$near", "$nearSphere", "$geoNear", "$minDistance", "$maxDistance", "$uniqueDocs"} {
		pathOperators[name] = parser.near
	}
}

// region returns an operator whose Detail is a [*geo.Region].
func region(op Op, compile func(bson.Value, *eval.Env) (*geo.Region, error)) operator {
	return func(p parser, o operand) (*Node, error) {
		if o.siblings.Len() > 1 {
			return nil, badValue("%s cannot stand beside another operator: %s", o.name, o.siblings)
		}
		r, err := compile(o.value, p.env)
		if err != nil {
			return nil, err
		}
		return p.node(op, o, r), nil
	}
}

// near compiles a search together with the operators that follow it. Its Detail is a [*geo.Near].
func (p parser) near(o operand) (*Node, error) {
	switch first, _ := o.siblings.First(); {
	case !geo.IsNearOperator(first):
		return nil, badValue("%s needs an object that starts with $near or $nearSphere, unlike %s", o.name, o.siblings)
	case o.name != first:
		return nil, nil
	case p.allow&AllowNear == 0:
		return nil, errcode.New(5626500, "$geoNear, $near, and $nearSphere are not allowed in this context, as they sort documents")
	}
	search, err := geo.ParseNear(o.siblings)
	if err != nil {
		return nil, err
	}
	return p.node(Near, o, search), nil
}
