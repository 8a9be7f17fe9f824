package table

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/describe"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/system"
)

// need is a grant that a statement needs. If orOn is set, the same level on that will do.
type need struct {
	auth.Grant
	orOn auth.Name
}

// needsOf keeps a kind of statement that it does not know for the server's admins.
func (p *planner) needsOf(statement syntax.Statement) []need {
	name := func(n syntax.Name) auth.Name {
		return auth.Name{Database: auth.Keyspace(cmp.Or(n.Keyspace, p.keyspace)), Table: n.Name}
	}
	on := func(level auth.Level, n syntax.Name) []need {
		return []need{{Grant: auth.Grant{Level: level, On: name(n)}}}
	}
	onKeyspace := func(keyspace string) []need { return on(auth.Admin, syntax.Name{Keyspace: keyspace, Name: auth.All}) }
	switch s := statement.(type) {
	case *syntax.Select:
		needs := on(auth.Read, s.Table)
		if keyspace := p.Keyspace(cmp.Or(s.Table.Keyspace, p.keyspace)); keyspace != nil && keyspace.System {
			return nil // drivers cannot do without them, and they show only what the caller may read
		} else if keyspace != nil && keyspace.Tables[s.Table.Name] != nil {
			needs[0].orOn = BaseName(keyspace.Tables[s.Table.Name])
		}
		return needs
	case *syntax.Insert:
		return on(auth.Write, s.Table)
	case *syntax.Update:
		return on(auth.Write, s.Table)
	case *syntax.Delete:
		return on(auth.Write, s.Table)
	case *syntax.Truncate:
		return on(auth.Write, s.Table)
	case *syntax.Batch:
		var needs []need
		for _, inner := range s.Statements {
			needs = append(needs, p.needsOf(inner)...)
		}
		return needs
	case *syntax.CreateTable:
		return on(auth.Admin, s.Table)
	case *syntax.AlterTable:
		return on(auth.Admin, s.Table)
	case *syntax.CreateIndex:
		return on(auth.Admin, syntax.Name{Keyspace: cmp.Or(s.Table.Keyspace, s.Index.Keyspace), Name: s.Table.Name})
	case *syntax.CreateView:
		return append(on(auth.Admin, s.View), on(auth.Admin, syntax.Name{Keyspace: cmp.Or(s.Base.Keyspace, s.View.Keyspace), Name: s.Base.Name})...)
	case *syntax.AlterView:
		return on(auth.Admin, s.View)
	case *syntax.Drop:
		if s.Object == syntax.TableObject || s.Object == syntax.ViewObject {
			return on(auth.Admin, s.Name)
		}
		return onKeyspace(s.Name.Keyspace)
	case *syntax.CreateKeyspace:
		return onKeyspace(s.Keyspace)
	case *syntax.AlterKeyspace:
		return onKeyspace(s.Keyspace)
	case *syntax.CreateType:
		return onKeyspace(s.Type.Keyspace)
	case *syntax.AlterType:
		return onKeyspace(s.Type.Keyspace)
	case *syntax.Use, *syntax.Describe, *syntax.Unsupported:
		return nil
	case *syntax.SetRole, *syntax.DropRole, *syntax.Grant, *syntax.ListRoles, *syntax.ListPermissions:
		return nil // package auth says who may see and change whom
	}
	return []need{{Grant: auth.ServerAdmin}}
}

// BaseName is what grants call a view's base table, whose readers may read the view, or else the table itself.
func BaseName(table *schema.Table) auth.Name {
	if table.View != nil {
		return auth.Name{Database: auth.Keyspace(table.Keyspace), Table: table.View.Base}
	}
	return auth.Name{Database: auth.Keyspace(table.Keyspace), Table: table.Name}
}

// permit is asked at each execution, since a compiled statement serves every client.
func (p *plan) permit(caller auth.Caller) error {
	if !caller.Checked() {
		return nil
	}
	if !caller.Admitted() {
		return clientRefusal(auth.ErrLoginNeeded)
	}
	for _, n := range p.needs {
		if !caller.Allows(n.Level, n.On) && (n.orOn == auth.Name{} || !caller.Allows(n.Level, n.orOn)) {
			return clientRefusal(caller.Refusal(n.Level, n.On))
		}
	}
	return nil
}

// Permit returns the error that a caller would get from executing p for want of a grant.
func (p *Prepared) Permit(caller auth.Caller) error { return p.plan.Load().permit(caller) }

// clientRefusal gives one of package auth's errors its code.
func clientRefusal(err error) error {
	switch {
	case errors.Is(err, auth.ErrLoginNeeded):
		return cqlerr.Unauthorized("You have not logged in")
	case errors.Is(err, auth.ErrDenied):
		return cqlerr.Unauthorized("%v", err)
	case auth.IsRefusal(err):
		return cqlerr.Invalid("%v", err)
	}
	return err
}

// nodeFor is the engine with the part of its schema that a caller may know of.
type nodeFor struct {
	*Engine
	caller auth.Caller
}

// Schema keeps the whole schema's version, by which drivers tell that the nodes agree.
func (n nodeFor) Schema() *schema.Snapshot {
	whole := n.Engine.Schema()
	if n.caller.Allows(auth.Read, auth.Everything) {
		return whole
	}
	shown := *whole
	shown.Keyspaces = map[string]*schema.Keyspace{}
	for name, keyspace := range whole.Keyspaces {
		if keyspace.System || n.caller.Allows(auth.Read, auth.Name{Database: auth.Keyspace(name), Table: auth.All}) {
			shown.Keyspaces[name] = keyspace
		} else if n.caller.AllowsSome(auth.Read, auth.Keyspace(name)) {
			part := *keyspace
			part.Tables = maps.Clone(part.Tables)
			// A view is described through its base.
			maps.DeleteFunc(part.Tables, func(_ string, table *schema.Table) bool { return !n.caller.Allows(auth.Read, BaseName(table)) })
			shown.Keyspaces[name] = &part
		}
	}
	return &shown
}

// description is a DESCRIBE of what its caller may know of.
type description struct {
	engine   *Engine
	keyspace string
	tree     *syntax.Describe
}

func (d description) of(caller auth.Caller) stmt.Statement {
	return describe.Compile(nodeFor{d.engine, caller}, d.keyspace, d.tree)
}

func (d description) Metadata() *stmt.Metadata { return d.of(auth.Caller{}).Metadata() }

func (d description) Execute(ctx context.Context, options *stmt.Options, result *stmt.Result) error {
	return d.of(options.Caller).Execute(ctx, options, result)
}

// systemSelect hands its caller on to [systemSource].
type systemSelect struct{ stmt.Statement }

func (s systemSelect) Execute(ctx context.Context, options *stmt.Options, result *stmt.Result) error {
	return s.Statement.Execute(auth.With(ctx, options.Caller), options, result)
}

type systemSource struct{ engine *Engine }

func (s systemSource) Read(ctx context.Context, q *rows.Query, visit func(*rows.Row) (rows.Step, error)) error {
	return system.Source{Node: nodeFor{s.engine, auth.From(ctx)}}.Read(ctx, q, visit)
}
