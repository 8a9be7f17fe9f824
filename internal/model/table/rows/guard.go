package rows

import (
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
)

// maxClockSkew is how far ahead of this node's clock a timestamp may be for a conditional write to
// take a later one. Beyond it, the timestamp was a client's choice, and wins as it does in Cassandra.
const maxClockSkew = 5 * time.Second

// Guard reads for the condition of a [Write].
type Guard struct{ w *writer }

func (w *writer) decide() (bool, error) {
	w.serial = w.clock.UnixMicro()
	return w.write.If(&Guard{w})
}

// follow puts a conditional write after a timestamp that it has seen.
func (w *writer) follow(timestamp int64) {
	if timestamp >= w.serial && timestamp < w.clock.Add(maxClockSkew).UnixMicro() {
		w.serial = timestamp + 2 // collections and ranges are cleared a microsecond before they are set
	}
}

// followLoaded puts a conditional write after all that is in the rows that it writes.
func (w *writer) followLoaded() error {
	for i := range w.rows {
		r := &w.rows[i]
		if _, err := w.followRow(&w.partitions[r.partition], r, &w.old); err != nil {
			return err
		}
	}
	for i := range w.partitions {
		w.follow(w.partitions[i].stored.Deleted)
		w.partitions[i].sought = false
	}
	return nil
}

// followRow decodes a row, and returns the timestamp up to which it is deleted.
func (w *writer) followRow(p *partitionState, r *rowState, row *record.Row) (covered int64, err error) {
	if covered, err = w.covering(p, r.targets[0].suffix()); err != nil {
		return 0, err
	}
	w.follow(covered)
	err = r.decode(row)
	for i := range row.Cells {
		w.follow(row.Cells[i].Timestamp)
	}
	return covered, err
}

// Row returns a row with its partition's static cells. If clustering is nil in a table that has
// clustering columns, or the row is not live, it returns what [Row.StaticOnly] describes, or nil
// if no static cell is live either. The row lasts until the write returns.
func (g *Guard) Row(table *schema.Table, partition []byte, clustering [][]byte) (*Row, error) {
	w := g.w
	p := partitionState{table: table, token: tokenOf(partition), prefix: appendPrefix(nil, partition)}
	w.keys = append(w.keys[:0], w.tombstoneKey(&p, headerKind))
	add := func(suffix []byte) {
		w.keys = append(w.keys, kv.Key{Space: table.Rows, Token: p.token, Bytes: w.arena.join(p.prefix, suffix...)})
	}
	if len(table.Static) > 0 {
		add(staticSuffix)
	}
	row := &Row{Partition: partition, Token: murmurToken(p.token), First: true, suffix: staticSuffix}
	if len(clustering) == len(table.Clustering) {
		row.suffix = appendSuffix(nil, table, clustering)
		add(row.suffix)
	}
	if err := w.fetch(); err != nil {
		return nil, err
	}
	if err := p.reset(w.items[0]); err != nil {
		return nil, err
	}
	for i := 1; i < len(w.keys); i++ {
		var stored record.Row
		t := target{table: table, key: w.keys[i], prefixLen: len(p.prefix)}
		covered, err := w.followRow(&p, &rowState{targets: []target{t}, live: w.items[i]}, &stored)
		if err != nil {
			return nil, err
		}
		if cells := liveCells(table, stored.Cells, covered, w.write.Now); t.suffix()[0] == staticKind {
			row.static = cells
		} else if len(cells) > 0 && !w.values.with(table, p.prefix, t.suffix(), &stored, cells).isOutdated(w.write.Now) {
			row.cells, row.Clustering = cells, clustering
		}
	}
	if row.StaticOnly = len(row.cells) == 0; row.StaticOnly && len(row.static) == 0 {
		return nil, nil
	}
	row.PartitionKey = appendPartitionValues(nil, table, partition)
	return row, nil
}
