// Package modify compiles and runs INSERT, UPDATE, DELETE and BATCH.
//   - A statement, or a whole batch of any kind, is one atomic commit. Nothing is written until all of it has
//     been bound and checked.
//   - Conditions are tested under that commit's preconditions, so they hold when it applies.
//   - Compiled statements never change. What one execution needs lies in a pooled [execution].
package modify

import (
	"context"
	"slices"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/restrict"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
)

// Statement is a compiled INSERT, UPDATE or DELETE. It implements [stmt.Statement].
type Statement struct {
	metadata stmt.Metadata
	store    *rows.Store
	table    *schema.Table
	verb     restrict.Statement // empty for INSERT
	using    using

	// The rows are given by one of these three. Key has a term for each column of the primary key, or of only
	// the partition key.
	where *restrict.Where
	key   []term.Term
	json  *jsonRow
	// keyMarkers has the index of a marker, or -1, for each column of the partition key. It is nil for JSON.
	keyMarkers []int

	operations []operation
	// setsStatic and setsRegular say which kinds of column the operations are on.
	setsStatic, setsRegular bool
	// computes means that an operation has a formula.
	computes bool

	existence  existence
	conditions []*condition // those on regular columns first
}

// Compile compiles a *syntax.Insert, *Update, *Delete or *Batch.
func Compile(definitions stmt.Schema, store *rows.Store, tree syntax.Statement) (stmt.Statement, error) {
	c := &compiler{definitions: definitions, store: store}
	if batch, ok := tree.(*syntax.Batch); ok {
		return c.batch(batch)
	}
	s, err := c.statement(tree)
	if err != nil {
		return nil, err
	}
	s.metadata.Markers = stmt.Markers(c.scope)
	s.metadata.SetPartitionKeyMarkers(s.keyMarkers)
	return s, nil
}

// Metadata implements [stmt.Statement].
func (s *Statement) Metadata() *stmt.Metadata { return &s.metadata }

// Execute implements [stmt.Statement].
func (s *Statement) Execute(ctx context.Context, options *stmt.Options, result *stmt.Result) error {
	x := newExecution(options)
	defer x.release()
	if s.conditional() {
		x.transaction = &transaction{table: s.table}
	}
	if err := x.add(s, options.Values); err != nil {
		return err
	}
	return x.commit(ctx, s.store, result)
}

func (s *Statement) conditional() bool { return s.existence != anyway || len(s.conditions) > 0 }

// counts reports whether the table is one of counters, which has no other kind of column outside its key.
func (s *Statement) counts() bool {
	last := s.table.Columns[len(s.table.Columns)-1]
	return !last.InPrimaryKey() && isCounter(last)
}

// namesRows reports whether the statement is on rows, and not only on the static columns or the whole partition.
func (s *Statement) namesRows() bool {
	return len(s.table.Clustering) == 0 || s.json != nil || len(s.key) > len(s.table.PartitionKey) ||
		s.where != nil && s.where.HasClustering()
}

func (s *Statement) testsKind(kind schema.ColumnKind) bool {
	return slices.ContainsFunc(s.conditions, func(c *condition) bool { return c.column.Kind == kind })
}

// compiler compiles one statement, or each of a batch in turn.
type compiler struct {
	definitions stmt.Schema
	store       *rows.Store
	scope       *term.Scope
}

func (c *compiler) statement(tree syntax.Statement) (*Statement, error) {
	s := &Statement{store: c.store}
	var err error
	switch tree := tree.(type) {
	case *syntax.Insert:
		err = c.insert(s, tree)
	case *syntax.Update:
		err = c.update(s, tree)
	case *syntax.Delete:
		err = c.delete(s, tree)
	}
	switch {
	case err != nil:
		return nil, err
	case s.conditional() && s.using.timestamp != nil:
		return nil, cqlerr.Invalid("Cannot provide custom timestamp for conditional updates")
	case !s.counts():
	case s.using.timestamp != nil:
		return nil, cqlerr.Invalid("Cannot provide custom timestamp for counter updates")
	case s.using.ttl != nil:
		return nil, cqlerr.Invalid("Cannot provide custom TTL for counter updates")
	case s.conditional():
		return nil, cqlerr.Invalid("Conditional updates are not supported on counter tables")
	}
	return s, nil
}

// start finds the statement's table, and compiles its USING clause.
func (c *compiler) start(s *Statement, name syntax.Name, clause syntax.Using) (err error) {
	if s.table, err = c.definitions.Table(name); err != nil {
		return err
	}
	if s.table.View != nil {
		return cqlerr.Invalid("Cannot directly modify a materialized view")
	}
	scope := stmt.NewScope(c.definitions, s.table)
	if c.scope != nil {
		scope.Markers = c.scope.Markers
	}
	c.scope = scope
	s.using, err = compileUsing(scope, clause)
	return err
}

func (s *Statement) column(name string) (*schema.Column, error) {
	if column := s.table.Column(name); column != nil {
		return column, nil
	}
	return nil, restrict.UndefinedColumn(s.table, name)
}

func (s *Statement) addOperation(op operation) {
	s.operations = append(s.operations, op)
	s.setsStatic = s.setsStatic || op.column.Kind == schema.Static
	s.setsRegular = s.setsRegular || op.column.Kind == schema.Regular
}

func (c *compiler) update(s *Statement, tree *syntax.Update) error {
	s.verb = restrict.Update
	if err := c.start(s, tree.Table, tree.Using); err != nil {
		return err
	}
	for _, assignment := range tree.Set {
		column, err := s.column(assignment.Column)
		if err != nil {
			return err
		}
		compile := compileAssignment
		if (tree.IfExists || len(tree.If) > 0) && isArithmetic(column, assignment) {
			compile, s.computes = compileArithmetic, true
		}
		op, err := compile(c.scope, column, assignment)
		if err != nil {
			return err
		}
		s.addOperation(op)
	}
	return c.clauses(s, tree.Where, tree.IfExists, tree.If)
}

func (c *compiler) delete(s *Statement, tree *syntax.Delete) error {
	s.verb = restrict.Delete
	if err := c.start(s, tree.Table, tree.Using); err != nil {
		return err
	}
	for _, target := range tree.Targets {
		column, err := s.column(target.Column)
		if err != nil {
			return err
		}
		op, err := compileDeletion(c.scope, column, target)
		if err != nil {
			return err
		}
		s.addOperation(op)
	}
	if err := c.clauses(s, tree.Where, tree.IfExists, tree.If); err != nil {
		return err
	}
	const needsKey = "DELETE statements must restrict all PRIMARY KEY columns with equality relations in order to "
	switch {
	case s.where.NamesRows():
	case s.conditional() && (s.setsRegular || !s.setsStatic):
		return cqlerr.Invalid(needsKey + "delete non static columns")
	case s.testsKind(schema.Regular):
		return cqlerr.Invalid(needsKey + "use IF condition on non static columns")
	case s.setsRegular:
		return cqlerr.Invalid("Range deletions are not supported for specific columns")
	}
	return nil
}

// clauses compiles the WHERE and the IF of an UPDATE or a DELETE.
func (c *compiler) clauses(s *Statement, where []syntax.Relation, ifExists bool, conditions []syntax.Condition) (err error) {
	if ifExists {
		s.existence = mustExist
	}
	for _, tree := range conditions {
		column, err := s.column(tree.Column)
		if err != nil {
			return err
		}
		compiled, err := compileCondition(c.scope, column, tree)
		if err != nil {
			return err
		}
		s.conditions = append(s.conditions, compiled)
	}
	slices.SortStableFunc(s.conditions, func(a, b *condition) int { return int(b.column.Kind) - int(a.column.Kind) })
	onlyStatic := s.setsStatic && !s.setsRegular && !s.testsKind(schema.Regular)
	if s.where, err = restrict.Compile(c.scope, s.table, where, restrict.Options{Statement: s.verb, OnlyStatic: onlyStatic}); err != nil {
		return err
	}
	s.keyMarkers = s.where.PartitionKeyMarkers()
	return nil
}
