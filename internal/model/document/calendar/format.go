package calendar

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/steledb/stele/internal/model/document/errcode"
)

// ISOFormat writes a date in UTC as ISO 8601 does.
const ISOFormat = "%Y-%m-%dT%H:%M:%S.%LZ"

// DefaultFormat is [ISOFormat], without its final Z for a zone other than UTC.
func DefaultFormat(zone Zone) string {
	if zone.IsUTC() {
		return ISOFormat
	}
	return strings.TrimSuffix(ISOFormat, "Z")
}

// specifier is what a letter after a percent sign stands for: a number of so many digits, or text.
type specifier struct {
	digits int
	number func(time.Time) int
	text   func(time.Time) string
}

var specifiers = [256]specifier{
	'%': {text: func(time.Time) string { return "%" }},
	'B': {text: func(t time.Time) string { return t.Month().String() }},
	'G': {digits: 4, number: ISOYear},
	'H': {digits: 2, number: time.Time.Hour},
	'L': {digits: 3, number: Milliseconds},
	'M': {digits: 2, number: time.Time.Minute},
	'S': {digits: 2, number: time.Time.Second},
	'U': {digits: 2, number: WeekOfYear},
	'V': {digits: 2, number: ISOWeek},
	'Y': {digits: 4, number: time.Time.Year},
	'Z': {text: offsetMinutes},
	'b': {text: func(t time.Time) string { return t.Month().String()[:3] }},
	'd': {digits: 2, number: time.Time.Day},
	'j': {digits: 3, number: time.Time.YearDay},
	'm': {digits: 2, number: func(t time.Time) int { return int(t.Month()) }},
	'u': {digits: 1, number: ISOWeekday},
	'w': {digits: 1, number: func(t time.Time) int { return int(t.Weekday()) + 1 }},
	'z': {text: offsetHoursAndMinutes},
}

func offsetMinutes(t time.Time) string {
	_, seconds := t.Zone()
	return strconv.Itoa(seconds / 60)
}

func offsetHoursAndMinutes(t time.Time) string {
	sign := '+'
	_, seconds := t.Zone()
	if seconds < 0 {
		sign, seconds = '-', -seconds
	}
	return fmt.Sprintf("%c%02d%02d", sign, seconds/3600, seconds/60%60)
}

// CheckFormat reports why [Format] cannot use a format.
func CheckFormat(format string) error {
	return checkSpecifiers(format, func(letter byte) bool {
		return specifiers[letter].number != nil || specifiers[letter].text != nil
	})
}

func checkSpecifiers(format string, known func(letter byte) bool) error {
	for {
		_, rest, found := strings.Cut(format, "%")
		switch {
		case !found:
			return nil
		case rest == "":
			return errcode.New(18535, "a date format may not end in a lone '%%'")
		case !known(rest[0]):
			return errcode.New(18536, "Invalid format character '%%%c' in format string", rest[0])
		}
		format = rest[1:]
	}
}

// Format writes a date in a format that has passed [CheckFormat].
func Format(format string, date int64, zone Zone) (string, error) {
	const maxYear = 9999
	t := zone.Time(date)
	out := make([]byte, 0, len(format)+8)
	for i := 0; i < len(format); i++ {
		if format[i] != '%' {
			out = append(out, format[i])
			continue
		}
		i++
		s := specifiers[format[i]]
		if s.text != nil {
			out = append(out, s.text(t)...)
			continue
		}
		n := s.number(t)
		if n < 0 || n > maxYear {
			return "", errcode.New(18537, "cannot write the year %d: it is not from 0 to %d", n, maxYear)
		}
		digits := strconv.Itoa(n)
		out = append(append(out, "000"[:s.digits-len(digits)]...), digits...)
	}
	return string(out), nil
}
