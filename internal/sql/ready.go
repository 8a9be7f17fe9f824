//go:build gms_pure_go

package sql

import (
	"slices"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

// ready checks an analyzed statement, and notes how its writes must be made.
func (st *statement) ready(ctx *gms.Context, root gms.Node) (gms.Node, error) {
	root, _, err := transform.NodeExprsWithOpaque(ctx, root, rewrite)
	if err != nil {
		return nil, err
	}
	if root, err = checkWrites(ctx, root); err != nil {
		return nil, err
	}
	switch n := root.(type) {
	case *plan.Set:
		return root, checkScopes(n)
	case *plan.InsertInto:
		if n.Source, err = rewriteInserted(ctx, n); err != nil {
			return nil, err
		}
		st.byRow, st.counted = n.Ignore || n.IsReplace || n.OnDupExprs.HasUpdates(), n.IsReplace
		if st.strict = !n.Ignore; !n.LiteralValueSource {
			_, selects := st.parsed.tree.(*ast.Insert).Rows.(ast.SelectStatement)
			st.copies = st.own && selects
			if (!st.own || !st.engine.snapshots) && readsTable(ctx, n.Source, n.Destination) {
				st.readFirst = n.Source
			}
		}
	case *plan.Update:
		st.byRow, st.readFirst, st.counted = n.Ignore, n.Child, !st.session.client.FoundRows
		_, st.joined = n.Child.(*plan.UpdateJoin)
		st.strict = !n.Ignore
		transform.Inspect(n, func(node gms.Node) bool {
			if _, ok := node.(*plan.UpdateSource); ok {
				st.readFirst = node
			}
			return true
		})
	case *plan.DeleteFrom:
		st.joined, st.readFirst, st.counted = n.HasExplicitTargets(), n.Child, true
	case *plan.Project, *plan.Filter, *plan.ResolvedTable:
		// For the simplest queries go-mysql-server skips this variable, which ODBC drivers use.
		query, ok := st.parsed.tree.(*ast.Select)
		if usual, limit := gms.HasDefaultValue(ctx, ctx.Session, "sql_select_limit"); ok && query.Limit == nil && !usual {
			return plan.NewLimit(expression.NewLiteral(limit, types.Int64), root), nil
		}
	}
	return root, nil
}

// rewrite meters subqueries, and keeps the digits of JSON.
func rewrite(ctx *gms.Context, e gms.Expression) (gms.Expression, transform.TreeIdentity, error) {
	subquery, ok := e.(*plan.Subquery)
	if !ok {
		return readJSONExactly(ctx, e)
	}
	query, _, err := transform.NodeExprsWithOpaque(ctx, subquery.Query, rewrite)
	return subquery.WithQuery(newMetered(query, "a subquery")), transform.NewTree, err
}

// rewriteInserted rewrites the rows of an INSERT, which are not among its children.
func rewriteInserted(ctx *gms.Context, insert *plan.InsertInto) (gms.Node, error) {
	rows, _, err := transform.NodeExprsWithOpaque(ctx, insert.Source, rewrite)
	project, ok := rows.(*plan.Project)
	if !ok || err != nil {
		return rows, err
	}
	values := slices.Clone(project.Projections)
	for i, c := range insert.Destination.Schema(ctx) {
		if _, given := values[i].(*expression.GetField); given && types.IsJSON(c.Type) {
			values[i] = asJSON{Expression: values[i]}
		}
	}
	return project.WithExpressions(ctx, values...)
}

// readsTable reports whether a query may read the table under another node.
func readsTable(ctx *gms.Context, query, destination gms.Node) (reads bool) {
	insertable, err := plan.GetInsertable(destination)
	target := ours(insertable)
	if err != nil || target == nil {
		return false
	}
	transform.InspectWithOpaque(ctx, query, func(ctx *gms.Context, node gms.Node) bool {
		if named, ok := node.(gms.TableNode); ok {
			t := ours(named.UnderlyingTable())
			reads = reads || t != nil && t.db.name == target.db.name // a view or a list of keys may show another table's rows
		}
		for _, subquery := range subqueriesOf(ctx, node) {
			reads = reads || readsTable(ctx, subquery.Query, destination)
		}
		return true
	})
	return reads
}

func subqueriesOf(ctx *gms.Context, node gms.Node) (found []*plan.Subquery) {
	if n, ok := node.(gms.Expressioner); ok {
		for _, e := range n.Expressions() {
			if e == nil {
				continue
			}
			gms.Inspect(ctx, e, func(_ *gms.Context, e gms.Expression) bool {
				if subquery, ok := e.(*plan.Subquery); ok {
					found = append(found, subquery)
				}
				return true
			})
		}
	}
	return found
}
