package cell

import (
	"bytes"
	"math"
	"testing"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
)

// A key that the check passes can be taken apart as a reader does.
func FuzzStoredKey(f *testing.F) {
	family := append(appendEscaped(nil, []byte("r\x00w")), newFamilyPrefix("a", 300).encoded...)
	f.Add(appendTail(appendColumn(bytes.Clone(family), []byte("q")), 5, putKind), uint64(tokenOf([]byte("r\x00w"))))
	f.Add(appendTail(append(family, familySection), 5, olderMarker), uint64(tokenOf([]byte("r\x00w"))))
	f.Add(appendTail(append(bytes.Clone(family), columnSection, 0, 0, 1), 5, putKind), uint64(tokenOf([]byte("r\x00w"))))
	table := &Table{lastNumber: math.MaxInt32}
	f.Fuzz(func(t *testing.T, key []byte, token uint64) {
		if table.faultOf(kv.Pair{Key: kv.Key{Token: kv.Token(token), Bytes: key}, Item: kv.Item{Value: make([]byte, len(writer{}.made))}}) != "" {
			return
		}
		column, _, _ := splitTail(key)
		rest := column[keyenc.StringLen(column, 0):]
		rest = rest[familyLen(rest):]
		if !bytes.Equal(rest, []byte{familySection}) && !bytes.Equal(rest, appendColumn(nil, keyenc.String(rest[1:]))) {
			t.Errorf("%x passes, and ends in %x", key, rest)
		}
	})
}
