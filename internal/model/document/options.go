package document

import (
	"math"
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/collation"
	"github.com/steledb/stele/internal/model/document/errcode"
)

const maxCappedBytes = 1 << 50

// checkOptions checks create's options, whose types are known to be right, and returns them
// in the form and order that listCollections shows.
func (op *Op) checkOptions(ns Namespace, options bson.Doc) (bson.Doc, error) {
	order, err := collation.Parse(docOf(options.Get("collation")))
	if err != nil {
		return nil, err
	}
	b := bson.NewBuilder(nil)
	if err := addCappedOptions(&b, options); err != nil {
		return nil, err
	}
	if err := op.checkValidation(ns, options, order.Collator()); err != nil {
		return nil, err
	}
	for _, name := range []string{"storageEngine", "indexOptionDefaults", "validator"} {
		if v := options.Get(name); !docOf(v).IsEmpty() {
			b.Add(name, v)
		}
	}
	b.Add("validationLevel", options.Get("validationLevel"))
	b.Add("validationAction", options.Get("validationAction"))
	if options.Lookup("changeStreamPreAndPostImages.enabled").Truthy() {
		b.Add("changeStreamPreAndPostImages", bson.Document(bson.D("enabled", true)))
	}
	retention, err := checkRetention(options.Get("retention"), options.Get("capped").Truthy())
	if err != nil {
		return nil, err
	}
	b.Add("retention", retention)
	if err := addClusteredOptions(&b, options); err != nil {
		return nil, err
	}
	if err := checkIDIndex(docOf(options.Get("idIndex")), order); err != nil {
		return nil, err
	}
	if err := op.addViewOptions(&b, ns, options); err != nil {
		return nil, err
	}
	b.Add("collation", bson.Of(order.Spec()))
	return b.Doc(), nil
}

func addCappedOptions(b *bson.Builder, options bson.Doc) error {
	size, limit := options.Get("size"), options.Get("max")
	capped := options.Get("capped").Truthy()
	if !size.IsMissing() {
		if err := checkCappedSize(size.AsInt()); err != nil {
			return err
		}
	}
	if err := checkCappedMax(limit.AsInt()); err != nil {
		return err
	}
	switch {
	case !capped && (!size.IsMissing() || !limit.IsMissing()):
		return errcode.New(errcode.InvalidOptions, "the 'capped' field needs to be true when either the 'size' or 'max' fields are present")
	case !capped:
		return nil
	case size.IsMissing():
		return errcode.New(errcode.InvalidOptions, "the 'size' field is required when 'capped' is true")
	}
	b.Add("capped", bson.Bool(true))
	b.Add("size", bson.Int(size.AsInt()))
	if !limit.IsMissing() {
		b.Add("max", cappedMax(limit.AsInt()))
	}
	return nil
}

func checkCappedSize(size int64) error {
	if size < 1 || size > maxCappedBytes {
		return errcode.New(errcode.BadValue, "a capped collection's size must be from 1 byte to 1 PB, not %d", size)
	}
	return nil
}

func checkCappedMax(docs int64) error {
	if docs > math.MaxInt32 {
		return errcode.New(errcode.BadValue, "a capped collection's max must be below 2^31, not %d", docs)
	}
	return nil
}

// cappedMax is how a limit on documents is shown: none is the largest int.
func cappedMax(docs int64) bson.Value {
	if docs <= 0 {
		docs = math.MaxInt32
	}
	return bson.Int(docs)
}

func (op *Op) checkValidation(ns Namespace, options bson.Doc, collator bson.Collator) error {
	for name, allowed := range map[string][]string{
		"validationLevel":  {"off", "strict", "moderate"},
		"validationAction": {"error", "warn"},
	} {
		if v := options.Get(name); !v.IsMissing() && !slices.Contains(allowed, v.Text()) {
			return errcode.New(errcode.BadValue, "Enumeration value %s for field '%s' is not a valid value.", v, name)
		}
	}
	validator := docOf(options.Get("validator"))
	if validator.IsEmpty() {
		return nil
	}
	if ns.IsSystem() || ns.DB == "admin" || ns.DB == "local" || ns.DB == "config" {
		return errcode.New(errcode.InvalidOptions, "Document validators are not allowed on %s", ns)
	}
	_, err := op.compileValidator(validator, collator)
	return err
}

// addClusteredOptions accepts clusteredIndex as it stands: every collection lies in _id order.
func addClusteredOptions(b *bson.Builder, options bson.Doc) error {
	clustered := options.Get("clusteredIndex")
	if clustered.Type != bson.TypeDoc {
		switch {
		case clustered.Truthy():
			return errcode.New(5979703, "clusteredIndex must be an object with a key and unique: true")
		case !options.Get("expireAfterSeconds").IsMissing():
			return errcode.New(errcode.InvalidOptions, "'expireAfterSeconds' is only supported on time-series or clustered collections")
		}
		return nil
	}
	spec := clustered.Doc()
	for name, v := range spec.All() {
		switch {
		case name == "key" && v.Type == bson.TypeDoc, name == "name" && v.Type == bson.TypeString:
		case name == "unique" && (v.IsNumber() || v.Type == bson.TypeBool), name == "v" && v.IsNumber():
		case name == "key" || name == "name" || name == "unique" || name == "v":
			return errcode.New(errcode.TypeMismatch, "BSON field 'create.clusteredIndex.%s' is the wrong type '%s'", name, v.Type)
		default:
			return errcode.New(errcode.IDLUnknownField, "BSON field 'create.clusteredIndex.%.100s' is an unknown field.", name)
		}
	}
	switch version := spec.Get("v"); {
	case spec.Get("key").IsMissing() || spec.Get("unique").IsMissing():
		return errcode.New(errcode.IDLFailedToParse, "clusteredIndex needs the fields 'key' and 'unique'")
	case !isIDKey(spec.Get("key").Doc()):
		return errcode.New(errcode.InvalidIndexSpecificationOption, "The clusteredIndex option is only supported for key: {_id: 1}")
	case !spec.Get("unique").Truthy():
		return errcode.New(5979700, "The clusteredIndex option requires unique: true")
	case !version.IsMissing() && version.AsInt() != 2:
		return errcode.New(5979704, "Invalid clusteredIndex version %s", version)
	case options.Get("capped").Truthy() || !options.Get("idIndex").IsMissing():
		return errcode.New(errcode.InvalidOptions, "a clustered collection can have neither 'capped' nor 'idIndex'")
	case !options.Get("expireAfterSeconds").IsMissing():
		return errcode.Unsupported("expireAfterSeconds on a clustered collection")
	}
	name := spec.Get("name")
	if name.IsMissing() {
		name = bson.String(idIndexName)
	}
	b.Add("clusteredIndex", bson.Document(bson.D("v", 2, "key", bson.D("_id", 1), "name", name, "unique", true)))
	return nil
}

func isIDKey(key bson.Doc) bool {
	return bson.Compare(bson.Document(key), bson.Document(bson.D("_id", 1)), nil) == 0
}

// checkIDIndex checks a request for the index that every collection already has.
func checkIDIndex(spec bson.Doc, order *collation.Collation) error {
	if spec == nil {
		return nil
	}
	if spec.Get("key").IsMissing() || spec.Get("name").IsMissing() {
		return errcode.New(errcode.FailedToParse, "an index specification needs the fields 'key' and 'name'")
	}
	for name, v := range spec.All() {
		switch name {
		case "key":
			if v.Type != bson.TypeDoc {
				return errcode.New(errcode.TypeMismatch, "The field 'key' must be an object, but got %s", v.Type)
			}
			if !isIDKey(docOf(v)) {
				return errcode.New(errcode.BadValue, "The field 'key' for an _id index must be {_id: 1}, but got %s", v)
			}
		case "collation":
			own, err := collation.Parse(docOf(v))
			if err != nil {
				return err
			}
			if !collation.Equal(own, order) {
				return errcode.New(errcode.BadValue, "The _id index must have the same collation as the collection")
			}
		case "name", "v":
			if name == "name" && v.Type != bson.TypeString || name == "v" && !v.IsNumber() {
				return errcode.New(errcode.TypeMismatch, "The field '%s' of an index cannot be of type %s", name, v.Type)
			}
		case "ns":
		default:
			return errcode.New(errcode.InvalidIndexSpecificationOption, "The field '%.100s' is not valid for an _id index specification.", name)
		}
	}
	return nil
}

func (op *Op) addViewOptions(b *bson.Builder, ns Namespace, options bson.Doc) error {
	on, stages := options.Get("viewOn"), options.Get("pipeline")
	if on.IsMissing() {
		if !stages.IsMissing() {
			return errcode.New(errcode.InvalidOptions, "'pipeline' requires 'viewOn' to also be specified")
		}
		return nil
	}
	if on.Text() == "" {
		return errcode.New(errcode.BadValue, "'viewOn' cannot be empty")
	}
	for _, name := range []string{"idIndex", "clusteredIndex", "changeStreamPreAndPostImages", "retention"} {
		if !options.Get(name).IsMissing() {
			return errcode.New(errcode.InvalidOptions, "option not supported on a view: %s", name)
		}
	}
	if op.txn != nil {
		return errcode.New(errcode.OperationNotSupportedInTransaction, "Cannot create a view in a multi-document transaction")
	}
	if stages.IsMissing() {
		stages = bson.ArrayOf()
	}
	*b = bson.NewBuilder(nil) // MongoDB keeps no other option of a view but its collation
	b.Add("viewOn", on)
	b.Add("pipeline", stages)
	return op.checkView(ns, Namespace{ns.DB, on.Text()}, stages.Doc(), docOf(options.Get("collation")))
}
