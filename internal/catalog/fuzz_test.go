package catalog

import (
	"bytes"
	"slices"
	"testing"

	"github.com/steledb/stele/internal/kv"
)

func FuzzRecords(f *testing.F) {
	f.Add(encodeRecord([]kv.Space{64, 65}, []byte("{}")))
	f.Add(encodeNews(7, "model", map[Name]*Entry[int]{{"db", "object"}: nil}))
	f.Fuzz(func(t *testing.T, record []byte) {
		if spaces, definition, err := decodeRecord(record); err == nil {
			again, rest, err := decodeRecord(encodeRecord(spaces, definition))
			if err != nil || !slices.Equal(spaces, again) || !bytes.Equal(definition, rest) {
				t.Errorf("%v and %q come back as %v and %q, %v", spaces, definition, again, rest, err)
			}
		}
		if _, keys, err := decodeNews(kv.Item{Value: record, Version: 1}); err == nil && len(keys) > len(record) {
			t.Errorf("%d bytes name %d keys", len(record), len(keys))
		}
	})
}
