package bson

import (
	"bytes"
	"cmp"
	"strings"
)

// Collator orders strings and symbols. A nil Collator orders them as bytes.
// It is safe for concurrent use.
type Collator interface {
	Compare(a, b string) int
	// AppendKey appends bytes that sort as Compare does.
	AppendKey(dst []byte, s string) []byte
}

// Compare orders two values as MongoDB sorts them: by [Type.Rank], then by value.
// Numbers compare exactly across their types. Arrays compare whole, element by element.
func Compare(a, b Value, c Collator) int {
	if a.Type != b.Type {
		if order := cmp.Compare(a.Type.Rank(), b.Type.Rank()); order != 0 {
			return order
		}
	}
	switch a.Type {
	case TypeDouble, TypeInt32, TypeInt64, TypeDecimal:
		return compareNumbers(a, b)
	case TypeString, TypeSymbol:
		if c != nil {
			return c.Compare(a.Text(), b.Text())
		}
		return strings.Compare(a.Text(), b.Text())
	case TypeDoc, TypeArray:
		return compareFields(a.Doc(), b.Doc(), a.Type == TypeDoc, c)
	case TypeDate:
		return cmp.Compare(a.Int(), b.Int())
	case TypeBool, TypeTimestamp:
		return cmp.Compare(a.bits, b.bits)
	case TypeBinary, TypeDBPointer:
		return cmp.Or(cmp.Compare(a.bits, b.bits), bytes.Compare(a.bytes()[4:], b.bytes()[4:]))
	case TypeObjectID, TypeRegex, TypeCode:
		return bytes.Compare(a.bytes(), b.bytes())
	case TypeCodeWithScope:
		codeA, scopeA := a.CodeWithScope()
		codeB, scopeB := b.CodeWithScope()
		return cmp.Or(strings.Compare(codeA, codeB), compareFields(scopeA, scopeB, true, nil))
	}
	return 0
}

func compareFields(a, b Doc, named bool, c Collator) int {
	for fa, fb := a.Fields(), b.Fields(); ; {
		if len(fa.rest) == 0 || len(fb.rest) == 0 {
			return cmp.Compare(len(fa.rest), len(fb.rest))
		}
		nameA, va := fa.Next()
		nameB, vb := fb.Next()
		order := cmp.Compare(va.Type.Rank(), vb.Type.Rank())
		if order == 0 && named {
			order = strings.Compare(nameA, nameB)
		}
		if order == 0 {
			order = Compare(va, vb, c)
		}
		if order != 0 {
			return order
		}
	}
}
