// Package hashed computes the hash that MongoDB keeps in hashed indexes and that
// $toHashedIndexKey returns. It is part of the stored format.
package hashed

import (
	"crypto/md5"
	"encoding/binary"
	"math"

	"github.com/steledb/stele/internal/model/document/bson"
)

// classes holds the number that stands for each type in what is hashed.
var classes = [256]int32{
	bson.TypeMinKey: -1, bson.TypeNull: 5,
	bson.TypeDouble: 10, bson.TypeInt32: 10, bson.TypeInt64: 10, bson.TypeDecimal: 10,
	bson.TypeString: 15, bson.TypeSymbol: 15, bson.TypeDoc: 20, bson.TypeArray: 25,
	bson.TypeBinary: 30, bson.TypeObjectID: 35, bson.TypeBool: 40, bson.TypeDate: 45,
	bson.TypeTimestamp: 47, bson.TypeRegex: 50, bson.TypeDBPointer: 55, bson.TypeCode: 60,
	bson.TypeCodeWithScope: 65, bson.TypeMaxKey: 127,
}

// Of hashes a value. Numbers are hashed as whole numbers, whatever their type.
func Of(v bson.Value) int64 {
	const seedBytes = 4
	input := appendClass(make([]byte, seedBytes, 64), v.Type)
	sum := md5.Sum(appendBody(input, v))
	return int64(binary.LittleEndian.Uint64(sum[:]))
}

func appendClass(dst []byte, t bson.Type) []byte {
	return binary.LittleEndian.AppendUint32(dst, uint32(classes[t]))
}

func appendBody(dst []byte, v bson.Value) []byte {
	switch {
	case v.IsNumber():
		return binary.LittleEndian.AppendUint64(dst, uint64(whole(v)))
	case v.IsContainer():
		for name, field := range v.Doc().All() {
			dst = appendBody(append(append(appendClass(dst, field.Type), name...), 0), field)
		}
		return appendClass(dst, bson.TypeMissing)
	}
	return v.AppendTo(dst)
}

func whole(v bson.Value) int64 {
	if n, exact := v.ExactInt(); exact {
		return n
	}
	switch {
	case v.Type == bson.TypeDecimal:
		return bson.Double(math.RoundToEven(v.AsDouble())).AsInt()
	case v.Double() == 1<<63:
		return math.MinInt64 // MongoDB wraps this one value, and clamps those above it
	}
	return v.AsInt()
}
