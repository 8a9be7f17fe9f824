package match

import (
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/script"
)

func init() { documentOperators["$where"] = parser.where }

func (p parser) where(o operand) (*Node, error) {
	if err := p.permit(o, AllowWhere, errcode.BadValue); err != nil {
		return nil, err
	}
	switch o.value.Type {
	case bson.TypeString, bson.TypeCode:
	case bson.TypeCodeWithScope:
		return nil, errcode.New(4649201, "$where cannot take code that has a scope")
	default:
		return nil, badValue("$where needs a string or code, but found %s", o.value.Type)
	}
	f, err := script.Compile(o.value.Text(), p.env)
	if err != nil {
		return nil, err
	}
	return p.node(Where, o, f), nil
}
