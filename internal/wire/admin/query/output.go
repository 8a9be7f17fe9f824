package query

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	// PageRows or pageBytes ends a page.
	PageRows, pageBytes = 100, 256 << 10
	// Past maxRowBytes a row's values are cut to stubBytes, and past twice that the rest of a document is left out.
	maxRowBytes, stubBytes = 1 << 20, 64
	// maxEarlierBytes is for the rows of all the statements before a script's last.
	maxEarlierBytes = 2 << 20
	// cellBytes is what a cell takes besides its text.
	cellBytes = 64
)

var errCut = errors.New("no more of the statement's rows are wanted")

// Output takes what one statement gives.
type Output struct {
	script *script
	result *Result
	isLast bool
	began  time.Duration
	// bytes is the size of the result's rows, and sent says that others came before them.
	bytes int64
	sent  bool
	// abandoned says that its reader did not come back.
	abandoned bool
}

// Columns starts rows that have a cell for each.
func (o *Output) Columns(columns ...Column) { o.result.Columns = columns }

// Documents starts rows whose cells have names.
func (o *Output) Documents() { o.result.Documents = true }

// Say sets the result's message.
func (o *Output) Say(format string, args ...any) {
	o.result.Message = brief(fmt.Sprintf(format, args...))
}

// Warn adds a warning.
func (o *Output) Warn(text string) {
	const maxWarnings = 20
	if len(o.result.Warnings) < maxWarnings {
		o.result.Warnings = append(o.result.Warnings, brief(text))
	}
}

// Detail sets the whole text of a plan.
func (o *Output) Detail(text string) { o.result.Detail = shortened(text, MaxCellBytes) }

// Row keeps the cells. It may wait for the reader, and after an error it takes no more.
func (o *Output) Row(cells ...Cell) error {
	s := o.script
	full := len(o.result.Rows) == PageRows || o.bytes >= pageBytes
	if !o.isLast && (full || s.page.bytes >= maxEarlierBytes) {
		o.result.Cut = true
		return errCut
	}
	if full {
		o.stamp()
		if err := s.turnPage(); err != nil {
			o.abandoned = true
			return err
		}
		o.result, o.bytes, o.sent = s.addResult(""), 0, true
	}
	size := 0
	for i, cell := range cells {
		if size > 2*maxRowBytes && cell.Name != "" {
			cells = append(cells[:i:i], Cell{Name: "…", Kind: Literal, Text: Count(int64(len(cells)-i), "more field")})
			break
		} else if size > maxRowBytes {
			cells[i] = cell.within(stubBytes, cmp.Or(cell.Length, len(cell.Text)))
		}
		size += len(cell.Name) + len(cells[i].Text) + cellBytes
	}
	o.result.Rows = append(o.result.Rows, append([]Cell{}, cells...))
	o.bytes, s.page.bytes = o.bytes+int64(size), s.page.bytes+int64(size)
	return nil
}

// Retract takes back the rows, unless a page of them has gone.
func (o *Output) Retract() bool {
	if !o.sent {
		o.script.page.bytes -= o.bytes
		o.result.Rows, o.result.Columns, o.bytes = [][]Cell{}, nil, 0
	}
	return !o.sent
}

// Elapsed returns how long the statement has run, without the time that it has waited for its reader.
func (o *Output) Elapsed() time.Duration { return o.script.clock.elapsed() - o.began }

// Stopped reports whether a row was refused, so that the statement's error is no failure of its own.
func (o *Output) Stopped() bool { return o.result.Cut || o.abandoned }

func (o *Output) stamp() { o.result.Seconds = o.Elapsed().Seconds() }

// Count writes a number with its noun.
func Count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprint(n, " ", noun, "s")
}

// brief bounds a message, which may quote what a client sent.
func brief(text string) string { return shortened(text, 4<<10) }

func shortened(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
