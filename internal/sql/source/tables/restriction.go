package tables

import (
	"bytes"
	"math"
	"slices"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/types"
	"github.com/steledb/stele/internal/sql/source"
)

// restriction is all that the filters ask of one column, in terms of its stored values.
type restriction struct {
	*column
	null, notNull bool
	// among, unless it is nil, has the only values that pass, in CQL's order.
	among     [][]byte
	low, high bound
	// fragments are texts that a value must contain to match the patterns.
	fragments [][]byte
	patterns  []string
}

// bound is open if it has no value.
type bound struct {
	value     []byte
	exclusive bool
}

type restrictions []restriction

// on returns nil for a column that has no filter.
func (rs restrictions) on(c *column) *restriction {
	for i := range rs {
		if rs[i].column == c {
			return &rs[i]
		}
	}
	return nil
}

// restrict returns what it can take from the filters, and which of them that meets exactly.
func (r *relation) restrict(filters []source.Filter) (rs restrictions, exact []bool) {
	rs, exact = make(restrictions, 0, len(filters)), make([]bool, len(filters))
	for i, f := range filters {
		if f.Column >= len(r.columns) {
			continue
		}
		own := rs.on(r.columns[f.Column])
		if own == nil {
			rs = append(rs, restriction{column: r.columns[f.Column]})
			own = &rs[len(rs)-1]
		}
		exact[i] = own.add(f)
	}
	for i := range rs {
		rs[i].settle()
	}
	return rs, exact
}

func (r *restriction) add(f source.Filter) (exact bool) {
	if f.Op == source.IsNull {
		r.null = true
		return true
	}
	r.notNull = true
	switch {
	case f.Op == source.NotNull:
		return true
	case f.Op == source.In:
		return r.addValues(f.Values)
	case !r.ordered:
		return false
	case f.Op == source.Like:
		r.addPattern(f.Values[0])
		return false
	}
	stored, order, ok := r.nearest(f.Values[0])
	if !ok {
		return false
	}
	upper := f.Op == source.Less || f.Op == source.LessOrEqual
	b := bound{stored, order == 0 && (f.Op == source.Less || f.Op == source.Greater) || order != 0 && order > 0 == upper}
	if r.shown.Kind == source.Float {
		// SQL has one zero and no NaN, where CQL has two zeros, and NaN above all.
		if r.narrow(bound{value: floatValue(r.Type, math.Inf(1))}, true); types.Float64(stored) == 0 {
			b.value = r.zero(upper == b.exclusive)
		}
	}
	r.narrow(b, upper)
	return true
}

func (r *restriction) zero(negative bool) []byte {
	if negative {
		return floatValue(r.Type, math.Copysign(0, -1))
	}
	return floatValue(r.Type, 0)
}

func (r *restriction) narrow(b bound, upper bool) {
	old, direction := &r.low, 1
	if upper {
		old, direction = &r.high, -1
	}
	if order := direction * r.Type.Compare(b.value, old.value); old.value == nil || order > 0 || order == 0 && b.exclusive {
		*old = b
	}
}

func (r *restriction) addValues(values []source.Value) (exact bool) {
	among := make([][]byte, 0, len(values))
	for _, value := range values {
		switch stored, order, ok := r.nearest(value); {
		case !ok:
			return false
		case order != 0:
		case r.shown.Kind == source.Float && types.Float64(stored) == 0:
			among = append(among, r.zero(true), r.zero(false))
		default:
			among = append(among, stored)
		}
	}
	slices.SortFunc(among, r.Type.Compare)
	among = slices.CompactFunc(among, func(a, b []byte) bool { return r.Type.Compare(a, b) == 0 })
	r.among = slices.DeleteFunc(among, func(stored []byte) bool { return !r.isAmong(stored) })
	return true
}

// addPattern takes the fixed parts of a LIKE pattern, and leaves their order to the engine.
func (r *restriction) addPattern(value source.Value) {
	pattern, ok := value.(string)
	if !ok || !r.Type.IsString() {
		return
	}
	r.patterns = append(r.patterns, pattern)
	fixed, rest := source.CutPattern(pattern)
	if prefix := []byte(fixed); len(prefix) > 0 {
		r.narrow(bound{value: prefix}, false)
		if end := keyenc.PrefixEnd(prefix); end != nil {
			r.narrow(bound{end, true}, true)
		}
	}
	for rest != "" {
		if fixed, rest = source.CutPattern(rest[1:]); fixed != "" {
			r.fragments = append(r.fragments, []byte(fixed))
		}
	}
}

// maxListedRange is the most whole numbers that a range on a partition key is looked up as, since partitions have no order.
const maxListedRange = 1024

// settle leaves a list of values where it can, and in that only those that pass.
func (r *restriction) settle() {
	whole := r.shown.Kind == source.Int || r.shown.Kind == source.Uint || r.shown.Kind == source.Date
	if r.among == nil && r.Kind == partitionKey && whole && r.low.value != nil && r.high.value != nil && max(len(r.low.value), len(r.high.value)) <= 8 {
		low, high := types.Int64(r.low.value), types.Int64(r.high.value)
		// The difference is taken in the column's width, where a date's bytes are in order too.
		if count := uint64(high-low) & (math.MaxUint64 >> (64 - 8*max(r.Type.Width(), len(r.high.value), len(r.low.value)))); count < maxListedRange {
			r.among = make([][]byte, 0, count+1)
			for i := range int64(count) + 1 {
				r.among = append(r.among, r.integer(low+i))
			}
		}
	}
	if r.among != nil {
		r.among = slices.DeleteFunc(r.among, func(stored []byte) bool { return !r.inRange(stored) })
	}
}

func (r *restriction) integer(n int64) []byte {
	if r.Type == types.Varint {
		return types.VarintValue(types.BigInt(types.BigintValue(n)))
	}
	return r.Type.SizedValue(n)
}

func (r *restriction) isImpossible() bool {
	return r.null && r.notNull || r.among != nil && len(r.among) == 0 ||
		r.low.value != nil && r.high.value != nil && r.Type.Compare(r.low.value, r.high.value) > 0
}

// isFixed reports whether all rows that pass have one value. The restriction may be nil.
func (r *restriction) isFixed() bool { return r != nil && (r.null || len(r.among) == 1) }

func (r *restriction) holds(stored []byte) bool {
	if len(stored) == 0 && r.IsNull(stored) {
		return !r.notNull
	}
	for _, fragment := range r.fragments {
		if !bytes.Contains(stored, fragment) {
			return false
		}
	}
	return !r.null && r.isAmong(stored) && r.inRange(stored)
}

func (r *restriction) isAmong(stored []byte) bool {
	if r.among == nil {
		return true
	}
	_, found := slices.BinarySearchFunc(r.among, stored, r.Type.Compare)
	return found
}

func (r *restriction) inRange(stored []byte) bool {
	return r.low.admits(r.Type, stored, 1) && r.high.admits(r.Type, stored, -1)
}

func (b *bound) admits(t *types.Type, stored []byte, direction int) bool {
	if b.value == nil {
		return true
	}
	order := direction * t.Compare(stored, b.value)
	return order > 0 || order == 0 && !b.exclusive
}

func (rs restrictions) hold(row *rows.Row) bool {
	for i := range rs {
		if !rs[i].holds(row.Value(rs[i].Column)) {
			return false
		}
	}
	return true
}

// maxPrefixes bounds how far the lists of several columns are multiplied. One list may be of any length.
const maxPrefixes = 16 << 10

// prefixes returns, in the order of the parts, each combination of the values that the first of them are
// held to. Where nulls is set, IS NULL holds a part to one.
func (rs restrictions) prefixes(parts []part, nulls bool) [][][]byte {
	prefixes := [][][]byte{nil}
	for n, p := range parts {
		r := rs.on(p.column)
		if r == nil {
			break
		}
		values := r.among
		if r.null && nulls {
			values = [][]byte{nil}
		}
		if values == nil || len(prefixes) > 1 && len(values) > 1 && len(prefixes)*len(values) > maxPrefixes {
			break
		}
		longer, room := make([][][]byte, 0, len(prefixes)*len(values)), make([][]byte, 0, len(prefixes)*len(values)*(n+1))
		for _, prefix := range prefixes {
			for i := range values {
				if p.descending {
					i = len(values) - 1 - i
				}
				room = append(append(room, prefix...), values[i])
				longer = append(longer, slices.Clip(room[len(room)-n-1:]))
			}
		}
		prefixes = longer
	}
	return prefixes
}

// slicesOf adds to each prefix the range of the part after it, and returns how many ends that has.
func (rs restrictions) slicesOf(parts []part, prefixes [][][]byte, nulls bool) (_ []rows.Slice, ends int) {
	var next *restriction
	n := len(prefixes[0])
	if n < len(parts) {
		next = rs.on(parts[n].column)
	}
	all := make([]rows.Slice, len(prefixes))
	for i, prefix := range prefixes {
		low, high := rows.Bound{Values: prefix}, rows.Bound{Values: prefix}
		if ends = 0; next != nil && next.high.value != nil {
			high, ends = rows.Bound{Values: append(prefix, next.high.value), Exclusive: next.high.exclusive}, 1
		}
		if next != nil && next.low.value != nil {
			low, ends = rows.Bound{Values: append(prefix, next.low.value), Exclusive: next.low.exclusive}, ends+1
		} else if next != nil && next.notNull && nulls {
			low = rows.Bound{Values: append(prefix, nil), Exclusive: true}
		}
		if all[i] = (rows.Slice{Start: low, End: high}); next != nil && parts[n].descending {
			all[i] = rows.Slice{Start: high, End: low}
		}
	}
	return all, ends
}

// serves reports whether rows in the order of some parts, or in its reverse, are in the order asked for.
func (rs restrictions) serves(columns []*column, parts []part, order []source.Order) (reverse, ok bool) {
	decided := false
	for _, o := range order {
		if o.Column >= len(columns) {
			return false, false
		}
		c := columns[o.Column]
		if rs.on(c).isFixed() {
			continue
		}
		for len(parts) > 0 && rs.on(parts[0].column).isFixed() {
			parts = parts[1:]
		}
		if len(parts) == 0 || parts[0].column != c || !c.ordered || decided && reverse != (o.Descending != parts[0].descending) {
			return false, false
		}
		if reverse, decided, parts = o.Descending != parts[0].descending, true, parts[1:]; c.shown.Kind == source.Float {
			parts = nil // its two zeros lie apart, and so do the rows that SQL sees as tied
		}
	}
	return reverse, true
}
