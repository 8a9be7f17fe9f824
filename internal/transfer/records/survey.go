package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/transfer/extjson"
	"github.com/steledb/stele/internal/transfer/rows"
)

// example is a value for a message.
type example struct {
	line  int64
	shown string
}

func (e *example) keepFirst(line int64, text []byte) {
	if e.line == 0 {
		*e = example{line, quote(text)}
	}
}

// twoWays follows a column under two conventions: a decimal point or comma, or the day or the month first.
type twoWays struct {
	tallies [2]tally
	// only counts the values that just one convention reads, and unclear is the first that they read differently.
	only    [2]int
	unclear example
}

// choose returns the convention that reads all the values, or -1 if both or neither do.
func (w *twoWays) choose() int {
	for way := range 2 {
		if w.only[way] > 0 && w.only[1-way] == 0 {
			return way
		}
	}
	return -1
}

// columnSurvey is what has been seen of a column.
type columnSurvey struct {
	numbers, times twoWays
	// others are the values that no convention bears on.
	others tally
	// jsonTypes are the types of the values as JSON, until notJSON.
	jsonTypes uint32
	notJSON   bool

	// decorated counts those of the texts that are numbers with a currency, a percent sign or an accountant's minus.
	typed, texts, decorated int
	firstText               example
	commas                  bool
	emptyText               bool
	buffer                  []byte
}

const decimalMarks = ".,"

func (s *columnSurvey) add(c cell, line int64) {
	text := bytes.TrimSpace(c.text)
	if c.null || len(text) == 0 {
		s.emptyText = s.emptyText || !c.null
		return
	}
	if !s.notJSON {
		var v bson.Value
		v, s.buffer, _ = extjson.Parse(s.buffer, text)
		// A number or a bool that is marked as text is not one in JSON either.
		if s.notJSON = v.IsMissing() || c.literal && strings.IndexByte(`"{[`, text[0]) < 0; v.IsNumber() && text[0] != '{' {
			v.Type = bson.TypeDouble
		}
		s.jsonTypes |= 1 << min(v.Type, 31)
	}
	if !c.literal && (s.addNumber(text, line) || s.addTime(text, line)) {
		s.typed++
		return
	}
	kind := rows.Text
	if _, ok := rows.ParseBool(text); ok && !c.literal {
		kind = rows.Bool
	} else if _, ok := rows.ParseObjectID(text); ok && !c.literal {
		kind = rows.ObjectID
	} else if _, ok := new(Converter).binary(text); ok {
		kind = rows.Bytes
	} else if s.texts++; !c.literal && (text[0] != '0' || len(bytes.Trim(text, "0123456789")) > 0) {
		if s.firstText.keepFirst(line, text); isDecorated(text) {
			s.decorated++
		}
	}
	s.others.add(kind, 0, 0)
}

func isDecorated(text []byte) bool {
	bare := bytes.TrimFunc(text, func(r rune) bool {
		return unicode.Is(unicode.Sc, r) || unicode.IsSpace(r) || strings.ContainsRune("()%-", r)
	})
	_, point := rows.ParseNumber(nil, bare, '.')
	_, comma := rows.ParseNumber(nil, bare, ',')
	return point || comma
}

func (s *columnSurvey) addNumber(text []byte, line int64) bool {
	var buffer [40]byte
	var numbers [2]rows.Number
	var ok [2]bool
	numbers[0], ok[0] = rows.ParseNumber(buffer[:], text, '.')
	if numbers[1], ok[1] = numbers[0], ok[0]; !ok[0] || numbers[0].Marked {
		numbers[1], ok[1] = rows.ParseNumber(buffer[:], text, ',')
	}
	for way, n := range numbers {
		if ok[way] {
			if s.numbers.tallies[way].add(n.Kind, n.Whole, n.Scale); !ok[1-way] {
				s.numbers.only[way]++
			}
		}
	}
	if ok[0] && ok[1] && numbers[0].Marked {
		s.numbers.unclear.keepFirst(line, text)
		s.commas = s.commas || bytes.IndexByte(text, ',') >= 0
	}
	return ok[0] || ok[1]
}

func (s *columnSurvey) addTime(text []byte, line int64) bool {
	var moments [2]rows.Moment
	var ok [2]bool
	moments[0], ok[0] = rows.ParseTime(text, rows.DayFirst)
	if moments[1], ok[1] = moments[0], ok[0]; !yearFirst(text) {
		moments[1], ok[1] = rows.ParseTime(text, rows.MonthFirst)
	}
	for way, m := range moments {
		if ok[way] {
			if s.times.tallies[way].add(m.Kind, 0, m.Scale); !ok[1-way] {
				s.times.only[way]++
			}
		}
	}
	if ok[0] && ok[1] && !moments[0].Time.Equal(moments[1].Time) {
		s.times.unclear.keepFirst(line, text)
	}
	return ok[0] || ok[1]
}

// column infers the kind under a decimal mark and an order.
func (s *columnSurvey) column(name string, mark, order int) rows.Column {
	all := s.others
	for _, t := range []tally{s.numbers.tallies[mark], s.times.tallies[order]} {
		all.kinds, all.wide = all.kinds|t.kinds, all.wide || t.wide
		all.whole, all.scale = max(all.whole, t.whole), max(all.scale, t.scale)
	}
	if s.numbers.only[1-mark] > 0 || s.times.only[1-order] > 0 || s.typed > 0 && s.others.kinds != 0 {
		all.add(rows.Text, 0, 0)
	}
	if s.others.kinds&(1<<rows.Bytes) != 0 {
		all.kinds = 1 << rows.Bytes
	}
	c := all.column(name, rows.Text)
	// Text that is in quotes of its own, and a mix of numbers and bools, are JSON only by accident.
	types := s.jsonTypes &^ (1 << bson.TypeNull)
	accident := types == 1<<bson.TypeString || types&^(1<<bson.TypeDouble|1<<bson.TypeBool) == 0
	if c.Kind == rows.Unknown || (c.Kind == rows.Text || c.Kind == rows.Bytes && types != 1<<bson.TypeBinary) && !s.notJSON && !s.emptyText && !accident {
		c.Kind = map[bool]rows.Kind{true: rows.Text, false: rows.JSON}[c.Kind == rows.Unknown]
	}
	return c
}

// surveyDelimited reads the input once, to find each column's kind and how its numbers and dates are written.
func (in *Input) surveyDelimited(target Target) ([]rows.Column, []Converter, error) {
	names := in.table.names
	for _, fixed := range in.Types {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, fixed.Name) }) {
			return nil, nil, fmt.Errorf("--type: the input has no column %q: it has %q", fixed.Name, names)
		}
	}
	surveys, err := in.surveyCells()
	if err != nil {
		return nil, nil, err
	}
	mark, order := in.conventions(surveys)
	columns, converters := make([]rows.Column, len(names)), make([]Converter, len(names))
	for i := range surveys {
		s, name := &surveys[i], names[i]
		if name == "" && (s.typed > 0 || s.others.kinds != 0) {
			name = fmt.Sprint("column_", i+1)
		}
		if columns[i], converters[i], err = in.settle(s, name, mark, order, target); err != nil {
			return nil, nil, err
		}
		if spelt := columns[i].Name; spelt != name && (slices.Contains(names, spelt) || rows.Find(columns[:i], spelt) >= 0) {
			return nil, nil, fmt.Errorf("the header has two columns for %q", spelt)
		}
	}
	return columns, converters, nil
}

func (in *Input) surveyCells() ([]columnSurvey, error) {
	reader, err := in.cells(true)
	if err != nil {
		return nil, err
	}
	surveys := make([]columnSurvey, len(in.table.names))
	for total := int64(0); ; {
		cells, line, err := reader.nextCells()
		switch {
		case errors.Is(err, io.EOF) && total > 0:
			in.note("line %d looks like a row of totals, and is imported like any other", total)
			return surveys, nil
		case errors.Is(err, io.EOF) || errors.Is(err, errSampleEnd):
			return surveys, nil
		case err != nil && !errors.As(err, new(BadRecord)):
			return nil, err
		}
		if total = 0; len(cells) > 0 && bytes.EqualFold(cells[0].text, []byte("total")) {
			total = line
		}
		for i, c := range cells {
			surveys[i].add(c, line)
		}
	}
}

// conventions returns the decimal mark and the order that the columns of numbers and dates agree on, or -1 for either.
func (in *Input) conventions(surveys []columnSurvey) (mark, order int) {
	var numbers, times twoWays
	for i := range surveys {
		if s := &surveys[i]; s.texts == 0 {
			for way := range 2 {
				numbers.only[way] += s.numbers.only[way]
				times.only[way] += s.times.only[way]
			}
		}
	}
	return numbers.choose(), times.choose()
}

// settle decides how a column is read. Its own values count for more than the file's conventions, and the user's word for most.
func (in *Input) settle(s *columnSurvey, name string, mark, order int, target Target) (rows.Column, Converter, error) {
	if in.DecimalMark != 0 {
		mark = strings.IndexByte(decimalMarks, in.DecimalMark)
	} else if own := s.numbers.choose(); own >= 0 {
		mark = own
	} else if mark < 0 && s.numbers.unclear.line > 0 && !s.commas && in.table.delimiter != ';' {
		mark = 0 // where a comma is the decimal mark, files have semicolons
	}
	if orders := in.orders(); len(orders) == 1 {
		order = int(orders[0])
	} else if own := s.times.choose(); own >= 0 {
		order = own
	}
	converter := Converter{marks: decimalMarks, orders: in.orders(), inferred: true, forTable: target.Table}
	if mark >= 0 {
		converter.marks = decimalMarks[mark : mark+1]
	}
	if order >= 0 {
		converter.orders = []rows.Order{rows.Order(order)}
	}

	column := s.column(name, max(mark, 0), max(order, 0))
	if column.Kind == rows.DateTime && (column.Scale > 6 || column.Scale > 3 && !target.Table) {
		column.Kind = rows.Text
	}
	if at := rows.Find(target.Columns, name); at >= 0 {
		if column.Name = target.Columns[at].Name; target.Columns[at].Kind != rows.Unknown {
			column, converter.inferred = target.Columns[at], false
		}
	}
	if at := rows.Find(in.Types, name); at >= 0 {
		fixed := in.Types[at]
		if column.Kind, converter.inferred = fixed.Kind, false; fixed.Whole+fixed.Scale > 0 || column.Scale > maxScale {
			column.Whole, column.Scale = fixed.Whole, fixed.Scale
		}
	}

	switch kind := column.Kind; {
	case (kind == rows.Int || kind == rows.Float || kind == rows.Decimal) && mark < 0 && s.numbers.unclear.line > 0:
		return column, converter, unclear(column, s.numbers.unclear, errUnclearNumber)
	case (kind == rows.Date || kind == rows.DateTime) && order < 0 && s.times.unclear.line > 0:
		return column, converter, unclear(column, s.times.unclear, errUnclearDate)
	case kind != rows.Text || !converter.inferred || s.typed+s.decorated <= s.texts-s.decorated:
	case s.firstText.line > 0:
		in.note("column %q is text, since line %d has %s; --null or --type changes that", name, s.firstText.line, s.firstText.shown)
	case s.texts == 0:
		in.note("column %q is text, since no one type holds all its values exactly; --type changes that", name)
	}
	return column, converter, nil
}

func unclear(column rows.Column, e example, cause error) error {
	return fmt.Errorf("line %d: %w, or --type %s", e.line, misfit(column, e.shown, cause), column.Name+"=text")
}
