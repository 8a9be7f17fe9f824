package index

import (
	"math"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/collation"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// valueClass is the types that an option may have.
type valueClass struct {
	name   string
	admits func(bson.Value) bool
}

var (
	anything = valueClass{"", func(bson.Value) bool { return true }}
	aNumber  = valueClass{"a number", bson.Value.IsNumber}
	aString  = valueClass{"a string", func(v bson.Value) bool { return v.Type == bson.TypeString }}
	anObject = valueClass{"an object", func(v bson.Value) bool { return v.Type == bson.TypeDoc }}
	aBool    = valueClass{"a bool", func(v bson.Value) bool { return v.Type == bson.TypeBool }}
	aFlag    = valueClass{"a bool or a number", func(v bson.Value) bool { return v.Type == bson.TypeBool || v.IsNumber() }}
	aWeights = valueClass{"an object", func(v bson.Value) bool { return v.IsContainer() || v.Type == bson.TypeString }}
)

type option struct {
	name  string
	class valueClass
	// show returns the value that is kept, which may be missing. Nil keeps what was given.
	show func(bson.Value) bson.Value
	// only, if set, is the one kind of index that keeps the option.
	only Kind
	onID bool // the _id index accepts it
}

// options lists the fields of a specification, in the order that listIndexes shows them.
var options = []option{
	{name: "v", class: aNumber, show: asInt, onID: true},
	{name: "key", class: anObject, onID: true},
	{name: "name", class: aString, onID: true},
	{name: "ns", class: anything, show: drop, onID: true},
	{name: "background", class: aFlag, show: asBool},
	{name: "unique", class: aFlag, show: ifTrue},
	{name: "hidden", class: aBool, show: ifTrue},
	{name: "partialFilterExpression", class: anObject},
	{name: "sparse", class: aFlag, show: asBool},
	{name: "expireAfterSeconds", class: anything, show: asInt},
	{name: "storageEngine", class: anything},
	{name: "weights", class: aWeights},
	{name: "default_language", class: aString},
	{name: "language_override", class: aString},
	{name: "textIndexVersion", class: aNumber, show: asInt, only: Text},
	{name: "packed", class: aFlag, show: ifTrue},
	{name: "2dsphereIndexVersion", class: aNumber, show: asInt, only: "2dsphere"},
	{name: "bits", class: aNumber, show: asInt, only: "2d"},
	{name: "min", class: aNumber, show: asDouble, only: "2d"},
	{name: "max", class: aNumber, show: asDouble, only: "2d"},
	{name: "bucketSize", class: aNumber, show: asDouble},
	{name: "collation", class: anObject, onID: true},
	{name: "wildcardProjection", class: anObject},
	{name: "coarsestIndexedLevel", class: aNumber, show: asInt},
	{name: "finestIndexedLevel", class: aNumber, show: asInt},
	{name: "dropDups", class: aFlag, show: drop},
	{name: "prepareUnique", class: aFlag, show: ifTrue},
	{name: "clustered", class: aFlag, show: ifTrue},
}

func asInt(v bson.Value) bson.Value    { return bson.Int(v.AsInt()) }
func asDouble(v bson.Value) bson.Value { return bson.Double(v.AsDouble()) }
func asBool(v bson.Value) bson.Value   { return bson.Bool(v.Truthy()) }
func drop(bson.Value) bson.Value       { return bson.Missing }

func ifTrue(v bson.Value) bson.Value {
	if v.Truthy() {
		return bson.Bool(true)
	}
	return bson.Missing
}

// draft is a specification while it is being checked.
type draft struct {
	values    map[string]bson.Value
	fields    []Field
	kind      Kind
	inherited *collation.Collation
	collation *collation.Collation
}

func (d *draft) has(name string) bool { return !d.values[name].IsMissing() }

func (d *draft) setDefault(name string, v bson.Value) {
	if !d.has(name) {
		d.values[name] = v
	}
}

// Normalize checks one entry of createIndexes, and returns it as listIndexes shows it.
// An index that names no collation takes the inherited one, which is its collection's.
func Normalize(spec bson.Doc, inherited *collation.Collation, ignoreUnknown bool) (bson.Doc, error) {
	d := &draft{values: map[string]bson.Value{}, inherited: inherited}
	if err := d.read(spec, ignoreUnknown); err != nil {
		return nil, err
	}
	for _, check := range []func(*draft) error{
		checkKey, checkVersion, checkCollation, checkID, checkName, checkExpiry, checkPartial, checkStorage, checkKind, checkPacked,
	} {
		if err := check(d); err != nil {
			return nil, err
		}
	}
	b := bson.NewBuilder(nil)
	for _, o := range options {
		v := d.values[o.name]
		if v.IsMissing() || o.only != Ordered && o.only != d.kind {
			continue
		}
		if o.show != nil {
			v = o.show(v)
		}
		b.Add(o.name, v)
	}
	return b.Doc(), nil
}

func (d *draft) read(spec bson.Doc, ignoreUnknown bool) error {
	for name, v := range spec.All() {
		at := slices.IndexFunc(options, func(o option) bool { return o.name == name })
		switch {
		case at < 0 && ignoreUnknown:
		case at < 0:
			return errcode.New(errcode.InvalidIndexSpecificationOption,
				"The field '%s' is not valid for an index specification. Specification: %s", name, spec)
		case !options[at].class.admits(v):
			return errcode.New(errcode.TypeMismatch, "The field '%s' must be %s, but got %s", name, options[at].class.name, v.Type)
		default:
			d.values[name] = v
		}
	}
	for _, name := range []string{"key", "name"} {
		if !d.has(name) {
			return errcode.New(errcode.FailedToParse, "an index specification needs the field '%s'", name)
		}
	}
	return nil
}

func checkKey(d *draft) (err error) {
	if d.fields, d.kind, err = parseKey(d.values["key"].Doc()); err != nil {
		return err
	}
	for i, f := range d.fields {
		if slices.ContainsFunc(d.fields[:i], func(g Field) bool { return g.Path == f.Path }) {
			return errcode.New(errcode.BadValue, "the key pattern names the field '%s' more than once", f.Path)
		}
	}
	return nil
}

func checkVersion(d *draft) error {
	d.setDefault("v", bson.Int32(2))
	version, exact := d.values["v"].ExactInt()
	switch {
	case !exact || version != int64(int32(version)):
		return errcode.New(errcode.BadValue, "an index version must be a 32-bit integer, not %s", d.values["v"])
	case version != 1 && version != 2:
		return cannotCreate("cannot create an index with v=%d", version)
	case version == 1 && d.kind == Wildcard:
		return cannotCreate("a wildcard index cannot have v=1")
	}
	return nil
}

func checkCollation(d *draft) (err error) {
	d.collation = d.inherited
	if given := d.values["collation"]; !given.IsMissing() {
		if given.Doc().IsEmpty() {
			return errcode.New(errcode.BadValue, "The field 'collation' cannot be an empty object.")
		}
		if d.collation, err = collation.Parse(given.Doc()); err != nil {
			return err
		}
	}
	d.values["collation"] = bson.Of(d.collation.Spec())
	switch {
	case d.collation == nil:
	case d.values["v"].AsInt() == 1:
		return cannotCreate("an index with v=1 cannot have a collation")
	case !kinds[d.kind].collates:
		return cannotCreate("Index type '%s' does not support collation: %s", d.kind, d.collation.Spec())
	}
	return nil
}

func (d *draft) isID() bool {
	return len(d.fields) == 1 && d.fields[0].Path == "_id" && d.kind == Ordered
}

func checkID(d *draft) error {
	if !d.isID() {
		return nil
	}
	for _, o := range options {
		if d.has(o.name) && !o.onID {
			return errcode.New(errcode.InvalidIndexSpecificationOption,
				"The field '%s' is not valid for an _id index specification.", o.name)
		}
	}
	if _, direction := d.values["key"].Doc().First(); direction.AsDouble() != 1 {
		return errcode.New(errcode.BadValue, "the key of an _id index must be {_id: 1}, not %s", d.values["key"])
	}
	if !collation.Equal(d.collation, d.inherited) {
		return errcode.New(errcode.BadValue, "The _id index must have the same collation as the collection.")
	}
	d.values["name"] = bson.String(IDName)
	return nil
}

func checkName(d *draft) error {
	switch name := d.values["name"].Text(); {
	case name == "" || strings.Contains(name, "\x00"):
		return cannotCreate("an index name cannot be empty or hold a zero byte")
	case name == "*" || name == IDName && !d.isID():
		return errcode.New(errcode.BadValue, "The index name '%s' is reserved.", name)
	}
	return nil
}

func checkExpiry(d *draft) error {
	switch v := d.values["expireAfterSeconds"]; {
	case v.IsMissing():
	case !v.IsNumber() || v.IsNaN() || v.AsInt() < 0 || v.AsInt() > math.MaxInt32:
		return cannotCreate("TTL index 'expireAfterSeconds' option must be a number from 0 to %d, not %s", math.MaxInt32, v)
	case len(d.fields) > 1:
		return cannotCreate("TTL indexes are single-field indexes, compound indexes do not support TTL")
	}
	return nil
}

// checkStorage accepts WiredTiger's settings, which dumps carry and which change no result.
func checkStorage(d *draft) error {
	switch {
	case d.values["prepareUnique"].Truthy() && d.values["unique"].Truthy():
		return cannotCreate("an index cannot have both 'unique' and 'prepareUnique'")
	case d.values["prepareUnique"].Truthy():
		return errcode.Unsupported("the index option prepareUnique")
	case d.values["clustered"].Truthy():
		return errcode.New(6243700, "a clustered index can only be made when its collection is created")
	case !d.has("storageEngine"):
		return nil
	case d.values["storageEngine"].Type != bson.TypeDoc:
		return cannotCreate("the index option 'storageEngine' must be an object")
	case d.values["storageEngine"].Doc().IsEmpty():
		return cannotCreate("the index option 'storageEngine' cannot be empty")
	}
	for engine, settings := range d.values["storageEngine"].Doc().All() {
		if settings.Type != bson.TypeDoc {
			return errcode.New(errcode.BadValue, "'storageEngine.%s' must be an object", engine)
		}
		if engine != "wiredTiger" {
			return errcode.New(errcode.InvalidOptions, "%s is not a known storage engine", engine)
		}
	}
	return nil
}

func checkKind(d *draft) error {
	if d.has("weights") && d.kind != Text {
		return cannotCreate("the field 'weights' is only allowed in text indexes")
	}
	if d.has("wildcardProjection") && d.kind != Wildcard {
		return errcode.New(errcode.BadValue, "The field 'wildcardProjection' is only allowed in 'wildcard' indexes")
	}
	if normalize := kinds[d.kind].normalize; normalize != nil {
		return normalize(d)
	}
	return nil
}

// fieldsOfKind returns the positions of the fields of one kind.
func fieldsOfKind(fields []Field, k Kind) []int {
	var positions []int
	for i, f := range fields {
		if f.Kind == k {
			positions = append(positions, i)
		}
	}
	return positions
}
