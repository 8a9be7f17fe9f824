// Package tables has the advisor's rules for the tables of CQL and SQL, and the review of a schema with no server.
//   - A fix is in the language of the query that is at fault, or of the table if that is.
//   - No fix deletes data. It names the step that would in a comment.
package tables

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/model/table"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/usage"
)

type model struct {
	engine *table.Engine

	mu sync.Mutex
	// subjects were made from the schema of listed.
	listed   *schema.Snapshot
	subjects []advisor.Subject
	variety  map[usage.ID]variety
}

// Model returns the rules for an engine's tables and views.
func Model(engine *table.Engine) advisor.Model {
	return (&model{engine: engine, variety: map[usage.ID]variety{}}).list
}

func (m *model) list(context.Context) ([]advisor.Subject, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	snapshot := m.engine.Schema()
	if snapshot == m.listed {
		return m.subjects, nil
	}
	m.listed, m.subjects = snapshot, nil
	present := map[usage.ID]bool{}
	for _, keyspace := range schema.Sorted(snapshot.Keyspaces) {
		for _, t := range schema.Sorted(keyspace.Tables) {
			if !keyspace.System && (t.View == nil || t.View.State == schema.Readable) {
				m.subjects, present[usage.ID(t.Rows)] = append(m.subjects, m.subject(design{keyspace, t})), true
			}
		}
	}
	maps.DeleteFunc(m.variety, func(id usage.ID, _ variety) bool { return !present[id] })
	return m.subjects, nil
}

func (m *model) subject(d design) advisor.Subject {
	s := advisor.Subject{ID: usage.ID(d.Rows), Target: d.target(), Name: table.BaseName(d.Table), Unit: "partition", KeyText: d.keyText}
	s.Walk = func(ctx context.Context, pause advisor.Pause, visit func(usage.Size) bool) error {
		seen := newVariety(d.Table)
		err := m.measure(ctx, pause, &rows.Query{Table: d.Table, Tokens: &allTokens}, &seen, visit)
		m.mu.Lock()
		defer m.mu.Unlock()
		m.variety[s.ID] = seen
		return err
	}
	s.Measure = func(ctx context.Context, pause advisor.Pause, key []byte) (size usage.Size, err error) {
		err = m.measure(ctx, pause, &rows.Query{Table: d.Table, Partitions: [][]byte{key}}, new(variety), func(found usage.Size) bool {
			size = found
			return false
		})
		return size, err
	}
	s.Judge = func(e advisor.Evidence) []advisor.Finding {
		m.mu.Lock()
		seen := m.variety[usage.ID(d.Base().Rows)]
		m.mu.Unlock()
		return slices.Concat(d.judgePartitions(s, e), d.judgeQueries(e, seen), d.judgeIndexes(e))
	}
	return s
}

// design is a table or a view, and its neighbours.
type design struct {
	keyspace *schema.Keyspace
	*schema.Table
}

func (d design) target() string {
	return strings.TrimPrefix(d.Keyspace+"."+d.Name, unnamedKeyspace+".")
}

func (d design) keyText(key []byte) string {
	var texts []string
	for i, value := range rows.PartitionValues(d.Table, key) {
		t := d.PartitionKey[i].Type
		if t.IsString() || t.Validate(value) == nil { // the end of a key may be missing
			texts = append(texts, t.Literal(value))
		}
	}
	if len(d.PartitionKey) == 1 {
		return strings.Join(texts, "")
	}
	return "(" + strings.Join(texts, ", ") + ")"
}
