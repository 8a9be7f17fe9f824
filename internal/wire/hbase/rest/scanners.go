package rest

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/cell"
	"github.com/steledb/stele/internal/model/cell/filter"
	"github.com/steledb/stele/internal/wire/hbase"
)

type scannerModel struct {
	XMLName         xml.Name          `xml:"Scanner" json:"-"`
	StartRow        blob              `xml:"startRow,attr" json:"startRow" pb:"1"`
	EndRow          blob              `xml:"endRow,attr" json:"endRow" pb:"2"`
	Columns         oneOrMany[blob]   `xml:"column" json:"column" pb:"3"`
	Batch           number            `xml:"batch,attr" json:"batch" pb:"4"`
	StartTime       number            `xml:"startTime,attr" json:"startTime" pb:"5"`
	EndTime         *number           `xml:"endTime,attr" json:"endTime" pb:"6"`
	MaxVersions     number            `xml:"maxVersions,attr" json:"maxVersions" pb:"7"`
	Filter          string            `xml:"filter" json:"filter" pb:"8"`
	Labels          oneOrMany[string] `xml:"labels" json:"labels" pb:"10"`
	Limit           number            `xml:"limit,attr" json:"limit" pb:"12"`
	IncludeStartRow *bool             `xml:"includeStartRow,attr" json:"includeStartRow" pb:"13"`
	IncludeStopRow  bool              `xml:"includeStopRow,attr" json:"includeStopRow" pb:"14"`
}

// scannerForm is what the gateway keeps with a scanner.
type scannerForm struct {
	cellsPerReply int
	owner         auth.Caller
}

func (r *request) openScanner() (err error) {
	var m scannerModel
	if err := r.read(&m); err != nil {
		return err
	} else if len(m.Labels) > 0 {
		return fmt.Errorf("visibility labels are %w", hbase.ErrUnsupported)
	}
	scan := cell.Scan{
		Query: cell.Query{
			Versions: int(cmp.Or(m.MaxVersions, math.MaxInt32)),
			Times:    &cell.Times{From: int64(m.StartTime), Before: int64(valueOr(m.EndTime, cell.Latest))},
		},
		Start: m.StartRow, Stop: m.EndRow, WithoutStart: !valueOr(m.IncludeStartRow, true), WithStop: m.IncludeStopRow, Limit: int(m.Limit),
	}
	for _, name := range m.Columns {
		scan.Columns = append(scan.Columns, cell.ParseColumn(name))
	}
	var patterns filter.Patterns
	if m.Filter != "" {
		if scan.Filter, err = parseFilter(m.Filter, &patterns); err != nil {
			return err
		}
	}
	scanner, err := r.engine.NewScanner(r.Context(), r.name, &scan)
	if err != nil {
		return err
	}
	id, err := r.engine.KeepScanner(scanner, len(m.Filter), patterns.Bytes(), scannerForm{int(m.Batch), r.caller})
	if err == nil {
		r.created("/" + strconv.Itoa(int(id)))
	}
	return err
}

// scanner returns the one that the path names, which must be the caller's, and of the path's table.
func (r *request) scanner() (id int32, scanner *cell.Scanner, batch int, err error) {
	parsed, _ := strconv.ParseInt(r.rest[0], 10, 32)
	scanner, note, _ := r.engine.Scanner(int32(parsed))
	form, ours := note.(scannerForm)
	if !ours || form.owner != r.caller || scanner.Table() != strings.TrimPrefix(r.name, cell.DefaultNamespace+":") {
		err = cell.ErrNoScanner
	}
	return int32(parsed), scanner, form.cellsPerReply, err
}

func (r *request) readScanner() error {
	_, scanner, batch, err := r.scanner()
	p := parameters{Values: r.query}
	limits := cell.Limits{Rows: int(p.number("n", 0)), Cells: int(cmp.Or(p.number("c", 0), int64(batch))), Split: true}
	if err = cmp.Or(err, p.err); err != nil {
		return err
	} else if r.format == rawFormat {
		if limits.Cells = 1; scanner.NeedsWholeRows() {
			return fmt.Errorf("reading raw values under a filter that judges whole rows is %w", hbase.ErrUnsupported)
		}
	}
	result := cell.NewResult()
	defer result.Release()
	if err := scanner.Next(r.Context(), limits, result); err != nil {
		return err
	} else if result.Len() == 0 {
		r.status = http.StatusNoContent
	} else {
		r.sendCells(result)
	}
	return nil
}

func (r *request) closeScanner() error {
	id, _, _, err := r.scanner()
	if err != nil {
		return err
	}
	return r.engine.CloseScanner(id)
}
