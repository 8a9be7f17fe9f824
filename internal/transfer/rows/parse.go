package rows

import (
	"bytes"
	"encoding/hex"
	"strconv"
	"strings"
	"time"
)

// How many significant digits always survive in each kind of number.
const (
	doubleDigits     = 15
	decimal128Digits = 34
)

const objectIDPrefix = "ObjectId("

// ParseBool reads true and false in any letter case.
func ParseBool(text []byte) (value, ok bool) {
	value = bytes.EqualFold(text, []byte("true"))
	return value, value || bytes.EqualFold(text, []byte("false"))
}

// ParseObjectID reads ObjectId(…), as mongoexport writes it too.
func ParseObjectID(text []byte) (id [12]byte, ok bool) {
	digits, ok := bytes.CutPrefix(text, []byte(objectIDPrefix))
	if !ok || len(digits) != 25 || digits[24] != ')' {
		return id, false
	}
	_, err := hex.Decode(id[:], digits[:24])
	return id, err == nil
}

// IsBinary reports whether a field looks like the Extended JSON that stands for bytes.
func IsBinary(field []byte) bool { return bytes.HasPrefix(field, []byte(binaryPrefix)) }

// Number is a number that was read from text.
type Number struct {
	// Plain is the number with a point, and with no marks between thousands.
	Plain []byte
	// Kind is the first of Int, Float and Decimal that holds it.
	Kind         Kind
	Whole, Scale int
	// Marked says that it has a point or a comma.
	Marked bool
}

// groupMarks can stand between thousands, as can whichever of point and comma is not the decimal mark.
var groupMarks = []string{"'", "’", "\u00a0", "\u202f", " "}

// ParseNumber reads a number with the given decimal mark, and builds its plain form in buffer. Digits with a leading zero
// or a plus sign are a code or a telephone number, and no number. So are digits in groups that no language writes.
func ParseNumber(buffer, text []byte, decimal byte) (n Number, ok bool) {
	plain := buffer[:0]
	rest, negative := bytes.CutPrefix(text, []byte("-"))
	if !negative {
		rest, negative = bytes.CutPrefix(text, []byte("−"))
	}
	if negative {
		plain = append(plain, '-')
	}
	if s := string(rest); s == "Infinity" || s == "inf" || s == "NaN" && !negative {
		return Number{Plain: append(plain, rest...), Kind: Float}, true
	}
	whole, rest := cutDigits(rest)
	if len(whole) > 1 && whole[0] == '0' {
		return n, false
	}
	plain, n.Whole = append(plain, whole...), len(whole)
	if mark := groupMark(rest, decimal); mark != "" && len(whole) > 0 && len(whole) <= 3 && whole[0] != '0' {
		for n.Marked = mark == "." || mark == ","; bytes.HasPrefix(rest, []byte(mark)); n.Whole += 3 {
			if whole, rest = cutDigits(rest[len(mark):]); len(whole) != 3 {
				return n, false
			}
			plain = append(plain, whole...)
		}
		// 123 456 789 is as often an identifier, and 192.168.100.200 an address.
		if len(rest) == 0 && (mark == " " || mark == "." && n.Whole > 9) {
			return n, false
		}
	}
	if len(rest) > 0 && rest[0] == decimal {
		var fraction []byte
		if fraction, rest = cutDigits(rest[1:]); len(fraction) == 0 {
			return n, false
		}
		plain, n.Scale, n.Marked = append(append(plain, '.'), fraction...), len(fraction), true
	}
	if n.Whole+n.Scale == 0 {
		return n, false
	}
	significant := len(bytes.Trim(plain, "-0."))
	scientific := len(rest) > 0
	if scientific {
		signed := len(rest) > 1 && (rest[1] == '+' || rest[1] == '-')
		// 12E345 is more often a code or a hash than a number.
		if rest[0]|0x20 != 'e' || !signed && n.Scale == 0 && n.Whole > 1 {
			return n, false
		}
		plain = append(plain, rest...)
	}
	n.Plain = plain
	switch {
	case !scientific && n.Scale == 0:
		if n.Kind = Int; n.Whole > 18 {
			if _, err := strconv.ParseInt(string(plain), 10, 64); err != nil {
				n.Kind = Decimal
			}
		}
	case !scientific && significant <= doubleDigits && n.Whole+n.Scale <= decimal128Digits:
		n.Kind = Float
	default:
		f, err := strconv.ParseFloat(string(plain), 64)
		if err != nil || f == 0 && significant > 0 {
			return n, false
		}
		if n.Kind = Float; !scientific && string(strconv.AppendFloat(nil, f, 'f', n.Scale, 64)) != string(plain) {
			n.Kind = Decimal
		}
		if scientific {
			n.Whole, n.Scale = decimal128Digits, decimal128Digits // no column of decimals is sure to hold it
		}
	}
	return n, n.Kind != Decimal || n.Whole+n.Scale <= decimal128Digits
}

func groupMark(text []byte, decimal byte) string {
	if len(text) == 0 || text[0] == decimal {
		return ""
	}
	if text[0] == '.' || text[0] == ',' {
		return string(text[:1])
	}
	for _, mark := range groupMarks {
		if bytes.HasPrefix(text, []byte(mark)) {
			return mark
		}
	}
	return ""
}

func cutDigits(text []byte) (digits, rest []byte) {
	i := 0
	for i < len(text) && text[i]-'0' < 10 {
		i++
	}
	return text[:i], text[i:]
}

// Order is that of the day and the month in a date that ends with its year.
type Order uint8

// The orders.
const (
	DayFirst Order = iota
	MonthFirst
)

// Moment is a date or a time that was read from text.
type Moment struct {
	// Time is in UTC, which is also the zone of a time that names none.
	Time time.Time
	// Kind is Date or DateTime.
	Kind Kind
	// Scale is how many digits of a second it needs.
	Scale int
}

var (
	wordedDates = []string{"2 Jan 2006", "2-Jan-2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006", "Jan 2 2006"}
	clocks      = []string{
		"15:04:05Z07:00", "15:04:05", "15:04", "15:04Z07:00", "15:04:05Z0700", "15:04:05Z07", "15:04:05 Z07:00", "15:04:05 Z0700",
		"15:04:05 UTC", "3:04:05 PM", "3:04 PM",
	}
)

// ParseTime reads a date whose year has four digits, and the time of day if one follows.
func ParseTime(text []byte, order Order) (m Moment, ok bool) {
	if len(text) < len("1/2/2006") || len(text) > 48 {
		return m, false
	}
	date, clock := text, ""
	if colon := bytes.IndexByte(text, ':'); colon >= 0 {
		end := bytes.LastIndexAny(text[:colon], " T")
		if end < 0 {
			return m, false
		}
		date, clock = bytes.TrimRight(text[:end], ", "), strings.ToUpper(string(text[end+1:]))
	}
	if m.Time, ok = parseDate(date, order); !ok || clock == "" {
		m.Kind = Date
		return m, ok
	}
	for _, layout := range clocks {
		if t, err := time.Parse(layout, clock); err == nil {
			m.Time, m.Kind = m.Time.Add(t.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC))), DateTime
			for unit := int(time.Second); t.Nanosecond()%unit != 0; unit /= 10 {
				m.Scale++
			}
			return m, m.Time.Year() >= 1 && m.Time.Year() <= 9999 // a zone may take it out of the calendar
		}
	}
	return m, false
}

func parseDate(text []byte, order Order) (time.Time, bool) {
	first, rest := cutDigits(text)
	if len(first) > 0 && len(rest) > 1 && strings.IndexByte("-/.", rest[0]) >= 0 && rest[1]-'0' < 10 {
		mark := string(rest[:1])
		layout := "2" + mark + "1" + mark + "2006"
		if len(first) == 4 {
			layout = "2006" + mark + "1" + mark + "2"
		} else if order == MonthFirst {
			layout = "1" + mark + "2" + mark + "2006"
		}
		t, err := time.Parse(layout, string(text))
		return t, err == nil && (t.Year() >= 1000 || t.Year() > 0 && len(first) == 4)
	}
	if len(text) > 4 && text[len(text)-4]-'1' < 9 && text[len(text)-1]-'0' < 10 {
		for _, layout := range wordedDates {
			if t, err := time.Parse(layout, string(text)); err == nil {
				return t, true
			}
		}
	}
	return time.Time{}, false
}
