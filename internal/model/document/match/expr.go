package match

import (
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/expr"
)

func init() { documentOperators["$expr"] = parser.expression }

// Expression is the Detail of an [Expr] node.
type Expression struct{ expr.Expr }

// Test reports whether the expression is true of a document.
func (e Expression) Test(doc bson.Value) (bool, error) {
	v, err := e.Eval(doc.Doc())
	return err == nil && v.Truthy(), err
}

// Fields returns the paths that the expression reads, unless it reads the whole document.
func (e Expression) Fields() (paths []string, wholeDoc bool) { return expr.Fields(e.Expr) }

func (p parser) expression(o operand) (*Node, error) {
	if err := p.permit(o, AllowExpr, errcode.QueryFeatureNotAllowed); err != nil {
		return nil, err
	}
	e, err := expr.Compile(o.value, p.env)
	if err != nil {
		return nil, err
	}
	return p.node(Expr, o, Expression{e}), nil
}
