package sandbox

import (
	"errors"
	"fmt"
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

// maxTreeDepth bounds a chain such as 1+1+1, which the parser's own limit lets through. Compiling one takes
// quadratic time.
const maxTreeDepth = 1000

var errTooDeep = fmt.Errorf("a script may nest or chain at most %d operations", maxTreeDepth)

// vet refuses a syntax tree that is unsafe to compile or to run.
func vet(source string, tree *ast.Program) error {
	if len(source) <= maxTreeDepth && !looksLikeBigInt.MatchString(source) {
		return nil
	}
	return vetNode(reflect.ValueOf(tree.Body), 0, map[any]bool{})
}

// vetNode walks a syntax tree, in which a declaration is reached by two ways.
func vetNode(v reflect.Value, depth int, seen map[any]bool) (err error) {
	switch v.Kind() {
	case reflect.Interface:
		return vetNode(v.Elem(), depth, seen)
	case reflect.Pointer:
		if !v.CanInterface() || seen[v.Interface()] {
			return nil
		} else if v.Type() == reflect.TypeFor[*big.Int]() {
			return errBigInt
		} else if depth > maxTreeDepth {
			return errTooDeep
		}
		seen[v.Interface()] = true
		return vetNode(v.Elem(), depth+1, seen)
	case reflect.Slice:
		for i := 0; i < v.Len() && err == nil; i++ {
			err = vetNode(v.Index(i), depth, seen)
		}
	case reflect.Struct:
		for i := 0; i < v.NumField() && err == nil; i++ {
			err = vetNode(v.Field(i), depth, seen)
		}
	default:
	}
	return err
}
