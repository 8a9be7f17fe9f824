//go:build gms_pure_go

package sql

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"
	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// jsonText is valid JSON that is parsed when it is needed. Unlike go-mysql-server's, it keeps every digit of its numbers.
type jsonText string

var _ types.JSONBytes = jsonText("")

func (j jsonText) Clone(context.Context) gms.JSONWrapper    { return j }
func (j jsonText) GetBytes(context.Context) ([]byte, error) { return []byte(j), nil }
func (j jsonText) String() string                           { return string(j) }

func (j jsonText) ToInterface(context.Context) (value any, err error) {
	decoder := json.NewDecoder(strings.NewReader(string(j)))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return exactNumbers(value), err
}

func exactNumbers(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for name, member := range v {
			v[name] = exactNumbers(member)
		}
	case []any:
		for i, element := range v {
			v[i] = exactNumbers(element)
		}
	case json.Number:
		return exactNumber(string(v))
	}
	return value
}

// exactNumber gives a decimal where a float would lose digits, or be written back as an integer.
func exactNumber(text string) any {
	const longest = 200
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && n > -exactFloats && n < exactFloats {
		return float64(n) // as go-mysql-server's functions expect
	} else if err == nil {
		return n
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return n
	}
	f, _ := strconv.ParseFloat(text, 64)
	if len(text) > longest || strings.ContainsAny(text, "eE") {
		return max(min(f, math.MaxFloat64), -math.MaxFloat64)
	}
	if d, _, err := apd.NewFromString(text); err == nil && (f == math.Trunc(f) || d.Cmp(types.DecimalFromFloat64(f)) != 0) {
		return d
	}
	return f
}

// asJSON reads its argument as a [jsonText] if that is text which is valid JSON.
type asJSON struct {
	gms.Expression
	// floats does the opposite, for the functions that take no other numbers: it turns JSON into text.
	floats bool
}

func (a asJSON) Children() []gms.Expression { return []gms.Expression{a.Expression} }

func (a asJSON) WithChildren(_ *gms.Context, children ...gms.Expression) (gms.Expression, error) {
	return asJSON{children[0], a.floats}, nil
}

func (a asJSON) Eval(ctx *gms.Context, row gms.Row) (any, error) {
	value, err := a.Expression.Eval(ctx, row)
	if document, ok := value.(gms.JSONWrapper); ok && a.floats && err == nil {
		return types.JsonToMySqlString(ctx, document)
	}
	if text, ok := value.(string); ok && !a.floats && json.Valid([]byte(text)) {
		return jsonText(text), err
	}
	return value, err
}

// documentFunctions take a document first, and give back parts of it.
var documentFunctions = []string{
	"json_array_append", "json_array_insert", "json_extract", "json_insert", "json_remove", "json_replace", "json_set",
}

// readJSONExactly puts asJSON wherever an expression would turn text into JSON.
func readJSONExactly(ctx *gms.Context, e gms.Expression) (gms.Expression, transform.TreeIdentity, error) {
	from, to, floats := 0, 0, false
	switch e := e.(type) {
	case *expression.SetField:
		if types.IsJSON(e.LeftChild.Type(ctx)) {
			from, to = 1, 2
		}
	case *expression.Convert:
		if types.IsJSON(e.Type(ctx)) {
			to = 1
		}
	case gms.FunctionExpression:
		if name := strings.ToLower(e.FunctionName()); strings.HasPrefix(name, "json_merge") {
			to = len(e.Children())
		} else if floats = name == "json_contains" || name == "json_overlaps"; floats {
			to = 2
		} else if floats = name == "json_pretty"; floats {
			to = 1
		} else if slices.Contains(documentFunctions, name) && !types.IsJSON(e.Children()[0].Type(ctx)) {
			to = 1
		}
	}
	if to == 0 {
		return e, transform.SameTree, nil
	}
	children := slices.Clone(e.Children())
	for i := from; i < to; i++ {
		children[i] = asJSON{children[i], floats}
	}
	e, err := e.WithChildren(ctx, children...)
	return e, transform.NewTree, err
}
