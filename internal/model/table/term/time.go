package term

import (
	"crypto/rand"
	"encoding/binary"
	"sort"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/types"
)

const (
	// uuidEpochMillis is 1582-10-15, from which a version 1 UUID counts its ticks.
	uuidEpochMillis = -12_219_292_800_000
	ticksPerMilli   = 10_000
	nanosPerMilli   = 1_000_000
)

func timeFunctions() []*function {
	current := func(name string, t *types.Type, value func(env *Env) []byte) *function {
		return &function{name: name, returns: t, volatile: value}
	}
	functions := []*function{
		current("uuid", types.UUID, randomUUID),
		current("now", types.TimeUUID, nextTimeUUID),
		current("current_timeuuid", types.TimeUUID, nextTimeUUID),
		current("current_timestamp", types.Timestamp, func(env *Env) []byte { return fromMillis(types.Timestamp, env.Now.UnixMilli()) }),
		current("current_date", types.Date, func(env *Env) []byte { return fromMillis(types.Date, env.Now.UnixMilli()) }),
		current("current_time", types.Time, func(env *Env) []byte {
			return types.BigintValue(env.Now.UnixMilli() % types.MillisPerDay * nanosPerMilli)
		}),
		unary("min_timeuuid", types.Timestamp, types.TimeUUID, func(v []byte) []byte { return minTimeUUID(types.Int64(v)) }),
		unary("max_timeuuid", types.Timestamp, types.TimeUUID, func(v []byte) []byte {
			return timeUUID((types.Int64(v)+1-uuidEpochMillis)*ticksPerMilli-1, 0x7F7F7F7F7F7F7F7F)
		}),
		{name: "floor", args: []*types.Type{types.Time, types.Duration}, returns: types.Time, run: floorTime, monotonic: true},
	}
	for _, from := range []*types.Type{types.TimeUUID, types.Timestamp, types.Date} {
		functions = append(functions, convertTime("to_unix_timestamp", from, types.Bigint))
		if from != types.Date {
			functions = append(functions, convertTime("to_date", from, types.Date))
		}
		if from != types.Timestamp {
			functions = append(functions, convertTime("to_timestamp", from, types.Timestamp))
		}
		functions = append(functions, floorOf(from, false), floorOf(from, true))
	}
	return functions
}

func convertTime(name string, from, to *types.Type) *function {
	fn := unary(name, from, to, func(v []byte) []byte { return fromMillis(to, millisOf(from, v)) })
	fn.monotonic = true
	return fn
}

func millisOf(t *types.Type, v []byte) int64 {
	switch t {
	case types.TimeUUID:
		return (types.UUIDTicks(v) + uuidEpochMillis*ticksPerMilli) / ticksPerMilli
	case types.Date:
		return int64(types.Days(v)) * types.MillisPerDay
	}
	return types.Int64(v)
}

// fromMillis rounds toward 1970 to make a date, as Cassandra does.
func fromMillis(t *types.Type, millis int64) []byte {
	if t == types.Date {
		return types.DateValue(int32(millis / types.MillisPerDay))
	}
	return types.BigintValue(millis)
}

func timeUUID(ticks int64, low uint64) []byte {
	t := uint64(ticks)
	high := t<<32 | t>>16&0xFFFF0000 | 0x1000 | t>>48&0xFFF
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), high), low)
}

func minTimeUUID(millis int64) []byte {
	return timeUUID((millis-uuidEpochMillis)*ticksPerMilli, 0x8080808080808080)
}

func randomUUID(*Env) []byte {
	v := make([]byte, 16)
	_, _ = rand.Read(v) // it never fails
	v[6], v[8] = v[6]&0x0F|0x40, v[8]&0x3F|0x80
	return v
}

// lastTicks makes the time UUIDs of a process increase. Their random half keeps them apart from any other's.
var lastTicks atomic.Int64

// maxLeadTicks is how far ahead of the clock a time UUID may be. A clock that is set back further is followed.
const maxLeadTicks = 10_000 * ticksPerMilli

func nextTimeUUID(env *Env) []byte {
	const multicast = 1 << 40 // marks a node as no network card's address
	now := (env.Now.UnixMilli() - uuidEpochMillis) * ticksPerMilli
	for {
		last, ticks := lastTicks.Load(), now
		if last >= now && last < now+maxLeadTicks {
			ticks = last + 1
		}
		if lastTicks.CompareAndSwap(last, ticks) {
			return timeUUID(ticks, binary.BigEndian.Uint64(randomUUID(env)[8:])|multicast)
		}
	}
}

// addMonths keeps the day of the month, or takes the last day of a month that is too short.
func addMonths(millis, months int64) int64 {
	if months == 0 {
		return millis
	}
	t := time.UnixMilli(millis).UTC()
	month := t.Month() + time.Month(months)
	return time.Date(t.Year(), month, min(t.Day(), types.DaysIn(t.Year(), month)),
		t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), time.UTC).UnixMilli()
}

func addDuration(t *types.Type, v, duration []byte, sign int64) ([]byte, error) {
	months, days, nanos, _ := types.DurationParts(duration)
	switch {
	case t == types.Date && nanos != 0:
		return nil, cqlerr.Invalid("The duration must have a day precision. Was: %s", types.Duration.Literal(duration))
	case nanos%nanosPerMilli != 0:
		return nil, cqlerr.Invalid("The duration must have a millisecond precision. Was: %s", types.Duration.Literal(duration))
	}
	return fromMillis(t, addMonths(millisOf(t, v), sign*months)+sign*(days*types.MillisPerDay+nanos/nanosPerMilli)), nil
}

func errNegativeFloor() error {
	return cqlerr.Invalid("Negative durations are not supported by the floor function")
}

// floorOf rounds a time down to a whole number of durations after a start, which by default is 1970.
func floorOf(from *types.Type, hasStart bool) *function {
	to := from
	if from == types.TimeUUID {
		to = types.Timestamp
	}
	fn := &function{name: "floor", args: []*types.Type{from, types.Duration}, returns: to, monotonic: true}
	if hasStart {
		fn.args = append(fn.args, to)
	}
	fn.run = func(args [][]byte) ([]byte, error) {
		millis, start := millisOf(from, args[0]), int64(0)
		if hasStart {
			start = millisOf(to, args[2])
		}
		months, days, nanos, _ := types.DurationParts(args[1])
		switch {
		case from == types.Date && nanos != 0:
			return nil, cqlerr.Invalid("The floor on date values cannot be computed for the %s duration as precision is below 1 day",
				types.Duration.Literal(args[1]))
		case nanos%nanosPerMilli != 0:
			return nil, cqlerr.Invalid("The floor cannot be computed for the %s duration as precision is below 1 millisecond",
				types.Duration.Literal(args[1]))
		case start > millis:
			return nil, cqlerr.Invalid("The floor function starting time is greater than the provided time")
		case min(months, days, nanos) < 0:
			return nil, errNegativeFloor()
		}
		return fromMillis(to, floorMillis(millis, start, months, days*types.MillisPerDay+nanos/nanosPerMilli)), nil
	}
	return fn
}

func floorMillis(millis, start, months, step int64) int64 {
	if months == 0 {
		if step == 0 {
			return millis
		}
		return millis - int64(uint64(millis-start)%uint64(step))
	}
	from, to := time.UnixMilli(start).UTC(), time.UnixMilli(millis).UTC()
	count := int64((to.Year()-from.Year())*12+int(to.Month()-from.Month())) / months
	after := func(n int64) int64 { return addMonths(start, n*months) + n*step }
	if step == 0 {
		return after(count) // Cassandra counts calendar months here, whatever the day
	}
	count = min(count, int64(uint64(millis-start)/uint64(step)))
	return after(int64(sort.Search(int(count), func(n int) bool { return after(int64(n)+1) > millis })))
}

func floorTime(args [][]byte) ([]byte, error) {
	t := types.Int64(args[0])
	months, days, nanos, _ := types.DurationParts(args[1])
	switch {
	case min(months, days, nanos) < 0:
		return nil, errNegativeFloor()
	case months != 0 || days != 0 || nanos > int64(24*time.Hour):
		return nil, cqlerr.Invalid("For time values, the floor can only be computed for durations smaller that a day")
	case nanos == 0:
		return args[0], nil
	}
	return types.BigintValue(t - t%nanos), nil
}
