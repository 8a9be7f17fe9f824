package sandbox

import (
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"strings"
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

// maxSubstitutions bounds those of a template that are joined in one step, which cannot be interrupted.
const maxSubstitutions = 4

// nest turns a template with more substitutions into templates within it, which give the same text.
func nest(t *ast.TemplateLiteral) {
	empty := &ast.TemplateElement{Valid: true}
	for t.Tag == nil && len(t.Expressions) > maxSubstitutions {
		texts, values := t.Elements, t.Expressions
		t.Elements, t.Expressions = []*ast.TemplateElement{texts[0]}, nil
		for group := range slices.Chunk(values, maxSubstitutions) {
			inner := *t
			inner.Expressions, inner.Elements = group, append([]*ast.TemplateElement{empty}, texts[1:len(group)+1]...)
			t.Elements, t.Expressions, texts = append(t.Elements, empty), append(t.Expressions, &inner), texts[len(group):]
		}
	}
}

// vet refuses a syntax tree that is unsafe to compile or to run, and nests its templates.
func vet(source string, tree *ast.Program) error {
	if len(source) <= maxTreeDepth && !looksLikeBigInt.MatchString(source) && strings.Count(source, "${") <= maxSubstitutions {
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
		} else if template, ok := v.Interface().(*ast.TemplateLiteral); ok {
			nest(template)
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
