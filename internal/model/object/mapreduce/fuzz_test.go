package mapreduce

import (
	"testing"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/model/object"
)

func FuzzJob(f *testing.F) {
	for _, inputs := range []string{
		`"b"`, `["t", "b"]`, `[["b", "k"], ["b", "k", {"a": 1}, "t"]]`, `{"bucket": "b", "index": "a_int", "start": 1, "end": 2}`,
		`{"bucket": "b", "key_filters": [["to_lower"], ["eq", "k"]]}`,
	} {
		f.Add(`{"inputs": ` + inputs + `, "query": [{"link": {"tag": "_"}}, ` + script("map", "return []") + `, ` + erlang("sum") + `], "timeout": 5}`)
	}
	engine, err := object.Open(f.Context(), storetest.Open(f), object.Options{Mapper: Map, Periodic: true})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(engine.Close)
	f.Fuzz(func(t *testing.T, text string) {
		job, err := Parse(t.Context(), engine, []byte(text), func(object.Bucket) error { return nil })
		if err == nil && (len(job.phases) > MaxPhases || job.timeout <= 0) {
			t.Errorf("it has %d phases, and %v to run", len(job.phases), job.timeout)
		}
	})
}

func FuzzKeyFilters(f *testing.F) {
	for _, filters := range []string{
		`[["urldecode"], ["to_lower"], ["tokenize", "-", 2], ["string_to_int"], ["between", 12, 13, false]]`,
		`[["or", [["not", [["matches", "\\d$"]]]], [["similar_to", "b+c-123", 2]]]]`, `[["string_to_float"], ["float_to_string"], ["set_member", "1", 2]]`,
	} {
		f.Add(filters, "Ab+c-12")
	}
	f.Fuzz(func(t *testing.T, filters, key string) {
		passes, err := parseFilters([]byte(filters))
		if err != nil || len(key) > object.MaxNameBytes {
			return
		}
		// Its opposite is one level deeper, which may be too deep.
		if opposite, err := parseFilters([]byte(`[["not", ` + filters + `]]`)); err == nil && passes(key) == true && opposite(key) == true {
			t.Errorf("%q passes %s and its opposite", key, filters)
		}
	})
}
