package match

import (
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/schema"
)

func init() {
	pathOperators["$exists"] = parser.exists
	pathOperators["$type"] = parser.ofType
	documentOperators["$jsonSchema"] = parser.jsonSchema
}

func (p parser) exists(o operand) (*Node, error) {
	wanted := o.value.Truthy()
	o.value = bson.Bool(true)
	if wanted {
		return p.node(Exists, o, nil), nil
	}
	return p.logical(Not, p.node(Exists, o, nil)), nil
}

func (p parser) jsonSchema(o operand) (*Node, error) {
	p.nested = false // within $elemMatch it describes the element
	if err := p.permit(o, AllowSchema, errcode.QueryFeatureNotAllowed); err != nil {
		return nil, err
	}
	s, err := schema.Compile(o.value, p.env)
	if err != nil {
		return nil, err
	}
	return p.node(Schema, o, s), nil
}

func (p parser) ofType(o operand) (*Node, error) {
	names := []bson.Value{o.value}
	if o.value.Type == bson.TypeArray {
		names = o.value.Doc().Values()
	}
	if len(names) == 0 {
		return nil, errcode.New(errcode.FailedToParse, "%s must match at least one type", o.path)
	}
	var types schema.TypeSet
	for _, name := range names {
		if err := types.Add(name); err != nil {
			return nil, err
		}
	}
	n := p.node(Type, o, testFunc(func(v bson.Value) (bool, error) { return types.Has(v.Type), nil }))
	for t := range types.All() {
		n.Values = append(n.Values, bson.Int32(int32(int8(t))))
	}
	return n, nil
}
