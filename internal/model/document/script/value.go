package script

import (
	"encoding/base64"
	"encoding/hex"
	"math"
	"strconv"
	"strings"

	"github.com/dop251/goja"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/number"
)

// maxResultDepth bounds the nesting of a result, and so ends the walk of one that has a cycle.
const maxResultDepth = 150

func (m *machine) importAll(array bson.Doc) []goja.Value {
	var values []goja.Value
	for _, v := range array.All() {
		values = append(values, m.importValue(v))
	}
	return values
}

// construct calls one of the prelude's constructors.
func (m *machine) construct(name string, args ...any) goja.Value {
	values := make([]goja.Value, len(args))
	for i, arg := range args {
		values[i] = m.vm.ToValue(arg)
	}
	return must(m.vm.New(m.types.Get(name), values...))
}

// importValue copies v into the interpreter, where it may outlive v's bytes.
func (m *machine) importValue(v bson.Value) goja.Value {
	switch v.Type {
	case bson.TypeDouble, bson.TypeInt32:
		return m.vm.ToValue(v.AsDouble())
	case bson.TypeString, bson.TypeSymbol:
		return m.vm.ToValue(strings.Clone(v.Text()))
	case bson.TypeBool:
		return m.vm.ToValue(v.Bool())
	case bson.TypeNull:
		return goja.Null()
	case bson.TypeDoc:
		object := m.vm.NewObject()
		for name, field := range v.Doc().All() {
			check(object.DefineDataProperty(strings.Clone(name), m.importValue(field), goja.FLAG_TRUE, goja.FLAG_TRUE, goja.FLAG_TRUE))
		}
		m.origins[object] = v.Doc()
		return object
	case bson.TypeArray:
		var elements []any
		for _, element := range v.Doc().All() {
			elements = append(elements, m.importValue(element))
		}
		return m.vm.NewArray(elements...)
	case bson.TypeInt64:
		return m.construct("NumberLong", number.Format(v))
	case bson.TypeDecimal:
		return m.construct("NumberDecimal", number.Format(v))
	case bson.TypeDate:
		return m.construct("Date", v.Int())
	case bson.TypeObjectID:
		return m.construct("ObjectId", v.OID().Hex())
	case bson.TypeTimestamp:
		return m.construct("Timestamp", v.Timestamp()>>32, uint32(v.Timestamp()))
	case bson.TypeBinary:
		subtype, data := v.Binary()
		return m.construct("BinData", subtype, base64.StdEncoding.EncodeToString(data))
	case bson.TypeRegex:
		pattern, options := v.Clone().Regex()
		return m.construct("RegExp", pattern, strings.ReplaceAll(options, "x", ""))
	case bson.TypeCode:
		return m.construct("Code", strings.Clone(v.Text()))
	case bson.TypeMinKey, bson.TypeMaxKey:
		return m.types.Get(v.String())
	case bson.TypeDBPointer, bson.TypeCodeWithScope:
		check(errcode.Unsupported("passing a " + v.Type.String() + " to JavaScript"))
	}
	return goja.Undefined()
}

// export copies a value out of the interpreter.
func (m *machine) export(v goja.Value) bson.Value {
	b := bson.NewBuilder(nil)
	m.exportField(&b, "", v, bson.Missing, 0)
	return b.Doc().Get("")
}

// exportField appends v. Before is what the field held when its object was imported: JavaScript
// has only doubles, so that is how an int stays an int.
func (m *machine) exportField(b *bson.Builder, name string, v goja.Value, before bson.Value, depth int) {
	if depth > maxResultDepth {
		fail("a JavaScript result may be nested at most %d deep, and may not hold a cycle", maxResultDepth)
	}
	if strings.Contains(name, "\x00") {
		check(errcode.New(16985, "a field's name in a JavaScript result may not hold a null byte"))
	}
	if object, ok := v.(*goja.Object); !ok {
		b.Add(name, exportPrimitive(v, before))
	} else if special := m.exportSpecial(object); !special.IsMissing() {
		b.Add(name, special)
	} else if object.ClassName() == "Array" {
		mark := b.OpenArray(name)
		for i := range object.Get("length").ToInteger() {
			index := strconv.FormatInt(i, 10)
			m.exportField(b, index, object.Get(index), bson.Missing, depth+1)
		}
		b.Close(mark)
	} else {
		mark, origin := b.OpenDoc(name), m.origins[object].Fields()
		for _, key := range object.Keys() {
			m.exportField(b, key, object.Get(key), advanceTo(&origin, key), depth+1)
		}
		b.Close(mark)
	}
	if b.Len() > bson.MaxInternalDocBytes {
		check(errcode.New(17260, "a JavaScript result may be at most %d bytes long", bson.MaxInternalDocBytes))
	}
}

// advanceTo finds a field a short way ahead. An object's keys keep their order, so looking no
// further misses little and keeps the work linear.
func advanceTo(fields *bson.Fields, wanted string) bson.Value {
	const lookahead = 16
	ahead := *fields
	for range lookahead {
		if name, v := ahead.Next(); name == wanted {
			*fields = ahead
			return v
		}
	}
	return bson.Missing
}

func exportPrimitive(v goja.Value, before bson.Value) bson.Value {
	switch {
	case v == nil || goja.IsUndefined(v) || goja.IsNull(v):
		return bson.Null
	case goja.IsString(v):
		return bson.String(v.String())
	case goja.IsNumber(v):
		f := v.ToFloat()
		if before.Type == bson.TypeInt32 && f == math.Trunc(f) && f >= math.MinInt32 && f <= math.MaxInt32 {
			return bson.Int32(int32(f))
		}
		return bson.Double(f)
	}
	truth, ok := v.Export().(bool)
	if !ok {
		fail("a JavaScript symbol or BigInt has no BSON form")
	}
	return bson.Bool(truth)
}

// exportSpecial returns Missing for an object that is neither of a BSON type nor a function.
func (m *machine) exportSpecial(object *goja.Object) bson.Value {
	describe, _ := goja.AssertFunction(m.types.Get("describe"))
	parts, ok := must(describe(goja.Undefined(), object)).(*goja.Object)
	if !ok {
		return bson.Missing
	}
	first, second := parts.Get("1"), parts.Get("2")
	switch kind := parts.Get("0").String(); kind {
	case "int":
		return bson.Int32(int32(first.ToInteger()))
	case "long":
		if n, err := strconv.ParseInt(first.String(), 10, 64); err == nil {
			return bson.Int64(n)
		}
	case "decimal":
		if d, ok := number.ParseDecimal(first.String()); ok {
			return d
		}
	case "date":
		return bson.Date(first.ToInteger())
	case "timestamp":
		return bson.Timestamp(uint64(first.ToInteger())<<32 | uint64(uint32(second.ToInteger())))
	case "objectId":
		if id, err := hex.DecodeString(first.String()); err == nil && len(id) == len(bson.ObjectID{}) {
			return bson.OID(bson.ObjectID(id))
		}
	case "binData":
		if data, err := base64.StdEncoding.DecodeString(second.String()); err == nil {
			return bson.Binary(byte(first.ToInteger()), data)
		}
	case "regex":
		if pattern, options := first.String(), second.String(); !strings.Contains(pattern+options, "\x00") {
			return bson.Regex(pattern, options)
		}
	case "javascript":
		return bson.Code(first.String())
	case "minKey":
		return bson.MinKey
	case "maxKey":
		return bson.MaxKey
	}
	fail("%.100s is not a valid %.100s", first.String(), parts.Get("0").String())
	return bson.Missing
}
