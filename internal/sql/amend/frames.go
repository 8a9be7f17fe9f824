//go:build gms_pure_go

package amend

import (
	"cmp"
	"io"
	"sort"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// peerFramer gives each row the rows that sort equal to it, and those before and after them as far as its frame reaches.
type peerFramer struct {
	order             sql.SortConditions
	fromFirst, toLast bool
	// low and high, if set, give the values at which a row's frame starts and ends.
	low, high sql.Expression

	partition, peers, frame sql.WindowInterval
	next                    int
}

func (f *peerFramer) NewFramer(partition sql.WindowInterval) (sql.WindowFramer, error) {
	none := sql.WindowInterval{Start: partition.Start, End: partition.Start}
	return &peerFramer{f.order, f.fromFirst, f.toLast, f.low, f.high, partition, none, none, partition.Start}, nil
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
		if err := f.reach(ctx, rows); err != nil {
			return sql.WindowInterval{}, err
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

// reach makes the frame of the present peers.
func (f *peerFramer) reach(ctx *sql.Context, rows sql.WindowBuffer) (err error) {
	if f.frame = f.peers; f.fromFirst {
		f.frame.Start = f.partition.Start
	} else if f.frame.Start, err = f.search(ctx, rows, f.low, 0, f.peers.Start); err != nil {
		return err
	}
	if f.toLast {
		f.frame.End = f.partition.End
	} else {
		f.frame.End, err = f.search(ctx, rows, f.high, 1, f.peers.End)
	}
	f.frame.End = max(f.frame.End, f.frame.Start)
	return err
}

// search finds the first row whose order against a bound is at least the given one. With no bound, or NULL, it is the peers' edge.
func (f *peerFramer) search(ctx *sql.Context, rows sql.WindowBuffer, bound sql.Expression, least, edge int) (int, error) {
	if bound == nil {
		return edge, nil
	}
	value, err := bound.Eval(ctx, rows[f.peers.Start])
	if err != nil || value == nil {
		return edge, err
	}
	by := f.order[0]
	common, direction := commonType(by.Expr.Type(ctx), bound.Type(ctx)), 1
	if common == nil {
		return 0, sql.ErrUnsupportedFeature.New("RANGE with PRECEDING or FOLLOWING over " + by.Expr.Type(ctx).String())
	} else if by.Order == sql.Descending {
		direction = -1
	}
	found := sort.Search(f.partition.End-f.partition.Start, func(i int) bool {
		v, failure := by.Expr.Eval(ctx, rows[f.partition.Start+i])
		order := -1 // NULL sorts first
		if failure == nil && v != nil {
			order, failure = common.Compare(ctx, v, value)
		}
		err = cmp.Or(err, failure)
		return order*direction >= least
	})
	return f.partition.Start + found, err
}

// offsetOf returns the value so far before or after a row's own, or nil if neither is given.
func offsetOf(ctx *sql.Context, order sql.SortConditions, before, after sql.Expression) (sql.Expression, error) {
	offset := cmp.Or(before, after)
	if offset == nil {
		return nil, nil
	}
	_, interval := offset.(*expression.Interval)
	if len(order) != 1 || types.IsTime(order[0].Expr.Type(ctx)) != interval || !interval && !types.IsNumber(order[0].Expr.Type(ctx)) {
		return nil, sql.ErrUnsupportedFeature.New("RANGE with PRECEDING or FOLLOWING, unless on one number, or on one time with an INTERVAL")
	}
	if (before != nil) == (order[0].Order == sql.Descending) {
		return expression.NewPlus(order[0].Expr, offset), nil
	}
	return expression.NewMinus(order[0].Expr, offset), nil
}

func (f *peerFramer) FirstIdx() int                         { return f.frame.Start }
func (f *peerFramer) LastIdx() int                          { return f.frame.End }
func (f *peerFramer) Interval() (sql.WindowInterval, error) { return f.frame, nil }
