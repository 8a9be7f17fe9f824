// Package calendar is date arithmetic in time zones, as MongoDB does it.
//   - A date is milliseconds since 1970, anywhere in the range of an int64.
//   - The calendar is Gregorian for all time and has a year 0.
//   - Units up to an hour have a fixed length. Days and longer follow the zone's wall clock.
package calendar

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // zones must work on a machine that has no database of them

	"github.com/steledb/stele/internal/model/document/errcode"
)

// Zone is a time zone. The zero Zone is UTC.
type Zone struct{ location *time.Location }

// UTC is the zone of dates that name none.
var UTC Zone

var (
	offsetPattern = regexp.MustCompile(`^([+-])(\d\d)(?::?(\d\d))?$`)
	// namePattern gives each zone one spelling, although a file of zones has many paths.
	namePattern = regexp.MustCompile(`^[A-Z][\w+-]{1,30}(/[A-Z][\w+-]{1,30}){0,2}$`)
	// loaded holds each Zone that was found by name.
	loaded sync.Map
)

// LoadZone returns the zone for an Olson name such as Europe/Oslo, or for an offset written as
// +hh, +hhmm or +hh:mm.
func LoadZone(name string) (Zone, error) {
	if zone, ok := loaded.Load(name); ok {
		return zone.(Zone), nil
	}
	if parts := offsetPattern.FindStringSubmatch(name); parts != nil {
		hours, _ := strconv.Atoi(parts[1] + parts[2])
		minutes, _ := strconv.Atoi(parts[1] + "0" + parts[3])
		return FixedZone(hours*3600 + minutes*60), nil
	}
	if name != "Local" && namePattern.MatchString(name) {
		name = strings.Clone(name)
		if location, err := time.LoadLocation(name); err == nil {
			loaded.Store(name, Zone{location})
			return Zone{location}, nil
		}
	}
	return UTC, errcode.New(40485, "unrecognized time zone identifier: %.100q", name)
}

// FixedZone returns the zone that is always so many seconds ahead of UTC.
func FixedZone(seconds int) Zone {
	if seconds == 0 {
		return UTC
	}
	return Zone{time.FixedZone("", seconds)}
}

// IsUTC reports whether z is UTC, by name or as an offset of zero.
func (z Zone) IsUTC() bool {
	return z.location == nil || z.location == time.UTC
}

// Time returns a date on z's wall clock.
func (z Zone) Time(date int64) time.Time {
	if z.location == nil {
		return time.UnixMilli(date).UTC()
	}
	return time.UnixMilli(date).In(z.location)
}

// offset returns how many seconds z is ahead of UTC, so many seconds after 1970.
func (z Zone) offset(seconds int64) int64 {
	if z.location == nil {
		return 0
	}
	_, offset := time.Unix(seconds, 0).In(z.location).Zone()
	return int64(offset)
}

// Date returns the date at which z's clocks show what wall shows in UTC, and whether there is
// one. A time that the clocks skipped is read with the offset from before they changed.
func (z Zone) Date(wall time.Time) (int64, bool) {
	seconds := wall.Unix()
	guess := z.offset(seconds)
	offset := z.offset(seconds - guess)
	if z.offset(seconds-offset) != offset {
		offset = min(offset, guess)
	}
	instant := time.Unix(seconds-offset, int64(wall.Nanosecond()))
	return instant.UnixMilli(), time.UnixMilli(instant.UnixMilli()).Unix() == instant.Unix()
}

// Midnight returns the start of a day as a wall time. Months and days out of range carry over.
func Midnight(year, month, day int) time.Time {
	return time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
}

// ISOMidnight is [Midnight] for an ISO 8601 week date, in which Monday is day 1.
func ISOMidnight(year, week, day int) time.Time {
	// The 4th of January is always in week 1.
	return Midnight(year, 1, 4-ISOWeekday(Midnight(year, 1, 4))+(week-1)*7+day)
}

// ISOWeekday numbers the days from 1 for Monday to 7 for Sunday.
func ISOWeekday(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 }

// WeekOfYear numbers weeks that start on Sunday. Days before the year's first Sunday are in week 0.
func WeekOfYear(t time.Time) int { return (t.YearDay() + 6 - int(t.Weekday())) / 7 }

// ISOWeek numbers the weeks of an ISO 8601 year from 1.
func ISOWeek(t time.Time) int {
	_, week := t.ISOWeek()
	return week
}

// ISOYear returns the year that t's ISO 8601 week belongs to.
func ISOYear(t time.Time) int {
	year, _ := t.ISOWeek()
	return year
}

// Milliseconds returns the milliseconds within t's second.
func Milliseconds(t time.Time) int { return t.Nanosecond() / int(time.Millisecond) }
