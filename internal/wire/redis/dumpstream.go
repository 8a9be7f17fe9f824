package redis

import (
	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/rdb"
)

func (d *dumper) stream(tx *structure.Tx, name []byte) rdb.Value {
	s, _ := tx.Stream(name)
	marks := s.Marks()
	value := &rdb.Stream{LastID: rdb.ID(marks.LastID), MaxDeletedID: rdb.ID(marks.MaxDeletedID), EntriesAdded: uint64(marks.Added)}
	for entry := range s.Range(structure.StreamID{}, structure.MaxStreamID, false) {
		fields := entry.AppendFields(nil)
		for i, field := range fields {
			fields[i] = d.keep(field)
		}
		if value.Entries = append(value.Entries, rdb.Entry{ID: rdb.ID(entry.ID), Fields: fields}); d.full() {
			break
		}
	}
	for _, g := range s.Groups() {
		value.Groups = append(value.Groups, d.group(g))
	}
	return value
}

func (d *dumper) group(g *structure.Group) rdb.Group {
	const pendingBytes = 64
	value, places := rdb.Group{Name: g.Name, LastID: rdb.ID(g.LastID()), EntriesRead: g.EntriesRead()}, map[string]int{}
	for i, c := range g.Consumers() {
		places[string(c.Name)] = i
		value.Consumers = append(value.Consumers, rdb.Consumer{Name: d.keep(c.Name), SeenAt: c.SeenAt, ActiveAt: c.ActiveAt})
	}
	for p := range g.PendingRange(nil, structure.StreamID{}, structure.MaxStreamID) {
		// Another node may have added the consumer since they were listed. The commit then fails.
		place, known := places[string(p.Consumer)]
		if d.bytes += pendingBytes; d.full() || !known {
			break
		}
		value.Pending = append(value.Pending,
			rdb.Pending{ID: rdb.ID(p.ID), Consumer: place, DeliveredAt: p.DeliveredAt, Deliveries: uint64(p.Deliveries)})
	}
	return value
}

func restoreStream(tx *structure.Tx, name []byte, value *rdb.Stream) {
	s, _ := tx.Stream(name)
	s.Create()
	for _, entry := range value.Entries {
		s.Add(structure.StreamID(entry.ID), entry.Fields, structure.DefaultBlockEntries)
	}
	s.SetMarks(structure.StreamMarks{
		LastID: structure.StreamID(value.LastID), MaxDeletedID: structure.StreamID(value.MaxDeletedID), Added: int64(value.EntriesAdded),
	})
	for _, group := range value.Groups {
		restoreGroup(s.CreateGroup(group.Name, structure.StreamID(group.LastID), group.EntriesRead), group)
	}
}

func restoreGroup(g *structure.Group, value rdb.Group) {
	consumers := map[int]*structure.Consumer{}
	for i, saved := range value.Consumers {
		c := g.CreateConsumer(saved.Name)
		c.SeenAt, c.ActiveAt, consumers[i] = saved.SeenAt, saved.ActiveAt, c
		if g.SaveConsumer(c); len(saved.Name) == 0 {
			consumers[rdb.Released] = c
		}
	}
	for _, p := range value.Pending {
		// The model has no entries without an owner. They go to the consumer with no name, as XPENDING shows them.
		if consumers[p.Consumer] == nil {
			consumers[rdb.Released] = g.CreateConsumer([]byte{})
		}
		g.Assign(consumers[p.Consumer],
			structure.Pending{ID: structure.StreamID(p.ID), DeliveredAt: p.DeliveredAt, Deliveries: int64(p.Deliveries)})
	}
}
