package archivebench

import (
	"bytes"
	"encoding/json"
	"maps"
	"testing"
)

func TestTheAnswersAreThoseOfTheLines(t *testing.T) {
	d := NewDataset(1000)
	var text bytes.Buffer
	if err := Write(&text, 0, d.Records); err != nil {
		t.Fatal(err)
	}
	groups, found := map[string]total{}, map[string]total{}
	for line := range bytes.Lines(text.Bytes()) {
		var r struct {
			N, Amount     int
			Kind, Message string
		}
		if err := json.Unmarshal(line, &r); err != nil || len(line) != recordBytes || len(r.Message) != messageBytes {
			t.Fatalf("%s: %v", line, err)
		}
		groups[r.Kind] = total{groups[r.Kind].count + 1, groups[r.Kind].sum + int64(r.Amount)}
		for _, search := range d.Searches {
			for _, l := range search.lookups {
				if l.holds([]byte(r.Message)) {
					found[l.where] = total{found[l.where].count + 1, found[l.where].sum + int64(r.N)}
				}
			}
		}
	}
	if !maps.Equal(groups, d.groups) {
		t.Errorf("the groups are %v, not %v", groups, d.groups)
	}
	for _, search := range d.Searches {
		for _, l := range search.lookups {
			if l.want.count == 0 || found[l.where] != l.want {
				t.Errorf("%s finds %v, not %v", l.where, found[l.where], l.want)
			}
		}
	}
}
