// Package fields records the top-level names of a collection's documents, and what each has held.
//   - A [Record] never changes. It only grows, into another.
//   - It may list more than the documents have now, and never less, up to [MaxFields] names.
//
// docs/format/documents.md gives its stored form.
package fields

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/steledb/stele/internal/model/document/bson"
)

// A record leaves out the names that come after it has MaxFields, and those over MaxNameBytes.
const (
	MaxFields    = 1000
	MaxNameBytes = 255
)

// Traits is a set of sorts of value: the BSON types, split where SQL's types hold only a part of one.
type Traits uint32

// The traits. Their numbers are part of the stored format.
const (
	Null Traits = 1 << iota
	Bool
	Int32
	// Int64 is a long that a double holds exactly, and HugeInt is any beyond 2⁵³.
	Int64
	HugeInt
	// Double is one that SQL's DECIMAL holds too, and WideDouble is any other that is finite.
	Double
	WideDouble
	// NonFinite is a NaN or an infinity, double or decimal.
	NonFinite
	Decimal
	// WideDecimal has more than 35 digits before the point, or 30 after it.
	WideDecimal
	String
	// BadString is not UTF-8.
	BadString
	ObjectID
	Date
	// FarDate is outside the years 1 to 9999.
	FarDate
	// Binary is of subtype 0, and OtherBinary of any but that and UUID's.
	Binary
	UUID
	OtherBinary
	Object
	Array
	// Other is any other type.
	Other
	// Free is of no value. It says that the field has been written other than through its [Field.Declared].
	Free
)

// The first and the last millisecond of the years 1 to 9999.
const firstDate, lastDate = -62135596800000, 253402300799999

// Of returns the one trait of a value that is not missing.
func Of(v bson.Value) Traits {
	switch v.Type {
	case bson.TypeString:
		return pick(utf8.ValidString(v.Text()), String, BadString)
	case bson.TypeInt32:
		return Int32
	case bson.TypeInt64:
		return pick(-1<<53 <= v.Int() && v.Int() <= 1<<53, Int64, HugeInt)
	case bson.TypeDouble:
		size := math.Abs(v.Double())
		return pick(size == 0 || 1e-13 <= size && size < 1e35, Double, pick(size <= math.MaxFloat64, WideDouble, NonFinite))
	case bson.TypeDecimal:
		return ofDecimal(v.Decimal())
	case bson.TypeObjectID:
		return ObjectID
	case bson.TypeDate:
		return pick(firstDate <= v.Int() && v.Int() <= lastDate, Date, FarDate)
	case bson.TypeBool:
		return Bool
	case bson.TypeNull:
		return Null
	case bson.TypeBinary:
		subtype, data := v.Binary()
		return pick(subtype == bson.SubtypeUUID && len(data) == 16, UUID, pick(subtype == 0, Binary, OtherBinary))
	case bson.TypeDoc:
		return Object
	case bson.TypeArray:
		return Array
	}
	return Other
}

func pick(first bool, a, b Traits) Traits {
	if first {
		return a
	}
	return b
}

func ofDecimal(d bson.Decimal128) Traits {
	coefficient, exponent, err := d.BigInt()
	if err != nil {
		return NonFinite
	}
	digits := len(coefficient.Abs(coefficient).String())
	return pick(exponent >= -30 && digits+exponent <= 35, Decimal, WideDecimal)
}

// Field is a name, and what it has held.
type Field struct {
	Name   string
	Traits Traits
	// Declared is SQL's account of a column that it defined, or nil.
	Declared bson.Doc
}

// Record lists fields in the order that they were first seen. A nil one is empty and incomplete.
type Record struct {
	list   []Field
	places map[string]int
	// complete is false until the documents from before the record began have been added.
	complete bool
}

// New returns a record of fields, which it keeps.
func New(list []Field, complete bool) *Record {
	r := &Record{list: list, places: make(map[string]int, len(list)), complete: complete}
	for i, f := range list {
		r.places[f.Name] = i
	}
	return r
}

// List returns the fields, which must not be changed.
func (r *Record) List() []Field {
	if r == nil {
		return nil
	}
	return r.list
}

// Complete reports whether r covers every document of its collection.
func (r *Record) Complete() bool { return r != nil && r.complete }

// Place returns where a name is in the list, or -1. Documents mostly have their fields in one order,
// so it tries a guess first.
func (r *Record) Place(name string, guess int) int {
	if r == nil {
		return -1
	}
	if guess < len(r.list) && r.list[guess].Name == name {
		return guess
	}
	if place, ok := r.places[name]; ok {
		return place
	}
	return -1
}

// Traits returns those of a name.
func (r *Record) Traits(name string) Traits {
	if place := r.Place(name, 0); place >= 0 {
		return r.list[place].Traits
	}
	return 0
}

// News is what some documents have that a record lacks. Its zero value is empty.
type News struct {
	list   []Field
	places map[string]int
}

// Empty reports whether n would change nothing.
func (n *News) Empty() bool { return len(n.list) == 0 }

// Observe adds what doc has and known lacks. Each value counts as having the traits of also too.
func (n *News) Observe(known *Record, doc bson.Doc, also Traits) {
	list, guess := known.List(), 0
	for walk := doc.Fields(); ; {
		name, v := walk.Next()
		if v.IsMissing() {
			return
		}
		place, traits := known.Place(name, guess), Of(v)|also
		if place >= 0 {
			if guess = place + 1; traits&^list[place].Traits == 0 {
				continue
			}
		}
		if at, ok := n.places[name]; ok {
			n.list[at].Traits |= traits
		} else if place >= 0 || len(list) < MaxFields && len(n.list) < 2*MaxFields && len(name) <= MaxNameBytes {
			n.add(Field{Name: strings.Clone(name), Traits: traits})
		}
	}
}

func (n *News) add(f Field) {
	if n.places == nil {
		n.places = map[string]int{}
	}
	n.places[f.Name], n.list = len(n.list), append(n.list, f)
}

// MarkFree gives every field of the news the trait [Free].
func (n *News) MarkFree() {
	for i := range n.list {
		n.list[i].Traits |= Free
	}
}

// With returns r with the news, which is r itself if they add nothing.
func (r *Record) With(n *News) *Record {
	list, changed := slices.Clone(r.List()), false
	for _, f := range n.list {
		switch place := r.Place(f.Name, 0); {
		case place < 0 && len(list) < MaxFields:
			list, changed = append(list, f), true
		case place >= 0 && f.Traits&^list[place].Traits != 0:
			list[place].Traits |= f.Traits
			changed = true
		}
	}
	if !changed {
		return r
	}
	return New(list, r.Complete())
}

// Encode returns the stored form, which is nil for a nil record.
func (r *Record) Encode() bson.Doc {
	if r == nil {
		return nil
	}
	b := bson.NewBuilder(nil)
	b.Add("complete", bson.Bool(r.complete))
	mark := b.OpenDoc("traits")
	for _, f := range r.list {
		b.Add(f.Name, bson.Int32(int32(f.Traits)))
	}
	b.Close(mark)
	mark = b.OpenDoc("declared")
	for _, f := range r.list {
		b.Add(f.Name, bson.Of(f.Declared))
	}
	b.Close(mark)
	return b.Doc()
}

// Decode is the inverse of [Record.Encode]. It keeps the bytes.
func Decode(stored bson.Doc) *Record {
	if stored == nil {
		return nil
	}
	r := New(nil, stored.Get("complete").Truthy())
	for name, traits := range stored.Get("traits").Doc().All() {
		r.places[name], r.list = len(r.list), append(r.list, Field{Name: name, Traits: Traits(traits.Int())})
	}
	for name, declared := range stored.Get("declared").Doc().All() {
		r.list[r.places[name]].Declared = declared.Doc()
	}
	return r
}
