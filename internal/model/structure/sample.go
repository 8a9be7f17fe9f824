package structure

import (
	"context"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/usage"
)

// A value's size is measured from its first members, up to either of these.
const measuredMembers, measuredBytes = 2000, 4 << 20

// target is nil for a database that has no place.
func (e *Engine) target(p place) *usage.Target {
	if p.Space == 0 {
		return nil
	}
	return e.usage.Target(usage.ID(p.Space))
}

// UsageID is what a database's requests are recorded under. It is 0 if the database is not [Engine.Used].
func (e *Engine) UsageID(db int) usage.ID { return usage.ID(e.current.Load().Databases[db].Space) }

// sample counts each use of a key, as a write if the transaction changed the key.
func (t *Tx) sample() {
	if t.engine.usage == nil {
		return
	}
	for _, o := range t.objects {
		if o.view.dropped {
			continue
		}
		target := t.engine.target(o.view.place)
		for range o.uses {
			if bytes := len(o.key) + len(o.body) + o.staged/o.uses; !o.touched {
				target.Read(target.SampleRead(1), o.name())
			} else if w := target.SampleWrite(bytes); w > 0 {
				target.Write(w, o.name(), bytes)
			}
		}
	}
}

func (m *member) sample() {
	for _, ref := range m.touched {
		target := m.engine.target(m.databases[ref.db].place)
		if w := target.SampleWrite(0); w > 0 {
			target.Write(w, []byte(ref.name), 0)
		}
	}
}

// Size returns about how many bytes a key's name and value have, and how many records it read to tell.
func (k Key) Size() (bytes int64, records int) {
	name := int64(len(k.name()))
	switch {
	case k.kind == StringKind:
		return name + String(k).Len(), 1
	case !k.large && k.kind != StreamKind:
		return name + int64(len(k.body)), 1
	}
	add := func(size int) bool {
		bytes, records = bytes+int64(size), records+1
		return records < measuredMembers && bytes < measuredBytes
	}
	switch k.kind {
	case StreamKind:
		stream := k.Stream()
		stream.Range(StreamID{}, stream.tail.last, false)(func(e Entry) bool { return add(len(e.pack)) })
	case ListKind:
		k.parts(elementTag, k.body, nil, false)(func(_, element []byte) bool { return add(len(element)) })
	default:
		k.parts(memberTag, nil, nil, false)(func(key, value []byte) bool { return add(len(key) - positionBytes + len(value)) })
	}
	return name + int64(float64(bytes)/float64(max(records, 1))*float64(k.count)), 1 + records
}

// Survey is [Engine.Browse] for a caller that may wait long in a visit, and needs no more than sizes. It holds no
// lease or snapshot, so of a database that is flushed meanwhile it may show any part.
func (e *Engine) Survey(ctx context.Context, db int, visit func(Key) bool) error {
	t, release := e.detach(ctx, surveyed{e.store}, db)
	release()
	return t.browse(0, 1, visit)
}

// surveyed is the store, read with no snapshot for any value.
type surveyed struct{ kv.Reader }
