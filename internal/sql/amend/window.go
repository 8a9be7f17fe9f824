//go:build gms_pure_go

package amend

import (
	"io"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/expression/function/aggregation"
	"github.com/dolthub/go-mysql-server/sql/expression/function/aggregation/window"
	"github.com/dolthub/go-mysql-server/sql/plan"
)

// windowed is a function that reads a frame of its window. Of the library's frames that end at the current row's
// peers, only those of one ascending number are right, and a sum of nothing but NULLs is 0.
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
	case !strings.HasPrefix(frame.String(), "RANGE"):
	case frame.StartNPreceding() == nil && frame.StartNFollowing() == nil && frame.EndNPreceding() == nil && frame.EndNFollowing() == nil:
		f.framer = &peerFramer{order: over.OrderBy, fromFirst: frame.UnboundedPreceding(), toLast: frame.UnboundedFollowing()}
	case len(over.OrderBy) > 0 && over.OrderBy[0].Order == sql.Descending:
		return nil, sql.ErrUnsupportedFeature.New("RANGE with PRECEDING or FOLLOWING in a window that descends")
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

// peerFramer gives each row the rows that sort equal to it, and perhaps all before them or all after.
type peerFramer struct {
	order             sql.SortConditions
	fromFirst, toLast bool

	partition, peers sql.WindowInterval
	next             int
}

func (f *peerFramer) NewFramer(partition sql.WindowInterval) (sql.WindowFramer, error) {
	none := sql.WindowInterval{Start: partition.Start, End: partition.Start}
	return &peerFramer{f.order, f.fromFirst, f.toLast, partition, none, partition.Start}, nil
}

func (f *peerFramer) Next(ctx *sql.Context, rows sql.WindowBuffer) (sql.WindowInterval, error) {
	if f.next >= f.partition.End {
		return sql.WindowInterval{}, io.EOF
	}
	if f.next == f.peers.End {
		for f.peers = (sql.WindowInterval{Start: f.next, End: f.next + 1}); f.peers.End < f.partition.End; f.peers.End++ {
			if equal, err := f.arePeers(ctx, rows[f.next], rows[f.peers.End]); err != nil {
				return sql.WindowInterval{}, err
			} else if !equal {
				break
			}
		}
	}
	f.next++
	return f.Interval()
}

func (f *peerFramer) arePeers(ctx *sql.Context, a, b sql.Row) (bool, error) {
	for _, by := range f.order {
		x, err := by.Expr.Eval(ctx, a)
		if err != nil {
			return false, err
		}
		y, err := by.Expr.Eval(ctx, b)
		if err != nil {
			return false, err
		}
		if order, err := by.Expr.Type(ctx).Compare(ctx, x, y); err != nil || order != 0 {
			return false, err
		}
	}
	return true, nil
}

func (f *peerFramer) FirstIdx() int {
	if f.fromFirst {
		return f.partition.Start
	}
	return f.peers.Start
}

func (f *peerFramer) LastIdx() int {
	if f.toLast {
		return f.partition.End
	}
	return f.peers.End
}

func (f *peerFramer) Interval() (sql.WindowInterval, error) {
	return sql.WindowInterval{Start: f.FirstIdx(), End: f.LastIdx()}, nil
}
