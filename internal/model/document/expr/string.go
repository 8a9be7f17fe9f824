package expr

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/calendar"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/number"
)

var stringOperators = map[string]parser{
	"$concat":       untilNull(concat),
	"$indexOfBytes": indexOfText(40091, 40092, indexOfBytes),
	"$indexOfCP":    indexOfText(40093, 40094, indexOfCodePoints),
	"$ltrim":        trim(strings.TrimLeftFunc),
	"$replaceAll":   replace(math.MaxInt),
	"$replaceOne":   replace(1),
	"$rtrim":        trim(strings.TrimRightFunc),
	"$split":        fixed(2, split),
	"$strLenBytes":  textLength(34473, byteLength),
	"$strLenCP":     textLength(34471, utf8.RuneCountInString),
	"$strcasecmp":   fixed(2, compareIgnoringCase),
	"$substr":       fixed(3, substringBytes),
	"$substrBytes":  fixed(3, substringBytes),
	"$substrCP":     fixed(3, substringCodePoints),
	"$toLower":      changeCase('A', 'a'),
	"$toUpper":      changeCase('a', 'A'),
	"$trim":         trim(strings.TrimFunc),
}

// whitespace is what $trim takes away unless it is told otherwise.
const whitespace = "\x00 \t\n\v\f\r\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"

func (op *operation) stringTooLong() (bson.Value, error) {
	return op.fail(16493, "would make a string longer than %d bytes", maxStringBytes)
}

// coerceToText is the loose conversion of the oldest string operators. Null reads as "".
func (op *operation) coerceToText(v bson.Value) (string, error) {
	switch {
	case v.IsText() || v.Type == bson.TypeCode:
		return v.Text(), nil
	case v.IsNullish():
		return "", nil
	case v.Type == bson.TypeDouble:
		return strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(v.Double(), 'g', 6, 64), "+")), nil
	case v.IsNumber():
		return number.Format(v), nil
	case v.Type == bson.TypeDate:
		return calendar.Format(calendar.ISOFormat, v.Int(), calendar.UTC)
	case v.Type == bson.TypeTimestamp:
		seconds, increment := v.Timestamp()>>32, uint32(v.Timestamp())
		return time.Unix(int64(seconds), 0).UTC().Format(time.Stamp) + ":" + strconv.Itoa(int(increment)), nil
	}
	return "", op.errorf(16007, "can't convert from BSON type %s to String", v.Type)
}

func concat(op *operation, values []bson.Value) (bson.Value, error) {
	size := 0
	for _, v := range values {
		if v.Type != bson.TypeString {
			return op.nullOr(16702, "strings", v)
		}
		size += len(v.Text())
	}
	if size >= maxStringBytes {
		return op.stringTooLong()
	}
	var s strings.Builder
	s.Grow(size)
	for _, v := range values {
		s.WriteString(v.Text())
	}
	return bson.String(s.String()), nil
}

func byteLength(s string) int { return len(s) }

// codePointOffset returns where code point n starts, or the end of s.
func codePointOffset(s string, n int) int {
	for offset := range s {
		if n == 0 {
			return offset
		}
		n--
	}
	return len(s)
}

func textLength(code errcode.Code, length func(string) int) parser {
	return fixed(1, func(op *operation, v []bson.Value) (bson.Value, error) {
		if v[0].Type != bson.TypeString {
			return op.wrongType(code, "a string", v[0])
		}
		return bson.Int(length(v[0].Text())), nil
	})
}

func indexOfText(first, second errcode.Code, search func(s, wanted string, start, end int) int) parser {
	return ranged(2, 4, func(op *operation, v []bson.Value) (bson.Value, error) {
		if v[0].Type != bson.TypeString {
			return op.nullOr(first, "a string as its first argument", v[0])
		}
		if v[1].Type != bson.TypeString {
			return op.wrongType(second, "a string as its second argument", v[1])
		}
		start, end, err := op.searchBounds(v)
		if err != nil || start > end {
			return bson.Int32(-1), err
		}
		return bson.Int(search(v[0].Text(), v[1].Text(), start, end)), nil
	})
}

// indexOfBytes finds a match that lies wholly before end.
func indexOfBytes(s, wanted string, start, end int) int {
	if start <= len(s) {
		if i := strings.Index(s[start:min(end, len(s))], wanted); i >= 0 {
			return start + i
		}
	}
	return -1
}

// indexOfCodePoints finds a match that starts before end.
func indexOfCodePoints(s, wanted string, start, end int) int {
	if s == "" && wanted == "" && start == 0 {
		return 0
	}
	rest := s[codePointOffset(s, start):]
	before, _, found := strings.Cut(rest, wanted)
	if i := start + utf8.RuneCountInString(before); found && rest != "" && i < end {
		return i
	}
	return -1
}

func trim(cut func(string, func(rune) bool) string) parser {
	s := signature{50696, 50694, []parameter{{"input", 50695}, {"chars", optional}}}
	return named(s, func(op *operation, v []bson.Value) (bson.Value, error) {
		if v[0].Type != bson.TypeString {
			return op.nullOr(50699, "a string as 'input'", v[0])
		}
		chars := whitespace
		if op.given(1) {
			if v[1].Type != bson.TypeString {
				return op.nullOr(50700, "a string as 'chars'", v[1])
			}
			chars = v[1].Text()
		}
		return bson.String(cut(v[0].Text(), runeSet(chars))), nil
	})
}

// runeSet returns a test for the code points of s that takes constant time.
func runeSet(s string) func(rune) bool {
	const fewBytes = 64
	if len(s) <= fewBytes {
		return func(r rune) bool { return strings.ContainsRune(s, r) }
	}
	set := map[rune]bool{}
	for _, r := range s {
		set[r] = true
	}
	return func(r rune) bool { return set[r] }
}

func replace(most int) parser {
	s := signature{51751, 51750, []parameter{{"input", 51749}, {"find", 51748}, {"replacement", 51747}}}
	return named(s, func(op *operation, v []bson.Value) (bson.Value, error) {
		for i, code := range []errcode.Code{51746, 51745, 51744} {
			if v[i].Type != bson.TypeString && !v[i].IsNullish() {
				return op.wrongType(code, "a string as '"+s.parameters[i].name+"'", v[i])
			}
		}
		if anyNullish(v...) {
			return bson.Null, nil
		}
		input, find, replacement := v[0].Text(), v[1].Text(), v[2].Text()
		count := min(strings.Count(input, find), most)
		if len(input)+count*(len(replacement)-len(find)) >= maxStringBytes {
			return op.stringTooLong()
		}
		return bson.String(strings.Replace(input, find, replacement, count)), nil
	})
}

func split(op *operation, v []bson.Value) (bson.Value, error) {
	switch {
	case anyNullish(v...):
		return bson.Null, nil
	case v[0].Type != bson.TypeString:
		return op.wrongType(40085, "a string as its first argument", v[0])
	case v[1].Type != bson.TypeString:
		return op.wrongType(40086, "a string as its second argument", v[1])
	case v[1].Text() == "":
		return op.fail(40087, "needs a separator that is not empty")
	}
	var parts arrayBuilder
	for part := range strings.SplitSeq(v[0].Text(), v[1].Text()) {
		parts.push(bson.String(part))
	}
	return parts.finish(op)
}

// mapLetters moves the ASCII letters of one case to the other, and leaves all else alone.
func mapLetters(s string, from, to byte) string {
	letters := []byte(s)
	for i, b := range letters {
		if from <= b && b < from+26 {
			letters[i] = b - from + to
		}
	}
	return string(letters)
}

func changeCase(from, to byte) parser {
	return fixed(1, func(op *operation, v []bson.Value) (bson.Value, error) {
		s, err := op.coerceToText(v[0])
		return bson.String(mapLetters(s, from, to)), err
	})
}

func compareIgnoringCase(op *operation, v []bson.Value) (bson.Value, error) {
	a, errA := op.coerceToText(v[0])
	b, errB := op.coerceToText(v[1])
	return bson.Int(strings.Compare(mapLetters(a, 'a', 'A'), mapLetters(b, 'a', 'A'))), cmp.Or(errA, errB)
}

func substringBytes(op *operation, v []bson.Value) (bson.Value, error) {
	s, err := op.coerceToText(v[0])
	switch {
	case err != nil:
		return bson.Missing, err
	case !v[1].IsNumber():
		return op.wrongType(16034, "a number as its start", v[1])
	case !v[2].IsNumber():
		return op.wrongType(16035, "a number as its length", v[2])
	case v[1].Type == bson.TypeDouble && !fitsLong(v[1]) || v[2].Type == bson.TypeDouble && !fitsLong(v[2]):
		return op.fail(31109, "needs a start and a length that fit in a long")
	}
	start, length := nearestLong(v[1]), nearestLong(v[2])
	if start < 0 {
		return op.fail(50752, "needs a start that is not negative, but found %d", start)
	}
	if s = s[min(start, int64(len(s))):]; s != "" && !utf8.RuneStart(s[0]) {
		return op.fail(28656, "would start in the middle of a UTF-8 character")
	}
	if length < 0 || length >= int64(len(s)) {
		return bson.String(s), nil
	}
	if !utf8.RuneStart(s[length]) {
		return op.fail(28657, "would end in the middle of a UTF-8 character")
	}
	return bson.String(s[:length]), nil
}

func substringCodePoints(op *operation, v []bson.Value) (bson.Value, error) {
	s, textErr := op.coerceToText(v[0])
	start, startErr := op.int32Of(v[1], "start", 34450)
	length, lengthErr := op.int32Of(v[2], "length", 34452)
	switch err := cmp.Or(textErr, startErr, lengthErr); {
	case err != nil:
		return bson.Missing, err
	case length < 0:
		return op.fail(34454, "needs a length that is not negative, but found %d", length)
	case start < 0:
		return op.fail(34455, "needs a start that is not negative, but found %d", start)
	}
	s = s[codePointOffset(s, start):]
	return bson.String(s[:codePointOffset(s, length)]), nil
}
