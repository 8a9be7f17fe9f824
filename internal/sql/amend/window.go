//go:build gms_pure_go

package amend

import (
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/expression/function/aggregation"
	"github.com/dolthub/go-mysql-server/sql/expression/function/aggregation/window"
	"github.com/dolthub/go-mysql-server/sql/plan"
)

// windowed is a function that reads a frame of its window. The library's RANGE frames, of which the default is one,
// are right only for one ascending number that is never NULL. Its sum of nothing but NULLs is 0.
type windowed struct{ sql.WindowAdaptableExpression }

// The library tells a window's functions from its other columns by this interface.
var _ sql.Aggregation = windowed{}

func amendWindow(ctx *sql.Context, n *plan.Window) sql.Node {
	columns := slices.Clone(n.SelectExprs)
	for i, column := range columns {
		if alias, is := column.(*expression.Alias); is {
			column = alias.Child
		}
		switch column.(type) {
		case windowed:
		case sql.Aggregation, *window.FirstValue, *window.LastValue:
			if f := (windowed{column.(sql.WindowAdaptableExpression)}); column == columns[i] {
				columns[i] = f
			} else {
				columns[i] = withChildren(ctx, columns[i], f)
			}
		}
	}
	changed, _ := n.WithExpressions(ctx, columns...) // it fails only for another number of them
	return changed
}

func (w windowed) WithChildren(ctx *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	inner, err := w.WindowAdaptableExpression.WithChildren(ctx, children...)
	if err != nil {
		return nil, err
	}
	return windowed{inner.(sql.WindowAdaptableExpression)}, nil
}

func (windowed) NewBuffer(*sql.Context) (sql.AggregationBuffer, error) {
	return nil, sql.ErrUnsupportedFeature.New("a window function as an aggregate")
}

func (w windowed) NewWindowFunction(ctx *sql.Context) (sql.WindowFunction, error) {
	inner, err := w.WindowAdaptableExpression.NewWindowFunction(ctx)
	if err != nil {
		return nil, err
	}
	f, over := &windowFunction{WindowFunction: inner, framer: inner.DefaultFramer()}, w.Window()
	switch frame := over.Frame; {
	case frame == nil:
		f.framer = &peerFramer{order: over.OrderBy, fromFirst: true}
	case strings.HasPrefix(frame.String(), "RANGE"):
		framer := &peerFramer{order: over.OrderBy, fromFirst: frame.UnboundedPreceding(), toLast: frame.UnboundedFollowing()}
		if framer.low, err = offsetOf(ctx, over.OrderBy, frame.StartNPreceding(), frame.StartNFollowing()); err == nil {
			framer.high, err = offsetOf(ctx, over.OrderBy, frame.EndNPreceding(), frame.EndNFollowing())
		}
		if f.framer = framer; err != nil {
			return nil, err
		}
	}
	switch inner := w.WindowAdaptableExpression.(type) {
	case *aggregation.Sum:
		f.summed = inner.Child
	case *aggregation.Avg:
		f.summed = inner.Child
	case *aggregation.Min:
		f.extreme, f.typ = -1, inner.Type(ctx)
	case *aggregation.Max:
		f.extreme, f.typ = 1, inner.Type(ctx)
	}
	return f, nil
}

type windowFunction struct {
	sql.WindowFunction
	framer sql.WindowFramer
	// summed is the argument of a sum or an average. Before each row of the partition, it has so many values.
	summed sql.Expression
	values []int
	start  int
	// extreme is 1 for MAX and -1 for MIN. The last frame's result saves reading its rows again.
	extreme int
	typ     sql.Type
	last    sql.WindowInterval
	result  any
}

func (f *windowFunction) DefaultFramer() sql.WindowFramer { return f.framer }

func (f *windowFunction) StartPartition(ctx *sql.Context, partition sql.WindowInterval, rows sql.WindowBuffer) error {
	f.start, f.values, f.last, f.result = partition.Start, append(f.values[:0], 0), sql.WindowInterval{}, nil
	for i := partition.Start; i < partition.End && f.summed != nil; i++ {
		v, err := f.summed.Eval(ctx, rows[i])
		if err != nil {
			return err
		}
		count := f.values[len(f.values)-1]
		if v != nil {
			count++
		}
		f.values = append(f.values, count)
	}
	return f.WindowFunction.StartPartition(ctx, partition, rows)
}

func (f *windowFunction) Compute(ctx *sql.Context, frame sql.WindowInterval, rows sql.WindowBuffer) (any, error) {
	if f.summed != nil && (frame.Start >= frame.End || f.values[frame.End-f.start] == f.values[frame.Start-f.start]) {
		return nil, nil
	} else if f.extreme == 0 {
		return f.WindowFunction.Compute(ctx, frame, rows)
	}
	added := frame
	if frame.Start == f.last.Start && frame.End >= f.last.End {
		added.Start = max(f.last.End, frame.Start)
	} else {
		f.result = nil
	}
	v, err := f.WindowFunction.Compute(ctx, added, rows)
	if f.last = frame; err != nil || v == nil {
		return f.result, err
	}
	order, err := f.typ.Compare(ctx, v, f.result)
	if f.result == nil || order*f.extreme > 0 {
		f.result = v
	}
	return f.result, err
}
