//go:build gms_pure_go

package amend

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
)

// pass is changes to a plan's nodes and expressions. Each returns nil to change nothing.
type pass struct {
	node       func(*sql.Context, sql.Node) sql.Node
	expression func(*sql.Context, sql.Expression) sql.Expression
	// early leaves alone all expressions but conditions, since the analyzer still knows the others by their text.
	early bool
}

// Bound amends a plan that has not been analyzed.
func Bound(ctx *sql.Context, node sql.Node) (sql.Node, error) {
	node, _, err := pass{boundNode, boundExpression, true}.apply(ctx, node)
	return node, err
}

// Analyzed amends a plan that is ready to run.
func Analyzed(ctx *sql.Context, node sql.Node) (sql.Node, error) {
	node, _, err := pass{analyzedNode, analyzedExpression, false}.apply(ctx, node)
	return node, err
}

func (p pass) apply(ctx *sql.Context, root sql.Node) (sql.Node, transform.TreeIdentity, error) {
	return transform.NodeWithOpaque(ctx, root, func(ctx *sql.Context, n sql.Node) (sql.Node, transform.TreeIdentity, error) {
		// These two keep a plan that is not among their children.
		var inner sql.Node
		same, err := transform.SameTree, error(nil)
		switch outer := n.(type) {
		case *plan.InsertInto:
			if inner, same, err = p.apply(ctx, outer.Source); !same {
				n = outer.WithSource(inner)
			}
		case *plan.DescribeQuery:
			if inner, same, err = p.apply(ctx, outer.Child); !same {
				n = outer.WithQuery(inner)
			}
		}
		if err != nil {
			return nil, transform.SameTree, err
		}
		change := p.expression
		switch n.(type) {
		case *plan.Filter, *plan.Having, *plan.JoinNode:
		default:
			if p.early {
				change = func(*sql.Context, sql.Expression) sql.Expression { return nil }
			}
		}
		n, sameExpressions, err := transform.OneNodeExpressions(ctx, n, p.applying(change))
		if err != nil {
			return nil, transform.SameTree, err
		} else if changed := p.node(ctx, n); changed != nil {
			return changed, transform.NewTree, nil
		}
		return n, same && sameExpressions, nil
	})
}

func (p pass) applying(change func(*sql.Context, sql.Expression) sql.Expression) transform.ExprFunc {
	return func(ctx *sql.Context, e sql.Expression) (sql.Expression, transform.TreeIdentity, error) {
		if subquery, is := e.(*plan.Subquery); is {
			query, same, err := p.apply(ctx, subquery.Query)
			if err != nil || same {
				return e, transform.SameTree, err
			}
			return subquery.WithQuery(query), transform.NewTree, nil
		} else if changed := change(ctx, e); changed != nil {
			return changed, transform.NewTree, nil
		}
		return e, transform.SameTree, nil
	}
}

func boundNode(ctx *sql.Context, n sql.Node) sql.Node {
	switch n := n.(type) {
	case *plan.Sort:
		return sortBeforeDistinct(ctx, n)
	case *plan.SetOp:
		return retypeUnion(ctx, n)
	case *plan.JoinNode:
		return raiseConditions(ctx, n)
	case *plan.Filter:
		// The analyzer may make a join of the upper one, which would leave the lower between two.
		if lower, is := n.Child.(*plan.Filter); is {
			return plan.NewFilter(ctx, expression.JoinAnd(lower.Expression, n.Expression), lower.Child)
		}
	}
	return nil
}

func withChildren(ctx *sql.Context, e sql.Expression, children ...sql.Expression) sql.Expression {
	changed, _ := e.WithChildren(ctx, children...) // it fails only for another number of them
	return changed
}

func orElse(changed, e sql.Expression) sql.Expression {
	if changed != nil {
		return changed
	}
	return e
}

func boundExpression(ctx *sql.Context, e sql.Expression) sql.Expression {
	switch e := e.(type) {
	case *mark:
		return e.child
	case *expression.InTuple:
		return alignList(ctx, e)
	case *expression.Between:
		return splitBetween(ctx, e)
	case *expression.Like:
		return unescapeLike(ctx, e)
	case *plan.ExistsSubquery:
		if countsOtherwise(e.Query.Query) {
			return hide(e)
		}
	case *expression.Not:
		if literal, is := e.Child.(*expression.Literal); is && literal.Value() == nil {
			return literal // the analyzer would make it true
		} else if _, is := e.Child.(*plan.InSubquery); is {
			return hide(e) // as a join, it can miss a NULL in the subquery
		}
	}
	if changed := alignComparison(ctx, e); !joinsBadly(ctx, orElse(changed, e)) {
		return changed
	}
	return hide(e)
}

// countsOtherwise reports whether a query may have a row when its tables give none, or none when they give some. As a join,
// an EXISTS would ask only the tables.
func countsOtherwise(query sql.Node) (found bool) {
	transform.Inspect(query, func(n sql.Node) bool {
		switch n := n.(type) {
		case *plan.GroupBy:
			found = found || len(n.GroupByExprs) == 0
		case *plan.Limit:
			_, literal := n.Limit.(*expression.Literal)
			found = found || !literal || n.Limit.String() == "0"
		}
		return !found
	})
	return found
}

func analyzedNode(ctx *sql.Context, n sql.Node) sql.Node {
	switch n := n.(type) {
	case *plan.HashLookup:
		return rekey(ctx, n)
	case *plan.Window:
		return amendWindow(ctx, n)
	}
	return nil
}

func analyzedExpression(ctx *sql.Context, e sql.Expression) sql.Expression {
	if changed := timesAsText(ctx, e); changed != nil {
		return changed
	}
	switch e := e.(type) {
	case *mark:
		return e.child
	case *expression.Between:
		if split := splitBetween(ctx, e); split != nil {
			return withChildren(ctx, split, orElse(analyzedExpression(ctx, split.Children()[0]), split.Children()[0]),
				orElse(analyzedExpression(ctx, split.Children()[1]), split.Children()[1]))
		}
	case *expression.Arithmetic:
		return checkArithmetic(ctx, e)
	case *plan.InSubquery:
		if common := commonType(e.LeftChild.Type(ctx), e.RightChild.Type(ctx)); common != nil {
			return &inSubquery{BinaryExpressionStub: e.BinaryExpressionStub, common: common}
		}
	case *expression.Like:
		text, pattern, plain := Like(e)
		if _, collated := pattern.(*expression.CollatedExpression); plain && !collated && IsAnyText(text.Type(ctx)) {
			return &bytesLike{e.BinaryExpressionStub}
		}
	case *expression.HashInTuple:
		if IsAnyText(e.Left().Type(ctx)) {
			return hashBytes(ctx, e)
		}
	case *expression.InTuple:
		if list, is := e.Right().(expression.Tuple); is && IsAnyText(e.Left().Type(ctx)) {
			list = slices.Clone(list)
			for i := range list {
				_, list[i], _ = alignBytes(ctx, e.Left(), list[i])
			}
			e = expression.NewInTuple(e.Left(), list)
		}
		return alignList(ctx, e)
	}
	if a, b, is := operands(e); is {
		if a, b, changed := alignBytes(ctx, a, b); changed {
			return withChildren(ctx, e, a, b)
		}
	}
	return alignComparison(ctx, e) // the analyzer makes comparisons of subqueries
}
