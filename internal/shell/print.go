package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/steledb/stele/internal/transfer/rows"
)

const (
	// A long result is several tables, each as wide as its own rows need.
	pageRows, pageBytes = 1000, 1 << 20
	// maxAlignedBytes is the longest value that the rest of its column is padded to.
	maxAlignedBytes = 2000
)

// Formats are the ways to print a result. The first is for people.
var Formats = []string{"table", string(rows.CSV), string(rows.TSV), string(rows.JSONArray), string(rows.JSONLines)}

func (s *shell) query(ctx context.Context, st statement) (summary string, err error) {
	result, err := s.conn.QueryContext(ctx, st.text)
	if err != nil {
		return "", err
	}
	defer func() { _ = result.Close() }()
	columns, err := rows.Columns(result)
	if err != nil || len(columns) == 0 {
		return "OK", err
	}
	var w rows.Writer = &tableWriter{out: s.Out, columns: columns, vertical: st.vertical}
	if s.Format != Formats[0] {
		if w, err = rows.NewWriter(s.Out, rows.Format(s.Format), columns); err != nil {
			return "", err
		}
	}
	count, err := rows.Copy(w, result)
	return counted(count), errors.Join(err, w.Close())
}

// tableWriter is a [rows.Writer] for people.
type tableWriter struct {
	out      io.Writer
	columns  []rows.Column
	vertical bool

	page        []table.Row
	size, count int
}

func (w *tableWriter) Write(row [][]byte) error {
	cells, vertical := make(table.Row, len(row)), w.vertical
	for i, value := range row {
		shown := "NULL"
		if value != nil {
			shown = printable(string(value))
		}
		cells[i], w.size, vertical = shown, w.size+len(shown), vertical || len(shown) > maxAlignedBytes
	}
	if w.count++; vertical {
		return errors.Join(w.flush(), w.list(cells))
	}
	if w.page = append(w.page, cells); len(w.page) == pageRows || w.size >= pageBytes {
		return w.flush()
	}
	return nil
}

// list prints a row with a line for each column.
func (w *tableWriter) list(cells table.Row) error {
	width, lines := 0, fmt.Appendf(nil, "-- row %d\n", w.count)
	for _, c := range w.columns {
		width = max(width, utf8.RuneCountInString(printable(c.Name)))
	}
	for i, c := range w.columns {
		lines = fmt.Appendf(lines, "%*s: %s\n", width, printable(c.Name), cells[i])
	}
	_, err := w.out.Write(lines)
	return err
}

func (w *tableWriter) flush() error {
	if w.size = 0; len(w.page) == 0 {
		return nil
	}
	return w.render()
}

func (w *tableWriter) render() error {
	t := table.NewWriter()
	t.Style().Format.Header = text.FormatDefault
	header, configs := make(table.Row, len(w.columns)), make([]table.ColumnConfig, len(w.columns))
	for i, c := range w.columns {
		if header[i], configs[i].Number = printable(c.Name), i+1; c.Kind == rows.Int || c.Kind == rows.Float || c.Kind == rows.Decimal {
			configs[i].Align = text.AlignRight
		}
	}
	t.AppendHeader(header)
	t.AppendRows(w.page)
	t.SetColumnConfigs(configs)
	w.page = nil
	_, err := fmt.Fprintln(w.out, t.Render())
	return err
}

func (w *tableWriter) Close() error {
	if w.count == 0 && !w.vertical {
		return w.render()
	}
	return w.flush()
}

// isUnsafe also holds for the characters that turn the rest of a line round.
func isUnsafe(r rune) bool {
	return unicode.IsControl(r) || '\u202a' <= r && r <= '\u202e' || '\u2066' <= r && r <= '\u2069'
}

// printable escapes control characters, and bytes that are not UTF-8.
func printable(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, width := utf8.DecodeRuneInString(text)
		if isUnsafe(r) || r == utf8.RuneError && width == 1 {
			quoted := strconv.QuoteToASCII(text[:width])
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteString(text[:width])
		}
		text = text[width:]
	}
	return out.String()
}

// guard passes UTF-8 on to a terminal. It writes control characters, apart from newlines and tabs, as JSON would.
type guard struct {
	out io.Writer
	// held is the start of a character that the last write ended in.
	held []byte
}

func (g *guard) Write(p []byte) (int, error) {
	rest, safe := append(g.held, p...), make([]byte, 0, len(p))
	for utf8.FullRune(rest) {
		r, width := utf8.DecodeRune(rest)
		if rest = rest[width:]; isUnsafe(r) && r != '\n' && r != '\t' {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	g.held = append(g.held[:0], rest...)
	_, err := g.out.Write(safe)
	return len(p), err
}
