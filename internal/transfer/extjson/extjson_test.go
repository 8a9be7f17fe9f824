package extjson

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/document/bson"
)

var asTheDriverReads = []string{
	`{}`, ` { "a" : [ ] , "b" : { } } `, `{"a":[1,[2,{"b":null}],true,false]}`,
	`{"n":[0,-1,2147483647,2147483648,-2147483649,9223372036854775807,-9223372036854775808]}`,
	`{"f":[1.0,-72.637078,-0.5,1e3,-1E-3,2.5e+10,0.1234567890123456789]}`,
	`{"s":"plain text of more than eight bytes, é 中 😀","e":"\"\\\/\b\f\n\r\t\u0000\u00e9\ud83d\ude00","":""}`,
	`{"_id":{"$oid":"5f1d7f3e9c1b2a3d4e5f6a7b"},"d":{"$date":"2024-02-29T12:00:00.123+02:00"},"o":{"$date":{"$numberLong":"-5"}}}`,
	`{"l":{"$numberLong":"1"},"i":{"$numberInt":"2"},"d":{"$numberDouble":"-Infinity"},"m":{"$numberDecimal":"1.10"}}`,
	`{"b":{"$binary":{"base64":"AP8=","subType":"80"}},"r":{"$regularExpression":{"pattern":"a","options":"i"}}}`,
	`{"t":{"$timestamp":{"t":1,"i":2}},"k":[{"$minKey":1},{"$maxKey":1}],"c":{"$code":"f","$scope":{"a":1}}}`,
	`{"ref":{"$ref":"c","$id":1},"price":{"$gt":5}}`,
}

func TestParse(t *testing.T) {
	cases := map[string]string{
		`{"a":123456789012345678901234567890}`: `{"a":{"$numberDecimal":"123456789012345678901234567890"}}`,
		`{"a":-0,"b":-Infinity}`:               `{"a":{"$numberDouble":"-0.0"},"b":{"$numberDouble":"-Infinity"}}`,
	}
	for _, text := range asTheDriverReads {
		cases[text] = text
	}
	for text, same := range cases {
		v, _, err := Parse(nil, []byte(text))
		if want := bson.MustJSON(same); err != nil || !bytes.Equal(v.Doc(), want) {
			t.Errorf("%s gives %v and %v, want %v", text, v, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		`{"a":1,}`: "a name", `{"a":1} x`: "the end of the record", `{"a":00501}`: "starts with a zero", `{"a":1e999}`: "too large",
		`{"a":"b`: "the quote", `{"a":"\ud83d"}`: "surrogate", `{"a\u0000":1}`: "zero byte", "{\"a\":\"\xff\"}": "UTF-8",
		`{"a":{"$oid":"x"}}`: "$oid", `{"a":{"$numberLong":"1","b":2}}`: "$numberLong", `[1,]`: "a value", `{"a":1.}`: "a digit",
		strings.Repeat("7", 35): "34 digits", strings.Repeat("[", 1e5): "deep",
	} {
		if _, _, err := Parse(nil, []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s gives %v, want %q", text, err, want)
		}
	}
}

func TestParsingAllocatesNothing(t *testing.T) {
	text, buffer := []byte(`{"n":-12,"f":1.25,"s":"a\nb","list":[true,null,{"at":{"$date":"2024-01-01T00:00:00Z"}}]}`), make([]byte, 200)
	if n := testing.AllocsPerRun(10, func() { _, buffer, _ = Parse(buffer, text) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range asTheDriverReads {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		v, _, err := Parse(nil, text)
		if err != nil {
			return
		}
		if !json.Valid(text) && !bytes.Contains(text, []byte("NaN")) && !bytes.Contains(text, []byte("Infinity")) {
			t.Fatalf("%q is not JSON, and gives %v", text, v)
		}
		if v.IsContainer() {
			if _, err := bson.Validate(v.Doc()); err != nil {
				t.Fatalf("%q: %v", text, err)
			}
		}
	})
}
