package expr

import (
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/script"
)

var scriptOperators = map[string]parser{"$function": parseFunction}

func parseFunction(c *compiler, name string, spec bson.Value) (Expr, error) {
	if spec.Type != bson.TypeDoc {
		return nil, errcode.New(31260, "$function needs an object of named arguments, but found %s", spec.Type)
	}
	operands, err := c.each(spec.Doc().Get("body"), spec.Doc().Get("args"))
	if err != nil {
		return nil, err
	}
	body, isConstant := Constant(operands[0])
	switch lang := spec.Doc().Get("lang"); {
	case operands[0] == nil:
		return nil, errcode.New(31261, "$function needs the argument 'body'")
	case !isConstant:
		return nil, errcode.New(31432, "$function needs a constant as 'body'")
	case body.Type != bson.TypeString && body.Type != bson.TypeCode:
		return nil, errcode.New(31262, "$function needs a string or code as 'body', but found %s", body.Type)
	case operands[1] == nil:
		return nil, errcode.New(31263, "$function needs the argument 'args'")
	case lang.IsMissing():
		return nil, errcode.New(31418, "$function needs the argument 'lang'")
	case lang.Type != bson.TypeString || lang.Text() != "js":
		return nil, errcode.New(31419, "$function knows only the language 'js'")
	}
	f, err := script.Compile(body.Text(), c.env)
	if err != nil {
		return nil, err
	}
	// A script may be random or keep state, so it is never folded.
	return c.operation(name, operands[1:], func(op *operation, v []bson.Value) (bson.Value, error) {
		if notArray(v[0]) {
			return op.wrongType(31266, "an array as 'args'", v[0])
		}
		return f.Call(v[0].Doc())
	}), nil
}
