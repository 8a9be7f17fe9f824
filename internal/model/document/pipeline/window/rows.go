package window

import (
	"cmp"
	"unsafe"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/number"
	"github.com/steledb/stele/internal/model/document/order"
	"github.com/steledb/stele/internal/model/document/pipeline/reduce"
)

// rowFunc gives a function's value for each row in turn.
type rowFunc = func(row int) (bson.Value, error)

// sortKey is an expression whose value is a document's sort key.
type sortKey struct {
	by  *order.Sort
	key []byte
}

func (s *sortKey) Eval(doc bson.Doc) (_ bson.Value, err error) {
	s.key, err = s.by.AppendKey(s.key[:0], doc)
	return bson.String(unsafe.String(unsafe.SliceData(s.key), len(s.key))), err
}

func compileRank(f *Function, arg bson.Value) error {
	if arg.Type != bson.TypeDoc || !arg.Doc().IsEmpty() {
		return errcode.New(5371603, "%s must be specified with '{}' as the value", f.name)
	}
	if len(f.sortBy.Fields) != 1 {
		return errcode.New(5371602, "%s must be specified with a top level sortBy expression with exactly one element", f.name)
	}
	if f.name != "$documentNumber" {
		f.input = &sortKey{by: f.sortBy}
	}
	f.start = func(rows *columns) (rowFunc, error) {
		rank := 0
		return func(row int) (bson.Value, error) {
			switch {
			case row > 0 && f.input != nil && bson.Identical(rows.inputs[row-1], rows.inputs[row]):
			case f.name == "$denseRank":
				rank++
			default:
				rank = row + 1
			}
			return bson.Int(rank), nil
		}, nil
	}
	return nil
}

func orNull(v bson.Value) bson.Value {
	if v.IsMissing() {
		return bson.Null
	}
	return v
}

func compileShift(f *Function, arg bson.Value) error {
	args, err := f.arguments(arg, "output", "by", "default")
	if err != nil {
		return err
	}
	by, ok := number.ExactInt32(args[1])
	if !ok {
		return parseError("$shift requires 'by' as an integer value")
	}
	fallback, err := reduce.Constant(orNull(args[2]), f.env, errcode.FailedToParse, "the 'default' of $shift")
	f.start = func(rows *columns) (rowFunc, error) {
		return func(row int) (bson.Value, error) {
			if row += by; row < 0 || row >= len(rows.inputs) || rows.inputs[row].IsMissing() {
				return fallback, nil
			}
			return rows.inputs[row], nil
		}, nil
	}
	return err
}

func compileCarry(f *Function, arg bson.Value) error {
	f.start = func(rows *columns) (rowFunc, error) {
		last := bson.Null
		return func(row int) (bson.Value, error) {
			if !rows.inputs[row].IsNullish() {
				last = rows.inputs[row]
			}
			return last, nil
		}, nil
	}
	return f.setInput(arg)
}

func compileMovingAverage(f *Function, arg bson.Value) error {
	args, err := f.arguments(arg, "input", "N", "alpha")
	if err != nil {
		return err
	}
	one, alpha := number.AsDecimal(bson.Int32(1)), args[2]
	if n, ok := args[1].ExactInt(); ok && n > 0 && alpha.IsMissing() {
		alpha = number.Divide(bson.Int32(2), add(one, bson.Int64(n)))
	} else if !args[1].IsMissing() || !alpha.IsNumber() || !(alpha.AsDouble() > 0 && alpha.AsDouble() < 1) {
		return parseError("$expMovingAvg takes either 'N', a positive integer, or 'alpha', between 0 and 1")
	}
	// The average is kept as a decimal, so that its doubles are MongoDB's to the last digit.
	alpha = number.AsDecimal(alpha)
	rest := subtract(one, alpha)
	f.start = func(rows *columns) (rowFunc, error) {
		average, decimal := bson.Null, false
		return func(row int) (bson.Value, error) {
			if v := rows.inputs[row]; v.IsNumber() {
				if decimal = decimal || v.Type == bson.TypeDecimal; average.IsNumber() {
					v = add(multiply(v, alpha), multiply(average, rest))
				}
				average = number.AsDecimal(v)
			}
			if decimal || !average.IsNumber() {
				return average, nil
			}
			return bson.Double(average.AsDouble()), nil
		}, nil
	}
	return nil
}

func compileLinearFill(f *Function, arg bson.Value) error {
	f.start = func(rows *columns) (rowFunc, error) {
		before, after := -1, 0 // the nearest rows that have a value
		return func(row int) (bson.Value, error) {
			if !rows.inputs[row].IsNullish() {
				before = row
				return rows.inputs[row], nil
			}
			for after = max(after, row); after < len(rows.inputs) && rows.inputs[after].IsNullish(); {
				after++
			}
			if before < 0 || after == len(rows.inputs) {
				return bson.Null, nil
			}
			x, y := rows.positions, rows.inputs
			slope := number.Divide(subtract(y[after], y[before]), span(x[before], x[after]))
			return add(y[before], multiply(slope, span(x[before], x[row]))), nil
		}, checkFillable(rows)
	}
	return cmp.Or(f.setInput(arg), f.usePosition(605001))
}

func checkFillable(rows *columns) error {
	for row, x := range rows.positions {
		switch y := rows.inputs[row]; {
		case !y.IsNumber() && !y.IsNullish():
			return errcode.New(errcode.TypeMismatch, "Value to be filled must be numeric or null, but found %s", y.Type)
		case !x.IsNumber() && x.Type != bson.TypeDate, x.Type.Rank() != rows.positions[0].Type.Rank():
			return errcode.New(errcode.TypeMismatch, "The values of the sortBy field must be all numbers or all dates, but found %s", x.Type)
		case row > 0 && bson.Compare(rows.positions[row-1], x, nil) == 0:
			return errcode.New(6050106, "There can be no repeated values in the sort field")
		}
	}
	return nil
}
