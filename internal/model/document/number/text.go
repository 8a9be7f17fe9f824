package number

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/steledb/stele/internal/model/document/bson"
)

var numeral = regexp.MustCompile(`^(?i)[+-]?(?:(inf|infinity)|(nan)|(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?)$`)

// ParseDecimal reads a number in base ten, dropping any digits past the 34th.
// It fails on other text, and on a number too large or too small for a decimal.
func ParseDecimal(s string) (bson.Value, bool) {
	parts := numeral.FindStringSubmatch(s)
	if parts == nil {
		return bson.Missing, false
	}
	infinite, nan, whole, fraction, power := parts[1], parts[2], parts[3], parts[4], parts[5]
	d := &apd.Decimal{Negative: strings.HasPrefix(s, "-")}
	switch {
	case infinite != "":
		d.Form = apd.Infinite
		return FromDecimal(d), true
	case nan != "":
		d.Form = apd.NaN
		return FromDecimal(d), true
	case whole == "" && fraction == "":
		return bson.Missing, false
	}
	// Out of range, ParseInt gives the nearest value, which is as hopeless as the true one.
	exponent, _ := strconv.ParseInt(power, 10, 32)
	digits := strings.TrimLeft(whole+fraction, "0")
	kept := min(len(digits), DecimalDigits)
	exponent += int64(len(digits) - kept - len(fraction))
	d.Coeff.SetString("0"+digits[:kept], 10)
	d.Exponent = int32(max(min(exponent, 2*maxExponent), 2*minExponent))
	v := FromDecimal(d)
	return v, !IsInf(v) && (d.Exponent >= minExponent || ToDecimal(v).Cmp(d) == 0)
}

// ParseDouble is [ParseDecimal] for a double, which it rounds to nearest.
func ParseDouble(s string) (float64, bool) {
	parts := numeral.FindStringSubmatch(s)
	if parts == nil {
		// C reads hexadecimal, and MongoDB refuses it only where the text starts with 0x.
		if !strings.ContainsAny(s, "pP") {
			s += "p0"
		}
		f, err := strconv.ParseFloat(s, 64)
		return f, err == nil && !strings.HasPrefix(s, "0x") && !strings.Contains(s, "_")
	}
	if parts[2] != "" {
		return math.NaN(), true
	}
	f, err := strconv.ParseFloat(s, 64)
	underflowed := math.Abs(f) < 0x1p-1022 && strings.Trim(parts[3]+parts[4], "0") != ""
	return f, err == nil && !underflowed
}

// Format writes a number in the fewest digits that read back as the same number.
func Format(v bson.Value) string {
	if v.Type == bson.TypeDecimal {
		return v.Decimal().String()
	}
	if IsInteger(v) {
		return strconv.FormatInt(v.Int(), 10)
	}
	switch f := v.Double(); {
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case f != 0 && (math.Abs(f) < 1e-4 || math.Abs(f) >= 1e16):
		return strconv.FormatFloat(f, 'e', -1, 64)
	default:
		return strconv.FormatFloat(f, 'f', -1, 64)
	}
}
