package expr

import (
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/eval"
)

// Constant returns e's value if it is the same for every document.
func Constant(e Expr) (bson.Value, bool) {
	c, ok := e.(constant)
	return c.value, ok
}

// FieldPath returns the dotted path if e does nothing but read a field of the document.
func FieldPath(e Expr) (string, bool) {
	if r, ok := e.(*reference); ok && r.variable == nil && r.path != "" {
		return r.path, true
	}
	return "", false
}

// Fields returns the paths that e reads, sorted, and whether it reads the document as a whole.
func Fields(e Expr) (paths []string, wholeDoc bool) {
	walk(e, func(e Expr) {
		if path, ok := FieldPath(e); ok {
			paths = append(paths, path)
		} else if r, ok := e.(*reference); ok && r.variable == nil {
			wholeDoc = true
		}
	})
	slices.Sort(paths)
	return slices.Compact(paths), wholeDoc
}

// Variables returns the variables of the environment that e reads.
func Variables(e Expr) []*eval.Variable {
	var variables []*eval.Variable
	seen := map[*eval.Variable]bool{}
	walk(e, func(e Expr) {
		if r, ok := e.(*reference); ok && r.outer && !seen[r.variable] {
			seen[r.variable] = true
			variables = append(variables, r.variable)
		}
	})
	return variables
}

// Metadata returns the kinds of metadata that e reads with $meta, such as "textScore".
func Metadata(e Expr) []string {
	var kinds []string
	walk(e, func(e Expr) {
		if op, ok := e.(*operation); ok && op.name == "$meta" {
			kind, _ := Constant(op.operands[0])
			kinds = append(kinds, kind.Text())
		}
	})
	return kinds
}

// Volatile reports whether e can give different values for the same fields and variables.
func Volatile(e Expr) (volatile bool) {
	walk(e, func(e Expr) {
		if op, ok := e.(*operation); ok && (op.name == "$rand" || op.name == "$function" || op.name == "$meta") {
			volatile = true
		}
	})
	return volatile
}

// Comparison takes e apart if it is $eq, $ne, $lt, $lte, $gt or $gte.
func Comparison(e Expr) (op string, left, right Expr, ok bool) {
	if o, ok := e.(*operation); ok {
		switch o.name {
		case "$eq", "$ne", "$lt", "$lte", "$gt", "$gte":
			return o.name, o.operands[0], o.operands[1], true
		}
	}
	return "", nil, nil, false
}

// Membership takes e apart if it is $in.
func Membership(e Expr) (element, array Expr, ok bool) {
	if o, ok := e.(*operation); ok && o.name == "$in" {
		return o.operands[0], o.operands[1], true
	}
	return nil, nil, false
}

// Conjuncts returns expressions that are all true exactly when e is: the operands of $and at
// any depth, or else e alone.
func Conjuncts(e Expr) []Expr {
	op, ok := e.(*operation)
	if !ok || op.name != "$and" {
		return []Expr{e}
	}
	var all []Expr
	for _, operand := range op.operands {
		all = append(all, Conjuncts(operand)...)
	}
	return all
}

func walk(e Expr, visit func(Expr)) {
	visit(e)
	if op, ok := e.(*operation); ok {
		for _, operand := range op.operands {
			walk(operand, visit)
		}
	}
}
