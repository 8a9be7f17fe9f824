package hbasebench

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/steledb/stele/bench/harness"
)

const (
	connections = 16
	// A row has a key of 20 bytes, and five columns of 40.
	columnCount, valueBytes = 5, 40
	batchRows, scanRows     = 100, 50
	// loadedAt is the timestamp of the rows that are read, so that replies are known.
	loadedAt = 1_000_000
	// scatter is odd, so that multiplying by it maps numbers one to one.
	scatter = 0x9E3779B97F4A7C15
)

var columnNames = [columnCount]string{"f:c0", "f:c1", "f:c2", "f:c3", "f:c4"}

// noise is what values are cut from. A value depends only on its place, so any reply can be checked.
var noise = sync.OnceValue(func() []byte {
	text := make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(text) // it cannot fail
	return text
})

func valueOf(place uint64) []byte {
	text := noise()
	return text[place*scatter>>32%uint64(len(text)-valueBytes):][:valueBytes]
}

// key appends a string whose order is that of the numbers.
func (m message) key(id byte, prefix string, n uint64) message {
	var number [8]byte
	binary.BigEndian.PutUint64(number[:], n)
	return hex.AppendEncode(m.field(stringType, id).i32(len(prefix)+16).raw(prefix), number[:])
}

func (m message) mutations(id byte, row uint64) message {
	m = m.list(id, structType, columnCount)
	for i, name := range columnNames {
		m = m.text(2, name).bytes(3, valueOf(row*columnCount+uint64(i))).end()
	}
	return m
}

func (m message) cell(value []byte) message { return m.bytes(1, value).long(2, loadedAt).end() }

func (m message) columnMap(size int) message {
	return append(m.field(mapType, 2), stringType, structType).i32(size)
}

// rows appends a result of the loaded rows from first on.
func (m message) rows(first uint64, count int) message {
	m = m.list(0, structType, count)
	for row := first; row < first+uint64(count); row++ {
		m = m.key(1, "user", row).columnMap(columnCount)
		for i, name := range columnNames {
			m = m.i32(len(name)).raw(name).cell(valueOf(row*columnCount + uint64(i)))
		}
		m = m.end()
	}
	return m
}

// oncePerServer makes a preparation that lasts.
func oncePerServer(prepare func(*conn) error) func(addr string) error {
	done := map[string]bool{}
	return func(addr string) error {
		if done[addr] {
			return nil
		}
		done[addr] = true
		c, err := dial(addr)
		if err != nil {
			return err
		}
		return errors.Join(prepare(c), c.Close())
	}
}

func workload(name string, connections int, prepare func(string) error, step func(*conn) (int, error)) harness.Workload {
	return harness.Workload{
		Name: name, Headline: true, Connections: connections, Prepare: prepare,
		Connect: func(addr string, _ int) (harness.Client, error) {
			c, err := dial(addr)
			if err != nil {
				return harness.Client{}, err
			}
			return harness.Client{Step: func() (int, error) { return step(c) }, Close: c.Close}, nil
		},
	}
}

// load writes the rows and compacts them, so that HBase reads them from its files, as it mostly does.
func load(c *conn, rows int) error {
	err := c.createTable("users")
	for first := 0; first < rows && err == nil; first += batchRows {
		count := min(batchRows, rows-first)
		c.begin("mutateRowsTs")
		c.out = c.out.text(1, "users").list(2, structType, count)
		for row := uint64(first); row < uint64(first+count); row++ {
			c.out = c.out.key(1, "user", row).mutations(2, row).end()
		}
		c.out = c.out.long(3, loadedAt)
		err = c.call()
	}
	if err != nil {
		return err
	}
	c.begin("majorCompact")
	c.out = c.out.text(1, "users")
	return c.call()
}

// Core returns gets and scans at random among so many rows, and puts of new rows in a random order.
// Each operation is one row, apart from a scan.
func Core(rows int) (reads, writes []harness.Workload) {
	loaded := oncePerServer(func(c *conn) error { return load(c, rows) })
	created := oncePerServer(func(c *conn) error { return c.createTable("events") })
	var written atomic.Uint64
	reads = []harness.Workload{
		workload("get", connections, loaded, func(c *conn) (int, error) {
			row := rand.Uint64N(uint64(rows))
			c.begin("getRow")
			c.out, c.want = c.out.text(1, "users").key(2, "user", row), c.want.rows(row, 1)
			return 1, c.call()
		}),
		workload("scan", connections, loaded, func(c *conn) (int, error) { return 1, scan(c, rand.Uint64N(uint64(rows-scanRows))) }),
	}
	return reads, []harness.Workload{
		workload("put", connections, created, func(c *conn) (int, error) {
			row := written.Add(1)
			c.begin("mutateRow")
			c.out = c.out.text(1, "events").key(2, "user", row*scatter).mutations(3, row)
			return 1, c.call()
		}),
		workload("put-batch", connections/4, created, func(c *conn) (int, error) {
			c.begin("mutateRows")
			c.out = c.out.text(1, "events").list(2, structType, batchRows)
			for range batchRows {
				row := written.Add(1)
				c.out = c.out.key(1, "user", row*scatter).mutations(2, row).end()
			}
			return batchRows, c.call()
		}),
	}
}

// scan gives a stop row and the number of rows to fetch, so that HBase needs one call to its region server.
func scan(c *conn, first uint64) error {
	c.begin("scannerOpenWithScan")
	c.out = c.out.text(1, "users").field(structType, 2).key(1, "user", first).key(2, "user", first+scanRows).number(5, scanRows+1).end()
	id, err := c.openScanner()
	if err != nil {
		return err
	}
	c.begin("scannerGetList")
	c.out, c.want = c.out.number(1, id).number(2, scanRows), c.want.rows(first, scanRows)
	if err := c.call(); err != nil {
		return err
	}
	return c.closeScanner(id)
}
