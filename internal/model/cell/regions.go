package cell

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/steledb/stele/internal/kv"
)

// Region is the rows of a table that one shard holds. An empty Start or End is no bound.
type Region struct {
	Name       []byte
	ID         int64
	Start, End []byte
}

// Regions returns a table's part of each shard, in order.
func (e *Engine) Regions(t *Table) []Region {
	starts := kv.ShardStarts(e.store)
	regions := make([]Region, len(starts))
	for i, token := range starts {
		// A token is a row's first bytes filled out with zeros, so the least row that has it lacks them.
		start := bytes.TrimRight(binary.BigEndian.AppendUint64(nil, uint64(token)), "\x00")
		name := fmt.Appendf(nil, "%s,%s,%d.%016x%016x.", t.Name, start, t.Created, t.cells, token)
		if regions[i] = (Region{Name: name, ID: t.Created, Start: start}); i > 0 {
			regions[i-1].End = start
		}
	}
	return regions
}
