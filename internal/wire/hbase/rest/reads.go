package rest

import (
	"encoding/base64"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/cell"
)

func (r *request) cellQuery(spec *rowSpec) (q cell.Query, err error) {
	p := parameters{Values: r.query}
	q = cell.Query{Columns: spec.columns, Times: spec.times, Versions: int(p.number("v", 1))}
	if p.err != nil || q.Versions < 1 {
		return q, badRequest("v must be a positive number of versions")
	}
	q.Filter, err = r.filter()
	return q, err
}

func (r *request) get() error {
	spec, err := r.rowSpec(r.rest)
	if err != nil {
		return err
	}
	q, err := r.cellQuery(&spec)
	if err != nil {
		return err
	}
	if r.format == rawFormat && (len(spec.columns) != 1 || !spec.isOneRow()) {
		return badRequest("a raw value takes one row and one column: accept %s for more", strings.Join(messageFormats, ", "))
	} else if spec.isPrefix {
		return r.stream(&cell.Scan{Query: q, Prefix: spec.row}, errNotFound)
	} else if !spec.isOneRow() {
		return r.stream(&cell.Scan{Query: q, Start: spec.row, Stop: spec.end}, errNotFound)
	}
	result := cell.NewResult()
	defer result.Release()
	if err := r.engine.Get(r.Context(), r.name, [][]byte{spec.row}, &q, result); err != nil {
		return err
	} else if result.Len() == 0 {
		return errNotFound
	}
	r.sendCells(result)
	return nil
}

// sendCells makes a result that is not empty the reply. A raw one is its first cell.
func (r *request) sendCells(result *cell.Result) {
	if r.format != rawFormat {
		w := newCellWriter(r.format)
		w.addAll(result)
		r.body = w.close()
		return
	}
	row, header := result.Row(0), r.out.Header()
	first := row.Cell(0)
	header.Set("X-Row", base64.StdEncoding.EncodeToString(row.Key))
	header.Set("X-Column", base64.StdEncoding.EncodeToString(first.Name))
	header.Set("X-Timestamp", strconv.FormatInt(first.Timestamp, 10))
	r.body = append(r.body, first.Value...)
}

// multiGet takes each row parameter as a path of its own, with the columns of the request's path added.
func (r *request) multiGet() error {
	shared := len(r.URL.Path) + len(r.query.Get("filter")) + len(r.query.Get("filter_b64"))
	if len(r.query["row"])*shared > maxBodyBytes {
		return refusal(http.StatusRequestEntityTooLarge, "the path and the filter, once for each row, take at most %d bytes", maxBodyBytes)
	}
	result := cell.NewResult()
	defer result.Release()
	for _, text := range r.query["row"] {
		parts := append(strings.Split(text, "/"), "")
		parts[1] += "," + strings.Join(r.rest, ",")
		spec, err := r.rowSpec(parts[:max(2, len(parts)-1)])
		if err != nil {
			return err
		} else if !spec.isOneRow() {
			return badRequest("multiget takes rows, and not ranges of them")
		}
		q, err := r.cellQuery(&spec)
		if err == nil {
			err = r.engine.Get(r.Context(), r.name, [][]byte{spec.row}, &q, result)
		}
		if err != nil {
			return err
		}
	}
	if result.Len() == 0 {
		return refusal(http.StatusNotFound, "No rows found.")
	}
	r.sendCells(result)
	return nil
}

// scan is the stateless scanner.
func (r *request) scan() error {
	spec, err := r.rowSpec(r.rest)
	if err != nil {
		return err
	}
	p := parameters{Values: r.query}
	scan := cell.Scan{
		Query: cell.Query{
			Versions: int(p.number("maxversions", 1)),
			Times:    &cell.Times{From: p.number("starttime", 0), Before: p.number("endtime", cell.Latest)},
		},
		Prefix: spec.row, Start: []byte(p.Get("startrow")), Stop: []byte(p.Get("endrow")),
		WithoutStart: !p.flag("includeStartRow", true), WithStop: p.flag("includeStopRow", false),
		Reverse: p.flag("reversed", false), Batch: int(p.number("batchsize", 0)), Limit: int(p.number("limit", 0)),
	}
	if p.err != nil {
		return p.err
	}
	for _, name := range r.query["column"] {
		if name = strings.TrimSpace(name); name != "" {
			scan.Columns = append(scan.Columns, cell.ParseColumn([]byte(strings.TrimSuffix(name, ":"))))
		}
	}
	if scan.Filter, err = r.filter(); err != nil {
		return err
	}
	return r.stream(&scan, nil)
}

// stream sends a scan as it is read. If that finds nothing, the reply is ifEmpty, or else an empty set.
func (r *request) stream(scan *cell.Scan, ifEmpty error) error {
	const rowsPerWrite = 512
	scanner, err := r.engine.NewScanner(r.Context(), r.name, scan)
	if err != nil {
		return err
	}
	result, w := cell.NewResult(), newCellWriter(r.format)
	defer result.Release()
	left := math.MaxInt
	if scan.Batch > 0 && scan.Limit > 0 {
		left = scan.Limit // the gateway counts each batch of a row as a row
	}
	for ; ; left -= result.Len() {
		if left <= 0 {
			result.Reset()
		} else if err := scanner.Next(r.Context(), cell.Limits{Rows: min(left, rowsPerWrite), Split: true}, result); err != nil {
			return err
		}
		if result.Len() == 0 && w.rows == 0 {
			if r.body = w.close(); w.syntax == nil {
				r.body = []byte{0, 0} // the length of an empty set
			}
			return ifEmpty
		}
		if w.syntax == nil && ifEmpty == nil {
			if err := w.addChunks(result); err != nil {
				return err
			}
		} else {
			w.addAll(result)
		}
		if result.Len() == 0 {
			w.data = w.close()
		}
		r.out.Header().Set("Content-Type", r.format)
		r.streamed = true
		if _, err := r.out.Write(w.data); err != nil || result.Len() == 0 {
			return nil // a client that left needs no more
		}
		w.data = w.data[:0]
	}
}
