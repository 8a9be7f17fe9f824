package match

import (
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/schema"
)

// maxExplainedBytes is where an explanation stops adding clauses, each of which may quote a
// large value.
const maxExplainedBytes = bson.MaxDocBytes / 4

// Explain says why doc does not pass, as the details of a validator's errInfo. MongoDB words
// that in terms of the filter as it was written, so this reads Source and not Root.
func (f *Filter) Explain(doc bson.Doc) bson.Doc {
	e := explainer{parser: parser{env: f.Root.env, allow: AllowAll}, doc: doc}
	return e.filter(f.Source, false)
}

// explainer describes clauses that went the wrong way: those that failed or, below a negation,
// those that passed. Its methods call the second case inverted.
type explainer struct {
	parser
	doc   bson.Doc
	spent int
}

// written is one operator as a filter spells it.
type written struct {
	operand
	// alone is a filter of this operator only.
	alone bson.Doc
}

// split lists the operators of a filter, which form a conjunction.
func split(filter bson.Doc) (all []written) {
	for name, v := range filter.All() {
		switch {
		case name == "$comment":
		case strings.HasPrefix(name, "$") && !isDBRefField(name):
			all = append(all, written{operand{name: name, value: v}, bson.D(name, v)})
		case isOperators(v):
			for op, argument := range v.Doc().All() {
				alone := bson.D(op, argument)
				if op == "$regex" {
					alone = bson.D(op, argument, "$options", v.Doc().Get("$options"))
				}
				if op != "$options" {
					all = append(all, written{operand{path: name, name: op, value: argument}, bson.D(name, alone)})
				}
			}
		case v.Type == bson.TypeRegex:
			all = append(all, written{operand{path: name, name: "$regex", value: v}, bson.D(name, v)})
		default:
			all = append(all, written{operand{path: name, name: "$eq", value: v}, bson.D(name, v)})
		}
	}
	return all
}

func (e *explainer) filter(filter bson.Doc, inverted bool) bson.Doc {
	operators := split(filter)
	if len(operators) == 1 {
		return e.operator(operators[0], inverted)
	}
	var clauses []bson.Value
	for _, w := range operators {
		clauses = append(clauses, bson.Document(w.alone))
	}
	return e.combination("$and", clauses, inverted)
}

func (e *explainer) combination(name string, clauses []bson.Value, inverted bool) bson.Doc {
	var culprits []bson.Doc
	for i, clause := range clauses {
		n, err := e.parser.filter(clause.Doc())
		if err != nil || e.spent > maxExplainedBytes {
			break
		}
		if ok, err := n.Matches(e.doc); ok == inverted || err != nil {
			culprits = append(culprits, bson.D("index", i, "details", e.filter(clause.Doc(), inverted)))
		}
	}
	if inverted {
		return bson.D("operatorName", name, "clausesSatisfied", culprits)
	}
	return bson.D("operatorName", name, "clausesNotSatisfied", culprits)
}

func (e *explainer) operator(w written, inverted bool) bson.Doc {
	switch w.name {
	case "$and", "$or", "$nor":
		return e.combination(w.name, w.value.Doc().Values(), inverted != (w.name == "$nor"))
	case "$not":
		return bson.D("operatorName", w.name, "details", e.filter(bson.D(w.path, w.value), !inverted))
	}
	n, err := e.parser.filter(w.alone)
	if err != nil {
		return bson.D("operatorName", w.name)
	}
	if n.Op == Not {
		n, inverted = n.Children[0], !inverted
	}
	if s, ok := n.Detail.(*schema.Schema); ok && !inverted {
		return s.Explain(e.doc)
	}
	b := bson.NewBuilder(nil)
	b.AddAll(bson.D("operatorName", w.name, "specifiedAs", w.alone))
	b.AddAll(e.reason(w, n, inverted))
	e.spent += b.Len()
	return b.Doc()
}

// wording is what MongoDB says of an operator.
type wording struct {
	failed, passed string
	// expects lists the types that the operator can pass, if it is particular.
	expects []string
}

var (
	comparisonWording = wording{failed: "comparison failed", passed: "comparison succeeded"}
	bitsWording       = wording{"bitwise operator failed to match", "bitwise operator matched successfully",
		[]string{"binData", "decimal", "double", "int", "long"}}
	allWording = wording{failed: "array did not contain all specified values", passed: "array did contain all specified values"}

	elemMatchWording = wording{"array did not satisfy the child predicate", "array did satisfy the child predicate", []string{"array"}}

	wordings = map[Op]wording{
		Eq: comparisonWording, Lt: comparisonWording, Lte: comparisonWording, Gt: comparisonWording, Gte: comparisonWording,
		BitsAllSet: bitsWording, BitsAllClear: bitsWording, BitsAnySet: bitsWording, BitsAnyClear: bitsWording,
		ElemMatchObject: elemMatchWording, ElemMatchValue: elemMatchWording,

		In:     {failed: "no matching value found in array", passed: "matching value found in array"},
		Exists: {failed: "path does not exist", passed: "path does exist"},
		Type:   {failed: "type did not match", passed: "type did match"},
		Regex:  {"regular expression did not match", "regular expression did match", []string{"regex", "string", "symbol"}},
		Mod: {"$mod did not evaluate to expected remainder", "$mod did evaluate to expected remainder",
			[]string{"decimal", "double", "int", "long"}},
		Size:        {"array length was not equal to given size", "array length was equal to given size", []string{"array"}},
		Expr:        {failed: "expression did not match", passed: "expression did match"},
		Schema:      {passed: "schema matched"},
		AlwaysFalse: {failed: "expression always evaluates to false"},
		AlwaysTrue:  {passed: "expression always evaluates to true"},
		GeoWithin: {failed: "none of the considered geometries were contained within the expression’s geometry",
			passed: "at least one of considered geometries was contained within the expression’s geometry"},
		GeoIntersects: {failed: "none of the considered geometries intersected the expression’s geometry",
			passed: "at least one of considered geometries intersected the expression’s geometry"},
	}
)

func (e *explainer) reason(w written, n *Node, inverted bool) bson.Doc {
	words := wordings[n.Op]
	if w.name == "$all" && n.Op != AlwaysFalse {
		words, n = allWording, e.node(Size, w.operand, nil) // like $size, it quotes the whole array
	}
	reason := words.failed
	if inverted {
		reason = words.passed
	}
	if expression, ok := n.Detail.(Expression); ok {
		result, err := expression.Eval(e.doc)
		if err != nil {
			return bson.D("reason", "failed to evaluate aggregation expression", "details", describe(err))
		}
		return bson.D("reason", reason, "expressionResult", result)
	}
	if !n.Op.HasPath() || n.Op == Exists {
		return bson.D("reason", reason)
	}

	values := n.valuesIn(e.doc)
	var types []string
	for _, v := range values {
		types = append(types, v.Type.String())
	}
	slices.Sort(types)
	types = slices.Compact(types)
	b := bson.NewBuilder(nil)
	switch {
	case len(values) == 0:
		return bson.D("reason", "field was missing")
	case words.expects != nil && !slices.ContainsFunc(types, func(t string) bool { return slices.Contains(words.expects, t) }):
		b.Add("reason", bson.String("type did not match"))
		addOneOrMany(&b, "consideredType", types)
		addOneOrMany(&b, "expectedType", words.expects)
	default:
		b.Add("reason", bson.String(reason))
	}
	addOneOrMany(&b, "consideredValue", values)
	if n.Op == Type {
		addOneOrMany(&b, "consideredType", types)
	}
	return b.Doc()
}

// valuesIn returns the values that n looks at, without the arrays whose elements they are.
func (n *Node) valuesIn(doc bson.Doc) (values []bson.Value) {
	if _, _, err := (walker{node: n, seen: &values}).field(doc, n.Path); err != nil {
		return nil
	}
	return values
}

func addOneOrMany[T any](b *bson.Builder, name string, values []T) {
	if len(values) == 1 {
		b.Add(name, bson.Of(values[0]))
	} else {
		b.Add(name+"s", bson.Of(values))
	}
}

func describe(err error) bson.Doc {
	code := errcode.Of(err)
	return bson.D("code", int32(code), "codeName", code.Name(), "errmsg", err.Error())
}
