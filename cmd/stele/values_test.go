package main

import (
	"testing"

	"github.com/steledb/stele/internal/transfer/client"
)

func FuzzFlagValues(f *testing.F) {
	for _, seed := range []string{"1.5GiB", "1e9", "http=7071,3307", "mongo_db.`a.b`"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var size byteSize
		if size.Set(text) == nil && (size < 1 || size > maxSizeBytes) {
			t.Errorf("%q is the size %d", text, size)
		}
		if ports := (clientPorts{}); ports.Set(text) == nil && len(ports) == 0 {
			t.Errorf("%q names no port", text)
		}
		if name, err := client.ParseName(text); err == nil && (name.Database == "" || name.Table == "") {
			t.Errorf("%q is the name %+v", text, name)
		}
	})
}
