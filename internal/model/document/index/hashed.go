package index

import (
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/hashed"
)

func normalizeHashed(d *draft) error {
	if n := len(fieldsOfKind(d.fields, Hashed)); n > 1 {
		return errcode.New(31303, "only one field of an index can be hashed, not %d", n)
	}
	if d.values["unique"].Truthy() {
		return errcode.New(16764, "a hashed index cannot be unique: use an ordinary one")
	}
	return nil
}

// hasher derives the one key of a hashed field.
type hasher struct {
	index *Index
	field int
}

func openHashed(ix *Index) (deriver, error) {
	return hasher{ix, fieldsOfKind(ix.Fields, Hashed)[0]}, nil
}

func (h hasher) derive(doc bson.Doc, out *Entries) error {
	var own bson.Value
	absent := true
	for i, f := range h.index.Fields {
		v, flat := scalarAt(doc, f.Path)
		if !flat {
			return errcode.New(16766, "hashed indexes do not support array values: found one along %s", f.Path)
		}
		if absent = absent && v.IsMissing(); i == h.field {
			own = v
		}
	}
	if absent && h.index.Sparse {
		return nil
	}
	return out.offer(h.field, nil, h.index.Hash(own))
}

// Hash returns what a hashed field holds for a value. It is MongoDB's hash, except where that
// would tell equal values apart: it rounds a decimal but cuts a double, and knows no collation.
func (ix *Index) Hash(v bson.Value) bson.Value {
	switch _, whole := v.ExactInt(); {
	case v.IsMissing():
		v = bson.Null
	case v.Type == bson.TypeDecimal && !whole:
		v = bson.Double(v.AsDouble())
	case v.Type == bson.TypeDoc, v.Type == bson.TypeCodeWithScope, v.IsText() && ix.Collation != nil:
		v = bson.String(string(bson.AppendKey(nil, v, ix.Collation.Collator())))
	}
	return bson.Int64(hashed.Of(v))
}
