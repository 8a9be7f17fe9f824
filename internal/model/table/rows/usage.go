package rows

import (
	"bytes"
	"encoding/binary"

	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/usage"
)

// sample is a mutation that was sampled, and counts once it is committed.
type sample struct {
	target    *usage.Target
	weight    usage.Weight
	partition []byte
	bytes     int
}

// sample decides on a mutation. Its table's views hear only that they have changed.
func (s *Store) sample(m *Mutation) sample {
	if s.usage == nil {
		return sample{}
	}
	size := lengths(m.Clustering) + cellBytes(m.Cells)
	for i := range m.Ops {
		size += len(m.Ops[i].Key) + len(m.Ops[i].Value)
	}
	for _, view := range m.Table.Views {
		s.usage.Target(usage.ID(view.Rows)).SampleWrite(size)
	}
	t := s.usage.Target(usage.ID(m.Table.Rows))
	return sample{t, t.SampleWrite(size), m.Partition, size}
}

func (s sample) record() { s.target.Write(s.weight, s.partition, s.bytes) }

func (h *Share) sample(mutations []Mutation) {
	for i := range mutations {
		if s := h.store.sample(&mutations[i]); s.weight > 0 {
			s.partition = bytes.Clone(s.partition)
			h.samples = append(h.samples, s)
		}
	}
}

func lengths(values [][]byte) (sum int) {
	for _, value := range values {
		sum += len(value)
	}
	return sum
}

func cellBytes(cells []Cell) (sum int) {
	for i := range cells {
		sum += len(cells[i].Path) + len(cells[i].Value)
	}
	return sum
}

// PartitionValues returns the values in a serialized partition key, or as many as are whole in the start of one.
func PartitionValues(table *schema.Table, partition []byte) [][]byte {
	if len(table.PartitionKey) > 1 {
		whole := 0
		for len(partition) >= whole+2 && len(partition) >= whole+3+int(binary.BigEndian.Uint16(partition[whole:])) {
			whole += 3 + int(binary.BigEndian.Uint16(partition[whole:]))
		}
		partition = partition[:whole]
	}
	return appendPartitionValues(nil, table, partition)
}

// Bytes returns the size of the row's values. A partition's first row answers for its key and its static cells too.
func (r *Row) Bytes() int {
	size := lengths(r.Clustering) + cellBytes(r.cells)
	if r.First {
		size += lengths(r.PartitionKey) + cellBytes(r.static)
	}
	return size
}

// Lasting reports whether some part of the row has no TTL, and gives the latest timestamp among its cells.
func (r *Row) Lasting() (lasting bool, written int64) {
	for i := range r.cells {
		lasting, written = lasting || r.cells[i].State == record.Lasting, max(written, r.cells[i].Timestamp)
	}
	return lasting, written
}
