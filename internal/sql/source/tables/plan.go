package tables

import (
	"context"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/text/ngram"
)

const (
	partitionKey = schema.PartitionKey
	// partsPerReader evens out the parts of a scan that differ in size.
	partsPerReader = 4
	maxParts       = 256
)

// With no statistics, an index is chosen by the sum of these.
const (
	uniqueMerit   = 1000
	equalMerit    = 10 // for each column
	gramsMerit    = 7
	rangeEndMerit = 4
	orderMerit    = 2
)

// planner answers one request.
type planner struct {
	*relation
	request      *source.Request
	restrictions restrictions
	scan         source.Scan
	tally        tally
}

// choice is a way to read by an index.
type choice struct {
	merit   int
	index   *index
	search  *rows.Search // nil for an index made in CQL
	ordered bool
}

func (r *relation) Plan(ctx context.Context, request *source.Request) (*source.Scan, error) {
	if view := r.stored.View; view != nil && view.State != schema.Readable {
		return nil, fmt.Errorf("%w: the materialized view %s cannot be read until it is built", source.ErrUnsupported, r.stored.Name)
	}
	p := &planner{relation: r, request: request}
	p.restrictions, p.scan.Exact = r.restrict(request.Filters)
	var best choice
	if match := request.Match; match != nil {
		at := slices.IndexFunc(r.indexes, func(x index) bool { return x.Kind == schema.FullText && strings.EqualFold(x.Name, match.Index) })
		if at < 0 {
			return nil, fmt.Errorf("%w: %s", source.ErrNoIndex, match.Index)
		}
		r.noteRead(&r.indexes[at]) // MATCH needs it, whatever is read
		best = choice{merit: uniqueMerit - 1, index: &r.indexes[at], search: &rows.Search{Index: r.indexes[at].Index, Words: match.Terms}}
	}
	if slices.ContainsFunc(p.restrictions, func(r restriction) bool { return r.isImpossible() }) {
		p.scan.Ordered = true
		return &p.scan, nil
	}
	if p.byPartitions() {
		return &p.scan, nil
	}
	for i := range r.indexes {
		if c := p.consider(&r.indexes[i]); c.merit > best.merit {
			best = c
		}
	}
	wide, err := p.isWide(ctx, best)
	if best.index == nil || wide {
		p.split(rows.Query{Slices: p.clusteringSlices()}, maxParts)
	} else {
		p.byIndex(best)
	}
	return &p.scan, err
}

// To scan a row costs a fraction of fetching it by an index, so a scan is faster for one in wideShare.
// In a table of under fewRows it matters less than it takes to find out.
const wideShare, fewRows = 4, 10_000

// isWide counts entries, which costs little beside fetching their rows. It spares a join's lookups, which have one part.
func (p *planner) isWide(ctx context.Context, c choice) (bool, error) {
	if c.search == nil || c.search.Ranges == nil || c.ordered || p.request.Limit > 0 || p.request.Parts <= 1 {
		return false, nil
	}
	count, err := p.Estimate(ctx)
	if err != nil || count < fewRows {
		return false, err
	}
	return p.model.engine.HasEntries(ctx, p.stored, c.search, count/wideShare)
}

func (p *planner) clusteringSlices() []rows.Slice {
	if len(p.key) <= len(p.stored.PartitionKey) {
		return rows.AllRows
	}
	parts := p.key[len(p.stored.PartitionKey):]
	ranges, _ := p.restrictions.slicesOf(parts, p.restrictions.prefixes(parts, false), false)
	return ranges
}

// byPartitions plans the scan if the filters name its partitions. They cannot name one by a decimal, since 1.0 and 1.00 are two.
func (p *planner) byPartitions() bool {
	n := len(p.stored.PartitionKey)
	if p.key == nil || slices.ContainsFunc(p.stored.PartitionKey, func(c *schema.Column) bool { return c.Type == types.Decimal }) {
		return false
	}
	keys := p.restrictions.prefixes(p.key[:n], false)
	if len(keys[0]) < n {
		return false
	}
	q := rows.Query{Partitions: make([][]byte, 0, len(keys)), Slices: p.clusteringSlices()}
	for _, values := range keys {
		if partition, err := partitionOf(values); err == nil {
			q.Partitions = append(q.Partitions, partition)
		}
	}
	if !p.stored.Dense() { // whose null clustering values come first in either direction
		q.Reverse, p.scan.Ordered = p.restrictions.serves(p.columns, p.key, p.request.Order)
	}
	if q.Reverse {
		slices.Reverse(q.Partitions)
	}
	p.scan.Index = source.PrimaryIndex
	p.add(q, p.restrictions)
	return true
}

// consider gives an index no merit if it is of no use.
func (p *planner) consider(x *index) choice {
	c, first := choice{index: x}, p.restrictions.on(x.parts[0].column)
	switch x.Kind {
	case schema.CQLIndex:
		if first != nil && first.among != nil {
			c.merit = equalMerit - 1 // each value takes a pass over the buckets
		} else if first != nil && first.low.value != nil && first.high.value != nil && x.Folding == (schema.Folding{}) {
			c.merit = rangeEndMerit
		}
	case schema.NGram:
		var grams []ngram.Gram
		for _, part := range x.parts {
			if r := p.restrictions.on(part.column); r != nil && p.leavesOutStatics(r) {
				for _, pattern := range r.patterns {
					grams = append(grams, ngram.Required(pattern)...)
				}
				if len(r.among) == 1 {
					grams = ngram.Append(grams, string(r.among[0]))
				}
			}
		}
		if len(grams) > 0 {
			c.merit, c.search = gramsMerit, &rows.Search{Index: x.Index, Grams: grams}
		}
	case schema.Ordered:
		if p.leavesOutStatics(first) {
			return p.considerOrdered(x)
		}
	}
	return c
}

// leavesOutStatics reports whether no partition of static cells alone passes. Those are in no index made in SQL.
func (p *planner) leavesOutStatics(r *restriction) bool {
	return len(p.stored.Static) == 0 || r != nil && r.notNull && r.Kind != partitionKey
}

func (p *planner) considerOrdered(x *index) choice {
	c := choice{index: x, search: &rows.Search{Index: x.Index}}
	prefixes := p.restrictions.prefixes(x.parts, true)
	c.search.Reverse, c.ordered = p.restrictions.serves(p.columns, x.parts, p.request.Order)
	if x.Unique && len(prefixes[0]) == len(x.parts) && !slices.ContainsFunc(prefixes[0], func(value []byte) bool { return value == nil }) {
		if c.merit, c.search.Keys = uniqueMerit, prefixes; c.search.Reverse {
			slices.Reverse(prefixes)
		}
		return c
	}
	var ends int
	c.search.Ranges, ends = p.restrictions.slicesOf(x.parts, prefixes, true)
	c.merit = equalMerit*len(prefixes[0]) + rangeEndMerit*ends
	// To fetch every row by an index is slower than to scan and sort them.
	if c.ordered = c.ordered && len(p.request.Order) > 0; c.ordered && (c.merit > 0 || p.request.Limit > 0) {
		c.merit += orderMerit
	}
	return c
}

func (p *planner) byIndex(c choice) {
	p.noteRead(c.index)
	p.scan.Index, p.scan.Ordered = c.index.Name, c.ordered
	q := rows.Query{Slices: rows.AllRows, Search: c.search}
	first := p.restrictions.on(c.index.parts[0].column)
	switch {
	case c.search != nil && (c.ordered || c.search.Keys != nil):
		p.split(q, 1)
	case c.search != nil:
		p.split(q, rows.Buckets)
	case first.among == nil:
		q.Lookup = &rows.Lookup{Index: c.index.Index, Low: first.low.value, High: first.high.value}
		p.split(q, rows.Buckets)
	default:
		// Values may share an entry's term, so each part keeps only the rows of its own.
		for i, value := range first.among {
			own := slices.Clone(p.restrictions)
			own.on(first.column).among = first.among[i : i+1]
			q.Lookup, q.Tokens = &rows.Lookup{Index: c.index.Index, Low: value, High: value}, &allTokens
			p.add(q, own)
		}
	}
}

var allTokens = rows.TokenRange{First: math.MinInt64, Last: math.MaxInt64}

// split reads all tokens in up to so many parts. Their number is a power of two, so that no bucket is in two.
func (p *planner) split(q rows.Query, most int) {
	shift := 64
	if p.request.Parts > 1 {
		shift -= bits.Len(uint(min(p.request.Parts*partsPerReader, most))) - 1
	}
	for i := range uint64(1) << (64 - shift) {
		first := int64(i<<shift) ^ math.MinInt64
		q.Tokens = &rows.TokenRange{First: first, Last: first + int64(uint64(1)<<shift-1)}
		p.add(q, p.restrictions)
	}
}

func (p *planner) add(q rows.Query, tests restrictions) {
	r, places := p.relation, p.request.Columns
	q.Table = r.stored
	p.scan.Parts = append(p.scan.Parts, func(ctx context.Context, from kv.Reader, yield func(source.Row) bool) error {
		own := q
		err := r.read(ctx, from, &own, tests, places, yield)
		p.record(&own)
		return err
	})
}

// read yields some columns of the rows that pass the tests.
func (r *relation) read(ctx context.Context, from kv.Reader, q *rows.Query, tests restrictions, places []int, yield func(source.Row) bool) error {
	values := make(source.Row, len(places))
	err := r.model.engine.Read(ctx, from, q, func(row *rows.Row) (_ rows.Step, err error) {
		if !tests.hold(row) {
			return rows.NextRow, nil
		}
		q.Matched++
		for i, place := range places {
			if place == len(r.columns) {
				values[i] = keyOf(r.stored, row).encode()
			} else if values[i], err = r.columns[place].decode(row.Value(r.columns[place].Column)); err != nil {
				return rows.Stop, err
			}
		}
		if !yield(values) {
			return rows.Stop, nil
		}
		return rows.NextRow, nil
	})
	return translate(err, source.ErrUnsupported)
}
