package pipeline

import (
	"cmp"
	"math"
	"sort"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/number"
	"github.com/steledb/stele/internal/model/document/pipeline/reduce"
	"github.com/steledb/stele/internal/spill"
)

var byID = bson.MustJSON(`{"_id": 1}`)

type buckets struct {
	collator   bson.Collator
	boundaries []bson.Value
	fallback   bson.Value
}

func compileBucket(c *compiler, s *stage) error {
	spec, err := s.object(40201)
	if err != nil {
		return err
	}
	if err := cmp.Or(
		s.expect("groupBy", 40202, "a $-prefixed path or an expression", isPathOrOperator),
		s.expect("boundaries", 40200, "an array", isArray),
		s.expect("output", 40196, "an object", isObject),
		s.only(40197, "groupBy", "boundaries", "default", "output"),
	); err != nil {
		return err
	}
	b, err := c.readBuckets(spec)
	if err != nil {
		return err
	}
	if spec.Get("groupBy").IsMissing() || b.boundaries == nil {
		return errcode.New(40198, "$bucket requires 'groupBy' and 'boundaries' to be specified.")
	}
	if !b.fallback.IsMissing() && b.search(b.fallback) >= 0 {
		return errcode.New(40199, "The $bucket 'default' must be below the lowest boundary, or at least the highest")
	}
	groupBy, err := c.expression(s, spec.Get("groupBy"))
	if err != nil {
		return err
	}
	g := &grouping{compiler: c, key: func(doc bson.Doc) (bson.Value, error) {
		v, err := groupBy.Eval(doc)
		if i := b.search(v); err == nil && i >= 0 {
			return b.boundaries[i], nil
		}
		if err == nil && b.fallback.IsMissing() {
			err = errcode.New(7158303, "$bucket has no bucket for %v, and no default was specified", v)
		}
		return b.fallback, err
	}}
	outputs := countOutput
	if v := spec.Get("output"); !v.IsMissing() {
		outputs = v.Doc()
	}
	return g.thenSort(s, outputs, byID)
}

func (c *compiler) readBuckets(spec bson.Doc) (b buckets, err error) {
	b.collator = c.Env.Collator
	for _, boundary := range spec.Get("boundaries").Doc().All() {
		v, err := reduce.Constant(boundary, c.Env, 40191, "each of the $bucket 'boundaries'")
		if err != nil {
			return b, err
		}
		b.boundaries = append(b.boundaries, v)
	}
	if !spec.Get("boundaries").IsMissing() && len(b.boundaries) < 2 {
		return b, errcode.New(40192, "The $bucket 'boundaries' field must have at least 2 values")
	}
	for i := 1; i < len(b.boundaries); i++ {
		lower, upper := b.boundaries[i-1], b.boundaries[i]
		if lower.Type.Rank() != upper.Type.Rank() {
			return b, errcode.New(40193, "The $bucket 'boundaries' must have one type, but found %s and %s", lower.Type, upper.Type)
		}
		if bson.Compare(lower, upper, b.collator) >= 0 {
			return b, errcode.New(40194, "The $bucket 'boundaries' must be sorted, but %v is not less than %v", lower, upper)
		}
	}
	if v := spec.Get("default"); !v.IsMissing() {
		b.fallback, err = reduce.Constant(v, c.Env, 40195, "the $bucket 'default'")
	}
	return b, err
}

// search returns the number of the bucket that holds v, or -1.
func (b *buckets) search(v bson.Value) int {
	above := sort.Search(len(b.boundaries), func(i int) bool { return bson.Compare(b.boundaries[i], v, b.collator) > 0 })
	if above == len(b.boundaries) {
		return -1
	}
	return above - 1
}

func compileBucketAuto(c *compiler, s *stage) error {
	spec, err := s.object(40240)
	if err != nil {
		return err
	}
	if err := cmp.Or(
		s.expect("groupBy", 40239, "a $-prefixed path or an expression", isPathOrOperator),
		s.expect("buckets", 40241, "a number", bson.Value.IsNumber),
		s.expect("buckets", 40242, "a 32-bit integer", func(v bson.Value) bool { _, ok := number.ExactInt32(v); return ok }),
		s.expect("output", 40244, "an object", isObject),
		s.expect("granularity", 40261, "a string", isString),
		s.expect("granularity", 40257, "a known series", func(v bson.Value) bool { return isString(v) && granularities[v.Text()] != nil }),
		s.only(40245, "groupBy", "buckets", "output", "granularity"),
	); err != nil {
		return err
	}
	wanted := spec.Get("buckets").AsInt()
	if spec.Get("groupBy").IsMissing() && wanted >= 0 || spec.Get("buckets").IsMissing() {
		return errcode.New(40246, "$bucketAuto requires 'groupBy' and 'buckets' to be specified")
	}
	if wanted <= 0 {
		return errcode.New(40243, "The $bucketAuto 'buckets' field must be greater than 0, but found: %d", wanted)
	}
	g := &grouping{compiler: c}
	if err := g.compileKey(s, spec.Get("groupBy")); err != nil {
		return err
	}
	outputs := spec.Get("output").Doc()
	if outputs.IsEmpty() {
		outputs = countOutput
	}
	s.hides = true
	s.open = blocking(func(in Stream) (Stream, error) {
		b := &autoBuckets{grouping: g, left: wanted, series: granularities[spec.Get("granularity").Text()], rows: c.Pool.NewSorter(0, c.AllowDisk)}
		if err := b.load(in); err != nil {
			b.Close()
			return nil, memoryError(err)
		}
		return b, nil
	})
	return g.addOutputs(s, outputs)
}

// autoBuckets cuts sorted rows into buckets of about one size.
type autoBuckets struct {
	*grouping
	series     rounder
	rows       *spill.Sorter
	size, left int64
	// value and inputs are the first row that is in no bucket yet. Value is missing at the end.
	value  bson.Value
	inputs values
	// lower is where the next bucket starts if the boundaries are rounded.
	lower bson.Value
	out   bson.Doc
}

func (b *autoBuckets) load(in Stream) error {
	var key, row []byte
	total := 0.0
	err := Drain(in, func(doc bson.Doc) error {
		v, err := b.key(doc)
		if err == nil && b.series != nil {
			err = checkRoundable(v)
		}
		if err != nil {
			return err
		}
		if row, err = b.appendInputs(appendValues(row[:0], v), doc); err != nil {
			return err
		}
		total++
		key = bson.AppendKey(key[:0], v, b.Env.Collator)
		return b.rows.Add(key, row)
	})
	if err != nil {
		return err
	}
	b.size = max(1, int64(math.Round(total/float64(b.left))))
	return b.advance()
}

func (b *autoBuckets) advance() (err error) {
	_, b.inputs, _, err = b.rows.Next()
	b.value = b.inputs.next()
	return cmp.Or(err, b.Env.Step())
}

func (b *autoBuckets) Next() (bson.Doc, error) {
	if b.value.IsMissing() {
		return nil, nil
	}
	accumulators, err := b.start(nil, bson.Missing)
	if err != nil {
		return nil, err
	}
	lower, upper := b.value.Clone(), bson.Missing
	var last []byte
	// takeWhile moves rows into the bucket, and leaves the value of the last in upper.
	takeWhile := func(belongs func() bool) {
		for err == nil && !b.value.IsMissing() && belongs() {
			last = appendValues(last[:0], b.value)
			upper, _ = bson.ReadValue(b.value.Type, last[1:])
			err = cmp.Or(addRow(accumulators, b.inputs), b.advance())
		}
	}
	b.left--
	taken := int64(0)
	takeWhile(func() bool {
		taken++
		return taken <= b.size || b.left == 0 || b.series == nil && bson.Compare(b.value, upper, b.Env.Collator) == 0
	})
	if b.series != nil {
		if b.lower.IsMissing() {
			b.lower = b.series.down(lower)
		}
		boundary := b.series.up(upper)
		takeWhile(func() bool { return bson.Compare(b.value, boundary, nil) < 0 || !b.value.Truthy() })
		if !boundary.Truthy() && !b.value.IsMissing() {
			boundary = b.series.down(b.value)
		}
		lower, upper, b.lower = b.lower, boundary, boundary.Clone()
	} else if !b.value.IsMissing() {
		upper = b.value
	}
	if err != nil {
		return nil, err
	}
	b.out, err = b.result(b.out, bson.Document(bson.D("min", lower, "max", upper)), accumulators)
	return b.out, err
}

func (b *autoBuckets) Close() { b.rows.Close() }
