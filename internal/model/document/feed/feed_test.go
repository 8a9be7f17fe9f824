package feed

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/steledb/stele/internal/model/document/bson"
)

func FuzzToken(f *testing.F) {
	f.Add(token{position: []byte("12345678"), events: 2, invalidated: true}.doc().Get("_data").Text())
	f.Add("82")
	f.Fuzz(func(t *testing.T, text string) {
		if first, err := parseToken(bson.D("_data", text)); err == nil {
			if again, err := parseToken(first.doc()); err != nil || !reflect.DeepEqual(first, again) {
				t.Errorf("%+v comes back as %+v, %v", first, again, err)
			}
		}
	})
}

func FuzzOptions(f *testing.F) {
	f.Add([]byte(bson.D("fullDocument", "updateLookup", "resumeAfter", token{position: []byte("12345678")}.doc())))
	f.Add([]byte(bson.D("startAtOperationTime", bson.Timestamp(1<<32), "allChangesForCluster", true, "showExpandedEvents", true)))
	f.Fuzz(func(t *testing.T, input []byte) {
		if stage, err := bson.Validate(bytes.Clone(input)); err == nil {
			if options, err := ParseOptions("db", "c", bson.Document(stage)); (options == nil) == (err == nil) {
				t.Errorf("%s gives %+v and %v", stage, options, err)
			}
		}
	})
}
