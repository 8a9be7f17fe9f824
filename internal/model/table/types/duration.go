package types

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/table/cqlerr"
)

// The parts of a duration, which cannot be converted to each other.
const (
	monthsPart = iota
	daysPart
	nanosPart
)

type durationUnit struct {
	symbol, name string
	part         int
	size         uint64
}

// durationUnits is in the order in which a literal must give them.
var durationUnits = []durationUnit{
	{"y", "years", monthsPart, 12},
	{"mo", "months", monthsPart, 1},
	{"w", "weeks", daysPart, 7},
	{"d", "days", daysPart, 1},
	{"h", "hours", nanosPart, 3600e9},
	{"m", "minutes", nanosPart, 60e9},
	{"s", "seconds", nanosPart, 1e9},
	{"ms", "milliseconds", nanosPart, 1e6},
	{"us", "microseconds", nanosPart, 1e3},
	{"ns", "nanoseconds", nanosPart, 1},
}

var (
	durationTerm = regexp.MustCompile(`^(?i)(\d+)(y|mo|w|d|h|s|ms|us|µs|ns|m)`)
	// isoDurations have a group for each of isoSymbols.
	isoDurations = []*regexp.Regexp{
		regexp.MustCompile(`^P(?:(\d+)Y)?(?:(\d+)M)?()(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)S)?)?$`),
		regexp.MustCompile(`^P()()(\d+)W$`),
		regexp.MustCompile(`^P(\d{4})-(\d\d)-()(\d\d)T(\d\d):(\d\d):(\d\d)$`),
	}
	isoSymbols = []string{"y", "mo", "w", "d", "h", "m", "s"}
)

// fromISO rewrites an ISO 8601 duration in CQL's own units, and leaves any other text alone.
func fromISO(s string) string {
	for _, form := range isoDurations {
		if m := form.FindStringSubmatch(s); m != nil {
			var out strings.Builder
			for i, digits := range m[1:] {
				if digits != "" {
					out.WriteString(digits + isoSymbols[i])
				}
			}
			return out.String()
		}
	}
	return s
}

func parseDuration(s string) ([]byte, error) {
	rest, negative := strings.CutPrefix(s, "-")
	var parts [3]int64
	limits := [...]int64{math.MaxInt32, math.MaxInt32, math.MaxInt64}
	last := -1
	for rest = fromISO(rest); rest != ""; {
		m := durationTerm.FindStringSubmatch(rest)
		i := -1
		if m != nil {
			symbol := strings.Replace(strings.ToLower(m[2]), "µ", "u", 1)
			i = slices.IndexFunc(durationUnits, func(u durationUnit) bool { return u.symbol == symbol })
		}
		if i < 0 {
			return nil, cqlerr.Invalid("Unable to convert '%.200s' to a duration", s)
		}
		unit := durationUnits[i]
		n, err := strconv.ParseUint(m[1], 10, 63)
		switch {
		case i == last:
			return nil, cqlerr.Invalid("Invalid duration. The %s are specified multiple times", unit.name)
		case i < last:
			return nil, cqlerr.Invalid("Invalid duration. The %s should be after %s", durationUnits[last].name, unit.name)
		case err != nil || n > uint64(limits[unit.part]-parts[unit.part])/unit.size:
			return nil, cqlerr.Invalid("Invalid duration. The total number of %s must be less or equal to %d",
				[...]string{"months", "days", "nanoseconds"}[unit.part], limits[unit.part])
		}
		parts[unit.part] += int64(n * unit.size)
		last, rest = i, rest[len(m[0]):]
	}
	if negative {
		parts = [3]int64{-parts[0], -parts[1], -parts[2]}
	}
	return DurationValue(int32(parts[monthsPart]), int32(parts[daysPart]), parts[nanosPart]), nil
}

// appendDuration writes nothing for a duration of zero, as Cassandra does.
func appendDuration(dst, v []byte) []byte {
	months, days, nanos, _ := DurationParts(v)
	if min(months, days, nanos) < 0 {
		dst, months, days, nanos = append(dst, '-'), -months, -days, -nanos
	}
	parts := [...]uint64{uint64(months), uint64(days), uint64(nanos)}
	for _, unit := range durationUnits {
		if n := parts[unit.part] / unit.size; n > 0 && unit.symbol != "w" {
			dst = append(strconv.AppendUint(dst, n, 10), unit.symbol...)
			parts[unit.part] %= unit.size
		}
	}
	return dst
}
