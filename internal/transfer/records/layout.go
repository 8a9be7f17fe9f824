package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/steledb/stele/internal/transfer/rows"
)

// How much of a CSV file its layout is found from.
const (
	layoutBytes   = 1 << 20
	layoutRecords = 200
	maxTitleRows  = 20
)

// layout is how a CSV file is written.
type layout struct {
	delimiter    byte
	padded, crlf bool
	// quotesMark says that the file quotes some values and not others, so that needless quotes mean text.
	quotesMark bool
	// names has an empty name for a column with no header.
	names []string
	// The records begin after the one on this line.
	headerLine int64
}

type sampleRow struct {
	fields []field
	line   int64
	// filled counts the fields that are not blank.
	filled int
	crlf   bool
}

func (r sampleRow) hasZeroByte() bool {
	return slices.ContainsFunc(r.fields, func(f field) bool { return bytes.IndexByte(f.text, 0) >= 0 })
}

// isSpaced reports whether the row has delimiters, and a space after each.
func (r sampleRow) isSpaced() bool {
	return len(r.fields) > 1 && !slices.ContainsFunc(r.fields[1:], func(f field) bool { return !bytes.HasPrefix(f.text, []byte(" ")) })
}

// sampleRows returns the first records that are not blank, and counts the bad ones.
func sampleRows(from *window, delimiter byte, padded bool, firstLine int64) (sample []sampleRow, bad int) {
	s := splitter{window: &window{text: from.text, line: 1, err: errSampleEnd}, delimiter: delimiter, padded: padded}
	if from.ended() {
		s.err = io.EOF
	}
	for s.line < firstLine {
		if _, err := s.nextLine(); err != nil {
			return nil, 0
		}
	}
	for len(sample)+bad < layoutRecords {
		before := s.text
		fields, line, err := s.next()
		if errors.As(err, new(BadRecord)) {
			bad++
			continue
		} else if err != nil {
			break
		}
		row := sampleRow{line: line, crlf: bytes.HasSuffix(before[:len(before)-len(s.text)], []byte("\r\n"))}
		for _, f := range fields {
			row.fields = append(row.fields, field{bytes.Clone(f.text), f.quoted})
			if len(bytes.TrimSpace(f.text)) > 0 {
				row.filled++
			}
		}
		if row.filled > 0 {
			sample = append(sample, row)
		}
	}
	return sample, bad
}

// usualWidth returns the number of fields that most rows have, and how many have it.
func usualWidth(sample []sampleRow) (width, count int) {
	counts := map[int]int{}
	for _, row := range sample {
		w := len(row.fields)
		if counts[w]++; counts[w] > count || counts[w] == count && w > width {
			width, count = w, counts[w]
		}
	}
	return width, count
}

// findDelimiter chooses the one that gives most rows the same number of fields.
func (in *Input) findDelimiter(text *window) byte {
	best, bestWidth, bestCount := byte(','), 1, 0
	if in.Format == rows.TSV {
		best = '\t'
	}
	for _, delimiter := range []byte{best, '\t', ';', ',', '|'} {
		sample, _ := sampleRows(text, delimiter, true, in.HeaderLine)
		width, count := usualWidth(sample)
		if width == 1 && len(sample) > 0 { // most rows may be bad, or comments
			width, count = len(sample[0].fields), 1
		}
		if width > 1 && (count > bestCount || count == bestCount && width > bestWidth) {
			best, bestWidth, bestCount = delimiter, width, count
		}
	}
	return best
}

func (in *Input) findLayout() (*layout, error) {
	text, err := in.text(true)
	if err != nil {
		return nil, err
	}
	text.fill(layoutBytes)
	l, firstLine := &layout{delimiter: in.Delimiter}, in.HeaderLine
	if first := bytes.Trim(text.text[:max(text.lineLength(), 0)], "\"\r\n"); len(first) == 5 && bytes.EqualFold(first[:4], []byte("sep=")) {
		if firstLine = max(firstLine, 2); l.delimiter == 0 {
			l.delimiter = first[4]
		}
	}
	if l.delimiter == 0 {
		l.delimiter = in.findDelimiter(text)
	}
	sample, bad := sampleRows(text, l.delimiter, false, firstLine)
	switch {
	case len(sample) == 0 && text.err != nil && !text.ended():
		return nil, text.more()
	case len(sample) == 0 && bad > 0:
		return nil, errors.New("no line of the input is CSV: check its quotes, or give --delimiter or --format")
	case len(sample) == 0:
		return nil, errors.New("the input is empty")
	case sample[0].hasZeroByte():
		return nil, errZeroByte(sample[0].line)
	}
	if in.Columns != nil {
		l.names, l.headerLine, l.crlf, l.quotesMark = in.Columns, in.HeaderLine, sample[0].crlf, quotesMark(sampleRow{}, sample)
		return l, nil
	}
	at := 0
	if in.HeaderLine == 0 {
		at = findHeader(sample)
	}
	header := sample[at]
	if at > 0 {
		in.note("line %d is taken as the header, and the lines above it as a title; --header-line chooses another", header.line)
	}
	if l.delimiter != ' ' && header.isSpaced() {
		l.padded = true
		sample, _ = sampleRows(text, l.delimiter, true, header.line)
		if at = 0; len(sample) == 0 {
			return nil, fmt.Errorf("the header on line %d has a stray quote", header.line)
		}
		header = sample[0]
	}
	l.headerLine, l.crlf, l.quotesMark = header.line, header.crlf, quotesMark(header, sample[at+1:])
	if typedFields(header)*2 >= header.filled {
		in.note("the header on line %d looks like data; if there is no header, name the columns with --columns", header.line)
	}
	return l, in.nameColumns(l, header)
}

// findHeader passes over prose, and rows that are much emptier than the table, if a row of names follows them.
func findHeader(sample []sampleRow) int {
	width, _ := usualWidth(sample)
	fullest := 0
	for _, row := range sample {
		if len(row.fields) == width {
			fullest = max(fullest, row.filled)
		}
	}
	for at, row := range sample[:min(len(sample)-1, maxTitleRows)] {
		first, next := bytes.TrimSpace(row.fields[0].text), sample[at+1]
		remark := bytes.HasPrefix(first, []byte("#")) || bytes.ContainsRune(first, ':') || typedFields(row) > 0 || next.line > row.line+1
		unnamedFirst := len(first) == 0 && row.filled == fullest-1 // as a data frame's index is
		// The commas of a title such as "Sales, 2024" have spaces after them, which the table's lack.
		prose := row.isSpaced() && !next.isSpaced() && (len(row.fields) != width || remark)
		if !prose && (row.filled >= fullest || unnamedFirst || row.filled*2 > fullest && !remark) {
			break
		}
		if next.filled*2 > fullest && len(next.fields) >= fullest && typedFields(next) <= (next.filled-1)*years(next) {
			return at + 1
		}
	}
	return 0
}

// years is 1 if the only values in a row are years, which can name columns.
func years(row sampleRow) int {
	for _, f := range row.fields {
		if text := string(f.text); isTyped(f.text) && (len(text) != 4 || text < "1900" || text > "2100") {
			return 0
		}
	}
	return 1
}

func isTyped(text []byte) bool {
	text = bytes.TrimSpace(text)
	return len(text) > 0 && rows.Ambiguous(text)
}

func typedFields(row sampleRow) (n int) {
	for _, f := range row.fields {
		if isTyped(f.text) {
			n++
		}
	}
	return n
}

// quotesMark is false of a file that quotes every value, whatever it is.
func quotesMark(header sampleRow, data []sampleRow) bool {
	needless := len(header.fields) > 0 && header.fields[0].quoted && !rows.NeedsQuotes(header.fields[0].text)
	for _, row := range data {
		for _, f := range row.fields {
			if !f.quoted && len(f.text) > 0 {
				return true
			}
			needless = needless || f.quoted && !rows.NeedsQuotes(f.text)
		}
	}
	return !needless
}

func (in *Input) nameColumns(l *layout, header sampleRow) error {
	if header.hasZeroByte() {
		return errZeroByte(header.line)
	}
	taken := map[string]bool{}
	for _, f := range header.fields {
		text := f.text
		if !in.Verbatim {
			text, _ = rows.Unguard(text)
		}
		name := norm.NFC.String(strings.TrimSpace(string(text)))
		if name != "" && taken[strings.ToLower(name)] {
			repeated := name
			for n := len(l.names) + 1; taken[strings.ToLower(name)]; n++ {
				name = fmt.Sprintf("%s_%d", repeated, n)
			}
			in.note("the header repeats %q, so column %d is named %q", repeated, len(l.names)+1, name)
		}
		taken[strings.ToLower(name)], l.names = true, append(l.names, name)
	}
	return nil
}
