package rest

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/cell"
	"github.com/steledb/stele/internal/model/cell/filter"
)

// rowSpec is what the parts row/columns/times of a path name.
type rowSpec struct {
	row []byte
	// end is set for a range "start,end", and isPrefix for "prefix*".
	end      []byte
	isPrefix bool
	// columns are in the order of their names, so a column narrows its family.
	columns []cell.Column
	// timestamp is Latest unless one is given by itself. To a read, that is the first to leave out.
	timestamp int64
	times     *cell.Times
}

// unescaper turns a row key or a column, as a URL has it, into its bytes.
type unescaper func(string) ([]byte, error)

func fromPercent(text string) ([]byte, error) {
	plain, err := url.QueryUnescape(text)
	return []byte(plain), err
}

func fromBase64(text string) ([]byte, error) {
	plain, err := url.PathUnescape(text)
	if err != nil {
		return nil, err
	}
	return base64.RawURLEncoding.DecodeString(strings.TrimRight(plain, "="))
}

func (r *request) unescaper() (unescaper, error) {
	switch encoding := cmp.Or(r.Header.Get("Encoding"), r.query.Get("e")); strings.ToLower(encoding) {
	case "":
		return fromPercent, nil
	case "b64", "base64":
		return fromBase64, nil
	default:
		return nil, badRequest("the key encoding %.100q is not b64", encoding)
	}
}

func (r *request) rowSpec(parts []string) (spec rowSpec, err error) {
	unescape, err := r.unescaper()
	if err != nil {
		return spec, err
	}
	if spec, err = parseRowSpec(parts, unescape); err != nil {
		return spec, badRequest("%.500v", err)
	}
	return spec, nil
}

func parseRowSpec(parts []string, unescape unescaper) (spec rowSpec, err error) {
	if len(parts) > 3 {
		return spec, badRequest("a path goes on after its timestamps")
	}
	parts = append(slices.Clip(parts), "", "", "")
	start, end, isRange := strings.Cut(parts[0], ",")
	if start, spec.isPrefix = strings.CutSuffix(start, "*"); spec.isPrefix && isRange {
		return spec, badRequest("invalid path: start row specified with wildcard")
	} else if spec.row, err = unescape(start); err == nil && isRange {
		spec.end, err = unescape(end)
	}
	if err != nil {
		return spec, err
	}
	var names [][]byte
	for text := range strings.FieldsFuncSeq(parts[1], func(c rune) bool { return c == ',' }) {
		name, err := unescape(text)
		if err != nil {
			return spec, err
		}
		names = append(names, name)
	}
	slices.SortFunc(names, bytes.Compare)
	for _, name := range names {
		spec.columns = append(spec.columns, cell.ParseColumn(name))
	}
	return spec, spec.parseTimes(parts[2])
}

func (spec *rowSpec) parseTimes(text string) error {
	if spec.timestamp = cell.Latest; text == "" {
		return nil
	}
	first, second, isRange := strings.Cut(text, ",")
	from, err := strconv.ParseInt(first, 10, 64)
	if err != nil {
		return err
	} else if !isRange {
		spec.timestamp, spec.times = from, &cell.Times{Before: from}
		return nil
	}
	spec.times = &cell.Times{From: from}
	spec.times.Before, err = strconv.ParseInt(second, 10, 64)
	return err
}

func (spec *rowSpec) isOneRow() bool { return spec.end == nil && !spec.isPrefix }

// filter returns the one that the query gives in the filter language, or nil.
func (r *request) filter() (filter.Filter, error) {
	text := []byte(r.query.Get("filter"))
	if encoded := r.query.Get("filter_b64"); encoded != "" {
		var err error
		if text, err = fromBase64(encoded); err != nil {
			return nil, badRequest("filter_b64: %v", err)
		}
	}
	if len(text) == 0 {
		return nil, nil
	}
	return r.patterns.Parse(text)
}
