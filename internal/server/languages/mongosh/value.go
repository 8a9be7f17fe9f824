package mongosh

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
)

// maxSafeInteger is the last whole number that JavaScript holds along with all below it.
const maxSafeInteger = 1<<53 - 1

var numberLiteral = regexp.MustCompile(`^(0[xX][0-9a-fA-F_]+|([0-9][0-9_]*\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?)`)

// value reads a sum.
func (s *scanner) value(depth int) bson.Value {
	return s.operations("+-", func() bson.Value { return s.operations("*/", func() bson.Value { return s.operand(depth) }) })
}

func (s *scanner) operations(operators string, operand func() bson.Value) bson.Value {
	v := operand()
	for strings.IndexByte(operators, s.peek()) >= 0 {
		operator := s.peek()
		s.advance(1)
		a, b := s.numeric(v), s.numeric(operand())
		v = number(map[byte]float64{'+': a + b, '-': a - b, '*': a * b, '/': a / b}[operator])
	}
	return v
}

// numeric takes a date for its milliseconds, as JavaScript's subtraction does.
func (s *scanner) numeric(v bson.Value) float64 {
	switch v.Type {
	case bson.TypeDouble:
		return v.Double()
	case bson.TypeInt32, bson.TypeInt64, bson.TypeDate:
		if n := v.Int(); -maxSafeInteger <= n && n <= maxSafeInteger {
			return float64(n)
		}
	}
	s.fail("arithmetic takes only dates, and numbers that a double holds exactly")
	return 0
}

// number gives the type that the shell's driver would send.
func number(f float64) bson.Value {
	if f == math.Trunc(f) && math.MinInt32 <= f && f <= math.MaxInt32 {
		return bson.Int32(int32(f))
	}
	return bson.Double(f)
}

func (s *scanner) operand(depth int) bson.Value {
	if depth > bson.MaxDepth {
		s.fail("a value nests more than %d deep", bson.MaxDepth)
		return bson.Null
	}
	switch c := s.peek(); {
	case c == '{':
		return s.object(depth + 1)
	case c == '[':
		return bson.ArrayOf(s.list('[', ']', depth+1)...)
	case isQuote(c):
		return bson.String(s.quoted())
	case c == '/':
		return s.regex(s.pattern())
	case c == '.' || c-'0' < 10:
		return s.literalNumber("")
	case s.take('-'):
		if next := s.peek(); next == '.' || next-'0' < 10 {
			return s.literalNumber("-")
		}
		return number(-s.numeric(s.operand(depth + 1)))
	case s.take('('):
		v := s.value(depth + 1)
		s.need(')')
		return v
	}
	return s.named(depth + 1)
}

// literalNumber differs from the shell where that would lose something: 1.0 is a double, and a whole number
// that a double would round is a long.
func (s *scanner) literalNumber(sign string) bson.Value {
	digits := numberLiteral.FindString(s.src[s.at:])
	text, base := sign+strings.ReplaceAll(digits, "_", ""), 10
	if strings.ContainsAny(digits, "xX") {
		base = 0
	}
	n, notWhole := strconv.ParseInt(text, base, 64)
	f, notNumber := strconv.ParseFloat(text, 64)
	if notWhole != nil && notNumber != nil {
		s.expected("a number that a double can hold")
	}
	s.advance(len(digits))
	switch {
	case notWhole != nil:
		return bson.Double(f)
	case n < -maxSafeInteger || n > maxSafeInteger:
		return bson.Int64(n)
	}
	return number(float64(n))
}

func (s *scanner) regex(pattern, flags string) bson.Value {
	if strings.ContainsRune(pattern+flags, 0) {
		s.fail("a regular expression has a zero byte")
		return bson.Null
	}
	return bson.Regex(pattern, string(slices.Sorted(slices.Values([]rune(flags)))))
}

func (s *scanner) object(depth int) bson.Value {
	b, seen := bson.NewBuilder(nil), map[string]bool{}
	s.each('{', '}', func() {
		var name string
		if isQuote(s.peek()) {
			name = s.quoted()
		} else {
			name = s.name()
		}
		switch {
		case strings.ContainsRune(name, 0):
			s.fail("a field's name has a zero byte")
		case seen[name]:
			s.fail("the field %.100q is given twice", name)
		case s.peek() == '.':
			s.fail("a name with a dot needs quotes, as in \"%.100s.…\"", name)
		}
		seen[name] = true
		s.need(':')
		if v := s.value(depth); s.err == nil {
			b.Add(name, v)
		}
	})
	return bson.Document(b.Doc())
}

func (s *scanner) list(open, closing byte, depth int) (values []bson.Value) {
	s.each(open, closing, func() { values = append(values, s.value(depth)) })
	return values
}

// each reads what lies between brackets, with commas between and perhaps one after.
func (s *scanner) each(open, closing byte, item func()) {
	for s.need(open); s.err == nil && !s.take(closing); {
		if item(); !s.take(',') && s.peek() != closing {
			s.expected("a comma or " + string(closing))
		}
	}
}

var constants = map[string]bson.Value{
	"true": bson.Bool(true), "false": bson.Bool(false), "null": bson.Null, "undefined": bson.Null,
	"NaN": bson.Double(math.NaN()), "Infinity": bson.Double(math.Inf(1)), "MinKey": bson.MinKey, "MaxKey": bson.MaxKey,
}

// named reads a constant, or a call of one of the [constructors].
func (s *scanner) named(depth int) bson.Value {
	name := s.span(isNamePart)
	if name == "" {
		s.expected("a value")
	}
	if name == "new" {
		name = s.name()
	}
	if v, found := constants[name]; found && s.peek() != '(' {
		return v
	}
	if s.take('.') {
		name += "." + s.name()
	}
	construct := constructors[name]
	if construct == nil {
		s.fail("%.100s is not a value: the console runs no JavaScript, and text needs quotes", name)
		return bson.Null
	}
	v := construct(s, s.list('(', ')', depth))
	if v.IsMissing() {
		s.fail("%s cannot be made from those arguments", name)
		return bson.Null
	}
	return v
}
