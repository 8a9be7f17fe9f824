package table

import (
	"cmp"
	"context"
	"slices"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/ddl"
	"github.com/steledb/stele/internal/model/table/modify"
	"github.com/steledb/stele/internal/model/table/query"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
)

// plan is a statement as compiled against one version of its tables.
type plan struct {
	statement stmt.Statement
	// tables are the stored tables to lease. A view is leased through its base.
	tables []*schema.Table
	// usesKeyspace means that the statement depends on the client's current keyspace.
	usesKeyspace bool
	writes       bool
	needs        []need
}

// planner is the [stmt.Schema] of one statement, and notes in its plan what that looks up.
type planner struct {
	*Engine
	plan     *plan
	schema   *schema.Snapshot
	keyspace string
}

func (e *Engine) newPlan(keyspace, text string) (*plan, error) {
	parsed, err := syntax.Parse(text)
	if err != nil {
		return nil, err
	}
	p := &planner{Engine: e, plan: new(plan), schema: e.Schema(), keyspace: keyspace}
	p.plan.needs = p.needsOf(parsed.Statement)
	p.plan.statement, err = p.compile(parsed.Statement)
	return p.plan, err
}

func (p *planner) compile(statement syntax.Statement) (stmt.Statement, error) {
	e, keyspace := p.Engine, p.keyspace
	switch tree := statement.(type) {
	case *syntax.Select:
		return p.compileSelect(tree)
	case *syntax.Insert, *syntax.Update, *syntax.Delete, *syntax.Batch:
		p.plan.writes = true
		return modify.Compile(p, e.rows, tree)
	case *syntax.Use:
		return command(func(_ context.Context, result *stmt.Result) error { return e.use(tree.Keyspace, result) }), nil
	case *syntax.Unsupported:
		if !tree.IfExists {
			return nil, cqlerr.Invalid("%s is not supported: Stele has no %s", tree.Name, tree.Feature)
		}
		return command(func(context.Context, *stmt.Result) error { return nil }), nil
	case *syntax.Describe:
		p.plan.usesKeyspace = true
		return description{e, keyspace, tree}, nil
	case *syntax.SetRole, *syntax.DropRole, *syntax.Grant, *syntax.ListRoles, *syntax.ListPermissions:
		p.plan.usesKeyspace = true
		return roleStatement{tree, keyspace}, nil
	}
	p.plan.usesKeyspace = true
	return command(func(ctx context.Context, result *stmt.Result) error {
		return e.changeSchema(ctx, keyspace, statement, result)
	}), nil
}

func (p *planner) compileSelect(tree *syntax.Select) (stmt.Statement, error) {
	table, err := p.Table(tree.Table)
	if err != nil {
		return nil, err
	}
	if p.Keyspace(table.Keyspace).System {
		compiled, err := query.Compile(stmt.NewScope(p, table), table, systemSource{p.Engine}, tree)
		return systemSelect{compiled}, err
	}
	compiled, err := query.Compile(stmt.NewScope(p, table), table, p.rows, tree)
	if err != nil {
		return nil, err
	}
	compiled.RecordIn(p.usage)
	return compiled, nil
}

// Table implements [stmt.Schema].
func (p *planner) Table(name syntax.Name) (*schema.Table, error) {
	p.plan.usesKeyspace = p.plan.usesKeyspace || name.Keyspace == ""
	keyspace := cmp.Or(name.Keyspace, p.keyspace)
	if keyspace == "" {
		return nil, ddl.NoKeyspace()
	}
	table, err := p.schema.Table(keyspace, name.Name)
	if err != nil {
		return nil, err
	}
	owner, stored := p.Keyspace(keyspace), table
	if table.View != nil {
		stored = owner.Tables[table.View.Base]
	}
	switch {
	case owner.System && p.plan.writes:
		return nil, ddl.NotModifiable(keyspace)
	case !owner.System && !slices.Contains(p.plan.tables, stored):
		p.plan.tables = append(p.plan.tables, stored)
	}
	return table, nil
}

// Keyspace implements [stmt.Schema].
func (p *planner) Keyspace(name string) *schema.Keyspace { return p.schema.Keyspaces[name] }

func (e *Engine) use(keyspace string, result *stmt.Result) error {
	if e.Schema().Keyspaces[keyspace] == nil {
		return cqlerr.Invalid("Keyspace '%s' does not exist", keyspace)
	}
	result.Kind, result.Keyspace = stmt.SetKeyspace, keyspace
	return nil
}

// command is a statement with no markers and no rows.
type command func(context.Context, *stmt.Result) error

func (command) Metadata() *stmt.Metadata { return new(stmt.Metadata) }

func (c command) Execute(ctx context.Context, _ *stmt.Options, result *stmt.Result) error {
	return c(ctx, result)
}
