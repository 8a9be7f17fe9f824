package calendar

import (
	"strings"
	"time"

	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/number"
)

// Unit is a unit of time.
type Unit int

// The units, from shortest to longest.
const (
	Millisecond Unit = iota
	Second
	Minute
	Hour
	Day
	Week
	Month
	Quarter
	Year
)

const (
	dayMillis = 24 * 60 * 60 * 1000
	// spanDays is how many days lie between the first date and the last.
	spanDays  = 1<<64/dayMillis + 1
	spanYears = spanDays/365 + 1
	// originYear is the year from whose start Truncate counts its bins.
	originYear = 2000
)

// units gives each unit's length in milliseconds or in months, and the most that can be added.
var units = [...]struct {
	name                 string
	millis, months, most int64
}{
	Millisecond: {"millisecond", 1, 0, 0},
	Second:      {"second", 1000, 0, spanDays * 24 * 60 * 60},
	Minute:      {"minute", 60 * 1000, 0, spanDays * 24 * 60},
	Hour:        {"hour", 60 * 60 * 1000, 0, spanDays * 24},
	Day:         {"day", dayMillis, 0, spanDays},
	Week:        {"week", 7 * dayMillis, 0, spanDays / 7},
	Month:       {"month", 0, 1, spanYears * 12},
	Quarter:     {"quarter", 0, 3, spanYears * 4},
	Year:        {"year", 0, 12, spanYears},
}

// ParseUnit returns the unit called name, such as "day".
func ParseUnit(name string) (Unit, error) {
	for u := range units {
		if units[u].name == name {
			return Unit(u), nil
		}
	}
	return 0, errcode.New(errcode.FailedToParse, "unknown time unit value: %.100s", name)
}

func (u Unit) String() string { return units[u].name }

// Millis returns the unit's length in UTC, or 0 for a month and longer, which have none.
func (u Unit) Millis() int64 { return units[u].millis }

// ParseWeekday returns the day with an English name, whole or in three letters, in any case.
func ParseWeekday(name string) (time.Weekday, bool) {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if strings.EqualFold(name, day.String()) || strings.EqualFold(name, day.String()[:3]) {
			return day, true
		}
	}
	return 0, false
}

// Add moves a date by an amount of units. Past the end of a shorter month it stops at the last day.
func Add(date int64, unit Unit, amount int64, zone Zone) (int64, error) {
	u := units[unit]
	if unit != Millisecond && (amount >= u.most || amount <= -u.most) {
		return 0, errcode.New(5976500, "%d is too many %ss to add to a date", amount, unit)
	}
	var moved int64
	var ok bool
	if unit < Day {
		// The date is split so that an amount larger than an int64 of milliseconds can cancel it.
		whole, rest := date/u.millis, date%u.millis
		sum := whole + amount
		moved, ok = number.MultiplyInt(sum, u.millis)
		ok = ok && (sum > whole) == (amount > 0) && (moved+rest > moved) == (rest > 0)
		moved += rest
	} else {
		t := zone.Time(date)
		year, month, day := t.Date()
		if u.months > 0 {
			month += time.Month(amount * u.months)
			day = min(day, Midnight(year, int(month)+1, 0).Day())
		} else {
			day += int(amount * (u.millis / dayMillis))
		}
		moved, ok = zone.Date(time.Date(year, month, day, t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), time.UTC))
	}
	if !ok {
		return 0, errcode.New(5166406, "adding %d %ss overflows the date", amount, unit)
	}
	return moved, nil
}

// Diff counts the boundaries between units that are crossed on the way from start to end.
func Diff(start, end int64, unit Unit, zone Zone, weekStart time.Weekday) (int64, error) {
	switch unit {
	case Millisecond:
		if (end-start < end) != (start > 0) {
			return 0, errcode.New(5166308, "the difference between the dates overflows a long")
		}
		return end - start, nil
	case Second:
		return floorDiv(end, 1000) - floorDiv(start, 1000), nil
	case Minute, Hour:
		// Boundaries are those of the wall clock, less the ones that it gained by being changed.
		length := unit.Millis() / 1000
		from, to := floorDiv(start, 1000), floorDiv(end, 1000)
		fromOffset, toOffset := zone.offset(from), zone.offset(to)
		return floorDiv(to+toOffset, length) - floorDiv(from+fromOffset, length) + (fromOffset-toOffset)/length, nil
	}
	return ordinal(zone.Time(end), unit, weekStart) - ordinal(zone.Time(start), unit, weekStart), nil
}

// ordinal numbers the days, weeks, months, quarters or years, with 0 for the first that starts
// in the origin year.
func ordinal(t time.Time, unit Unit, weekStart time.Weekday) int64 {
	year, month, day := t.Date()
	if months := units[unit].months; months > 0 {
		return floorDiv(int64(year-originYear)*12+int64(month)-1, months)
	}
	seconds := Midnight(year, int(month), day).Unix() - startOf(0, unit, weekStart).Unix()
	return floorDiv(seconds, unit.Millis()/1000)
}

// startOf is the inverse of ordinal. It returns a wall time.
func startOf(n int64, unit Unit, weekStart time.Weekday) time.Time {
	switch unit {
	case Day:
		return Midnight(originYear, 1, 1+int(n))
	case Week:
		wait := (weekStart - Midnight(originYear, 1, 1).Weekday() + 7) % 7
		return Midnight(originYear, 1, 1+int(wait)+7*int(n))
	}
	return Midnight(originYear, 1+int(n*units[unit].months), 1)
}

// Truncate returns the start of the bin that holds a date. Bins are binSize units long, which
// must be positive, and are counted from the start of the year 2000 in the zone.
func Truncate(date int64, unit Unit, binSize int64, zone Zone, weekStart time.Weekday) (int64, error) {
	if unit < Day {
		return truncateFixed(date, unit, binSize, zone)
	}
	const maxBinSize = 100_000_000_000
	if binSize > maxBinSize {
		return 0, errcode.New(5439006, "a bin of %d %ss is too large", binSize, unit)
	}
	n := floorDiv(ordinal(zone.Time(date), unit, weekStart), binSize) * binSize
	if n <= -units[unit].most {
		return 0, errcode.New(5976500, "a bin of %d %ss is longer than all time", binSize, unit)
	}
	start, ok := zone.Date(startOf(n, unit, weekStart))
	if !ok {
		return 0, errcode.New(5166406, "the bin starts before the earliest date")
	}
	return start, nil
}

func truncateFixed(date int64, unit Unit, binSize int64, zone Zone) (int64, error) {
	length, ok := number.MultiplyInt(binSize, unit.Millis())
	if !ok {
		return 0, errcode.New(5439002, "a bin of %d %ss is too large", binSize, unit)
	}
	origin, _ := zone.Date(Midnight(originYear, 1, 1))
	distance := date - origin
	if distance > date {
		return 0, errcode.New(5439000, "the date is too early to truncate")
	}
	into := distance % length
	if into < 0 {
		into += length
	}
	if date-into > date {
		return 0, errcode.New(5439001, "the bin starts before the earliest date")
	}
	return date - into, nil
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}
