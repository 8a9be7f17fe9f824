package calendar

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/steledb/stele/internal/model/document/errcode"
)

// maxDateBytes bounds the text of a date that has no format.
const maxDateBytes = 1024

// reading holds the text that was found for each part of a date, under the letter of that part's
// format specifier. Beyond those, y is a year that may have two digits, f is a fraction of a
// second, p is a.m. or p.m., a is the name of a weekday and s is seconds since 1970.
type reading [128]string

// shape is one way of writing a piece of a date. Its groups are named by the letters of a reading.
type shape = *regexp.Regexp

// shapes are the pieces that MongoDB recognizes. The longest that fits wins, and then the first.
var shapes = compileShapes(
	`{Y}-{mm}-{dd}T{H}:{M}:{S}(?:\.{f})?`,
	`{Y}{mm}{dd}T?{HH}{MM}{SS}`,
	`{Y}{mm}{dd}T{H}:{MM}:{SS}`,
	`{Y}:{mm}:{dd} {HH}:{MM}:{SS}`,
	`{d}/{b}/{Y}:{HH}:{MM}:{SS}`,
	`{Y}{mm}{dd}`,
	`(?P<Y>[+-]\d{4,9})-{mm}-{dd}`,
	`{Y}/{m}/{d}/?`,
	`{Y}-{m}`,
	`{y}-{m}-{d}`,
	`{m}/{d}(?:/{y})?`,
	`{d}[.\t-]{m}[.-]{Y}`,
	`{h}(?:[:.]{M}(?:[:.]{S}(?:[:.]{f})?)?)?[ \t]*(?P<p>[ap])\.?m\b\.?`,
	`T?{H}[:.]{M}(?:[:.]{S}(?:\.{f})?)?`,
	`T{H}`,
	`T?{HH}{MM}{SS}`,
	`T{HH}{MM}`,
	`{d}[.\t]{m}\.(?P<y>\d\d)`,
	`{Y}[.-]?(?P<j>[0-3]\d\d)`,
	`(?P<G>\d{4})-?W(?P<V>0[1-9]|[1-4]\d|5[0-3])(?:-?(?P<u>[0-7]))?`,
	`{b}[ .\t-]*{Y}`,
	`{Y}[ .\t-]*{b}`,
	`{d}[ .\t-]*{b}(?:[ .-]*{y})?`,
	`{b}[ .\t-]*{d}[,. \t]+{H}:{M}(?::{S}(?:\.{f})?)?`,
	`{b}[ .\t-]*{d}(?:[,. \t]+{y})?`,
	`{b}-{dd}-{y}`,
	`{y}-{b}-{dd}`,
	`{Y}`,
	`{b}`,
	`@(?P<s>-?\d{1,15})(?:\.{f})?`,
	`(?P<H>noon|midnight)`,
	`(?P<a>sun|mon|tue|wed|thu|fri|sat)(?:day|sday|nesday|rsday|urday|s|rs|r)?`,
	`{z}`,
)

const zonePattern = `(?:GMT|UTC)?[+-](?:\d\d?:\d\d?(?::\d\d)?|\d{1,4})|\(?[a-z]{1,6}\)?`

func compileShapes(patterns ...string) []shape {
	parts := strings.NewReplacer(
		"{Y}", `(?P<Y>\d{4})`,
		"{y}", `(?P<y>\d{1,4})`,
		"{m}", `(?P<m>1[0-2]|0?\d)`,
		"{mm}", `(?P<m>1[0-2]|0\d)`,
		"{b}", `(?P<b>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)`,
		"{d}", `(?P<d>3[01]|[0-2]?\d)(?:st|nd|rd|th)?`,
		"{dd}", `(?P<d>3[01]|[0-2]\d)`,
		"{h}", `(?P<H>1[0-2]|0?[1-9])`,
		"{H}", `(?P<H>2[0-4]|[01]?\d)`,
		"{HH}", `(?P<H>2[0-4]|[01]\d)`,
		"{M}", `(?P<M>[0-5]?\d)`,
		"{MM}", `(?P<M>[0-5]\d)`,
		"{S}", `(?P<S>60|[0-5]?\d)`,
		"{SS}", `(?P<S>60|[0-5]\d)`,
		"{f}", `(?P<f>\d+)`,
		"{z}", `(?P<z>`+zonePattern+`)`,
	)
	compiled := make([]shape, len(patterns))
	for i, pattern := range patterns {
		compiled[i] = regexp.MustCompile(`^(?i:` + parts.Replace(pattern) + `)`)
		compiled[i].Longest()
	}
	return compiled
}

func parseError(text, reason string) error {
	return errcode.New(errcode.ConversionFailure, "Error parsing date string '%.100s': %s", text, reason)
}

// Parse reads a date in any of the common ways to write one. The zone applies unless the text
// gives an offset, which it may do only if the zone is UTC.
func Parse(text string, zone Zone) (int64, error) {
	if date, ok := parseRFC3339(text); ok && zone.IsUTC() {
		return date, nil
	}
	if len(text) > maxDateBytes {
		return 0, parseError(text, "it is too long")
	}
	var r reading
	for rest := text; ; {
		if rest = strings.TrimLeft(rest, " \t\r\n,.\x00\u00a0\u202f"); rest == "" {
			return r.date(text, zone)
		}
		var best shape
		length := 0
		for _, s := range shapes {
			if n := len(s.FindString(rest)); n > length {
				best, length = s, n
			}
		}
		if best == nil {
			return 0, parseError(text, "unexpected character "+strconv.Quote(rest[:1]))
		}
		groups := best.FindStringSubmatch(rest)
		for i, name := range best.SubexpNames() {
			if name == "" || groups[i] == "" {
				continue
			}
			if r[name[0]] != "" {
				return 0, parseError(text, "a part of the date is given twice")
			}
			r[name[0]] = groups[i]
		}
		if r['d'] == "" && r['m']+r['b'] != "" && r['Y'] != "" && len(groups) == 3 {
			r['d'] = "1" // a month and a year, written together
		}
		rest = rest[length:]
	}
}

// parseRFC3339 is a short cut for the form that nearly every date comes in.
func parseRFC3339(text string) (int64, bool) {
	layout := time.RFC3339
	if len(text) == len(time.DateOnly) {
		layout = time.DateOnly
	}
	t, err := time.Parse(layout, text)
	return t.UnixMilli(), err == nil && !strings.Contains(text, ",")
}

// number returns a part, or the fallback if it was not found.
func (r *reading) number(letter byte, fallback int) int {
	n, err := strconv.Atoi(r[letter])
	if err != nil {
		return fallback
	}
	return n
}

// date puts together the parts that were found in text.
func (r *reading) date(text string, zone Zone) (int64, error) {
	if r['z'] != "" || r['Z'] != "" {
		if !zone.IsUTC() {
			return 0, parseError(text, "it names a time zone, and so does the timezone argument")
		}
		offset, ok := r.offset()
		if !ok {
			return 0, parseError(text, "a time zone in the text must be an offset or a common abbreviation")
		}
		zone = FixedZone(offset)
	}
	day, ok := r.day()
	if !ok {
		return 0, parseError(text, "the date is incomplete or does not exist")
	}
	clock, ok := r.clock()
	if !ok {
		return 0, parseError(text, "the time does not exist")
	}
	if weekday, ok := ParseWeekday(r['a']); ok {
		day = day.AddDate(0, 0, int(weekday-day.Weekday()+7)%7)
	}
	date, ok := zone.Date(day.Add(clock))
	if !ok {
		return 0, parseError(text, "the date is out of range")
	}
	return date, nil
}

func (r *reading) day() (time.Time, bool) {
	if r['s'] != "" {
		return time.Unix(int64(r.number('s', 0)), 0).UTC(), true
	}
	if r['G']+r['V']+r['u'] != "" {
		week, day := r.number('V', 1), r.number('u', 1)
		valid := r['G'] != "" && r['Y']+r['m']+r['b']+r['d'] == "" && week >= 1 && week <= 53 && day <= 7
		return ISOMidnight(r.number('G', 0), week, day), valid
	}
	year := r.number('Y', r.number('y', 0))
	if r['y'] != "" && len(r['y']) < 4 && year < 100 {
		const firstYear = 1970 // of those that two digits can stand for
		year = firstYear + (year+100-firstYear%100)%100
	}
	if r['j'] != "" {
		t := Midnight(year, 1, r.number('j', 0))
		return t, r['Y'] != "" && t.Year() == year
	}
	month, day := r.number('m', monthNumber(r['b'])), r.number('d', 0)
	t := Midnight(year, month, day)
	return t, (r['Y'] == "") != (r['y'] == "") && int(t.Month()) == month && t.Day() == day
}

// monthNumber returns the number of a month's name or abbreviation, or 0.
func monthNumber(name string) int {
	for month := time.January; month <= time.December; month++ {
		if strings.EqualFold(name, month.String()) || strings.EqualFold(name, month.String()[:3]) {
			return int(month)
		}
	}
	if strings.EqualFold(name, "sept") {
		return int(time.September)
	}
	return 0
}

func (r *reading) clock() (time.Duration, bool) {
	hour, minute, second := r.number('H', 0), r.number('M', 0), r.number('S', 0)
	if r['p'] != "" {
		hour %= 12
	}
	if strings.EqualFold(r['p'], "p") || strings.EqualFold(r['H'], "noon") {
		hour += 12
	}
	millis, _ := strconv.Atoi((cmp.Or(r['f'], r['L']) + "000")[:3])
	clock := time.Duration(((hour*60+minute)*60+second)*1000+millis) * time.Millisecond
	return clock, hour < 24 && minute < 60 && second < 60
}

// abbreviations gives the offsets, in minutes, of the zones that a date's text may name.
var abbreviations = map[string]int{
	"utc": 0, "uct": 0, "gmt": 0, "z": 0, "wet": 0, "west": 60, "bst": 60, "wat": 60, "cet": 60, "met": 60,
	"cest": 120, "mest": 120, "eet": 120, "cat": 120, "sast": 120, "ist": 120, "eest": 180, "eat": 180, "idt": 180,
	"msk": 180, "msd": 240, "pkt": 300, "wib": 420, "hkt": 480, "awst": 480, "wita": 480, "jst": 540, "kst": 540,
	"wit": 540, "acst": 570, "aest": 600, "acdt": 630, "aedt": 660, "nzst": 720, "nzdt": 780,
	"ndt": -150, "adt": -180, "nst": -210, "ast": -240, "edt": -240, "est": -300, "cdt": -300, "cst": -360,
	"mdt": -360, "mst": -420, "pdt": -420, "pst": -480, "akdt": -480, "akst": -540, "hdt": -540, "hst": -600, "sst": -660,
}

// offset returns how many seconds the zone in the text is ahead of UTC.
func (r *reading) offset() (int, bool) {
	if r['Z'] != "" {
		return r.number('Z', 0) * 60, true
	}
	name := strings.ToLower(strings.Trim(r['z'], "()"))
	if at := strings.IndexAny(name, "+-"); at >= 0 {
		sign, parts := name[at:at+1], strings.Split(name[at+1:], ":")
		if digits := parts[0]; len(digits) > 2 {
			parts = []string{digits[:len(digits)-2], digits[len(digits)-2:]}
		}
		offset, unit := 0, 3600
		for _, part := range parts {
			n, _ := strconv.Atoi(sign + part)
			offset, unit = offset+n*unit, unit/60
		}
		return offset, max(offset, -offset) < 25*3600
	}
	// Military zones are single letters, an hour apart.
	if hours := strings.Index("yxwvutsrqponzabcdefghiklm", name); len(name) == 1 && hours >= 0 {
		return (hours - 12) * 3600, true
	}
	minutes, ok := abbreviations[name]
	return minutes * 60, ok
}

// fieldPatterns gives the text that each specifier of [ParseFormat] takes.
var fieldPatterns = func() map[byte]*regexp.Regexp {
	patterns := map[byte]*regexp.Regexp{}
	for letters, pattern := range map[string]string{
		"GY": `\d{1,4}`, "Lj": `\d{1,3}`, "HVdm": `\d\d?`, "MS": `\d\d`, "u": `[1-7]`,
		"Bb": `[a-z]+`, "Z": `[+-]\d{1,4}`, "z": zonePattern, "%": `%`,
	} {
		re := regexp.MustCompile(`^(?i:` + pattern + `)`)
		for _, letter := range []byte(letters) {
			patterns[letter] = re
		}
	}
	return patterns
}()

// CheckParseFormat reports why [ParseFormat] cannot use a format.
func CheckParseFormat(format string) error {
	return checkSpecifiers(format, func(letter byte) bool { return fieldPatterns[letter] != nil })
}

// ParseFormat is [Parse] for text in a format that has passed [CheckParseFormat].
func ParseFormat(format, text string, zone Zone) (int64, error) {
	var r reading
	rest := text
	for i := 0; i < len(format); i++ {
		found := format[i : i+1]
		if found == "%" {
			i++
			found = fieldPatterns[format[i]].FindString(rest)
			r[format[i]] = found
		}
		if found == "" || !strings.HasPrefix(rest, found) {
			return 0, parseError(text, "it does not fit the format")
		}
		rest = rest[len(found):]
	}
	if rest != "" {
		return 0, parseError(text, "it goes on past the end of the format")
	}
	r['b'] = cmp.Or(r['b'], r['B'])
	if r['j'] != "" {
		// MongoDB counts the days of a year from 0 when it reads them, and from 1 when it writes.
		r['j'] = strconv.Itoa(r.number('j', 0) + 1)
	}
	return r.date(text, zone)
}
