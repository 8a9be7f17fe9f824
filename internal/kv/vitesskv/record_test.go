package vitesskv

import (
	"bytes"
	"testing"

	"github.com/steledb/stele/internal/kv"
)

func FuzzUnfold(f *testing.F) {
	f.Add([]byte("\x04tailvalue"))
	f.Add([]byte("\xff\xff"))
	folded := row{key: kv.Key{Bytes: make([]byte, rowKeyBytes)}}
	f.Fuzz(func(t *testing.T, payload []byte) {
		pieces(payload)
		if pair, err := unfold(folded, payload); err == nil && !bytes.HasSuffix(payload, append(pair.Key.Bytes[stemBytes:], pair.Value...)) {
			t.Errorf("%q gives the tail %q and the value %q", payload, pair.Key.Bytes[stemBytes:], pair.Value)
		}
	})
}
