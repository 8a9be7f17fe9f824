// Package cells has the advisor's rules for HBase. Its fixes are in the language of HBase's shell.
package cells

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/cell"
	"github.com/steledb/stele/internal/usage"
)

// Model has a subject for each enabled table. Store is the engine's.
func Model(engine *cell.Engine, store kv.Reader) advisor.Model {
	return func(ctx context.Context) (subjects []advisor.Subject, _ error) {
		tables, err := engine.Tables(ctx)
		for _, t := range tables {
			if !t.Disabled {
				subjects = append(subjects, newTable(engine, store, t).Subject)
			}
		}
		return subjects, err
	}
}

type table struct {
	advisor.Subject
	def    *cell.Table
	engine *cell.Engine
	store  kv.Reader
}

func newTable(engine *cell.Engine, store kv.Reader, def *cell.Table) *table {
	name := auth.Name{Database: auth.HBasePrefix + cell.DefaultNamespace, Table: def.Name}
	if namespace, rest, found := strings.Cut(def.Name, ":"); found {
		name = auth.Name{Database: auth.HBasePrefix + namespace, Table: rest}
	}
	t := &table{def: def, engine: engine, store: store}
	t.Subject = advisor.Subject{
		ID: def.UsageID(), Target: name.String(), Name: name, Unit: "row", KeyText: quote,
		Walk: t.walk, Measure: t.measure, Judge: t.judge,
	}
	return t
}

func (t *table) judge(e advisor.Evidence) []advisor.Finding {
	return slices.Concat(e.EachLargest(t.wideRow), e.EachLargest(t.largeRow), t.sequentialKeys(e), t.HotKeyFindings(e, hotKeyFix))
}

func (t *table) walk(ctx context.Context, pause advisor.Pause, visit func(usage.Size) bool) error {
	return t.scan(ctx, pause, nil, visit)
}

func (t *table) measure(ctx context.Context, pause advisor.Pause, row []byte) (size usage.Size, err error) {
	err = t.scan(ctx, pause, row, func(found usage.Size) bool {
		size = found
		return false
	})
	return size, err
}

// scan measures every row, or the one that is given. A row's items are its columns, and its bytes those of all their
// versions, each with its names.
func (t *table) scan(ctx context.Context, pause advisor.Pause, only []byte, visit func(usage.Size) bool) (failure error) {
	var size usage.Size
	var column []byte
	pager, wanted := advisor.Pager{Pause: pause}, true
	all := &cell.Scan{Query: cell.Query{Versions: math.MaxInt32}, Start: only, Stop: only}
	err := t.engine.Browse(ctx, t.store, t.def.Name, all, advisor.PageRecords, func(row []byte, c cell.Cell) bool {
		if !bytes.Equal(row, size.Key) {
			if wanted = size.Items == 0 || visit(size); !wanted {
				return false
			}
			size, column = usage.Size{Key: append(size.Key[:0], row...), Bytes: int64(len(row))}, column[:0]
		}
		if size.Bytes += int64(len(c.Name) + len(c.Value)); !bytes.Equal(c.Name, column) {
			size.Items, column = size.Items+1, append(column[:0], c.Name...)
		}
		failure = pager.Read(1, len(c.Value))
		return failure == nil
	})
	if err = errors.Join(failure, err); err == nil && wanted && size.Items > 0 {
		visit(size)
	}
	return err
}

// quote writes bytes as a string of Ruby's, with nothing that it would interpolate.
func quote(text []byte) string {
	var out strings.Builder
	for _, b := range text {
		if b < ' ' || b > '~' || b == '"' || b == '\\' || b == '#' {
			fmt.Fprintf(&out, `\x%02X`, b)
		} else {
			out.WriteByte(b)
		}
	}
	return `"` + out.String() + `"`
}

// create returns the statement that makes a table with the same families, whose name has a suffix.
func (t *table) create(suffix string) string {
	statement := "create " + quote([]byte(t.def.Name+suffix))
	for _, f := range t.def.Families {
		if statement += fmt.Sprintf(", {NAME => %s, VERSIONS => %d", quote([]byte(f.Name)), f.Versions); f.TTL > 0 {
			statement += fmt.Sprintf(", TTL => %d", f.TTL)
		}
		statement += "}"
	}
	return statement
}

func hotKeyFix(row string, writes bool) string {
	if writes {
		return fmt.Sprintf(`# Writes of the row %s wait for one another. Put a salt from 0 to f before its key, picked at random:
#   incr 'TABLE', '7-ROW', 'FAMILY:QUALIFIER'
# A reader gets all 16 rows, and adds them up.`, row)
	}
	return fmt.Sprintf(`# Keep the row %s in the application's memory for a second or so.
# Or put it under 16 keys, 0-ROW to f-ROW, and get one of them at random.`, row)
}
