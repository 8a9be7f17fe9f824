package cqlbench

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/steledb/stele/bench/harness"
)

const (
	// A user has the shape of cassandra-stress's default row.
	fieldCount, fieldBytes = 5, 34
	eventBytes             = 100
	eventsPerSource        = 100
	sliceRows              = 20
	zipfDraws              = 1 << 21

	createKeyspace = `CREATE KEYSPACE IF NOT EXISTS bench WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}`
	createUsers    = `CREATE TABLE IF NOT EXISTS bench.users (id bigint PRIMARY KEY, c0 text, c1 text, c2 text, c3 text, c4 text)`
	insertUser     = `INSERT INTO bench.users (id, c0, c1, c2, c3, c4) VALUES (?, ?, ?, ?, ?, ?)`
	selectUser     = `SELECT id, c0, c1, c2, c3, c4 FROM bench.users WHERE id = ?`
	createEvents   = `CREATE TABLE IF NOT EXISTS bench.%s (source bigint, at bigint, body text, PRIMARY KEY (source, at))
		WITH CLUSTERING ORDER BY (at DESC)`
	insertEvent = `INSERT INTO bench.%s (source, at, body) VALUES (?, ?, ?)`
)

// noise is what values are cut from. A value depends only on its key, so any reply can be checked.
var noise = sync.OnceValue(func() []byte {
	random, text := rand.New(rand.NewPCG(1, 1)), make([]byte, 16<<20)
	for i := range text {
		text[i] = byte(' ' + random.IntN(95))
	}
	return text
})

func appendText(b []byte, key, size int) []byte {
	const scatter = 0x9E3779B1
	text := noise()
	return appendValue(b, text[uint64(key)*scatter%uint64(len(text)-size):][:size])
}

func appendUser(b []byte, id int) []byte {
	b = appendNumber(b, id)
	for field := range fieldCount {
		b = appendText(b, id*fieldCount+field, fieldBytes)
	}
	return b
}

func appendEvent(b []byte, source, at, size int) []byte {
	return appendText(appendNumber(b, at), source*eventsPerSource+at, size)
}

// operation is a prepared statement, run for one key after another.
type operation struct {
	text string
	// next returns a key, or one below 0 at the end.
	next   func() int
	values func(b []byte, key int) []byte
	// rows appends what a read must return. It is nil for a write.
	rows func(b []byte, key int) []byte
}

// shape is how many connections there are, and how many requests each sends before it reads replies.
type shape struct {
	suffix                string
	connections, inFlight int
}

var (
	single    = shape{"", 16, 1}
	pipelined = shape{"-pipelined", 4, 32}
)

func (o operation) connect(addr string, inFlight int) (harness.Client, error) {
	c, err := dial(addr)
	if err != nil {
		return harness.Client{}, err
	}
	p, err := c.prepare(o.text)
	if err != nil {
		return harness.Client{}, errors.Join(err, c.Close())
	}
	var keys []int
	var want []byte
	check := func(stream int, body []byte) error {
		if o.rows == nil {
			return checkVoid(body)
		}
		_, data, _, err := page(body)
		if want = o.rows(want[:0], keys[stream]); err == nil && !bytes.Equal(data, want) {
			err = fmt.Errorf("the reply for key %d is wrong: %q", keys[stream], data)
		}
		return err
	}
	return harness.Client{Close: c.Close, Step: func() (int, error) {
		for keys = keys[:0]; len(keys) < inFlight; {
			key := o.next()
			if key < 0 {
				break
			}
			keys = append(keys, key)
			c.execute(p, nil, func(b []byte) []byte { return o.values(b, key) })
		}
		if len(keys) == 0 {
			return 0, io.EOF
		}
		return len(keys), c.exchange(check)
	}}, nil
}

func (o operation) workload(name string, s shape, prepare func(addr string) error) harness.Workload {
	return harness.Workload{
		Name: name + s.suffix, Headline: true, Connections: s.connections, Pipelined: s.inFlight > 1, Prepare: prepare,
		Connect: func(addr string, _ int) (harness.Client, error) { return o.connect(addr, s.inFlight) },
	}
}

// forEach runs a write for each key below count.
func (o operation) forEach(addr string, count int) error {
	var taken atomic.Int64
	o.next = func() int {
		if key := int(taken.Add(1)) - 1; key < count {
			return key
		}
		return -1
	}
	w := o.workload("", pipelined, nil)
	w.Finite = true
	_, err := harness.Drive(w, addr, 0)
	return err
}

// table returns a function that creates and fills a table, once on each server.
func table(create string, write operation, count int) func(addr string) error {
	done := map[string]bool{}
	return func(addr string) error {
		if done[addr] {
			return nil
		}
		done[addr] = true
		if err := using(addr, func(c *conn) error { return c.run(createKeyspace, create) }); err != nil {
			return err
		}
		return write.forEach(addr, count)
	}
}

// eventWriter writes to each of some sources in turn, with ever later times.
func eventWriter(table string, sources, size int) operation {
	return operation{text: fmt.Sprintf(insertEvent, table), values: func(b []byte, key int) []byte {
		return appendEvent(appendNumber(b, key%sources), key%sources, key/sources, size)
	}}
}

func appendNewest(b []byte, source, newest, count, size int) []byte {
	for at := newest; at > newest-count; at-- {
		b = appendEvent(b, source, at, size)
	}
	return b
}

// Core returns the workloads for tables of that many rows: the writes, whose speed depends on
// durability, and the reads.
func Core(rows int) (writes, reads []harness.Workload) {
	sources := rows / eventsPerSource
	popular := func(n int) func() int {
		draws := harness.Zipf(rand.New(rand.NewPCG(1, 1)), n, zipfDraws)
		return func() int { return int(draws[rand.IntN(len(draws))]) }
	}

	var inserted atomic.Int64
	insert := eventWriter("log", sources, eventBytes)
	insert.next = func() int { return int(inserted.Add(1)) }
	update := operation{text: insertUser, next: popular(rows), values: appendUser}
	read := operation{text: selectUser, next: update.next, values: appendNumber, rows: appendUser}
	source := popular(sources)
	slice := operation{
		text:   fmt.Sprint("SELECT at, body FROM bench.events WHERE source = ? AND at <= ? LIMIT ", sliceRows),
		next:   func() int { return source() + sources*(sliceRows+rand.IntN(eventsPerSource-sliceRows)) },
		values: func(b []byte, key int) []byte { return appendNumber(appendNumber(b, key%sources), key/sources) },
		rows: func(b []byte, key int) []byte {
			return appendNewest(b, key%sources, key/sources, sliceRows, eventBytes)
		},
	}

	log, users := table(fmt.Sprintf(createEvents, "log"), insert, 0), table(createUsers, update, rows)
	events := table(fmt.Sprintf(createEvents, "events"), eventWriter("events", sources, eventBytes), sources*eventsPerSource)
	for _, s := range []shape{single, pipelined} {
		writes = append(writes, insert.workload("insert", s, log), update.workload("update", s, users))
		reads = append(reads, read.workload("read", s, users), slice.workload("slice", s, events))
	}
	return writes, reads
}
