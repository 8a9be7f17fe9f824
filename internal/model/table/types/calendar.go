package types

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a literal means the same on every machine

	"github.com/steledb/stele/internal/model/table/cqlerr"
)

// MillisPerDay is the length of a day. Days are those of UTC, in the Gregorian calendar.
const MillisPerDay = 86_400_000

const datePattern = `^(\d{4}|-\d{4,9}|\+\d{5,9})-(\d\d)-(\d\d)`

var (
	dateForm      = regexp.MustCompile(datePattern + `$`)
	timestampForm = regexp.MustCompile(datePattern + `(?:[T ](\d\d?):(\d\d?)(?::(\d\d?)(?:\.(\d{0,9}))?)?)? ?([-+A-Z][-+:/\w]{0,40})?$`)
	timeForm      = regexp.MustCompile(`^(\d{1,9}):(\d{1,9}):(\d{1,9})(?:\.(\d{1,9}))?$`)
	offsetForm    = regexp.MustCompile(`^(?:(?:GMT|UTC|UT)([-+])(\d\d):(\d\d)|([-+])(\d\d)(?::?(\d\d))?)$`)
)

// zoneNames are the abbreviations that Java reads as a region, whose summer time then applies.
var zoneNames = map[string]string{
	"Z": "UTC", "UT": "UTC", "": "UTC",
	"PST": "America/Los_Angeles", "PDT": "America/Los_Angeles", "MST": "America/Denver", "MDT": "America/Denver",
	"CST": "America/Chicago", "CDT": "America/Chicago", "EST": "America/New_York", "EDT": "America/New_York",
	"CEST": "Europe/Paris", "EEST": "Europe/Bucharest", "BST": "Europe/London", "JST": "Asia/Tokyo",
}

// number reads digits that a pattern has matched, or 0 if there are none.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func nanosOf(fraction string) int { return number((fraction + "000000000")[:9]) }

func isInteger(s string) bool {
	s = strings.TrimPrefix(s, "-")
	return s != "" && strings.Trim(s, "0123456789") == ""
}

// DaysIn returns the number of days in a month.
func DaysIn(year int, month time.Month) int {
	return time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

func parseZone(name string) *time.Location {
	if m := offsetForm.FindStringSubmatch(name); m != nil {
		hours, minutes := number(m[2]+m[5]), number(m[3]+m[6])
		if minutes > 59 || hours*60+minutes > 18*60 {
			return nil
		}
		return time.FixedZone("", number(m[1]+m[4]+"60")*(hours*60+minutes))
	}
	zone, err := time.LoadLocation(cmp.Or(zoneNames[name], name))
	if err != nil || zone == time.Local {
		return nil
	}
	return zone
}

// parseTimestamp takes a time with no zone as UTC. Like Java, it reads February 30 as the month's last day.
func parseTimestamp(s string) ([]byte, error) {
	if isInteger(s) {
		n, err := strconv.ParseInt(s, 10, 64)
		if err != nil {
			return nil, cqlerr.Invalid("Unable to make long (for date) from: '%.200s'", s)
		}
		return BigintValue(n), nil
	}
	if m := timestampForm.FindStringSubmatch(s); m != nil {
		year, month, day := number(m[1]), time.Month(number(m[2])), number(m[3])
		hour, minute, second, nanos := number(m[4]), number(m[5]), number(m[6]), nanosOf(m[7])
		validDate := month >= 1 && month <= 12 && day >= 1 && day <= 31 && max(year, -year) < 292_000_000
		validTime := hour < 24 && minute < 60 && second < 60 || hour == 24 && minute+second+nanos == 0
		if zone := parseZone(m[8]); zone != nil && validDate && validTime {
			return BigintValue(time.Date(year, month, min(day, DaysIn(year, month)), hour, minute, second, nanos, zone).UnixMilli()), nil
		}
	}
	return nil, cqlerr.Invalid("Unable to parse a date/time from '%.200s'", s)
}

func parseDate(s string) ([]byte, error) {
	if isInteger(s) {
		n, err := strconv.ParseUint(s, 10, 32)
		if err != nil {
			return nil, cqlerr.Invalid("Unable to make unsigned int (for date) from: '%.200s'", s)
		}
		return IntValue(int32(n)), nil
	}
	if m := dateForm.FindStringSubmatch(s); m != nil {
		month, day := time.Month(number(m[2])), number(m[3])
		if t := time.Date(number(m[1]), month, day, 0, 0, 0, 0, time.UTC); t.Month() == month && t.Day() == day {
			switch days := t.Unix() / (MillisPerDay / 1000); {
			case days < math.MinInt32:
				return nil, cqlerr.Invalid("Input date %s is less than min supported date -5877641-06-23", s)
			case days > math.MaxInt32:
				return nil, cqlerr.Invalid("Input date %s is greater than max supported date +5881580-07-11", s)
			default:
				return DateValue(int32(days)), nil
			}
		}
	}
	return nil, cqlerr.Invalid("Unable to coerce '%.200s' to a formatted date (long)", s)
}

func parseTime(s string) ([]byte, error) {
	if isInteger(s) {
		n, err := strconv.ParseInt(s, 10, 64)
		if err != nil || n < 0 || n >= int64(24*time.Hour) {
			return nil, cqlerr.Invalid("Unable to make long (for time) from: '%.200s'", s)
		}
		return BigintValue(n), nil
	}
	if m := timeForm.FindStringSubmatch(strings.TrimSpace(s)); m != nil {
		if hour, minute, second := number(m[1]), number(m[2]), number(m[3]); hour < 24 && minute < 60 && second < 60 {
			return BigintValue(int64(hour*3600+minute*60+second)*1e9 + int64(nanosOf(m[4]))), nil
		}
	}
	return nil, cqlerr.Invalid("(TimeType) Unable to coerce '%.200s' to a formatted time (long)", s)
}

func appendDate(dst []byte, year int, t time.Time) []byte {
	switch {
	case year < 0:
		dst, year = append(dst, '-'), -year
	case year > 9999:
		dst = append(dst, '+')
	}
	return t.AppendFormat(fmt.Appendf(dst, "%04d", year), "-01-02")
}

// appendTimestamp writes the year of the era, as Cassandra does: 1 BC is year 1.
func appendTimestamp(dst []byte, millis int64, separator byte) []byte {
	t := time.UnixMilli(millis).UTC()
	dst = appendDate(dst, max(t.Year(), 1-t.Year()), t)
	return append(t.AppendFormat(append(dst, separator), "15:04:05.000"), 'Z')
}

func appendTime(dst []byte, nanos int64) []byte {
	seconds := nanos / 1e9
	return fmt.Appendf(dst, "%02d:%02d:%02d.%09d", seconds/3600, seconds/60%60, seconds%60, nanos%1e9)
}
