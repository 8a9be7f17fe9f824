package sandbox

import (
	"errors"
	"math/big"
	"reflect"
	"regexp"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/dop251/goja/ast"
)

// maxMatchTime bounds one match of a script's regular expression, which nothing can interrupt.
const maxMatchTime = time.Second

// The interpreter offers no other way to limit its matches.
func init() { regexp2.DefaultMatchTimeout = maxMatchTime }

// One operation on a BigInt can take any time and memory, and cannot be interrupted either.
var errBigInt = errors.New("BigInt is not supported by Stele")

var looksLikeBigInt = regexp.MustCompile(`[[:xdigit:]]n\b`)

func hasBigInt(source string, tree *ast.Program) bool {
	return looksLikeBigInt.MatchString(source) && holdsBigInt(reflect.ValueOf(tree.Body), map[any]bool{})
}

// holdsBigInt walks a syntax tree, in which a declaration is reached by two ways.
func holdsBigInt(v reflect.Value, seen map[any]bool) bool {
	switch v.Kind() {
	case reflect.Interface:
		return holdsBigInt(v.Elem(), seen)
	case reflect.Pointer:
		if !v.CanInterface() || seen[v.Interface()] {
			return false
		}
		seen[v.Interface()] = true
		return v.Type() == reflect.TypeFor[*big.Int]() || holdsBigInt(v.Elem(), seen)
	case reflect.Slice:
		for i := range v.Len() {
			if holdsBigInt(v.Index(i), seen) {
				return true
			}
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if holdsBigInt(v.Field(i), seen) {
				return true
			}
		}
	default:
	}
	return false
}
