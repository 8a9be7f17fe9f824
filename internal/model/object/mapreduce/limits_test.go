package mapreduce

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/object"
)

func TestCostlyFiltersAreRefused(t *testing.T) {
	similar := `[["similar_to","` + strings.Repeat("a", 4000) + `",1]]`
	for text, refused := range map[string]bool{
		`[["matches","a{1000}"]]`:                               false,
		`[["matches","` + strings.Repeat("a{1000}", 20) + `"]]`: true,
		`[["or",` + similar + `]]`:                              false,
		`[["or"` + strings.Repeat(","+similar, 5) + `]]`:        true,
	} {
		if _, err := parseFilters([]byte(text)); errors.Is(err, object.ErrInvalid) != refused {
			t.Errorf("%.60s gives %v", text, err)
		}
	}
}

// emptyStore maps inputs that have no objects.
type emptyStore struct{ object.Store }

func (emptyStore) Map(_ context.Context, task object.MapTask) ([]object.MapOutput, error) {
	return make([]object.MapOutput, len(task.Inputs)), nil
}

func TestSubstitutesCountAsResults(t *testing.T) {
	text := `{"inputs":[["b","k"]` + strings.Repeat(`,["b","k"]`, batchInputs) + `],"query":[{"map":{"language":"erlang",` +
		`"module":"riak_kv_mapreduce","function":"map_object_value","arg":{"sub":"` + strings.Repeat("x", MaxHeldBytes/batchInputs) + `"}}}]}`
	job, err := Parse(t.Context(), emptyStore{}, []byte(text), func(object.Bucket) error { return nil })
	if err == nil {
		err = job.Run(t.Context(), func(int, [][]byte) error { return nil })
	}
	if !errors.Is(err, errTooMuch) {
		t.Errorf("the job gives %v", err)
	}
}
