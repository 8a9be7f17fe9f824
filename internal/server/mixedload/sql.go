//go:build gms_pure_go

package mixedload

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/go-sql-driver/mysql"
)

func init() {
	kinds["sql"] = newJoint
	askSQL = func(ctx context.Context, s *Session, request string) (answer string, err error) {
		db := s.openSQL()
		defer func() { err = errors.Join(err, db.Close()) }()
		err = eachRow(ctx, db, request, func(row []string) { answer += fmt.Sprintf("%q\n", row) })
		return answer, err
	}
}

func (s *Session) openSQL() *sql.DB {
	config := mysql.NewConfig()
	config.Net, config.Addr, config.User, config.Logger = "tcp", s.addresses["sql"], "root", &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	s.must(err)
	return sql.OpenDB(connector)
}

func eachRow(ctx context.Context, db *sql.DB, query string, visit func(row []string)) error {
	result, err := db.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	names, err := result.Columns()
	for err == nil && result.Next() {
		row, places := make([]string, len(names)), make([]any, len(names))
		for i := range row {
			places[i] = &row[i]
		}
		if err = result.Scan(places...); err == nil {
			visit(row)
		}
	}
	return cmp.Or(err, result.Err(), result.Close())
}

// joint keeps each slot in all five models, by one transaction. Its table and its collection have search indexes.
type joint struct {
	db    *sql.DB
	cells thriftCells
}

func newJoint(s *Session, _ string) lane {
	j := joint{s.openSQL(), newThriftCells(s, "joint").(thriftCells)}
	s.clients = append(s.clients, j.db)
	return j
}

// places are the tables, each with what names a slot's row: its key's column, and what comes before the slot there.
var places = []struct{ table, key, prefix, moreColumns, moreValues string }{
	{"joint.t", "id", "", ", words", ", 'every row'"},
	{"mongo_joint.c", "_id", "", ", words", ", 'every row'"},
	{"redis_5.strings", "`key`", "", "", ""},
	{"memcached.items", "`key`", "joint:", "", ""},
	{"hbase_default.thrift_joint", "row_key", "", ", family, qualifier", ", 'b', 'q'"},
}

func (j joint) create(ctx context.Context) error {
	for _, statement := range []string{
		`CREATE DATABASE joint`, `CREATE TABLE joint.t (id VARCHAR(9) PRIMARY KEY, value TEXT, words TEXT, FULLTEXT (words))`,
		`CREATE DATABASE mongo_joint`, `CREATE TABLE mongo_joint.c (_id VARCHAR(9) PRIMARY KEY, value TEXT, words TEXT, FULLTEXT (words))`,
	} {
		if _, err := j.db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return j.cells.create(ctx)
}

func (j joint) apply(ctx context.Context, c change) error {
	tx, err := j.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // it has ended, or the first error says why not
	for _, p := range places {
		statements := []string{fmt.Sprintf("DELETE FROM %s WHERE %s = '%s%d'", p.table, p.key, p.prefix, c.slot)}
		if !c.deletes() {
			statements = append(statements, fmt.Sprintf("INSERT INTO %s (%s, value%s) VALUES ('%s%d', '%s'%s)",
				p.table, p.key, p.moreColumns, p.prefix, c.slot, c.value, p.moreValues))
		}
		for _, statement := range statements {
			if _, err := tx.ExecContext(ctx, statement); err != nil {
				return fmt.Errorf("%.60s: %w", statement, err)
			}
		}
	}
	return tx.Commit()
}

func (j joint) read(ctx context.Context) (reading, error) {
	found := reading{views: map[string]contents{}}
	for _, p := range places {
		filters := []string{fmt.Sprintf("%s LIKE '%s%%'", p.key, p.prefix)}
		if strings.Contains(p.moreColumns, "words") {
			filters = append(filters, "MATCH (words) AGAINST ('row')")
		}
		for _, filter := range filters {
			view, query := contents{}, fmt.Sprintf("SELECT %s, value FROM %s WHERE %s", p.key, p.table, filter)
			err := eachRow(ctx, j.db, query, func(row []string) {
				var slot int
				_, _ = fmt.Sscanf(row[0], p.prefix+"%d", &slot) // any other row spoils slot 0
				view[slot] += row[1]
			})
			if found.views[query] = view; err != nil {
				return found, fmt.Errorf("%s: %w", query, err)
			}
		}
	}
	return found, nil
}
