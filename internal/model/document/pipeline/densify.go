package pipeline

import (
	"cmp"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/calendar"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/number"
)

// maxGeneratedDocs is the most documents that one $densify may make.
const maxGeneratedDocs = 500_000

type densify struct {
	*compiler
	field       string
	partitionBy []string
	step        bson.Value
	unit        calendar.Unit
	dates       bool
	// full spans the values of the whole input. Otherwise the range is from lower up to, but not
	// including, upper, or if those are missing spans the values of each partition.
	full         bool
	lower, upper bson.Value
}

func compileDensify(c *compiler, s *stage) (err error) {
	var field, partitionBy, span bson.Value
	if err := s.options(errcode.FailedToParse, option{"field", bson.TypeString, true, &field},
		option{"partitionByFields", bson.TypeArray, false, &partitionBy}, option{"range", bson.TypeDoc, true, &span}); err != nil {
		return err
	}
	d := &densify{compiler: c, field: field.Text()}
	if d.partitionBy, err = paths("$densify.partitionByFields", partitionBy); err != nil {
		return err
	}
	if err := cmp.Or(d.readRange(span.Doc()), checkPaths(field)); err != nil {
		return err
	}
	sortBy := bson.NewBuilder(nil)
	for _, path := range d.partitionBy {
		if within(path, d.field) || within(d.field, path) {
			return errcode.New(8993000, "partitionByFields cannot include the field that is being densified: %s", path)
		}
		if s.reads.addPath(path); !d.full {
			sortBy.Add(path, bson.Int32(1))
		}
	}
	sortBy.Add(d.field, bson.Int32(1))
	by, err := c.compileOrder(s, sortBy.Doc())
	sort := blocking(func(in Stream) (Stream, error) { return c.sortAll(in, 0, by.AppendKey) })
	s.open = func(in Stream) Stream {
		return &densifier{Stream: sort(in), densify: d, index: map[string]*progression{}}
	}
	return err
}

func (d *densify) readRange(spec bson.Doc) (err error) {
	var unit, bounds bson.Value
	if err := readOptions("$densify.range", spec, option{"step", bson.TypeMissing, true, &d.step},
		option{"unit", bson.TypeString, false, &unit}, option{"bounds", bson.TypeMissing, true, &bounds}); err != nil {
		return err
	}
	if !d.step.IsNumber() {
		return errcode.New(errcode.TypeMismatch, "the step of $densify must be a number, but found %s", d.step.Type)
	}
	if !isNotNegative(d.step) || !d.step.Truthy() {
		return errcode.New(5733401, "the step of $densify must be greater than 0")
	}
	if d.dates = !unit.IsMissing(); d.dates {
		if !isInteger(d.step) {
			return errcode.New(6586400, "the step of $densify must be a whole number when there is a unit")
		}
		if d.unit, err = calendar.ParseUnit(unit.Text()); err != nil {
			return err
		}
	}
	switch {
	case isArray(bounds):
		return d.readBounds(bounds.Doc().Values())
	case !isString(bounds):
		return errcode.New(5733404, "the bounds of $densify must be 'full', 'partition' or an array")
	case bounds.Text() == "full":
		d.full = true
	case bounds.Text() != "partition":
		return errcode.New(5946802, "Bounds string must either be 'full' or 'partition'")
	case len(d.partitionBy) == 0:
		return errcode.New(5733408, "the bounds of $densify can be 'partition' only with partitionByFields")
	}
	return nil
}

func (d *densify) readBounds(bounds []bson.Value) error {
	if len(bounds) != 2 {
		return errcode.New(5733403, "the bounds of $densify must have exactly two elements")
	}
	d.lower, d.upper = bounds[0], bounds[1]
	switch numeric := d.lower.IsNumber(); {
	case bson.Compare(d.lower, d.upper, nil) > 0:
		return errcode.New(5733402, "the bounds of $densify must be in ascending order")
	case numeric && d.dates:
		return errcode.New(5733409, "Numeric bounds may not have unit parameter")
	case numeric && !d.upper.IsNumber():
		return errcode.New(5733406, "the bounds of $densify must be two numbers or two dates")
	case numeric && (d.lower.Type != d.upper.Type || d.lower.Type != d.step.Type):
		return errcode.New(5876900, "Upper bound, lower bound, and step must all have the same type")
	case numeric:
	case d.lower.Type != bson.TypeDate:
		return errcode.New(5946800, "Explicit bounds must be numeric or dates")
	case d.upper.Type != bson.TypeDate:
		return errcode.New(5733405, "the bounds of $densify must be two numbers or two dates")
	case !d.dates:
		return errcode.New(5733410, "A bounding array of dates must specify a unit")
	}
	return nil
}

// progression is the values that one partition must have.
type progression struct {
	fields bson.Doc // those that name the partition
	next   bson.Value
}

type densifier struct {
	Stream
	*densify
	index map[string]*progression
	// ending holds the partitions that will get no more documents, and live those that may.
	ending, live []*progression
	// waiting is a document of current, with the given value, that goes out after the gap before it.
	waiting         bson.Doc
	current         *progression
	value           bson.Value
	least, greatest bson.Value
	ended           bool
	generated       int
	key             []byte
	out             bson.Doc
}

func (d *densifier) Next() (bson.Doc, error) {
	for {
		for ; len(d.ending) > 0; d.ending = d.ending[1:] {
			if p := d.ending[0]; d.full && bson.Compare(p.next, d.greatest, nil) <= 0 || d.belowUpper(p) {
				return d.generate(p)
			}
		}
		if d.waiting != nil {
			return d.fillGap()
		}
		if d.ended {
			return nil, nil
		}
		doc, err := d.Stream.Next()
		if err != nil {
			return nil, err
		}
		if doc == nil {
			if d.ended, d.ending = true, d.live; d.current == nil && len(d.partitionBy) == 0 && !d.lower.IsMissing() {
				d.ending = []*progression{{next: d.lower}}
			}
		} else if v := getField(doc, d.field); v.IsNullish() {
			return doc, nil
		} else if err := d.admit(doc, v); err != nil {
			return nil, err
		}
	}
}

func (d *densifier) belowUpper(p *progression) bool {
	return !d.upper.IsMissing() && bson.Compare(p.next, d.upper, nil) < 0
}

// admit makes doc the waiting document.
func (d *densifier) admit(doc bson.Doc, v bson.Value) error {
	switch {
	case !v.IsNumber() && v.Type != bson.TypeDate:
		return errcode.New(5733201, "Densify field type must be numeric or a date")
	case v.IsNumber() == d.dates:
		return errcode.New(6053600, "$densify takes a unit for dates and none for numbers, but found %v", v)
	}
	d.waiting, d.value, d.greatest = doc, v, v.Clone()
	if d.least.IsMissing() {
		d.least = d.greatest
	}
	d.key = d.key[:0]
	for _, path := range d.partitionBy {
		d.key = bson.AppendKey(d.key, getField(doc, path), d.Env.Collator)
	}
	if d.current = d.index[string(d.key)]; d.current != nil {
		return nil
	}
	d.current = &progression{next: d.least}
	for _, path := range d.partitionBy {
		d.current.fields = setField(nil, d.current.fields, path, getField(doc, path))
	}
	if !d.full {
		// The input is sorted by partition, so the one before is over.
		clear(d.index)
		if d.ending, d.live, d.current.next = d.live, nil, d.lower; d.lower.IsMissing() {
			d.current.next = d.greatest
		}
	}
	d.index[string(d.key)], d.live = d.current, append(d.live, d.current)
	return nil
}

func (d *densifier) fillGap() (doc bson.Doc, err error) {
	switch position := bson.Compare(d.current.next, d.value, nil); {
	case position < 0 && (d.upper.IsMissing() || d.belowUpper(d.current)):
		return d.generate(d.current)
	case position == 0:
		err = d.advance(d.current)
	}
	doc, d.waiting = d.waiting, nil
	return doc, err
}

func (d *densifier) generate(p *progression) (bson.Doc, error) {
	if d.generated++; d.generated > maxGeneratedDocs {
		return nil, errcode.New(5897900, "$densify would generate more than its limit of %d documents", maxGeneratedDocs)
	}
	d.out = setField(d.out, p.fields, d.field, p.next)
	return d.out, cmp.Or(d.advance(p), d.Env.Step())
}

func (d *densifier) advance(p *progression) error {
	if !d.dates {
		p.next, _ = number.Add(p.next, d.step)
		return nil
	}
	date, err := calendar.Add(p.next.Int(), d.unit, d.step.AsInt(), calendar.UTC)
	p.next = bson.Date(date)
	return err
}
