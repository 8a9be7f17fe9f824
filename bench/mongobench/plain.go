package mongobench

import (
	"bytes"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/steledb/stele/bench/harness"
)

// Plain is the users' table as SQL would have it: a column for each field, and a row for each document.
type Plain struct {
	db    *sql.DB
	table string
	users *users
}

// NewPlain creates the table on Vitess, sharded by a hash of its key.
func NewPlain(db *sql.DB, table string, rows int) (*Plain, error) {
	p := &Plain{db, table, newUsers("users", rows)}
	columns := ""
	for field := range fieldCount {
		columns += fmt.Sprintf(", field%d VARBINARY(%d)", field, fieldBytes)
	}
	for _, statement := range []string{
		"CREATE TABLE " + table + " (id VARBINARY(32) PRIMARY KEY" + columns + ")",
		"ALTER VSCHEMA ON " + table + " ADD VINDEX bench_hash (id) USING xxhash",
	} {
		if _, err := db.Exec(statement); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *Plain) insert(first, count int) error {
	names, arguments := "id", make([]any, 0, count*(1+fieldCount))
	for field := range fieldCount {
		names += fmt.Sprint(",field", field)
	}
	for i := range count {
		arguments = append(arguments, p.id(first+i))
		for range fieldCount {
			arguments = append(arguments, p.value())
		}
	}
	row := ",(?" + strings.Repeat(",?", fieldCount) + ")"
	_, err := p.db.Exec("INSERT INTO "+p.table+" ("+names+") VALUES "+strings.Repeat(row, count)[1:], arguments...)
	return err
}

// Load fills the table.
func (p *Plain) Load() error {
	for first := 0; first < p.users.count; first += loadBatchSize {
		if err := p.insert(first, min(loadBatchSize, p.users.count-first)); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plain) id(number int) []byte {
	id := []byte(idHole)
	putID(id, number)
	return id
}

func (p *Plain) value() []byte {
	value := make([]byte, fieldBytes)
	p.users.putValue(value)
	return value
}

func (p *Plain) read() (int, error) {
	var row [1 + fieldCount][]byte
	var into [len(row)]any
	for i := range row {
		into[i] = &row[i]
	}
	id := p.id(p.users.pick())
	err := p.db.QueryRow("SELECT * FROM "+p.table+" WHERE id = ?", id).Scan(into[:]...)
	if err == nil && (!bytes.Equal(row[0], id) || len(row[fieldCount]) != fieldBytes) {
		err = fmt.Errorf("%s gives %q", id, row)
	}
	return 1, err
}

func (p *Plain) update() (int, error) {
	result, err := p.db.Exec(fmt.Sprintf("UPDATE %s SET field%d = ? WHERE id = ?", p.table, rand.IntN(fieldCount)), p.value(), p.id(p.users.pick()))
	if err != nil {
		return 0, err
	}
	if count, _ := result.RowsAffected(); count != 1 {
		return 0, fmt.Errorf("an update reached %d rows", count)
	}
	return 1, nil
}

// Workloads returns pairs that ask the same: of Stele through MongoDB's protocol, and of the table.
func (p *Plain) Workloads() (pairs [][2]harness.Workload) {
	u := p.users
	add := func(name string, stele func(*conn) func() (int, error), plain func() (int, error)) {
		w := harness.Workload{
			Name: name, Connections: connections, Prepare: u.ensure,
			Connect: connecting(func(c *conn, _ int) func() (int, error) { return stele(c) }),
		}
		pairs = append(pairs, [2]harness.Workload{w, {Name: name, Connections: connections, Connect: func(string, int) (harness.Client, error) {
			return harness.Client{Step: plain, Close: func() error { return nil }}, nil
		}}})
	}
	add("read", func(c *conn) func() (int, error) { return u.reader(c) }, p.read)
	add("half updates", func(c *conn) func() (int, error) { return halfAndHalf(u.reader(c), u.updater(c)) }, halfAndHalf(p.read, p.update))
	add("updates", func(c *conn) func() (int, error) { return u.updater(c) }, p.update)
	add("inserts", u.inserter, func() (int, error) { return 1, p.insert(u.unused(), 1) })
	return pairs
}
