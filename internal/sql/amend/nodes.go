//go:build gms_pure_go

package amend

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
)

// liftConditions puts above an inner join those of its conditions that do not join its sides, if it has an
// outer join within. The analyzer would test them beneath that, before it has made its NULLs.
func liftConditions(ctx *sql.Context, join *plan.JoinNode) sql.Node {
	outer := func(_ *sql.Context, n sql.Node) bool {
		join, is := n.(*plan.JoinNode)
		return is && (join.Op.IsLeftOuter() || join.Op.IsFullOuter())
	}
	if join.Op != plan.JoinTypeInner || join.Filter == nil || !transform.InspectUp(ctx, join, outer) {
		return nil
	}
	uses := func(condition sql.Expression, side sql.Node) bool {
		return transform.InspectExpr(ctx, condition, func(ctx *sql.Context, e sql.Expression) bool {
			field, is := e.(*expression.GetField)
			return is && transform.InspectUp(ctx, side, func(_ *sql.Context, n sql.Node) bool {
				table, is := n.(plan.TableIdNode)
				return is && table.Id() == field.TableId()
			})
		})
	}
	var kept, lifted []sql.Expression
	for _, condition := range expression.SplitConjunction(ctx, join.Filter) {
		if uses(condition, join.Left()) && uses(condition, join.Right()) {
			kept = append(kept, condition)
		} else {
			lifted = append(lifted, condition)
		}
	}
	if len(lifted) == 0 {
		return nil
	}
	rest := plan.NewCrossJoin(ctx, join.Left(), join.Right())
	if len(kept) > 0 {
		rest = plan.NewInnerJoin(ctx, join.Left(), join.Right(), expression.JoinAnd(kept...))
	}
	return plan.NewFilter(ctx, expression.JoinAnd(lifted...), rest.WithComment(join.Comment()))
}

// sortBeforeDistinct sorts before DISTINCT where the binder has put the sort after it, with expressions whose columns are gone by then.
func sortBeforeDistinct(ctx *sql.Context, sort *plan.Sort) sql.Node {
	distinct, is := sort.Child.(*plan.Distinct)
	if !is {
		return nil
	}
	project, is := distinct.Child.(*plan.Project)
	computed := func(c sql.SortCondition) bool {
		_, is := c.Expr.(*expression.GetField)
		return !is
	}
	if !is || !slices.ContainsFunc(sort.SortConditions, computed) {
		return nil
	}
	conditions := slices.Clone(sort.SortConditions)
	for i := range conditions {
		field, is := conditions[i].Expr.(*expression.GetField)
		for _, projection := range project.Projections {
			if alias, aliased := projection.(*expression.Alias); is && aliased && alias.Id() == field.Id() {
				conditions[i].Expr = alias.Child
			}
		}
	}
	return plan.NewDistinct(plan.NewProject(ctx, project.Projections, plan.NewSort(conditions, project.Child)))
}
