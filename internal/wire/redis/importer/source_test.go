package importer

import (
	"strings"
	"testing"
)

func FuzzParseSource(f *testing.F) {
	f.Add("redis://user:p%40ss@[::1]:6380/3")
	f.Add("redis://secret@host/x")
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := ParseSource(text); err == nil && (!strings.Contains(s.Address, ":") || s.Database < AllDatabases) {
			t.Errorf("%q gives %+v", text, s)
		}
	})
}
