package update

import (
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/document/bson"
)

func TestDescriptionOfManyLongPathsNamesTheTopLevel(t *testing.T) {
	const nameBytes = maxPrefixBytes - 10
	filled := func(v any) bson.Doc {
		return bson.D(strings.Repeat("n", nameBytes), slices.Repeat([]any{v}, bson.MaxDocBytes/nameBytes))
	}
	after := filled(2)
	if got := Describe(filled(1), after).Get("updatedFields"); !bson.Identical(got, bson.Document(after)) {
		t.Errorf("a document of %d bytes is described in %d", len(after), got.Size())
	}
}
