package client

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/transfer/rows"
)

// Name is that of a table or a collection, as SQL knows it.
type Name struct{ Database, Table string }

// ParseName reads DB.TABLE. The table's name may have dots.
func ParseName(text string) (Name, error) {
	database, table, _ := strings.Cut(text, ".")
	n := Name{strings.Trim(database, "`"), strings.Trim(table, "`")}
	if mongo, _ := n.Mongo(); mongo == "" || n.Table == "" {
		return n, fmt.Errorf("%q is not a table's name: write DB.TABLE, or mongo_DB.COLLECTION for a collection", text)
	}
	return n, nil
}

func (n Name) String() string { return n.Database + "." + n.Table }

// Mongo returns the name of a collection's database on the MongoDB port, and whether n is a collection.
func (n Name) Mongo() (database string, ok bool) { return strings.CutPrefix(n.Database, "mongo_") }

// SQL returns the name as a statement has it.
func (n Name) SQL() string { return Quote(n.Database) + "." + Quote(n.Table) }

// Quote makes an identifier of any name.
func Quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// BulkSQL is [Server.SQL] with sessions whose literals and times mean the same whatever the server's defaults are,
// and whose statements take as long as their tables need.
func (s *Server) BulkSQL(ctx context.Context) (*sql.DB, error) {
	config := s.SQLConfig()
	config.Params = map[string]string{
		"sql_mode": "'STRICT_TRANS_TABLES,NO_AUTO_VALUE_ON_ZERO'", "time_zone": "'+00:00'", "max_execution_time": "0",
	}
	return s.OpenSQL(ctx, config)
}

// Describe returns a table's columns, with the digits that each keeps.
func Describe(ctx context.Context, db *sql.DB, name Name) (columns []rows.Column, _ error) {
	result, err := db.QueryContext(ctx, "SHOW COLUMNS FROM "+name.SQL())
	if err != nil {
		return nil, err
	}
	defer func() { _ = result.Close() }() // Err reports the same
	for result.Next() {
		var name, declared string
		var unused, key, extra sql.RawBytes
		if err := result.Scan(&name, &declared, &unused, &key, &unused, &extra); err != nil {
			return nil, err
		}
		c := describeColumn(name, strings.ToUpper(declared))
		c.InKey, c.Generated = string(key) == "PRI", strings.Contains(string(extra), " GENERATED")
		columns = append(columns, c)
	}
	return columns, result.Err()
}

// describeColumn reads a type such as DECIMAL(10,2) UNSIGNED.
func describeColumn(name, declared string) rows.Column {
	words := append(strings.FieldsFunc(declared, func(r rune) bool { return strings.ContainsRune("(,) ", r) }), "", "", "")
	first, _ := strconv.Atoi(words[1])
	second, _ := strconv.Atoi(words[2])
	c := rows.Column{Name: name, Kind: rows.KindOfSQL(words[0])}
	switch {
	case declared == "TINYINT(1)":
		c.Kind = rows.Bool
	case words[0] == "BIGINT" && strings.Contains(declared, "UNSIGNED"):
		c.Kind, c.Whole = rows.Decimal, 20
	case c.Kind == rows.Decimal:
		c.Whole, c.Scale = first-second, second
	case c.Kind == rows.DateTime:
		c.Scale = first
	}
	return c
}
