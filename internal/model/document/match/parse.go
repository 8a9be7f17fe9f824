package match

import (
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
)

// maxPathParts is MongoDB's limit on the parts of a dotted path.
const maxPathParts = bson.MaxStoredDepth

type parser struct {
	env   *eval.Env
	allow Allow
	// nested is set within $elemMatch, where operators on the whole document are refused.
	nested bool
}

// operand is one operator as it is written, such as $gt in {age: {$gt: 1, $lt: 9}}.
type operand struct {
	path  string // empty for an operator on the whole document
	name  string
	value bson.Value
	// siblings is the object that the operator is a field of.
	siblings bson.Doc
}

// operator compiles an operand. It returns no node for one that tests nothing by itself.
type operator func(p parser, o operand) (*Node, error)

// The operators that stand at the top of a filter, and those that stand under a path.
// They are filled by init functions, since operators such as $and refer back to the tables.
var (
	documentOperators = map[string]operator{}
	pathOperators     = map[string]operator{}
)

func badValue(format string, args ...any) error {
	return errcode.New(errcode.BadValue, format, args...)
}

// node makes the node for an operand.
func (p parser) node(op Op, o operand, detail Tester) *Node {
	return &Node{Op: op, Path: o.path, Value: o.value, Detail: detail, env: p.env}
}

func (p parser) logical(op Op, children ...*Node) *Node {
	return &Node{Op: op, Children: children, env: p.env}
}

// join adds a clause to an And or an Or, which is nil while it has none and is the clause
// itself while it has one.
func (p parser) join(op Op, joined, clause *Node) *Node {
	switch {
	case clause == nil:
		return joined
	case joined == nil || op == And && joined.Op == AlwaysTrue:
		return clause
	case op == And && clause.Op == AlwaysTrue:
		return joined
	case joined.Op != op:
		joined = p.logical(op, joined)
	}
	if clause.Op == op {
		joined.Children = append(joined.Children, clause.Children...)
	} else {
		joined.Children = append(joined.Children, clause)
	}
	return joined
}

func (p parser) filter(filter bson.Doc) (*Node, error) {
	var all *Node
	for name, v := range filter.All() {
		clause, err := p.clause(name, v, filter)
		if err != nil {
			return nil, err
		}
		all = p.join(And, all, clause)
	}
	if all == nil {
		return p.logical(AlwaysTrue), nil
	}
	return all, nil
}

// clause compiles one field of a filter.
func (p parser) clause(name string, v bson.Value, filter bson.Doc) (*Node, error) {
	if err := p.env.Step(); err != nil {
		return nil, err
	}
	switch {
	case isDBRefField(name):
		return p.compared(Eq, operand{path: name, value: v})
	case strings.HasPrefix(name, "$"):
		compile := documentOperators[name]
		if compile == nil {
			return nil, badValue("unknown top level operator: %s", name)
		}
		return compile(p, operand{name: name, value: v, siblings: filter})
	case strings.Count(name, ".") >= maxPathParts:
		return nil, errcode.New(5729100, "a field path has more than %d parts", maxPathParts)
	case isOperators(v):
		return p.operators(name, v.Doc())
	}
	return p.literal(name, v)
}

// literal compiles a value that stands without an operator.
func (p parser) literal(path string, v bson.Value) (*Node, error) {
	if v.Type == bson.TypeRegex {
		return p.regexNode(path, v)
	}
	return p.compared(Eq, operand{path: path, value: v})
}

// operators compiles an object such as {$gt: 1, $lt: 9}.
func (p parser) operators(path string, operators bson.Doc) (*Node, error) {
	var all *Node
	for name, v := range operators.All() {
		compile := pathOperators[name]
		if compile == nil {
			return nil, badValue("unknown operator: %s", name)
		}
		if err := p.env.Step(); err != nil {
			return nil, err
		}
		clause, err := compile(p, operand{path: path, name: name, value: v, siblings: operators})
		if err != nil {
			return nil, err
		}
		all = p.join(And, all, clause)
	}
	if all == nil {
		return nil, badValue("%v tests nothing", operators)
	}
	return all, nil
}

func isDBRefField(name string) bool { return name == "$ref" || name == "$id" || name == "$db" }

// firstName returns the name of an object's first field, and "" for any other value.
func firstName(v bson.Value) string {
	if v.Type != bson.TypeDoc {
		return ""
	}
	name, _ := v.Doc().First()
	return name
}

// isOperators tells an object of operators from one to compare with, such as a DBRef.
func isOperators(v bson.Value) bool {
	return strings.HasPrefix(firstName(v), "$") && (v.Doc().Get("$ref").IsMissing() || v.Doc().Get("$id").IsMissing())
}

// StartsWithOperator reports whether v is an object that starts with an operator that stands
// under a path, such as {$gt: 1}. MongoDB does not count $not among them.
func StartsWithOperator(v bson.Value) bool {
	return pathOperators[firstName(v)] != nil && firstName(v) != "$not"
}

// permit checks that an operator on the whole document may stand here.
func (p parser) permit(o operand, needs Allow, refusal errcode.Code) error {
	switch {
	case p.nested:
		return badValue("%s can only be applied to the top-level document", o.name)
	case p.allow&needs == 0:
		return errcode.New(refusal, "%s is not allowed in this context", o.name)
	}
	return nil
}
