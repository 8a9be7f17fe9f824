package reduce

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/steledb/stele/internal/model/document/accum"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/expr"
	"github.com/steledb/stele/internal/model/document/order"
)

// ranked compiles $top, $bottom, $topN and $bottomN.
func ranked(r *Reducer, arg bson.Value) error {
	r.Grows = strings.HasSuffix(r.Name, "N")
	names, codes := []string{"output", "sortBy"}, []errcode.Code{5788001, 5788002, 5788004, 5788005}
	if r.Grows {
		names, codes = slices.Insert(names, 0, "n"), slices.Insert(codes, 2, 5788003)
	}
	args, err := r.arguments(arg, names, codes...)
	if err != nil {
		return err
	}
	if r.Grows {
		if r.N, err = expr.Compile(args[0], r.env); err != nil {
			return err
		}
		args = args[1:]
	}
	if !args[1].IsContainer() {
		return errcode.New(10065, "the 'sortBy' of %s must be an object", r.Name)
	}
	by, err := order.Compile(args[1].Doc(), r.env)
	if err != nil {
		return err
	}
	if err := r.setInput(args[0]); err != nil {
		return err
	}
	for _, field := range by.Fields {
		r.Paths = append(r.Paths, field.Path)
	}
	r.Input = &keyed{by: by, output: r.Input}
	r.create = func(key bson.Doc) (accum.Accumulator, error) {
		n, err := r.Count(key)
		return &podium{name: r.Name, n: n, bottom: strings.HasPrefix(r.Name, "$bottom"), scalar: !r.Grows}, err
	}
	return nil
}

// keyed pairs a document's sort key with its output.
type keyed struct {
	by        *order.Sort
	output    expr.Expr
	key, pair []byte
}

func (k *keyed) Eval(doc bson.Doc) (bson.Value, error) {
	output, err := k.output.Eval(doc)
	if err != nil {
		return output, err
	}
	k.key, err = k.by.AppendKey(k.key[:0], doc)
	b := bson.NewBuilder(k.pair[:0])
	b.Push(0, bson.String(unsafe.String(unsafe.SliceData(k.key), len(k.key))))
	b.Push(1, output)
	k.pair = b.Doc()
	return bson.Array(k.pair), err
}

// SplitRanked takes apart the Input of $top and its like.
func SplitRanked(pair bson.Value) (sortKey string, output bson.Value) {
	fields := pair.Doc().Fields()
	_, key := fields.Next()
	_, output = fields.Next()
	return key.Text(), output
}

type entrant struct {
	key    string
	output bson.Value
}

// podium keeps the n best of its entrants, preferring the earlier of equals. It gathers up to
// twice as many before it drops the losers, so that adding takes logarithmic time on average.
type podium struct {
	name           string
	n              int64
	bottom, scalar bool
	entrants       []entrant
	full           bool // the first n entrants are in order, so the last of them is the one to beat
	bytes          int
}

func (p *podium) compare(a, b entrant) int {
	if p.bottom {
		a, b = b, a
	}
	return strings.Compare(a.key, b.key)
}

func (e entrant) size() int { return 48 + len(e.key) + e.output.Size() }

func (p *podium) Add(pair bson.Value) error {
	var e entrant
	if e.key, e.output = SplitRanked(pair); p.full && p.compare(e, p.entrants[p.n-1]) >= 0 {
		return nil
	}
	e.key, e.output = SplitRanked(pair.Clone())
	p.entrants, p.bytes = append(p.entrants, e), p.bytes+e.size()
	if int64(len(p.entrants))/2 >= p.n || p.bytes > accum.MaxBytes {
		p.prune()
	}
	if p.bytes > accum.MaxBytes {
		return errcode.New(errcode.ExceededMemoryLimit, "%s used too much memory and cannot spill to disk", p.name)
	}
	return nil
}

func (p *podium) prune() {
	slices.SortStableFunc(p.entrants, p.compare)
	if p.full = int64(len(p.entrants)) >= p.n; p.full {
		for _, loser := range p.entrants[p.n:] {
			p.bytes -= loser.size()
		}
		p.entrants = slices.Delete(p.entrants, int(p.n), len(p.entrants))
	}
}

func (p *podium) Result() (bson.Value, error) {
	if p.prune(); p.scalar {
		if len(p.entrants) == 0 {
			return bson.Null, nil
		}
		return p.entrants[0].output, nil
	}
	b := bson.NewBuilder(nil)
	for i, e := range slices.SortedStableFunc(slices.Values(p.entrants), func(a, b entrant) int { return strings.Compare(a.key, b.key) }) {
		b.Push(i, e.output)
	}
	return bson.Array(b.Doc()), nil
}

func (p *podium) Bytes() int { return p.bytes }
func (p *podium) Reset()     { p.entrants, p.full, p.bytes = nil, false, 0 }
