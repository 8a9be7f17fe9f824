package table

import (
	"slices"

	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/usage"
)

// Usage returns where the engine's requests are recorded, which may be nil.
func (e *Engine) Usage() *usage.Recorder { return e.usage }

// noteReadyIndexes tells the statistics of the indexes that a keyspace's next definition makes readable.
func (e *Engine) noteReadyIndexes(next *schema.Keyspace) {
	old := e.Schema().Keyspaces[next.Name]
	if old == nil {
		return
	}
	for name, table := range next.Tables {
		was := old.Tables[name]
		if was == nil || was == table {
			continue
		}
		for _, index := range table.Indexes {
			if index.State == schema.Readable &&
				!slices.ContainsFunc(was.Indexes, func(x *schema.Index) bool { return x.Space == index.Space && x.State == schema.Readable }) {
				e.usage.Find(usage.ID(table.Rows)).IndexReady(uint64(index.Space))
			}
		}
	}
}
