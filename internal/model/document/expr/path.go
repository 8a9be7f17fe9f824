package expr

import (
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
)

// dollarFields are the names that may start with a dollar sign in a path.
var dollarFields = map[string]bool{"$ref": true, "$id": true, "$db": true, "$recordId": true, "$sortKey": true}

// CheckPath reports why a dotted path, given without a leading dollar sign, is not legal.
func CheckPath(path string) error {
	switch {
	case path == "":
		return errcode.New(40352, "FieldPath cannot be constructed with empty string")
	case strings.HasSuffix(path, "."):
		return errcode.New(40353, "FieldPath must not end with a '.'.")
	case strings.Count(path, ".") >= bson.MaxDepth:
		return errcode.New(errcode.Overflow, "FieldPath is too long")
	}
	for name := range strings.SplitSeq(path, ".") {
		if err := checkFieldName(name); err != nil {
			return err
		}
	}
	return nil
}

func checkFieldName(name string) error {
	switch {
	case name == "":
		return errcode.New(15998, "FieldPath field names may not be empty strings.")
	case name[0] == '$' && !dollarFields[name]:
		return errcode.New(16410, "FieldPath field names may not start with '$': reach '%s' with $getField or $setField", name)
	case strings.Contains(name, "\x00"):
		return errcode.New(16411, "FieldPath field names may not contain a null byte")
	case strings.Contains(name, "."):
		return errcode.New(16412, "FieldPath field names may not contain '.': reach '%s' with $getField or $setField", name)
	}
	return nil
}

// reference reads a path from the root document or from a variable.
type reference struct {
	// variable is nil for the root.
	variable *eval.Variable
	// outer is set for a variable that was in scope before the expression began.
	outer bool
	// path is empty for the whole value.
	path  string
	names []string
}

// path compiles "$a.b" or "$$variable.a.b".
func (c *compiler) path(spec string) (Expr, error) {
	if spec == "$" {
		return nil, errcode.New(16872, "'$' by itself is not a valid FieldPath")
	}
	full, ok := strings.CutPrefix(spec, "$$")
	if !ok {
		full = "CURRENT." + spec[1:]
	}
	name, path, dotted := strings.Cut(full, ".")
	if err := checkVariableSpelling(name); err != nil {
		return nil, err
	}
	r := &reference{path: path}
	if r.variable = c.locals[name]; r.variable == nil {
		r.variable = findVariable(c.env.Variables, name)
		r.outer = r.variable != nil
	}
	if name == "SEARCH_META" {
		return nil, errcode.New(6347902, "$$SEARCH_META needs a $search stage before it")
	}
	system, isSystem := systemVariables[name]
	if r.variable == nil && !isSystem && name != "ROOT" && name != "CURRENT" {
		return nil, errcode.New(17276, "Use of undefined variable: %s", name)
	}
	if dotted {
		if err := CheckPath(full); err != nil {
			return nil, err
		}
		r.names = strings.Split(path, ".")
	}
	if r.variable == nil && isSystem {
		return constant{follow(system(c.env), r.names)}, nil
	}
	return r, nil
}

func (r *reference) Eval(root bson.Doc) (bson.Value, error) {
	if r.variable != nil {
		return follow(r.variable.Value, r.names), nil
	}
	if root == nil {
		root = bson.Empty
	}
	return follow(bson.Document(root), r.names), nil
}

// follow walks down from v. At an array it goes on in each object there, and gathers what it
// finds. A number in the path is a field's name, never a position.
func follow(v bson.Value, names []string) bson.Value {
	for i, name := range names {
		switch v.Type {
		case bson.TypeDoc:
			v = v.Doc().Get(name)
		case bson.TypeArray:
			found, n := bson.NewBuilder(nil), 0
			for _, element := range v.Doc().All() {
				if element.Type != bson.TypeDoc {
					continue
				}
				if inner := follow(element, names[i:]); !inner.IsMissing() {
					found.Push(n, inner)
					n++
				}
			}
			return bson.Array(found.Doc())
		default:
			return bson.Missing
		}
	}
	return v
}
