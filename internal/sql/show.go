//go:build gms_pure_go

package sql

import (
	"regexp"
	"slices"
	"strings"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/steledb/stele/internal/sql/source"
)

// showCreateTable adds what go-mysql-server knows nothing of: the directions of indexes, and the retention.
// That is a comment, which other clients pass over and Stele reads back.
func (st *statement) showCreateTable(ctx *gms.Context, n *plan.ShowCreateTable, row gms.Row) (gms.RowIter, error) {
	named, _ := n.Child.(gms.Table)
	t := ours(named)
	if t == nil {
		return nil, nil
	}
	rows, err := st.buildAsIs(ctx, n, row)
	if err != nil {
		return nil, err
	}
	shown, err := gms.RowIterToRows(ctx, rows)
	if err != nil {
		return nil, err
	}
	text := shown[0][1].(string)
	for _, index := range t.definition.Indexes {
		if slices.Contains(index.Descending, true) {
			text = strings.Replace(text, formatKey(index, nil), formatKey(index, index.Descending), 1)
		}
	}
	for _, c := range t.columns {
		if types.IsEnum(c.typ) || types.IsSet(c.typ) {
			text = nameDefault(text, c)
		}
	}
	if retention := t.definition.Retention; retention.Keep > 0 {
		text += " /* " + strings.ReplaceAll(formatRetention(retention), "*/", "* /") + " */"
	}
	shown[0][1] = text
	return gms.RowsToRowIter(shown...), nil
}

// showColumns takes the quotes off defaults. Clients take what is there for the value itself.
func (st *statement) showColumns(ctx *gms.Context, n *plan.ShowColumns, row gms.Row) (gms.RowIter, error) {
	rows, err := st.buildAsIs(ctx, n, row)
	if err != nil {
		return nil, err
	}
	shown, err := gms.RowIterToRows(ctx, rows)
	place := n.Schema(ctx).IndexOfColName("Default")
	for _, row := range shown {
		if text, _ := row[place].(string); strings.HasPrefix(text, "'") {
			if value, rest, ok := readString(text[1:]); ok && rest == "" {
				row[place] = value
			}
		}
	}
	return gms.RowsToRowIter(shown...), err
}

// nameDefault puts the name of a default member where go-mysql-server has its number.
func nameDefault(text string, c column) string {
	number := regexp.MustCompile(`(?m)^  ` + regexp.QuoteMeta(quote(c.Name)) + ` (?:[^'\n]|'(?:[^'\\]|\\.)*')*? DEFAULT ('\d+')`)
	if at := number.FindStringSubmatchIndex(text); at != nil {
		return text[:at[2]] + c.declared.Default + text[at[3]:]
	}
	return text
}

func formatKey(index source.Index, descending []bool) string {
	columns := make([]string, len(index.Columns))
	for i, name := range index.Columns {
		if columns[i] = quote(name); descending != nil && descending[i] {
			columns[i] += " DESC"
		}
	}
	head := "KEY " + quote(index.Name)
	if index.Name == source.PrimaryIndex {
		head = "PRIMARY KEY"
	}
	return head + " (" + strings.Join(columns, ",") + ")"
}
