//go:build gms_pure_go

package sql

import (
	"context"
	"math"
	"strings"

	"github.com/cockroachdb/apd/v3"
	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

// Prepared is a parsed statement. Each execution plans it afresh, with its values and the schema of that moment.
type Prepared struct {
	Parameters int
	// Columns are those of a query as far as they are known. Each execution gives its own.
	Columns []Column
	parsed  *parsed
}

// Prepare parses a statement that may have ? for values.
func (s *Session) Prepare(ctx context.Context, text string) (prepared *Prepared, err error) {
	_, err = s.request(ctx, text, func(ctx *gms.Context) (_ Outcome, err error) {
		prepared, err = s.prepare(ctx, text)
		return Outcome{}, err
	})
	return prepared, err
}

func (s *Session) prepare(ctx *gms.Context, text string) (*Prepared, error) {
	p, rest, err := parseFully(ctx, text)
	switch {
	case err != nil:
		return nil, err
	case rest != "":
		return nil, failf(codeSyntax, "Only one statement can be prepared at a time, near '%.40s'", rest)
	case p.markers > math.MaxUint16:
		return nil, failf(codeTooManyMarkers, "Prepared statement contains too many placeholders")
	}
	s.traceStatement(p)
	prepared := &Prepared{Parameters: p.markers, parsed: p}
	switch p.tree.(type) {
	case *ast.Prepare, *ast.Execute, *ast.Deallocate:
		return nil, unsupported("preparing PREPARE, EXECUTE or DEALLOCATE")
	case ast.SelectStatement, *ast.Show:
		st := s.newStatement(p, nil)
		defer st.close()
		node, _, err := st.bind(ctx, p.tree)
		if err != nil {
			return nil, err
		}
		if schema := node.Schema(ctx); !types.IsOkResultSchema(schema) {
			prepared.Columns = describeColumns(ctx, schema)
		}
	}
	return prepared, nil
}

// Execute runs a prepared statement. An argument is nil, an int64, a uint64, a float64, an *apd.Decimal, a string or a []byte.
func (s *Session) Execute(ctx context.Context, prepared *Prepared, arguments []any, out Results) (Outcome, error) {
	return s.request(ctx, prepared.parsed.text, func(ctx *gms.Context) (Outcome, error) {
		literals := make([]gms.Expression, len(arguments))
		for i, argument := range arguments {
			literals[i] = literal(argument)
		}
		return s.dispatch(ctx, prepared.parsed, literals, out)
	})
}

func literal(value any) gms.Expression {
	switch v := value.(type) {
	case nil:
		return expression.NewLiteral(nil, types.Null)
	case int64:
		return expression.NewLiteral(v, types.Int64)
	case uint64:
		return expression.NewLiteral(v, types.Uint64)
	case float64:
		return expression.NewLiteral(v, types.Float64)
	case *apd.Decimal:
		return expression.NewLiteral(v, types.InternalDecimalType)
	case []byte:
		return expression.NewLiteral(v, types.LongBlob)
	}
	return expression.NewLiteral(value, types.LongText)
}

func (s *Session) prepareNamed(ctx *gms.Context, tree *ast.Prepare) error {
	text := tree.Expr
	if name, ok := strings.CutPrefix(text, "@"); ok {
		_, value, err := ctx.GetUserVariable(ctx, name)
		if err != nil {
			return err
		}
		text, _ = value.(string)
	}
	name, held := strings.ToLower(tree.Name), len(text)
	delete(s.named, name)
	for _, other := range s.named {
		held += len(other.parsed.text)
	}
	if len(s.named) >= MaxPrepared || held > MaxStatementBytes {
		return ErrTooManyPrepared
	}
	prepared, err := s.prepare(ctx, text)
	if err == nil {
		s.named[name] = prepared
	}
	return err
}

func (s *Session) preparedNamed(name string) (*Prepared, error) {
	if prepared := s.named[strings.ToLower(name)]; prepared != nil {
		return prepared, nil
	}
	return nil, failf(codeNoStatement, "Unknown prepared statement handler (%s)", name)
}

func (s *Session) executeNamed(ctx *gms.Context, tree *ast.Execute, out Results) (Outcome, error) {
	prepared, err := s.preparedNamed(tree.Name)
	if err != nil {
		return Outcome{}, err
	}
	arguments := make([]gms.Expression, len(tree.VarList))
	for i, name := range tree.VarList {
		typ, value, err := ctx.GetUserVariable(ctx, strings.TrimPrefix(name, "@"))
		if err != nil {
			return Outcome{}, err
		}
		if arguments[i] = literal(nil); value != nil {
			arguments[i] = expression.NewLiteral(value, typ)
		}
	}
	return s.dispatch(ctx, prepared.parsed, arguments, out)
}
