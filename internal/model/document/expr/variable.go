package expr

import (
	"cmp"
	"slices"
	"unicode/utf8"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
)

var variableOperators = map[string]parser{
	"$const":   parseLiteral,
	"$let":     parseLet,
	"$literal": parseLiteral,
	"$meta":    parseMeta,
}

// systemVariables keep one value for a whole operation. A variable of the same name in the
// environment takes their place, and that is also where $redact puts KEEP, PRUNE and DESCEND.
var systemVariables = map[string]func(*eval.Env) bson.Value{
	"NOW":          func(env *eval.Env) bson.Value { return bson.Date(env.Now) },
	"CLUSTER_TIME": func(env *eval.Env) bson.Value { return bson.Timestamp(env.ClusterTime) },
	"USER_ROLES":   func(*eval.Env) bson.Value { return bson.Array(bson.Empty) },
	"REMOVE":       func(*eval.Env) bson.Value { return bson.Missing },
}

func findVariable(innermost *eval.Variable, name string) *eval.Variable {
	for v := innermost; v != nil; v = v.Outer {
		if v.Name == name {
			return v
		}
	}
	return nil
}

// CheckVariableName reports why a user may not define a variable called name.
func CheckVariableName(name string) error {
	if name != "" && name != "CURRENT" && 'A' <= name[0] && name[0] <= 'Z' {
		return errcode.New(errcode.FailedToParse, "'%s' starts with an invalid character for a user variable name", name)
	}
	return checkVariableSpelling(name)
}

// checkVariableSpelling allows the names of system variables too.
func checkVariableSpelling(name string) error {
	if name == "" {
		return errcode.New(errcode.FailedToParse, "empty variable names are not allowed")
	}
	for i, b := range []byte(name) {
		letter := 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || b >= utf8.RuneSelf
		if !letter && (i == 0 || b != '_' && !isDigit(b)) {
			return errcode.New(errcode.FailedToParse, "'%s' has an invalid character for a variable name: %q", name, b)
		}
	}
	return nil
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// Let evaluates a command's let and brings its variables into env's scope.
func Let(spec bson.Doc, env *eval.Env) error {
	for name, field := range spec.All() {
		if err := cmp.Or(env.Step(), CheckVariableName(name)); err != nil {
			return err
		}
		e, err := Compile(field, env)
		if err != nil {
			return err
		}
		if paths, whole := Fields(e); whole || len(paths) > 0 {
			return errcode.New(4890500, "the variable '%s' reads a field, but a command's let runs before there is any document", name)
		}
		v, err := e.Eval(bson.Empty)
		if err != nil {
			return err
		}
		env.Variables = &eval.Variable{Name: name, Value: v, Outer: env.Variables}
	}
	return nil
}

// within compiles body with new variables in scope, and returns those too.
func (c *compiler) within(body bson.Value, names ...string) (Expr, []*eval.Variable, error) {
	if c.locals == nil {
		c.locals = map[string]*eval.Variable{}
	}
	variables := make([]*eval.Variable, len(names))
	for i, name := range names {
		if err := CheckVariableName(name); err != nil {
			return nil, nil, err
		}
		variables[i] = &eval.Variable{Name: name, Outer: c.locals[name]}
		c.locals[name] = variables[i]
	}
	e, err := c.compile(body)
	for _, v := range slices.Backward(variables) {
		c.locals[v.Name] = v.Outer
	}
	return e, variables, err
}

func parseLiteral(_ *compiler, _ string, spec bson.Value) (Expr, error) { return constant{spec}, nil }

var letSignature = signature{16874, 16875, []parameter{{"vars", 16876}, {"in", 16877}}}

func parseLet(c *compiler, name string, spec bson.Value) (Expr, error) {
	arguments, err := letSignature.arguments(name, spec)
	if err != nil {
		return nil, err
	}
	if !arguments[0].IsContainer() {
		return nil, errcode.New(10065, "$let needs an object as 'vars', but found %s", arguments[0].Type)
	}
	var names []string
	for name := range arguments[0].Doc().All() {
		names = append(names, name)
	}
	values, err := c.each(arguments[0].Doc().Values()...)
	if err != nil {
		return nil, err
	}
	body, variables, err := c.within(arguments[1], names...)
	if err != nil {
		return nil, err
	}
	return c.controlled(name, append(values, body), func(op *operation, root bson.Doc) (bson.Value, error) {
		held := 0
		for i, variable := range variables {
			v, err := values[i].Eval(root)
			if err != nil {
				return bson.Missing, err
			}
			if held += v.Size(); held > maxOperandBytes {
				return op.tooLarge()
			}
			variable.Value = v
		}
		return body.Eval(root)
	}), nil
}

// metaFields holds each kind of metadata. Nil marks one that Stele does not keep.
var metaFields = map[string]func(*eval.Meta) bson.Value{
	"textScore":       func(m *eval.Meta) bson.Value { return m.TextScore },
	"geoNearDistance": func(m *eval.Meta) bson.Value { return m.GeoDistance },
	"geoNearPoint":    func(m *eval.Meta) bson.Value { return m.GeoPoint },

	"indexKey": nil, "randVal": nil, "recordId": nil, "sortKey": nil, "searchHighlights": nil, "searchScore": nil,
	"searchScoreDetails": nil, "searchSequenceToken": nil, "vectorSearchScore": nil,
}

func parseMeta(c *compiler, name string, spec bson.Value) (Expr, error) {
	if spec.Type != bson.TypeString {
		return nil, errcode.New(17307, "$meta needs a string, but found %s", spec.Type)
	}
	read, known := metaFields[spec.Text()]
	if !known {
		return nil, errcode.New(17308, "Unsupported argument to $meta: %s", spec.Text())
	}
	if read == nil {
		return nil, errcode.Unsupported("$meta: " + spec.String())
	}
	return c.controlled(name, []Expr{constant{spec}}, func(op *operation, _ bson.Doc) (bson.Value, error) {
		return read(&op.env.Meta), nil
	}), nil
}
