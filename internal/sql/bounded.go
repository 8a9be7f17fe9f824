//go:build gms_pure_go

package sql

import (
	"encoding/binary"
	"strings"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/steledb/stele/internal/sql/amend"
)

// largeValueBytes is the size from which a function's result counts against the statement's memory.
const largeValueBytes = 64 << 10

// growers are the functions whose result may be larger than any of their arguments. One that may be many times as large as
// all of them has a forecast of its size.
var growers = func() map[string]func(arguments) float64 {
	length := func(a arguments) float64 { return a.number(1) }
	all := map[string]func(arguments) float64{
		"lpad": length, "rpad": length,
		"space":      func(a arguments) float64 { return a.number(0) },
		"repeat":     func(a arguments) float64 { return a.length(0) * a.number(1) },
		"concat_ws":  func(a arguments) float64 { return a.length(0) * float64(len(a.values)-2) },
		"export_set": func(a arguments) float64 { return 64 * (max(a.length(1), a.length(2)) + a.length(3)) },
		"replace": func(a arguments) float64 {
			if growth := a.length(2) - a.length(1); growth > 0 && a.length(1) > 0 {
				return a.length(0) + growth*float64(strings.Count(a.text(0), a.text(1)))
			}
			return 0
		},
		"uncompress": func(a arguments) float64 {
			var header [4]byte
			copy(header[:], a.text(0))
			return float64(binary.LittleEndian.Uint32(header[:]))
		},
	}
	for name := range strings.FieldsSeq(`concat date_format hex insert json_array json_array_append json_array_insert json_insert
		json_merge json_merge_patch json_merge_preserve json_object json_pretty json_quote json_replace json_set make_set quote
		regexp_replace time_format to_base64`) {
		all[name] = nil
	}
	return all
}()

// arguments are the values of a call. One that is missing or in error is empty, and the function itself reports it.
type arguments struct {
	ctx    *gms.Context
	values gms.Row
}

func (a arguments) as(typ gms.Type, i int) (value any) {
	if i < len(a.values) {
		value, _, _ = typ.Convert(a.ctx, a.values[i])
	}
	return value
}

func (a arguments) text(i int) string {
	if i < len(a.values) {
		switch v := a.values[i].(type) {
		case string:
			return v
		case []byte:
			return string(v)
		}
	}
	text, _ := a.as(types.LongText, i).(string)
	return text
}

func (a arguments) length(i int) float64 { return float64(len(a.text(i))) }

func (a arguments) number(i int) float64 {
	n, _ := a.as(types.Float64, i).(float64)
	return n
}

// bounded is a call of one of the growers. Past the size of a packet it gives NULL, as in MySQL.
type bounded struct {
	// Expression is the function, of a row that holds the values of the arguments.
	gms.Expression
	function  gms.Function
	arguments []gms.Expression
	forecast  func(arguments) float64
	// held is the size of the last result, if that was large. A row may hold one of each call.
	held int
}

// slot stands for an argument that has been evaluated.
type slot struct {
	gms.Expression
	place int
}

func (s slot) Children() []gms.Expression                    { return nil }
func (s slot) Eval(_ *gms.Context, row gms.Row) (any, error) { return row[s.place], nil }

func (s slot) CollationCoercibility(ctx *gms.Context) (gms.CollationID, byte) {
	return gms.GetCoercibility(ctx, s.Expression)
}

func boundedFunction(name string) gms.Function {
	f, amended := amend.Function(name)
	if !amended {
		f = amend.BuiltIn(name)
	}
	return gms.FunctionN{Name: name, Fn: (&bounded{function: f, forecast: growers[name]}).WithChildren}
}

func (b *bounded) FunctionName() string         { return b.function.FunctionName() }
func (b *bounded) Description() string          { return b.FunctionName() }
func (b *bounded) Children() []gms.Expression   { return b.arguments }
func (b *bounded) IsNullable(*gms.Context) bool { return true }

func (b *bounded) CollationCoercibility(ctx *gms.Context) (gms.CollationID, byte) {
	return gms.GetCoercibility(ctx, b.Expression)
}

func (b *bounded) WithChildren(ctx *gms.Context, children ...gms.Expression) (gms.Expression, error) {
	slots := make([]gms.Expression, len(children))
	for i, child := range children {
		slots[i] = slot{child, i}
	}
	inner, err := b.function.NewInstance(ctx, slots)
	return &bounded{Expression: inner, function: b.function, arguments: children, forecast: b.forecast}, err
}

func (b *bounded) Eval(ctx *gms.Context, row gms.Row) (result any, err error) {
	values, size := make(gms.Row, len(b.arguments)), 0
	for i, argument := range b.arguments {
		if values[i], err = argument.Eval(ctx, row); err != nil {
			return nil, err
		}
		if size += sizeOf(values[i]) - slotBytes; size > 2*MaxStatementBytes {
			return b.tooLarge(ctx)
		}
	}
	if b.forecast != nil && b.forecast(arguments{ctx, values}) > MaxStatementBytes {
		return b.tooLarge(ctx)
	}
	if result, err = b.Expression.Eval(ctx, values); err != nil {
		return nil, err
	}
	switch size = sizeOf(result) - slotBytes; {
	case size > MaxStatementBytes:
		return b.tooLarge(ctx)
	case size < largeValueBytes || size <= b.held:
		return result, nil
	}
	size, b.held = size-b.held, size
	if err := statementOf(ctx).charge(size, "the result of "+b.FunctionName()+"()"); err != nil {
		return nil, err
	}
	return result, ctx.Err()
}

func (b *bounded) tooLarge(ctx *gms.Context) (any, error) {
	ctx.Warn(codeResultTooLarge, "Result of %s() was larger than max_allowed_packet (%d) - truncated", b.FunctionName(), MaxStatementBytes)
	return nil, ctx.Err()
}
