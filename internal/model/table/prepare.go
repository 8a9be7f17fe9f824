package table

import (
	"crypto/md5"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/stmt"
)

// ID names a prepared statement, or the columns of its result.
type ID = [md5.Size]byte

// Prepared is a compiled statement. Its exported fields never change: once the schema has changed
// so that they would, it fails with cqlerr.Unprepared, and the client prepares it again.
type Prepared struct {
	// ID depends only on the text, and on the current keyspace if the text leaves that to be
	// understood. So it is the same on every node, and after a restart.
	ID ID
	// ResultID is ColumnsID of Columns.
	ResultID ID
	stmt.Metadata

	keyspace, text string
	plan           atomic.Pointer[plan]
	used, outdated atomic.Bool
}

// Prepare compiles a statement for a client whose current keyspace is given, or empty, and keeps
// it for [Engine.Lookup].
func (e *Engine) Prepare(keyspace, text string) (*Prepared, error) {
	p, err := e.compile(keyspace, text)
	if err != nil {
		return nil, err
	}
	if p.plan.Load().hasPassword() {
		return nil, cqlerr.Invalid("A statement that has a password cannot be prepared")
	}
	if !p.plan.Load().usesKeyspace {
		keyspace = ""
	}
	p.ID, p.ResultID = statementID(keyspace, text), ColumnsID(p.Columns)
	if !e.prepared.put(p.ID, p) {
		return nil, cqlerr.Invalid("Prepared statement of size %d bytes is larger than allowed maximum", len(text))
	}
	return p, nil
}

// Lookup returns a prepared statement, or cqlerr.Unprepared. It does not keep id.
func (e *Engine) Lookup(id []byte) (*Prepared, error) {
	if len(id) == len(ID{}) {
		if p := e.prepared.get(ID(id)); p != nil {
			return p, nil
		}
	}
	return nil, cqlerr.Unprepared(slices.Clone(id))
}

// compileText compiles a statement that was not prepared. One with values is likely to come again
// with others, and is kept. One without has its values in its text, and is not.
func (e *Engine) compileText(keyspace, text string, hasValues bool) (*Prepared, error) {
	if !hasValues {
		return e.compile(keyspace, text)
	}
	id := statementID(keyspace, text)
	if p := e.recent.get(id); p != nil && p.keyspace == keyspace && p.text == text {
		return p, nil
	}
	p, err := e.compile(keyspace, text)
	if err == nil {
		e.recent.put(id, p)
	}
	return p, err
}

func (e *Engine) compile(keyspace, text string) (*Prepared, error) {
	plan, err := e.newPlan(keyspace, text)
	if err != nil {
		if !e.node.HasLease() {
			return nil, cluster.ErrNoLease // the statement may be for a schema that this node has not heard of
		}
		return nil, err
	}
	p := &Prepared{Metadata: *plan.statement.Metadata(), keyspace: keyspace, text: text}
	p.plan.Store(plan)
	return p, nil
}

// refresh compiles p again after a change to one of its tables. It reports whether the client can
// go on with what it knows of p.
func (e *Engine) refresh(p *Prepared) bool {
	e.catalog.BetweenChanges(func() {}) // the catalog has a change a moment before the snapshot does
	plan, err := e.newPlan(p.keyspace, p.text)
	if err != nil || !sameSpecs(p.Markers, plan.statement.Metadata().Markers) || !sameSpecs(p.Columns, plan.statement.Metadata().Columns) {
		p.outdated.Store(true)
		return false
	}
	p.plan.Store(plan)
	return true
}

func sameSpecs(a, b []stmt.ColumnSpec) bool {
	return slices.EqualFunc(a, b, func(a, b stmt.ColumnSpec) bool { return a.Name == b.Name && a.Type.Like(b.Type) })
}

func statementID(keyspace, text string) ID { return md5.Sum([]byte(keyspace + text)) }

// ColumnsID returns a digest of the names and types of a result's columns.
func ColumnsID(columns []stmt.ColumnSpec) ID {
	var all []byte
	for _, column := range columns {
		for _, part := range []string{column.Name, column.Type.ClassName()} {
			all = append(binary.AppendUvarint(all, uint64(len(part))), part...)
		}
	}
	return md5.Sum(all)
}
