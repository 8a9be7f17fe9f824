package bson

import (
	"bytes"
	"errors"
	"fmt"
)

var (
	// ErrInvalid is wrapped by [Validate] when the bytes are not BSON.
	ErrInvalid = errors.New("invalid BSON")
	// ErrTooDeep is returned by [Validate] for nesting past [MaxDepth].
	ErrTooDeep = fmt.Errorf("BSONObj exceeds maximum nested object depth of %d", MaxDepth)
)

// Validate checks the document that starts b, to its full depth, and returns it.
// Like MongoDB it does not ask that strings be UTF-8 or that arrays be numbered in order.
func Validate(b []byte) (Doc, error) {
	n, err := validateDoc(b, 1)
	if err != nil {
		return nil, err
	}
	return Doc(b[:n:n]), nil
}

func invalid(what string) (int, error) { return 0, fmt.Errorf("%w: %s", ErrInvalid, what) }

func validateDoc(b []byte, depth int) (int, error) {
	if depth > MaxDepth+1 {
		return 0, ErrTooDeep
	}
	if len(b) < 5 || length(b) < 5 || length(b) > len(b) {
		return invalid("a document's length does not fit its bytes")
	}
	size := length(b)
	if b[size-1] != 0 {
		return invalid("a document does not end with a zero byte")
	}
	for rest := b[4 : size-1]; len(rest) > 0; {
		name := bytes.IndexByte(rest[1:], 0)
		if name < 0 {
			return invalid("a field name has no end")
		}
		n, err := validateValue(Type(rest[0]), rest[name+2:], depth)
		if err != nil {
			return 0, err
		}
		rest = rest[name+2+n:]
	}
	return size, nil
}

func validateValue(t Type, b []byte, depth int) (n int, err error) {
	switch t {
	case TypeString, TypeSymbol, TypeCode:
		return validateString(b)
	case TypeDoc, TypeArray:
		return validateDoc(b, depth+1)
	case TypeCodeWithScope:
		return validateCodeWithScope(b, depth)
	case TypeDBPointer:
		if n, err = validateString(b); err != nil {
			return 0, err
		}
		n += 12
	case TypeBinary:
		if len(b) < 5 || length(b) < 0 || length(b) > len(b) {
			return invalid("binary data's length does not fit its bytes")
		}
		n = 5 + length(b)
	case TypeRegex:
		options := bytes.IndexByte(b, 0) + 1
		if options == 0 || bytes.IndexByte(b[options:], 0) < 0 {
			return invalid("a regular expression has no end")
		}
		n = valueSize(t, b)
	case TypeBool:
		if len(b) > 0 && b[0] > 1 {
			return invalid("a bool is neither false nor true")
		}
		n = 1
	default:
		if t == TypeMissing || t.Rank() == 0 {
			return invalid(fmt.Sprintf("unrecognized type %d", t))
		}
		n = valueSize(t, b)
	}
	if n > len(b) {
		return invalid("a value runs past the end of its document")
	}
	return n, nil
}

func validateString(b []byte) (int, error) {
	if len(b) < 5 || length(b) < 1 || length(b) > len(b)-4 || b[3+length(b)] != 0 {
		return invalid("a string's length does not fit its bytes")
	}
	return 4 + length(b), nil
}

func validateCodeWithScope(b []byte, depth int) (int, error) {
	if len(b) < 4 || length(b) < 4 || length(b) > len(b) {
		return invalid("the length of code with scope does not fit its bytes")
	}
	b = b[:length(b)]
	code, err := validateString(b[4:])
	if err != nil {
		return 0, err
	}
	scope, err := validateDoc(b[4+code:], depth+1)
	if err != nil {
		return 0, err
	}
	if 4+code+scope != len(b) {
		return invalid("code with scope is longer than its parts")
	}
	return len(b), nil
}
