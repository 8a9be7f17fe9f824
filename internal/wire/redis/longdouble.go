package redis

import (
	"bytes"
	"math/big"
	"strconv"
)

// Redis adds floats as x86's long doubles, whose 64 bits of precision show in the 17 decimals that it keeps.
const (
	longDoubleBits   = 64
	maxLongExponent  = 16384
	minLongExponent  = -16444
	maxNumberBytes   = 5120
	maxDecimalDigits = 5 // of an exponent, past which parsing would only waste time
)

// parseLongDouble returns nil for what is not a number.
func parseLongDouble(text []byte) *big.Float {
	number := cNumber(text)
	if len(text) >= maxNumberBytes {
		return nil
	}
	if rough, err := strconv.ParseFloat(number, 64); err == nil && (rough > 1e308 || rough < -1e308) && !bytes.ContainsAny(text, "0123456789") {
		return new(big.Float).SetInf(rough < 0)
	} else if err != nil && err.(*strconv.NumError).Err == strconv.ErrSyntax {
		return nil
	}
	if at := bytes.LastIndexAny(text, "eEpP"); at >= 0 && len(bytes.TrimLeft(text[at+1:], "+-0")) > maxDecimalDigits && !bytes.ContainsAny(text, "xX") {
		return nil
	}
	f, _, err := big.ParseFloat(number, 0, longDoubleBits, big.ToNearestEven)
	if err != nil || f.MantExp(nil) > maxLongExponent || f.MantExp(nil) < minLongExponent {
		return nil
	}
	return f
}

func addLongDoubles(a, b *big.Float) ([]byte, error) {
	if a.IsInf() || b.IsInf() || a.Add(a, b).MantExp(nil) > maxLongExponent {
		return nil, replyError("ERR increment would produce NaN or Infinity")
	}
	text := bytes.TrimSuffix(bytes.TrimRight(a.Append(nil, 'f', 17), "0"), []byte("."))
	if string(text) == "-0" {
		return text[1:], nil
	}
	return text, nil
}
