package mongobench

import (
	"io"

	"github.com/steledb/stele/bench/harness"
)

const (
	connections   = 16
	loadBatchSize = 100
)

// dataset is a collection that workloads share.
type dataset struct {
	collection string
	count      int
	// documents returns one connection's generator, which appends the ith document to be inserted.
	documents func() func(dst []byte, i int) []byte
	loaded    map[string]bool // by the address of the server
}

func (d *dataset) reset(addr string) error {
	_, err := run(addr, command("drop", d.collection), command("create", d.collection))
	return err
}

// loading is the workload that fills the collection from nothing.
func (d *dataset) loading() harness.Workload {
	return harness.Workload{
		Name: "load", Headline: true, Connections: connections, Finite: true, Prepare: d.reset,
		Connect: connecting(func(c *conn, number int) func() (int, error) {
			head := command("insert", d.collection, "ordered", true, "writeConcern", doc("w", 1, "j", false))
			next, appendDocument := number*loadBatchSize, d.documents()
			var m message
			var batch []byte
			return func() (int, error) {
				size := min(loadBatchSize, d.count-next)
				if size <= 0 {
					return 0, io.EOF
				}
				batch = batch[:0]
				for i := range size {
					batch = appendDocument(batch, next+i)
				}
				next += connections * loadBatchSize
				m = append(m[:0], head...).with("documents", batch)
				return size, c.write(m, size)
			}
		}),
	}
}

// ensure loads the collection on a server, the first time that it is asked.
func (d *dataset) ensure(addr string) error {
	if d.loaded[addr] {
		return nil
	}
	if d.loaded == nil {
		d.loaded = map[string]bool{}
	}
	d.loaded[addr] = true
	if err := d.reset(addr); err != nil {
		return err
	}
	_, err := harness.Drive(d.loading(), addr, 0)
	return err
}
