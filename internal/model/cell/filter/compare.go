package filter

import "bytes"

// Op is a set of the outcomes of a comparison.
type Op uint8

// The operators.
const (
	Less Op = 1 << iota
	Equal
	Greater
	LessOrEqual    = Less | Equal
	GreaterOrEqual = Greater | Equal
	NotEqual       = Less | Greater
)

// Comparator compares stored bytes with an operand.
type Comparator struct {
	// compare returns the sign of stored less the operand. One that has no order returns 0 or 1.
	compare   func(stored []byte) int
	unordered bool
	// operand and isPrefix are set for the comparators that follow the order of keys.
	operand  []byte
	isPrefix bool
}

// Binary compares whole values as bytes.
func Binary(operand []byte) Comparator {
	return Comparator{operand: operand, compare: func(stored []byte) int { return bytes.Compare(stored, operand) }}
}

// BinaryPrefix compares as many bytes as the operand has.
func BinaryPrefix(operand []byte) Comparator {
	return Comparator{operand: operand, isPrefix: true, compare: func(stored []byte) int {
		return bytes.Compare(stored[:min(len(stored), len(operand))], operand)
	}}
}

func matching(matches func([]byte) bool) Comparator {
	return Comparator{unordered: true, compare: func(stored []byte) int {
		if matches(stored) {
			return 0
		}
		return 1
	}}
}

// Substring is equal to text that contains the operand, in any case.
func Substring(operand []byte) Comparator {
	operand = bytes.ToLower(operand)
	return matching(func(stored []byte) bool { return bytes.Contains(bytes.ToLower(stored), operand) })
}

// Bits is equal to a value of the operand's length that leaves a bit set when combined with it.
func Bits(operand []byte, combine func(a, b byte) byte) Comparator {
	return matching(func(stored []byte) bool {
		for i := 0; i < len(operand) && len(stored) == len(operand); i++ {
			if combine(stored[i], operand[i]) != 0 {
				return true
			}
		}
		return false
	})
}

// Test is a comparison that stored bytes pass or fail. The zero value passes everything.
type Test struct {
	op         Op
	comparator Comparator
}

// NewTest refuses an order that the comparator does not have.
func NewTest(op Op, comparator Comparator) (Test, error) {
	if comparator.unordered && op != Equal && op != NotEqual {
		return Test{}, invalid("this comparator can only be used with EQUAL and NOT_EQUAL")
	}
	return Test{op, comparator}, nil
}

func (t *Test) passes(stored []byte) bool {
	return t.op == 0 || t.op&(Less<<(t.comparator.compare(stored)+1)) != 0
}

// Null is equal to no stored value, not even an empty one.
func Null() Comparator { return matching(func([]byte) bool { return false }) }
