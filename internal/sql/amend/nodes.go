//go:build gms_pure_go

package amend

import (
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/sets"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"
)

func tablesOf(ctx *sql.Context, e sql.Expression) (tables sets.FastIntSet) {
	sql.Inspect(ctx, e, func(_ *sql.Context, e sql.Expression) bool {
		if field, is := e.(*expression.GetField); is {
			tables.Add(int(field.TableId()))
		}
		return true
	})
	return tables
}

// liftConditions leaves an inner join that has an outer one within only its conditions on one set of tables, and puts the
// rest above it. The analyzer might test those beneath the outer join, before that has made its NULLs.
func liftConditions(ctx *sql.Context, join *plan.JoinNode) *plan.Filter {
	outer := func(_ *sql.Context, n sql.Node) bool {
		join, is := n.(*plan.JoinNode)
		return is && (join.Op.IsLeftOuter() || join.Op.IsFullOuter())
	}
	if join.Op != plan.JoinTypeInner || join.Filter == nil || !transform.InspectUp(ctx, join, outer) {
		return nil
	}
	joins := func(tables sets.FastIntSet) bool {
		return !slices.ContainsFunc(join.Children(), func(side sql.Node) bool {
			return !transform.InspectUp(ctx, side, func(_ *sql.Context, n sql.Node) bool {
				table, is := n.(plan.TableIdNode)
				return is && tables.Contains(int(table.Id()))
			})
		})
	}
	conditions := expression.SplitConjunction(ctx, join.Filter)
	var chosen sets.FastIntSet // those of the first equality that joins the sides, if one does
	for _, condition := range conditions {
		_, equality := condition.(*expression.Equals)
		if tables := tablesOf(ctx, condition); joins(tables) && (equality || chosen.Empty()) {
			if chosen = tables; equality {
				break
			}
		}
	}
	var kept, lifted []sql.Expression
	for _, condition := range conditions {
		if !chosen.Empty() && tablesOf(ctx, condition).Equals(chosen) {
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

// raiseConditions takes up through a join what [liftConditions] has left beneath it. The analyzer would lose a filter
// between two joins when it changed their order.
func raiseConditions(ctx *sql.Context, join *plan.JoinNode) sql.Node {
	sides, condition := slices.Clone(join.Children()), join.Filter
	var above []sql.Expression
	for i, side := range sides {
		filter, is := side.(*plan.Filter)
		if !is || join.Op.IsFullOuter() {
			continue
		}
		if sides[i] = filter.Child; i == 1 && join.Op.IsLeftOuter() {
			condition = expression.JoinAnd(condition, filter.Expression)
		} else {
			above = append(above, filter.Expression)
		}
	}
	var node sql.Node
	if !slices.Equal(sides, join.Children()) {
		join = plan.NewJoin(ctx, sides[0], sides[1], join.Op, condition).WithComment(join.Comment()).(*plan.JoinNode)
		node = join
	}
	if lifted := liftConditions(ctx, join); lifted != nil {
		node, above = lifted.Child, append(above, lifted.Expression)
	}
	if len(above) == 0 {
		return node
	}
	return plan.NewFilter(ctx, expression.JoinAnd(above...), node)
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

// retypeUnion gives a better type to the columns that the binder has made text because the two sides' types differ.
// As text, 10 would sort before 9.5, a date would differ from its midnight, and what is not UTF-8 would be NULL.
func retypeUnion(ctx *sql.Context, n *plan.SetOp) sql.Node {
	left, isLeft := n.Left().(*plan.Project)
	right, isRight := n.Right().(*plan.Project)
	if !isLeft || !isRight {
		return nil
	}
	original := func(column sql.Expression) sql.Expression {
		if alias, is := column.(*expression.Alias); is {
			column = alias.Child
		}
		if convert, is := column.(*expression.Convert); is && types.IsTextOnly(convert.Type(ctx)) {
			if field, is := convert.Child.(*expression.GetField); is && field.TableId() == 0 {
				return field
			}
		}
		return column
	}
	sides := [2][]sql.Expression{slices.Clone(left.Projections), slices.Clone(right.Projections)}
	changed := *n
	changed.SortConditions = slices.Clone(n.SortConditions)
	for i := range left.Projections {
		a, b := original(sides[0][i]).Type(ctx), original(sides[1][i]).Type(ctx)
		for _, side := range sides {
			alias, is := side[i].(*expression.Alias)
			if !is || a.Equals(b) {
				continue
			}
			var e sql.Expression
			switch from := original(alias); {
			case types.IsNumber(a) && types.IsNumber(b) && types.IsTextOnly(alias.Type(ctx)):
				e = cast(ctx, from, double)
			case types.IsTime(a) && types.IsTime(b):
				e = expression.NewConvertWithLengthAndScale(from, expression.ConvertToDatetime, types.MaxDatetimePrecision, 0)
			case IsAnyText(from.Type(ctx)) && types.IsTextOnly(alias.Type(ctx)):
				e = asAnyText(from)
			case (IsAnyText(a) || IsAnyText(b)) && types.IsTextOnly(alias.Type(ctx)):
				e = asAnyText(alias.Child)
			default:
				continue
			}
			side[i] = withChildren(ctx, alias, e)
		}
		for j, by := range changed.SortConditions {
			if field, is := by.Expr.(*expression.GetField); is && !a.Equals(b) && strings.EqualFold(field.Name(), left.Schema(ctx)[i].Name) {
				changed.SortConditions[j].Expr = expression.NewGetFieldWithTable(
					field.Index(), int(field.TableId()), sides[0][i].Type(ctx), field.Database(), field.Table(), field.Name(), true)
			}
		}
	}
	// It fails only for another number of children.
	retyped, _ := changed.WithChildren(ctx, plan.NewProject(ctx, sides[0], left.Child), plan.NewProject(ctx, sides[1], right.Child))
	return retyped
}
