package structure

import (
	"bytes"
	"iter"
)

const (
	// maxSlack is how many ids may leave a list before its lower bound is moved up to the first that is left.
	maxSlack = 64
	// pendingPage is how many pending entries one scan reads.
	pendingPage = 128
)

// extent bounds a list of ids, so that a scan of it does not wade through those that left long ago.
type extent struct {
	count     int64
	low, high StreamID
	slack     int64
}

func (x *extent) code(c *coder) {
	c.signed(&x.count, &x.slack)
	c.ids(&x.low, &x.high)
}

func (x *extent) add(id StreamID) {
	if x.count == 0 || id.Less(x.low) {
		x.low = id
	}
	if x.count == 0 || x.high.Less(id) {
		x.high = id
	}
	x.count++
}

// remove accounts for an id whose part has been deleted from a list.
func (x *extent) remove(list section, prefix []byte) {
	x.count--
	if x.slack++; x.count == 0 {
		*x = extent{}
	} else if x.slack >= maxSlack {
		x.scan(list, prefix, x.low, x.high, false, func(id StreamID, _ []byte) bool {
			x.low, x.slack = id, 0
			return false
		})
	}
}

func (x *extent) scan(list section, prefix []byte, first, last StreamID, reverse bool, visit func(StreamID, []byte) bool) {
	if first.Less(x.low) {
		first = x.low
	}
	if x.high.Less(last) {
		last = x.high
	}
	if x.count > 0 {
		list.scan(prefix, first, last, reverse, visit)
	}
}

// Pending is an entry that was delivered and has not been acknowledged. The stream may no longer have it.
type Pending struct {
	ID          StreamID
	Consumer    []byte
	DeliveredAt int64
	Deliveries  int64
}

func (g *Group) pendingKey(id StreamID) []byte { return id.appendKey(g.section(pendingTag).key()) }

// heldPrefix starts the keys of a consumer's own list.
func (g *Group) heldPrefix(c *Consumer) []byte { return g.s.tx.splice(nil, 0, 0, c.Name) }

func (g *Group) heldKey(c *Consumer, id StreamID) []byte {
	return id.appendKey(append(g.section(heldTag).key(), g.heldPrefix(c)...))
}

func (g *Group) decodePending(id StreamID, record []byte) Pending {
	p, c := Pending{ID: id}, reader(record)
	c.signed(&p.DeliveredAt, &p.Deliveries)
	p.Consumer = c.rest(g.s.tx)
	return p
}

// PendingCount counts the pending entries.
func (g *Group) PendingCount() int64 { return g.pending.count }

// FindPending returns a pending entry.
func (g *Group) FindPending(id StreamID) (Pending, bool) {
	if g.pending.count == 0 || id.Less(g.pending.low) || g.pending.high.Less(id) {
		return Pending{}, false
	}
	record, found := g.s.getPart(g.pendingKey(id))
	if !found {
		return Pending{}, false
	}
	return g.decodePending(id, record), true
}

// PendingEnds returns the lowest and highest ids that are pending.
func (g *Group) PendingEnds() (low, high StreamID) {
	end := func(reverse bool) (found StreamID) {
		g.pending.scan(g.section(pendingTag), nil, StreamID{}, MaxStreamID, reverse, func(id StreamID, _ []byte) bool {
			found = id
			return false
		})
		return found
	}
	return end(false), end(true)
}

func (g *Group) heldIDs(c *Consumer, first, last StreamID, most int64) (ids []StreamID) {
	c.held.scan(g.section(heldTag), g.heldPrefix(c), first, last, false, func(id StreamID, _ []byte) bool {
		ids = append(ids, id)
		return int64(len(ids)) < most
	})
	return ids
}

// PendingRange yields the pending entries from first to last of one consumer, or of all if it is nil.
// It reads them a page at a time, so the caller may use the stream, and change the entry that it is given.
func (g *Group) PendingRange(c *Consumer, first, last StreamID) iter.Seq[Pending] {
	return func(yield func(Pending) bool) {
		for from, size, more := first, pendingPage/8, true; more; size = min(2*size, pendingPage) {
			page := g.pendingPage(c, from, last, size)
			for _, p := range page {
				if !yield(p) {
					return
				}
			}
			if more = len(page) == size; more {
				from, more = page[size-1].ID.Next()
			}
		}
	}
}

func (g *Group) pendingPage(c *Consumer, first, last StreamID, size int) (page []Pending) {
	if c != nil {
		for _, id := range g.heldIDs(c, first, last, int64(size)) {
			page = append(page, g.decodePending(id, g.s.mustGetPart(g.pendingKey(id))))
		}
		return page
	}
	g.pending.scan(g.section(pendingTag), nil, first, last, false, func(id StreamID, record []byte) bool {
		page = append(page, g.decodePending(id, bytes.Clone(record)))
		return len(page) < size
	})
	return page
}

// Assign makes an entry pending for a consumer, whoever had it, and saves the consumer.
// It ignores the name in p.
func (g *Group) Assign(c *Consumer, p Pending) {
	g.assign(c, p)
	g.SaveConsumer(c)
	g.save()
}

func (g *Group) assign(c *Consumer, p Pending) {
	old, found := g.FindPending(p.ID)
	if !found {
		g.pending.add(p.ID)
	}
	if !found || !bytes.Equal(old.Consumer, c.Name) {
		if found {
			g.takeFromOwner(old)
		}
		g.s.setPart(g.heldKey(c, p.ID), nil)
		c.held.add(p.ID)
	}
	record := g.s.tx.writer()
	record.signed(&p.DeliveredAt, &p.Deliveries)
	g.s.setPart(g.pendingKey(p.ID), append(record.bytes, c.Name...))
}

func (g *Group) takeFromOwner(p Pending) {
	owner := g.Consumer(p.Consumer)
	if owner == nil {
		g.s.tx.Fail(ErrDamaged)
		return
	}
	g.s.deletePart(g.heldKey(owner, p.ID))
	owner.held.remove(g.section(heldTag), g.heldPrefix(owner))
	g.SaveConsumer(owner)
}

func (g *Group) forget(id StreamID) {
	g.s.deletePart(g.pendingKey(id))
	g.pending.remove(g.section(pendingTag), nil)
}

// Acknowledge reports whether the entry was pending. If so, handles of its consumer are stale.
func (g *Group) Acknowledge(id StreamID) bool {
	p, found := g.FindPending(id)
	if found {
		g.takeFromOwner(p)
		g.forget(id)
		g.save()
	}
	return found
}
