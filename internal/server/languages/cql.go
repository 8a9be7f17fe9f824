package languages

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/table"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/types"
	"github.com/steledb/stele/internal/wire/admin/query"
)

// CQL is Cassandra's language.
type CQL struct {
	Engine *table.Engine
	Meter  *meter.Meter
	// Periodic acknowledges writes before they are synced.
	Periodic bool
}

var cqlDialect = dialect{quotes: []string{`'`, `"`, "$$"}, batches: true, isComment: func(text string) bool {
	return strings.HasPrefix(text, "--") || strings.HasPrefix(text, "//")
}}

// Split implements [query.Language].
func (CQL) Split(script string) ([]string, error) { return cqlDialect.split(script), nil }

// Patience is long, since nothing is held between pages.
func (CQL) Patience() time.Duration { return query.KeepTime }

// Connect implements [query.Language].
func (c CQL) Connect(ctx context.Context, client query.Client, keyspace string) (query.Session, error) {
	return &cqlSession{c, ctx, client, keyspace}, nil
}

type cqlSession struct {
	CQL
	ctx      context.Context
	client   query.Client
	keyspace string
}

func (s *cqlSession) State() (string, bool) { return s.keyspace, false }
func (s *cqlSession) Close()                {}

func (s *cqlSession) Run(statement string, out *query.Output) error {
	result, err := s.page(statement, nil)
	if err != nil {
		return err
	}
	for _, warning := range result.Warnings {
		out.Warn(warning)
	}
	switch change := result.Change; result.Kind {
	case stmt.Rows:
		return s.sendRows(statement, result, out)
	case stmt.SetKeyspace:
		s.keyspace = result.Keyspace
		out.Say("Now using %s.", s.keyspace)
	case stmt.SchemaChange:
		action := string(change.Action)
		out.Say("%s the %s %s.", action[:1]+strings.ToLower(action[1:]), strings.ToLower(string(change.Target)), cmp.Or(change.Name, change.Keyspace))
	default:
		out.Say("Done.")
	}
	return nil
}

func (s *cqlSession) page(statement string, state []byte) (*stmt.Result, error) {
	result, began := new(stmt.Result), meter.Now()
	options := stmt.Options{Caller: s.client.Caller, Consistency: stmt.One, PageSize: query.PageRows, PagingState: state}
	err := s.Engine.Query(s.ctx, s.keyspace, statement, &options, result)
	if result.MustSync && !s.Periodic {
		err = cmp.Or(s.Engine.Sync(context.WithoutCancel(s.ctx)), err)
	}
	s.Meter.Tally().Record(s.client.Caller, meter.Since(began), err != nil, func() (string, []auth.Name) {
		return s.Engine.Outline(s.keyspace, table.BatchEntry{Text: statement})
	})
	return result, err
}

func (s *cqlSession) sendRows(statement string, result *stmt.Result, out *query.Output) (err error) {
	var columns []query.Column
	for _, column := range result.Columns {
		columns = append(columns, query.Column{Name: column.Name, Type: column.Type.String()})
	}
	for out.Columns(columns...); err == nil; result, err = s.page(statement, result.PagingState) {
		for row := range result.All() {
			cells := make([]query.Cell, len(row))
			for i, value := range row {
				cells[i] = cqlCell(result.Columns[i].Type, value)
			}
			if err := out.Row(cells...); err != nil {
				return err
			}
		}
		if result.PagingState == nil {
			break
		}
	}
	return err
}

func cqlCell(t *types.Type, value []byte) query.Cell {
	switch {
	case value == nil:
		return query.Cell{Kind: query.Null}
	case t.Kind == types.KindBlob:
		return query.CellOf(query.Bytes, value)
	case t.IsString():
		return query.CellOf(query.Text, value)
	case t.IsNumber():
		return query.CellOf(query.Number, t.AppendText(nil, value))
	case t.IsNative():
		return query.CellOf(query.Literal, t.AppendText(nil, value))
	}
	return query.CellOf(query.Literal, []byte(t.Literal(value)))
}

func (s *cqlSession) Explain(statement string, out *query.Output) error {
	if verb(statement) == "USE" {
		return s.Run(statement, out)
	}
	steps, err := s.Engine.Explain(s.client.Caller, s.keyspace, statement)
	if err != nil {
		return err
	}
	out.Columns(query.Column{Name: "step"}, query.Column{Name: "how"})
	for _, step := range steps {
		if err := out.Row(query.Words(step.Name), query.Words(step.How)); err != nil {
			return err
		}
	}
	return nil
}
