package expr

import (
	"math/rand/v2"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/hashed"
)

// valueOperators tell something about a value, or make one from nothing.
var valueOperators = map[string]parser{
	"$binarySize":       fixed(1, binarySize),
	"$bsonSize":         fixed(1, bsonSize),
	"$isNumber":         fixed(1, func(_ *operation, v []bson.Value) (bson.Value, error) { return bson.Bool(v[0].IsNumber()), nil }),
	"$rand":             parseRand,
	"$toHashedIndexKey": parseHash,
	"$tsIncrement":      timestampHalf(5687302, 0),
	"$tsSecond":         timestampHalf(5687301, 32),
	"$type":             fixed(1, func(_ *operation, v []bson.Value) (bson.Value, error) { return bson.String(v[0].Type.String()), nil }),
}

func binarySize(op *operation, v []bson.Value) (bson.Value, error) {
	switch v[0].Type {
	case bson.TypeString:
		return bson.Int(len(v[0].Text())), nil
	case bson.TypeBinary:
		_, data := v[0].Binary()
		return bson.Int(len(data)), nil
	}
	return op.nullOr(51276, "a string or binData", v[0])
}

func bsonSize(op *operation, v []bson.Value) (bson.Value, error) {
	if v[0].Type != bson.TypeDoc {
		return op.nullOr(31393, "an object", v[0])
	}
	return bson.Int(v[0].Size()), nil
}

func timestampHalf(code errcode.Code, shift int) parser {
	return fixed(1, func(op *operation, v []bson.Value) (bson.Value, error) {
		if v[0].Type != bson.TypeTimestamp {
			return op.nullOr(code, "a timestamp", v[0])
		}
		return bson.Int64(int64(uint32(v[0].Timestamp() >> shift))), nil
	})
}

func parseRand(c *compiler, name string, spec bson.Value) (Expr, error) {
	if !spec.IsContainer() {
		return nil, errcode.New(10065, "$rand needs an empty object, but found %s", spec.Type)
	}
	if !spec.Doc().IsEmpty() {
		return nil, errcode.New(3040501, "$rand takes no arguments")
	}
	return c.controlled(name, nil, func(*operation, bson.Doc) (bson.Value, error) {
		return bson.Double(rand.Float64()), nil
	}), nil
}

func parseHash(c *compiler, name string, spec bson.Value) (Expr, error) {
	// An array is the value to hash here, not a list of arguments.
	return fixed(1, func(_ *operation, v []bson.Value) (bson.Value, error) {
		return bson.Int64(hashed.Of(v[0])), nil
	})(c, name, bson.ArrayOf(spec))
}
