package expr

import (
	"math"
	"slices"
	"time"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/calendar"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/number"
)

var dateToPartsSignature = signature{40524, 40520, []parameter{{"date", 40522}, {"timezone", optional}, {"iso8601", optional}}}

func dateToParts(op *operation, v []bson.Value) (bson.Value, error) {
	a := dateArguments{op: op, values: v}
	zone := a.zone(1)
	iso, given := a.present(2)
	if given && iso.Type != bson.TypeBool {
		return op.wrongType(40521, "a bool as 'iso8601'", iso)
	}
	t := zone.Time(a.date(0, 16006))
	if a.stopped() {
		return a.result()
	}
	day := []any{"year", t.Year(), "month", int(t.Month()), "day", t.Day()}
	if iso.Truthy() {
		day = []any{"isoWeekYear", calendar.ISOYear(t), "isoWeek", calendar.ISOWeek(t), "isoDayOfWeek", calendar.ISOWeekday(t)}
	}
	clock := []any{"hour", t.Hour(), "minute", t.Minute(), "second", t.Second(), "millisecond", calendar.Milliseconds(t)}
	return bson.Document(bson.D(append(day, clock...)...)), nil
}

// Where each group of $dateFromParts's parameters starts.
const (
	calendarParts = 0
	isoParts      = 3
	clockParts    = 6
	zonePart      = 10
)

var dateFromPartsSignature = signature{40519, 40518, []parameter{
	{name: "year"}, {name: "month"}, {name: "day"},
	{name: "isoWeekYear"}, {name: "isoWeek"}, {name: "isoDayOfWeek"},
	{name: "hour"}, {name: "minute"}, {name: "second"}, {name: "millisecond"},
	{name: "timezone"},
}}

func parseDateFromParts(c *compiler, name string, spec bson.Value) (Expr, error) {
	operands, err := c.fields(name, spec, dateFromPartsSignature)
	if err != nil {
		return nil, err
	}
	anyGiven := func(group int) bool {
		return slices.ContainsFunc(operands[group:group+3], func(e Expr) bool { return e != nil })
	}
	switch hasYear := operands[calendarParts] != nil; {
	case !hasYear && operands[isoParts] == nil:
		return nil, errcode.New(40516, "$dateFromParts needs 'year' or 'isoWeekYear'")
	case hasYear && anyGiven(isoParts):
		return nil, errcode.New(40489, "$dateFromParts cannot mix 'year' with the parts of an ISO week date")
	case !hasYear && anyGiven(calendarParts):
		return nil, errcode.New(40525, "$dateFromParts cannot mix 'isoWeekYear' with 'month' or 'day'")
	}
	return c.call(name, operands, dateFromParts), nil
}

// part reads an operand of $dateFromParts, which must lie from least to most.
func (a *dateArguments) part(i int, fallback, least, most int64, outOfRange errcode.Code) int64 {
	name := dateFromPartsSignature.parameters[i].name
	n := a.integer(i, 40515, name, fallback)
	if !a.stopped() && (n < least || n > most) {
		a.err = a.op.errorf(outOfRange, "needs '%s' to be from %d to %d, but found %d", name, least, most, n)
	}
	return n
}

func dateFromParts(op *operation, v []bson.Value) (bson.Value, error) {
	a := dateArguments{op: op, values: v}
	small := func(i int, fallback int64) int { return int(a.part(i, fallback, math.MinInt16, math.MaxInt16, 31034)) }
	large := func(i int) int64 { return a.part(i, 0, math.MinInt64, math.MaxInt64, 0) }
	hour, minute, second, millis := small(clockParts, 0), small(clockParts+1, 0), large(clockParts+2), large(clockParts+3)
	zone := a.zone(zonePart)
	group, midnight, badYear := calendarParts, calendar.Midnight, errcode.Code(40523)
	if op.given(isoParts) {
		group, midnight, badYear = isoParts, calendar.ISOMidnight, 31095
	}
	wall := midnight(int(a.part(group, 1, 1, 9999, badYear)), small(group+1, 1), small(group+2, 1))
	if a.stopped() {
		return a.result()
	}
	_, secondsFit := number.MultiplyInt(second, 1000)
	_, millisFit := number.MultiplyInt(millis, 1000)
	if secondsFit && millisFit {
		seconds := wall.Unix() + int64(hour)*3600 + int64(minute)*60 + second + millis/1000
		if date, ok := zone.Date(time.Unix(seconds, millis%1000*int64(time.Millisecond))); ok {
			return bson.Date(date), nil
		}
	}
	return op.fail(159, "overflows the date")
}
