package extjson

import (
	"strconv"
	"time"

	driver "go.mongodb.org/mongo-driver/v2/bson"

	"github.com/steledb/stele/internal/model/document/bson"
)

// unwrap replaces an object such as {"$oid": …} with the value that it stands for.
// The object is the text from `from`, and has been built at start.
func (p *parser) unwrap(from, start int) bson.Type {
	object := bson.Doc(p.out[start:])
	name, inner := object.First()
	switch name {
	case "$oid", "$date", "$numberInt", "$numberLong", "$numberDouble", "$numberDecimal", "$binary", "$uuid", "$code", "$symbol",
		"$timestamp", "$regularExpression", "$dbPointer", "$minKey", "$maxKey", "$undefined":
	default:
		return bson.TypeDoc
	}
	v := bson.Missing
	if object.Len() == 1 {
		v = usualWrapper(name, inner)
	}
	if v.IsMissing() {
		holder, err := bson.FromJSON(`{"v":` + string(p.src[from:p.at]) + "}")
		if err != nil {
			return p.fail("the Extended JSON for " + name + " is wrong: " + err.Error())
		}
		_, v = holder.First()
	}
	p.out = p.out[:start]
	return p.put(v)
}

// usualWrapper reads the wrappers that most records have, without the driver's reflection. It leaves the rest missing.
func usualWrapper(name string, inner bson.Value) bson.Value {
	if name == "$date" && (inner.Type == bson.TypeInt64 || inner.Type == bson.TypeInt32) {
		return bson.Date(inner.AsInt())
	}
	if inner.Type != bson.TypeString {
		return bson.Missing
	}
	switch text := inner.Text(); name {
	case "$oid":
		if id, err := driver.ObjectIDFromHex(text); err == nil {
			return bson.OID(id)
		}
	case "$date":
		if t, err := time.Parse(time.RFC3339Nano, text); err == nil {
			return bson.Date(t.UnixMilli())
		}
	case "$numberInt":
		if n, err := strconv.ParseInt(text, 10, 32); err == nil {
			return bson.Int32(int32(n))
		}
	case "$numberLong":
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return bson.Int64(n)
		}
	}
	return bson.Missing
}
