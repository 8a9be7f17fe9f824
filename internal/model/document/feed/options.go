package feed

import (
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// Options is a parsed $changeStream stage.
type Options struct {
	// DB and Collection narrow the stream. An empty one stands for all.
	DB, Collection string

	resume        *token
	startAt       bson.Value
	after, before string // fullDocument and fullDocumentBeforeChange
	expanded      bool
}

var optionTypes = map[string]bson.Type{
	"resumeAfter": bson.TypeDoc, "startAfter": bson.TypeDoc, "startAtOperationTime": bson.TypeTimestamp,
	"fullDocument": bson.TypeString, "fullDocumentBeforeChange": bson.TypeString,
	"allChangesForCluster": bson.TypeBool, "showExpandedEvents": bson.TypeBool,
}

// ParseOptions checks a $changeStream stage on a collection or, if that is empty, a database.
func ParseOptions(db, collection string, stage bson.Value) (*Options, error) {
	if stage.Type != bson.TypeDoc {
		return nil, errcode.New(6188500, "$changeStream stage expects a document as argument")
	}
	o := &Options{DB: db, Collection: collection, after: "default", before: "off"}
	starts := 0
	for name, v := range stage.Doc().All() {
		switch want, known := optionTypes[name]; {
		case !known:
			return nil, errcode.New(errcode.IDLUnknownField, "BSON field '$changeStream.%.100s' is an unknown field.", name)
		case v.IsNullish() && want != bson.TypeBool:
			continue
		case v.Type != want:
			return nil, errcode.New(errcode.TypeMismatch,
				"BSON field '$changeStream.%s' is the wrong type '%s', expected type '%s'", name, v.Type, want)
		}
		switch name {
		case "resumeAfter", "startAfter":
			t, err := parseToken(v.Doc())
			if err != nil {
				return nil, err
			}
			if t.invalidated && name == "resumeAfter" {
				return nil, errcode.New(errcode.InvalidResumeToken, "'resumeAfter' cannot resume from an invalidate event: use 'startAfter'")
			}
			if o.resume != nil {
				return nil, errcode.New(50865, "Do not specify both 'resumeAfter' and 'startAfter'")
			}
			o.resume = &t
			starts++
		case "startAtOperationTime":
			o.startAt = v
			starts++
		case "fullDocument":
			o.after = v.Text()
		case "fullDocumentBeforeChange":
			o.before = v.Text()
		case "showExpandedEvents":
			o.expanded = v.Bool()
		}
	}
	everything := stage.Doc().Get("allChangesForCluster").Truthy()
	switch {
	case starts > 1:
		return nil, errcode.New(40674, "Only one type of resume option is allowed, but multiple were found.")
	case !slices.Contains([]string{"default", "updateLookup", "whenAvailable", "required"}, o.after):
		return nil, errcode.New(errcode.BadValue, "Enumeration value '%.100s' for field '$changeStream.fullDocument' is not a valid value.", o.after)
	case !slices.Contains([]string{"off", "whenAvailable", "required"}, o.before):
		return nil, errcode.New(errcode.BadValue, "Enumeration value '%.100s' for field '$changeStream.fullDocumentBeforeChange' is not a valid value.", o.before)
	case everything && (db != "admin" || collection != ""):
		return nil, errcode.New(errcode.InvalidOptions, "allChangesForCluster needs { aggregate: 1 } on the admin database")
	case everything:
		o.DB = ""
	case isInternal(db):
		return nil, errcode.New(errcode.InvalidNamespace, "$changeStream may not be opened on the internal %s database", db)
	case isSystem(collection):
		return nil, errcode.New(errcode.InvalidNamespace, "$changeStream may not be opened on the internal %s collection", collection)
	}
	return o, nil
}
