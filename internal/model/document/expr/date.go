package expr

import (
	"math"
	"time"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/calendar"
	"github.com/steledb/stele/internal/model/document/errcode"
)

var dateOperators = map[string]parser{
	"$dateAdd":        dateShift(1),
	"$dateDiff":       named(dateDiffSignature, dateDiff),
	"$dateFromParts":  parseDateFromParts,
	"$dateFromString": withFallbacks(dateFromStringSignature, dateFromString),
	"$dateSubtract":   dateShift(-1),
	"$dateToParts":    named(dateToPartsSignature, dateToParts),
	"$dateToString":   parseDateToString,
	"$dateTrunc":      named(dateTruncSignature, dateTrunc),
	"$dayOfMonth":     datePart(time.Time.Day),
	"$dayOfWeek":      datePart(func(t time.Time) int { return int(t.Weekday()) + 1 }),
	"$dayOfYear":      datePart(time.Time.YearDay),
	"$hour":           datePart(time.Time.Hour),
	"$isoDayOfWeek":   datePart(calendar.ISOWeekday),
	"$isoWeek":        datePart(calendar.ISOWeek),
	"$isoWeekYear":    datePart(calendar.ISOYear),
	"$millisecond":    datePart(calendar.Milliseconds),
	"$minute":         datePart(time.Time.Minute),
	"$month":          datePart(func(t time.Time) int { return int(t.Month()) }),
	"$second":         datePart(time.Time.Second),
	"$week":           datePart(calendar.WeekOfYear),
	"$year":           datePart(time.Time.Year),
}

// dateArguments reads the operands of a date operator. After the first that is wrong or
// nullish it reads no more, so the order of the calls decides which of those is reported.
type dateArguments struct {
	op     *operation
	values []bson.Value
	null   bool
	err    error
}

// stopped reports whether the operator's result is already settled, as [dateArguments.result].
func (a *dateArguments) stopped() bool { return a.null || a.err != nil }

func (a *dateArguments) result() (bson.Value, error) { return bson.Null, a.err }

// present returns operand i, and whether it was given and reading may go on.
func (a *dateArguments) present(i int) (bson.Value, bool) {
	if a.stopped() || !a.op.given(i) {
		return bson.Missing, false
	}
	a.null = a.values[i].IsNullish()
	return a.values[i], !a.null
}

// nulls looks for a nullish operand ahead of reading them.
func (a *dateArguments) nulls(operands ...int) {
	for _, i := range operands {
		a.present(i)
	}
}

func (a *dateArguments) text(i int, code errcode.Code, what string) (string, bool) {
	v, ok := a.present(i)
	if !ok {
		return "", false
	}
	if v.Type != bson.TypeString {
		_, a.err = a.op.wrongType(code, "a string as '"+what+"'", v)
		return "", false
	}
	return v.Text(), true
}

func (a *dateArguments) zone(i int) calendar.Zone { return a.zoneOr(i, 40517) }

func (a *dateArguments) zoneOr(i int, notString errcode.Code) (zone calendar.Zone) {
	if name, ok := a.text(i, notString, "timezone"); ok {
		zone, a.err = calendar.LoadZone(name)
	}
	return zone
}

func (a *dateArguments) unit(i int) (unit calendar.Unit) {
	if name, ok := a.text(i, 5439013, "unit"); ok {
		unit, a.err = calendar.ParseUnit(name)
	}
	return unit
}

func (a *dateArguments) weekStart(i int, unit calendar.Unit) (day time.Weekday) {
	if unit != calendar.Week {
		return day
	}
	if name, ok := a.text(i, 5439015, "startOfWeek"); ok {
		if day, ok = calendar.ParseWeekday(name); !ok {
			a.err = a.op.errorf(5439016, "needs a day of the week as 'startOfWeek', but found %v", a.values[i])
		}
	}
	return day
}

func (a *dateArguments) date(i int, code errcode.Code) (date int64) {
	if v, ok := a.present(i); ok {
		if date, ok = dateOf(v); !ok {
			a.err = a.op.errorf(code, "can't convert from BSON type %s to Date", v.Type)
		}
	}
	return date
}

func (a *dateArguments) integer(i int, code errcode.Code, what string, fallback int64) int64 {
	v, ok := a.present(i)
	if !ok {
		return fallback
	}
	n, ok := v.ExactInt()
	if !ok {
		a.err = a.op.errorf(code, "needs an integer as '%s', but found %v", what, v)
	}
	return n
}

var datePartSignature = signature{unknown: 40535, parameters: []parameter{{"date", 40539}, {"timezone", optional}}}

func datePart(part func(time.Time) int) parser {
	withZone := named(datePartSignature, func(op *operation, v []bson.Value) (bson.Value, error) {
		a := dateArguments{op: op, values: v}
		a.nulls(0)
		zone, date := a.zoneOr(1, 40533), a.date(0, 16006)
		if a.stopped() {
			return a.result()
		}
		if op.name == "$isoWeekYear" {
			return bson.Int64(int64(part(zone.Time(date)))), nil
		}
		return bson.Int(part(zone.Time(date))), nil
	})
	return func(c *compiler, name string, spec bson.Value) (Expr, error) {
		if spec.Type == bson.TypeDoc && !isOperator(spec) {
			return withZone(c, name, spec)
		}
		if spec.Type == bson.TypeArray {
			if n := spec.Doc().Len(); n != 1 {
				return nil, errcode.New(40536, "%s takes one argument, but had %d", name, n)
			}
			_, spec = spec.Doc().First()
		}
		return withZone(c, name, bson.Document(bson.D("date", spec)))
	}
}

func dateShift(direction int64) parser {
	s := signature{5166400, 5166401, []parameter{{"startDate", 5166402}, {"unit", 5166402}, {"amount", 5166402}, {"timezone", optional}}}
	return named(s, func(op *operation, v []bson.Value) (bson.Value, error) {
		a := dateArguments{op: op, values: v}
		a.nulls(0)
		unit := a.unit(1)
		a.nulls(2)
		zone, date, amount := a.zone(3), a.date(0, 5166403), a.integer(2, 5166405, "amount", 0)
		if a.stopped() {
			return a.result()
		}
		if direction < 0 && amount == math.MinInt64 {
			return op.fail(6045000, "cannot negate the amount %d", amount)
		}
		date, err := calendar.Add(date, unit, direction*amount, zone)
		return bson.Date(date), err
	})
}

var dateDiffSignature = signature{5166301, 5166302, []parameter{
	{"startDate", 5166303}, {"endDate", 5166304}, {"unit", 5166305}, {"timezone", optional}, {"startOfWeek", optional},
}}

func dateDiff(op *operation, v []bson.Value) (bson.Value, error) {
	a := dateArguments{op: op, values: v}
	a.nulls(0, 1)
	unit := a.unit(2)
	weekStart, zone := a.weekStart(4, unit), a.zone(3)
	start, end := a.date(0, 5166307), a.date(1, 5166307)
	if a.stopped() {
		return a.result()
	}
	difference, err := calendar.Diff(start, end, unit, zone, weekStart)
	return bson.Int64(difference), err
}

var dateTruncSignature = signature{5439007, 5439008, []parameter{
	{"date", 5439009}, {"unit", 5439010}, {"binSize", optional}, {"timezone", optional}, {"startOfWeek", optional},
}}

func dateTrunc(op *operation, v []bson.Value) (bson.Value, error) {
	a := dateArguments{op: op, values: v}
	a.nulls(0)
	unit, binSize := a.unit(1), a.integer(2, 5439017, "binSize", 1)
	if !a.stopped() && binSize <= 0 {
		return op.fail(5439018, "needs a positive 'binSize', but found %d", binSize)
	}
	weekStart, zone, date := a.weekStart(4, unit), a.zone(3), a.date(0, 5439012)
	if a.stopped() {
		return a.result()
	}
	date, err := calendar.Truncate(date, unit, binSize, zone, weekStart)
	return bson.Date(date), err
}

// format reads a format and checks its specifiers.
func (a *dateArguments) format(i int, code errcode.Code, check func(string) error) (string, bool) {
	if a.values[i].IsNullish() {
		return "", false
	}
	format, ok := a.text(i, code, "format")
	if ok {
		a.err = check(format)
	}
	return format, ok
}

var parseDateToString = withFallbacks(signature{18629, 18534, []parameter{
	{"date", 18628}, {"format", optional}, {"timezone", optional}, {"onNull", optional},
}}, func(op *operation, v []bson.Value) (bson.Value, error) {
	a := dateArguments{op: op, values: v}
	format, given := a.format(1, 18533, calendar.CheckFormat)
	zone := a.zone(2)
	if v[0].IsNullish() {
		return bson.Missing, a.err
	}
	a.nulls(1)
	date := a.date(0, 16006)
	if a.stopped() {
		return a.result()
	}
	if !given {
		format = calendar.DefaultFormat(zone)
	}
	s, err := calendar.Format(format, date, zone)
	if len(s) >= maxStringBytes {
		return op.stringTooLong()
	}
	return bson.String(s), err
})

var dateFromStringSignature = signature{40540, 40541, []parameter{
	{"dateString", 40542}, {"format", optional}, {"timezone", optional}, {"onNull", optional}, {"onError", optional},
}}

func dateFromString(op *operation, v []bson.Value) (bson.Value, error) {
	a := dateArguments{op: op, values: v}
	format, given := a.format(1, 40684, calendar.CheckParseFormat)
	zone := a.zone(2)
	if a.err != nil || v[0].IsNullish() {
		return bson.Missing, a.err
	}
	if v[0].Type != bson.TypeString {
		return op.wrongType(errcode.ConversionFailure, "a string as 'dateString'", v[0])
	}
	if a.nulls(1); a.stopped() {
		return a.result()
	}
	if given {
		date, err := calendar.ParseFormat(format, v[0].Text(), zone)
		return bson.Date(date), err
	}
	date, err := calendar.Parse(v[0].Text(), zone)
	return bson.Date(date), err
}
