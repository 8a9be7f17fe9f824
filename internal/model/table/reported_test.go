package table

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/table/cqlerr"
)

// TestReportedFaults runs cases that restate faults reported against other compatible servers.
// Each names its report. Its answers come from that report and from Cassandra's documentation.
func TestReportedFaults(t *testing.T) {
	file, err := os.ReadFile("testdata/reported.jsonl")
	must(t, err)
	type answer struct {
		Rows  [][]any
		Error string
	}
	for line := range strings.Lines(string(file)) {
		var test struct {
			Name  string
			Steps []struct {
				Run  string
				Want answer
			}
		}
		must(t, json.Unmarshal([]byte(line), &test))
		t.Run(test.Name, func(t *testing.T) {
			f := newFixture(t)
			for _, step := range test.Steps {
				var got answer
				lines, err := f.query(step.Run, 0)
				if err != nil {
					got.Error = errorClasses[cqlerr.CodeOf(err)]
				}
				for _, line := range lines {
					var row []any
					must(t, json.Unmarshal([]byte("["+strings.ReplaceAll(line, " | ", ",")+"]"), &row))
					got.Rows = append(got.Rows, row)
				}
				if got.Error != step.Want.Error || len(got.Rows)+len(step.Want.Rows) > 0 && !reflect.DeepEqual(got.Rows, step.Want.Rows) {
					t.Fatalf("%s\n got %v (%v)\nwant %v", step.Run, got, err, step.Want)
				}
			}
		})
	}
}
