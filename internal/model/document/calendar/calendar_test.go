package calendar

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/steledb/stele/internal/model/document/errcode"
)

// Particular dates are tested against MongoDB's answers in package expr.

func TestTruncateAddAndDiffAgree(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"UTC", "America/New_York", "Europe/Berlin", "-03:30"} {
		zone, err := LoadZone(name)
		if err != nil {
			t.Fatal(err)
		}
		for range 2000 {
			date, unit, bin, day := r.Int64N(2e12), Unit(r.IntN(int(Year)+1)), 1+r.Int64N(5), time.Weekday(r.IntN(7))
			start, _ := Truncate(date, unit, bin, zone, day)
			end, _ := Add(start, unit, bin, zone)
			if length, err := Diff(start, end, unit, zone, day); err != nil || date < start || date >= end || length != bin {
				t.Fatalf("%d in bins of %d %ss in %s: from %d to %d, length %d, %v", date, bin, unit, name, start, end, length, err)
			}
		}
	}
}

func TestOnlyZonesLoad(t *testing.T) {
	for _, name := range []string{"", "Local", "utc", "Europe", "Europe//Oslo", "Europe/../UTC", "+1", "+01:3", "Z"} {
		if _, err := LoadZone(name); errcode.Of(err) != 40485 {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("2021-03-14T02:30:00.5+01:00", ISOFormat)
	f.Add("Sunday, March 14th 2021 4pm EST", "%B %d %Y %z")
	f.Add("2020-W53-7", "%G-W%V-%u")
	f.Fuzz(func(t *testing.T, text, format string) {
		date, err := Parse(text, UTC)
		if err != nil && CheckParseFormat(format) == nil {
			date, err = ParseFormat(format, text, UTC)
		}
		if err != nil {
			return
		}
		if written, err := Format(ISOFormat, date, UTC); err == nil {
			if again, err := ParseFormat(ISOFormat, written, UTC); err != nil || again != date {
				t.Fatalf("%q read as %d, written as %q, read as %d, %v", text, date, written, again, err)
			}
		}
	})
}
