package rows

import (
	"errors"
	"strconv"
	"testing"
	"time"
)

func FuzzFields(f *testing.F) {
	for _, seed := range []string{"-1'234.50", "1.234,5e3", "31/12/2026 3:04 PM", "2026-01-02T03:04:05.678+01:00", "ObjectId(00112233445566778899aabb)", "a:int,b:text"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, decimal := range []byte(".,") {
			if n, ok := ParseNumber(nil, []byte(text), decimal); ok {
				if _, err := strconv.ParseFloat(string(n.Plain), 64); errors.Is(err, strconv.ErrSyntax) {
					t.Errorf("%q is the number %q", text, n.Plain)
				}
			}
		}
		for _, order := range []Order{DayFirst, MonthFirst} {
			if m, ok := ParseTime([]byte(text), order); ok && (m.Time.Location() != time.UTC || m.Scale > 9) {
				t.Errorf("%q is the time %+v", text, m)
			}
		}
		ParseObjectID([]byte(text))
		_, _ = ParseColumns(text)
	})
}
