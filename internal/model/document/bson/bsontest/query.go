package bsontest

import "github.com/steledb/stele/internal/model/document/bson"

// Filter returns a query filter, with logical operators nested at most depth deep.
// A few are not valid.
func (r Random) Filter(depth int) bson.Doc {
	return r.Object(Pick(r, 1, 1, 1, 2), func() (string, bson.Value) {
		switch {
		case depth > 0 && r.OneIn(5):
			clauses := r.List(1+r.IntN(3), func() bson.Value { return bson.Document(r.Filter(depth - 1)) })
			return Pick(r, "$and", "$or", "$or", "$nor"), clauses
		case r.OneIn(4):
			return r.Path(), r.operand()
		}
		return r.Path(), r.Condition(depth)
	})
}

func (r Random) operand() bson.Value { return r.Value(Pick(r, 0, 0, 0, 1)) }

// Condition returns an object of the operators that stand under a path, such as {$gt: 1}.
func (r Random) Condition(depth int) bson.Value {
	return bson.Document(r.Object(Pick(r, 1, 1, 1, 2), func() (string, bson.Value) {
		switch n := r.IntN(20); {
		case n < 4 && depth > 0:
			switch r.IntN(4) {
			case 0:
				return "$not", r.Condition(depth - 1)
			case 1:
				return "$elemMatch", r.Condition(depth - 1)
			}
			return "$elemMatch", bson.Document(r.Filter(depth - 1))
		case n < 11:
			return Pick(r, "$eq", "$ne", "$lt", "$lte", "$gt", "$gte"), r.operand()
		case n < 14:
			return Pick(r, "$in", "$in", "$nin", "$all"), r.List(r.IntN(4), r.operand)
		case n == 14:
			return "$exists", bson.Bool(r.OneIn(2))
		case n == 15:
			return "$type", bson.Of(Pick[any](r, "number", "array", "object", "null", "string", "undefined", 16, []string{"double", "bool"}))
		case n == 16:
			return "$size", bson.Int(r.IntN(4))
		case n == 17:
			return Pick(r, "$regex", "$regex", "$not"), r.Regex()
		case n == 18:
			return "$mod", r.List(2, r.Number)
		}
		mask := Pick(r, r.Number(), r.List(r.IntN(3), r.Number), bson.Binary(0, []byte(r.Text())))
		return Pick(r, "$bitsAllSet", "$bitsAllClear", "$bitsAnySet", "$bitsAnyClear"), mask
	}))
}

// Schema returns the operand of $jsonSchema, with schemas nested at most depth deep.
func (r Random) Schema(depth int) bson.Value {
	nested := func() bson.Value { return r.Schema(depth - 1) }
	return bson.Document(r.Object(1+r.IntN(2), func() (string, bson.Value) {
		switch n := r.IntN(6 + 8*min(depth, 1)); n {
		case 0:
			return Pick(r, "minimum", "maximum"), r.Number()
		case 1:
			return Pick(r, "min", "max") + Pick(r, "Length", "Items", "Properties"), bson.Int(r.IntN(3))
		case 2:
			return "bsonType", bson.String(Pick(r, "object", "array", "number", "string", "null", "int"))
		case 3:
			return "enum", bson.ArrayOf(r.Value(1))
		case 4:
			return "required", bson.ArrayOf(bson.String(r.Path()))
		case 5:
			return Pick(r, "uniqueItems", "additionalProperties", "additionalItems"), bson.Bool(r.OneIn(2))
		case 6:
			return Pick(r, "allOf", "anyOf", "oneOf", "items"), r.List(2, nested)
		case 7, 8:
			return Pick(r, "not", "items", "additionalItems", "additionalProperties"), nested()
		}
		return Pick(r, "properties", "properties", "patternProperties", "dependencies"), bson.Of(bson.D(r.Name(), nested()))
	}))
}

// Update returns update operators with their array filters, or now and then a replacement.
// Nothing in it reads the clock.
func (r Random) Update() (update bson.Doc, arrayFilters []bson.Doc) {
	if r.OneIn(12) {
		return r.Doc(2), nil
	}
	filtered := false
	path := func() string {
		if !r.OneIn(4) {
			return r.Path()
		}
		part := Pick(r, ".$", ".$[]", ".$[x]")
		filtered = filtered || part == ".$[x]"
		return r.Name() + part + Pick(r, "", "", "."+r.Name())
	}
	update = r.Object(Pick(r, 1, 1, 2), func() (string, bson.Value) {
		op := Pick(r, "$set", "$set", "$set", "$setOnInsert", "$unset", "$min", "$max", "$inc", "$inc", "$mul",
			"$bit", "$rename", "$push", "$push", "$addToSet", "$pop", "$pull", "$pull", "$pullAll")
		return op, bson.Document(r.Object(Pick(r, 1, 1, 1, 2), func() (string, bson.Value) { return path(), r.updateOperand(op) }))
	})
	if filtered {
		arrayFilters = []bson.Doc{bson.D(Pick(r, "x", "x", "x."+r.Name()), r.Condition(1))}
	}
	return update, arrayFilters
}

func (r Random) updateOperand(op string) bson.Value {
	sometimes := func(v any) any { return Pick[any](r, v, bson.Missing) }
	switch op {
	case "$inc", "$mul":
		return r.Number()
	case "$bit":
		return bson.Of(bson.D(Pick(r, "and", "or", "xor"), Pick(r, bson.Int32(5), bson.Int32(-2), bson.Int64(3))))
	case "$rename":
		return bson.String(r.Path())
	case "$pop":
		return bson.Int(Pick(r, 1, -1))
	case "$pull":
		return Pick(r, r.operand(), r.Condition(1), bson.Document(r.Filter(1)))
	case "$pullAll":
		return r.Array(1)
	case "$addToSet":
		return Pick(r, r.operand(), bson.Of(bson.D("$each", r.Array(1))))
	case "$push":
		return Pick(r, r.operand(), bson.Of(bson.D("$each", r.Array(1), "$position", sometimes(r.IntN(7)-3),
			"$slice", sometimes(r.IntN(9)-4), "$sort", sometimes(Pick[any](r, 1, -1, r.Sort())))))
	}
	return r.Value(2)
}

// Sort returns one or two paths, each with a direction.
func (r Random) Sort() bson.Doc {
	return r.Object(Pick(r, 1, 1, 2), func() (string, bson.Value) { return r.Path(), bson.Int(Pick(r, 1, -1)) })
}

// Projection returns the projection of a find.
func (r Random) Projection() bson.Doc {
	inclusion := !r.OneIn(3)
	return r.Object(1+r.IntN(3), func() (string, bson.Value) {
		switch n := r.IntN(16); {
		case n < 2:
			return "_id", bson.Int(r.IntN(2))
		case n < 4:
			return r.Path(), bson.Of(bson.D("$slice", Pick[any](r, r.IntN(5)-2, []any{r.IntN(7) - 3, 1 + r.IntN(2)})))
		case n == 4:
			return r.Name(), bson.Of(bson.D("$elemMatch", Pick(r, r.Condition(0), bson.Document(r.Filter(0)))))
		case n == 5 && inclusion:
			return r.Path() + ".$", bson.Int32(1)
		case n < 8 && inclusion:
			return r.Path(), bson.String("$" + r.Path())
		}
		return r.Path(), bson.Bool(inclusion)
	})
}
