// Package ddl checks schema statements as Cassandra 5.0 does, and works out the definitions that they lead to.
//   - It touches no store, and never changes the definitions that it is given.
//   - A statement changes one keyspace, unless it moves a table to another.
//   - A new or emptied table, index or view has zero for its spaces, and a new table or view for its ID
//     unless the statement gave one. The caller fills them in.
package ddl

import (
	"cmp"
	"fmt"
	"regexp"
	"time"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
)

// Limits on definitions. Those on the names of keyspaces and tables are Cassandra's.
const (
	maxKeyspaceNameBytes = 48
	maxTableNameBytes    = 222
	// maxNameBytes is for columns, fields and types. It leaves room to spare in a protocol string.
	maxNameBytes = 16 << 10
	maxColumns   = 4096
	maxIndexes   = 256
	maxViews     = 64
)

var plainName = regexp.MustCompile(`^\w+$`)

// Env is what a statement is applied to.
type Env struct {
	Schema *schema.Snapshot
	// Keyspace is the client's current one, or empty.
	Keyspace string
	Now      time.Time
}

// Outcome is what a statement does.
type Outcome struct {
	// Name is that of the keyspace, and Keyspace its new definition, or nil if it is dropped.
	Name     string
	Keyspace *schema.Keyspace
	// Changes are for subscribers. The last is for the client too. TRUNCATE has none.
	Changes []stmt.Change
	// Also is what a table that moves does to its new keyspace.
	Also *Outcome
}

// edit is a statement at work.
type edit struct {
	Env
	Outcome
	// keyspace is a copy of the statement's keyspace for it to change, or nil if there is none.
	keyspace *schema.Keyspace
	changed  bool
}

// Apply returns what a schema statement or a TRUNCATE does, or nil if it has nothing to do.
func Apply(env Env, statement syntax.Statement) (*Outcome, error) {
	e := &edit{Env: env}
	keyspace, run := e.dispatch(statement)
	if e.Name = cmp.Or(keyspace, env.Keyspace); e.Name == "" {
		return nil, NoKeyspace()
	}
	_, creates := statement.(*syntax.CreateKeyspace)
	return e.run(creates, run)
}

func (e *edit) run(createsKeyspace bool, change func() error) (*Outcome, error) {
	if old := e.Schema.Keyspaces[e.Name]; old != nil {
		if old.System && !createsKeyspace {
			return nil, NotModifiable(e.Name)
		}
		e.keyspace = old.Clone()
	}
	if err := change(); err != nil || !e.changed {
		return nil, err
	}
	e.Outcome.Keyspace = e.keyspace
	return &e.Outcome, nil
}

// dispatch returns the keyspace that a statement names, if it does, and its work.
func (e *edit) dispatch(statement syntax.Statement) (keyspace string, run func() error) {
	switch s := statement.(type) {
	case *syntax.CreateKeyspace:
		return s.Keyspace, func() error { return e.createKeyspace(s) }
	case *syntax.AlterKeyspace:
		return s.Keyspace, func() error { return e.alterKeyspace(s) }
	case *syntax.CreateTable:
		return s.Table.Keyspace, func() error { return e.createTable(s) }
	case *syntax.AlterTable:
		return s.Table.Keyspace, func() error { return e.alterTable(s) }
	case *syntax.Truncate:
		return s.Table.Keyspace, func() error { return e.truncate(s.Table.Name) }
	case *syntax.CreateType:
		return s.Type.Keyspace, func() error { return e.createType(s) }
	case *syntax.AlterType:
		return s.Type.Keyspace, func() error { return e.alterType(s) }
	case *syntax.CreateIndex:
		return cmp.Or(s.Table.Keyspace, s.Index.Keyspace), func() error { return e.createIndex(s) }
	case *syntax.CreateView:
		return s.View.Keyspace, func() error { return e.createView(s) }
	case *syntax.AlterView:
		return s.View.Keyspace, func() error { return e.alterView(s) }
	case *syntax.Drop:
		return s.Name.Keyspace, func() error { return drops[s.Object](e, s.Name.Name, s.IfExists) }
	}
	panic(fmt.Sprintf("ddl: %T is not a schema statement", statement))
}

var drops = map[syntax.Object]func(e *edit, name string, ifExists bool) error{
	syntax.KeyspaceObject: (*edit).dropKeyspace,
	syntax.TableObject:    (*edit).dropTable,
	syntax.TypeObject:     (*edit).dropType,
	syntax.IndexObject:    (*edit).dropIndex,
	syntax.ViewObject:     (*edit).dropView,
}

// NoKeyspace is the error for a name that needs a current keyspace when there is none.
func NoKeyspace() error {
	return cqlerr.Invalid("No keyspace has been specified. USE a keyspace, or explicitly specify keyspace.tablename")
}

// NotModifiable is the error for a change to a system keyspace, or a write to one.
func NotModifiable(keyspace string) error {
	return cqlerr.Unauthorized("%s keyspace is not user-modifiable.", keyspace)
}

func (e *edit) report(action stmt.Action, target stmt.Target, name string) {
	e.changed = true
	e.Changes = append(e.Changes, stmt.Change{Action: action, Target: target, Keyspace: e.Name, Name: name})
}

// put makes table the definition of its name, and reports that.
func (e *edit) put(action stmt.Action, table *schema.Table) {
	e.keyspace.Put(table)
	e.report(action, stmt.TableTarget, table.Name)
}

// table returns the table or view of that name, or nil.
func (e *edit) table(name string) *schema.Table {
	if e.keyspace == nil {
		return nil
	}
	return e.keyspace.Tables[name]
}

func (e *edit) missingKeyspace() error { return cqlerr.Invalid("Keyspace '%s' doesn't exist", e.Name) }

func (e *edit) missing(kind, name string) error {
	return cqlerr.Invalid("%s '%s.%s' doesn't exist", kind, e.Name, name)
}

// unless returns err, or nil if an IF EXISTS or IF NOT EXISTS excuses it.
func unless(excused bool, err error) error {
	if excused {
		return nil
	}
	return err
}

func checkName(kind, name string) error {
	if name == "" || len(name) > maxNameBytes {
		return cqlerr.Invalid("The name of a %s must have from 1 to %d bytes", kind, maxNameBytes)
	}
	return nil
}

// firstRepeat returns a name that comes twice.
func firstRepeat(names []string) (string, bool) {
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		if seen[name] {
			return name, true
		}
		seen[name] = true
	}
	return "", false
}

func namesOf[T any](items []T, name func(T) string) []string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = name(item)
	}
	return names
}
