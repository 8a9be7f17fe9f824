package project

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/expr"
	"github.com/steledb/stele/internal/model/document/match"
)

// CompileFind prepares the projection of a find or a findAndModify whose query is filter.
// An empty one keeps the whole document.
func CompileFind(spec bson.Doc, filter *match.Filter, env *eval.Env) (*Projection, error) {
	c := compiler{Projection: &Projection{env: env, filter: filter}, find: true}
	return c.projection(spec)
}

// Compile prepares a $project stage.
func Compile(spec bson.Doc, env *eval.Env) (*Projection, error) {
	if spec.IsEmpty() {
		return nil, errcode.New(51272, "projection specification must have at least one field")
	}
	c := compiler{Projection: &Projection{env: env}}
	return c.projection(spec)
}

type compiler struct {
	*Projection
	find bool
	// decided is set once a field has shown whether this is an inclusion. A plain _id, $slice,
	// $elemMatch and $meta fit both kinds.
	decided                                     bool
	includesID, hasSlice, hasElemMatch, hasMeta bool
}

func (c *compiler) projection(spec bson.Doc) (*Projection, error) {
	if err := c.fields(nil, spec); err != nil {
		return nil, err
	}
	if !c.decided {
		c.inclusion = c.includesID || c.hasElemMatch && !c.hasSlice || c.hasMeta && !c.find
	}
	if c.inclusion && c.root.find("_id") < 0 {
		c.root.add(&node{name: "_id", action: include})
	}
	return c.Projection, nil
}

func (c *compiler) fields(parents []string, spec bson.Doc) error {
	for name, v := range spec.All() {
		if err := c.env.Step(); err != nil {
			return err
		}
		name, positional := strings.CutSuffix(name, ".$")
		switch {
		case strings.Contains(name+".", ".$."):
			return errcode.New(31394, "the positional operator can only end a path in a projection, unlike in '%s'", name)
		case positional && name == "":
			return errcode.New(5392900, "Projection on field .$ is invalid")
		}
		path, err := extend(parents, name)
		switch {
		case err != nil:
		case positional:
			err = c.positionalField(path, v)
		case v.Type == bson.TypeDoc:
			err = c.objectField(path, v.Doc())
		case isFlag(v):
			err = c.flag(path, v.Truthy())
		default:
			err = c.computed(path, v, 31310)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// extend returns the parts of parents and then those of a dotted name.
func extend(parents []string, name string) ([]string, error) {
	if err := expr.CheckPath(name); err != nil {
		return nil, err
	}
	path := slices.AppendSeq(slices.Clip(parents), strings.SplitSeq(name, "."))
	if len(path) > bson.MaxDepth {
		return nil, errcode.New(errcode.Overflow, "FieldPath is too long")
	}
	return path, nil
}

func isFlag(v bson.Value) bool { return v.IsNumber() || v.Type == bson.TypeBool }

// decide settles the kind of the projection, or fails with code if it is of the other.
func (c *compiler) decide(inclusion bool, code errcode.Code, path []string) error {
	switch {
	case !c.decided || c.inclusion == inclusion:
		c.decided, c.inclusion = true, inclusion
		return nil
	case inclusion:
		return errcode.New(code, "Cannot do inclusion on field %s in exclusion projection", strings.Join(path, "."))
	}
	return errcode.New(code, "Cannot do exclusion on field %s in inclusion projection", strings.Join(path, "."))
}

func (c *compiler) flag(path []string, included bool) error {
	leaf, conflict := node{action: exclude}, errcode.Code(31254)
	if included {
		leaf, conflict = node{action: include}, 31253
	}
	if err := c.insert(path, leaf); err != nil {
		return err
	}
	if len(path) == 1 && path[0] == "_id" {
		c.includesID = included
		return nil
	}
	return c.decide(included, conflict, path)
}

func (c *compiler) positionalField(path []string, v bson.Value) error {
	switch {
	case v.Type == bson.TypeDoc:
		return errcode.New(31271, "positional projection cannot be used with an expression or sub object")
	case !isFlag(v):
		return errcode.New(31308, "positional projection cannot be used with a literal")
	case !v.Truthy():
		return errcode.New(31395, "positional projection cannot be used with exclusion")
	case !c.find:
		return errcode.New(31324, "Cannot use positional projection in aggregation projection")
	case c.positional != "":
		return errcode.New(31276, "Cannot specify more than one positional projection per query.")
	case c.hasElemMatch:
		return errcode.New(31256, "Cannot specify positional operator and $elemMatch.")
	}
	// Beside a positional projection MongoDB takes no $expr, $text or the like in the filter.
	if _, err := match.CompileWith(c.filter.Source, c.env, 0); err != nil {
		return err
	}
	c.positional = strings.Join(path, ".")
	if err := c.insert(path, node{action: include, positional: true}); err != nil {
		return err
	}
	return c.decide(true, 31253, path)
}

func (c *compiler) objectField(path []string, spec bson.Doc) error {
	name, operand := spec.First()
	switch {
	case spec.IsEmpty():
		return errcode.New(51270, "Invalid empty sub-projection: %s", strings.Join(path, "."))
	case !strings.HasPrefix(name, "$") || name == "$ref" || name == "$id" || name == "$db" || spec.Len() > 1:
		return c.fields(path, spec)
	case name == "$elemMatch":
		return c.elemMatchField(path, spec, operand)
	case name == "$meta":
		c.hasMeta = true
		return c.expression(path, bson.Document(spec))
	case name == "$slice" && c.find:
		// Whatever is wrong with it, MongoDB goes on to read it as the expression of that name.
		if window, ok := sliceWindow(operand); ok {
			c.hasSlice = true
			if err := c.insert(path, node{action: slice, window: window}); err == nil {
				return nil
			} else if operand.Type == bson.TypeArray {
				return cmp.Or(c.decide(true, 31252, path), err)
			}
		}
	}
	err := c.computed(path, bson.Document(spec), 31252)
	if err != nil && !slices.Contains(expr.Operators(), name) {
		return errcode.New(31325, "Unknown expression %s", name)
	}
	return err
}

// sliceWindow reads a count, or a skip and a limit.
func sliceWindow(operand bson.Value) (window, bool) {
	whole := func(v bson.Value) int { return int(min(max(v.AsInt(), math.MinInt32), math.MaxInt32)) }
	if operand.IsNumber() {
		if count := whole(operand); count < 0 {
			return window{skip: count, limit: math.MaxInt32}, true
		}
		return window{limit: whole(operand)}, true
	}
	if operand.Type != bson.TypeArray || operand.Doc().Len() != 2 {
		return window{}, false
	}
	pair := operand.Doc().Values()
	if !pair[0].IsNumber() || !pair[1].IsNumber() {
		return window{}, false
	}
	return window{skip: whole(pair[0]), limit: whole(pair[1])}, whole(pair[1]) > 0
}

func (c *compiler) elemMatchField(path []string, spec bson.Doc, condition bson.Value) error {
	switch {
	case !c.find:
		return errcode.New(errcode.InvalidPipelineOperator, "Cannot use $elemMatch in this context")
	case condition.Type != bson.TypeDoc:
		return errcode.New(31274, "$elemMatch needs an object, not %v", condition.Type)
	case len(path) > 1:
		return errcode.New(31275, "Cannot use $elemMatch projection on a nested field.")
	case c.positional != "":
		return errcode.New(31255, "Cannot specify positional operator and $elemMatch.")
	}
	filter, err := match.CompileWith(bson.D(path[0], spec), c.env, 0)
	if err != nil {
		return err
	}
	c.hasElemMatch = true
	return c.insert(path, node{action: compute, computes: true, value: elemMatch{path[0], filter}})
}

// computed adds an expression, which only an inclusion may have.
func (c *compiler) computed(path []string, spec bson.Value, inExclusion errcode.Code) error {
	if err := c.decide(true, inExclusion, path); err != nil {
		return err
	}
	return c.expression(path, spec)
}

func (p *Projection) expression(path []string, spec bson.Value) error {
	value, err := expr.Compile(spec, p.env)
	if err != nil {
		return err
	}
	return p.insert(path, node{action: compute, computes: true, value: value})
}

// The codes of a path that runs through an earlier one, and of one that ends on an earlier one.
const (
	codeBelowLeaf errcode.Code = 31249
	codeTaken     errcode.Code = 31250
)

func (p *Projection) insert(path []string, leaf node) error {
	n := &p.root
	for _, name := range path[:len(path)-1] {
		if n.find(name) < 0 {
			n.add(&node{name: name})
		}
		if n = n.children[n.find(name)]; n.action != descend {
			return errcode.New(codeBelowLeaf, "Path collision at %s", strings.Join(path, "."))
		}
		n.computes, n.positional = n.computes || leaf.computes, n.positional || leaf.positional
	}
	if leaf.name = path[len(path)-1]; n.find(leaf.name) >= 0 {
		return errcode.New(codeTaken, "Path collision at %s", strings.Join(path, "."))
	}
	n.add(&leaf)
	return nil
}
