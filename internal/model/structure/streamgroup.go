package structure

// UnknownCount stands for a number of entries read, or a time, that is not known.
const UnknownCount = -1

// Group is a consumer group. A handle is stale once the group has been changed through another.
type Group struct {
	Name []byte

	s         *Stream
	number    uint64
	lastID    StreamID
	read      int64
	consumers int64
	pending   extent
}

// Consumer is a member of a group. Its times are in milliseconds since 1970.
type Consumer struct {
	Name []byte
	// SeenAt is when it last asked for entries, and ActiveAt when it last got one, or [UnknownCount].
	SeenAt, ActiveAt int64
	held             extent
}

// Pending counts the entries that the consumer has not acknowledged.
func (c *Consumer) Pending() int64 { return c.held.count }

func (g *Group) code(c *coder) {
	c.unsigned(&g.number)
	c.ids(&g.lastID)
	c.signed(&g.read, &g.consumers)
	g.pending.code(c)
}

func (c *Consumer) code(with *coder) {
	with.signed(&c.SeenAt, &c.ActiveAt)
	c.held.code(with)
}

func (s *Stream) groupKey(name []byte) []byte { return append(s.partKey(groupTag), name...) }

func (s *Stream) decodeGroup(name, record []byte) *Group {
	g, c := &Group{Name: s.tx.clone(name), s: s}, reader(record)
	g.code(&c)
	c.rest(s.tx)
	return g
}

// Group returns a group, or nil.
func (s *Stream) Group(name []byte) *Group {
	if s.groups > 0 {
		if record, found := s.getPart(s.groupKey(name)); found {
			return s.decodeGroup(name, record)
		}
	}
	return nil
}

// GroupCount counts the groups.
func (s *Stream) GroupCount() int64 { return s.groups }

// Groups returns the groups in the order of their names.
func (s *Stream) Groups() (groups []*Group) {
	if s.groups > 0 {
		for name, record := range s.parts(groupTag, nil, nil, false) {
			groups = append(groups, s.decodeGroup(name, record))
		}
	}
	return groups
}

// CreateGroup returns a new group that has read so many entries, up to an id, or nil if the name is taken.
func (s *Stream) CreateGroup(name []byte, lastID StreamID, read int64) *Group {
	if s.Create(); s.Group(name) != nil {
		return nil
	}
	s.groups++
	s.groupsEver++
	s.save()
	g := &Group{Name: s.tx.clone(name), s: s, number: s.groupsEver}
	g.Seek(lastID, read)
	return g
}

// Destroy deletes the group, at a cost that does not depend on its size, and wakes its readers.
func (g *Group) Destroy() {
	s := g.s
	s.deletePart(s.groupKey(g.Name))
	g.section(pendingTag).abandon()
	s.groups--
	s.save()
	s.tx.noteReady(s.object)
}

func (g *Group) save() {
	c := g.s.tx.writer()
	g.code(&c)
	g.s.setPart(g.s.groupKey(g.Name), c.bytes)
	g.s.rewrite()
}

func (g *Group) section(inner byte) section {
	return section{g.s.object, ownedTag, uint32(g.number), inner}
}

// LastID returns the id after which entries are new to the group.
func (g *Group) LastID() StreamID { return g.lastID }

// EntriesRead returns how many of the entries ever added are behind the group, or [UnknownCount].
func (g *Group) EntriesRead() int64 { return g.read }

// Seek moves the group to an id.
func (g *Group) Seek(lastID StreamID, read int64) {
	g.lastID, g.read = lastID, read
	g.save()
}

// Lag returns how many entries the group has yet to read, unless deletions have made that unknown.
func (g *Group) Lag() (lag int64, known bool) {
	s := g.s
	switch {
	case s.marks.Added == 0 || s.count == 0:
		return 0, true
	case g.lastID.Less(s.first) && s.marks.MaxDeletedID.Less(s.first):
		return s.count, true
	case g.read != UnknownCount && !s.deletedFrom(g.lastID):
		return s.marks.Added - g.read, true
	}
	read := s.addedUpTo(g.lastID)
	return s.marks.Added - read, read != UnknownCount
}

// deletedFrom reports whether an entry at or after an id has been deleted.
func (s *Stream) deletedFrom(id StreamID) bool {
	return s.marks.MaxDeletedID != StreamID{} && !s.marks.MaxDeletedID.Less(id)
}

// addedUpTo counts the entries ever added up to an id, where the marks of a stream that is not empty tell.
func (s *Stream) addedUpTo(id StreamID) int64 {
	switch {
	case id != StreamID{} && id.Less(s.marks.MaxDeletedID):
		return UnknownCount
	case id == s.marks.LastID:
		return s.marks.Added
	case s.first.Less(id) || s.deletedFrom(s.first):
		return UnknownCount
	case id == s.first:
		return s.marks.Added - s.count + 1
	}
	return s.marks.Added - s.count
}

// HasNew reports whether any entry is new to the group.
func (g *Group) HasNew() bool {
	for range g.s.After(g.lastID) {
		return true
	}
	return false
}

// ReadNew visits up to count entries that are new to the group, or all if it is 0, until visit says
// to stop. If track is set they become pending for the consumer, which it saves.
func (g *Group) ReadNew(c *Consumer, count int64, track bool, visit func(Entry) bool) {
	s := g.s
	var ids []StreamID
	for e := range s.After(g.lastID) {
		if g.read != UnknownCount && !g.lastID.Less(s.first) && !s.deletedFrom(g.lastID) {
			g.read++
		} else {
			g.read = s.addedUpTo(e.ID)
		}
		if g.lastID, ids = e.ID, append(ids, e.ID); !visit(e) || int64(len(ids)) == count {
			break
		}
	}
	if len(ids) == 0 {
		return
	}
	if track {
		for _, id := range ids {
			g.assign(c, Pending{ID: id, DeliveredAt: s.tx.Now(), Deliveries: 1})
		}
		c.ActiveAt = s.tx.Now()
		g.SaveConsumer(c)
	}
	g.save()
}

func (g *Group) consumerKey(name []byte) []byte { return append(g.section(consumerTag).key(), name...) }

func (g *Group) decodeConsumer(name, record []byte) *Consumer {
	c, from := &Consumer{Name: g.s.tx.clone(name)}, reader(record)
	c.code(&from)
	from.rest(g.s.tx)
	return c
}

// Consumer returns a consumer, or nil.
func (g *Group) Consumer(name []byte) *Consumer {
	if record, found := g.s.getPart(g.consumerKey(name)); found {
		return g.decodeConsumer(name, record)
	}
	return nil
}

// ConsumerCount counts the consumers.
func (g *Group) ConsumerCount() int64 { return g.consumers }

// Consumers returns the consumers in the order of their names.
func (g *Group) Consumers() (consumers []*Consumer) {
	start, end := g.section(consumerTag).appendPrefix(nil), g.section(consumerTag+1).appendPrefix(nil)
	for key, record := range g.s.parts(ownedTag, start, end, false) {
		consumers = append(consumers, g.decodeConsumer(key[sectionBytes:], record))
	}
	return consumers
}

// CreateConsumer adds a consumer whose name is not taken.
func (g *Group) CreateConsumer(name []byte) *Consumer {
	c := &Consumer{Name: g.s.tx.clone(name), SeenAt: g.s.tx.Now(), ActiveAt: UnknownCount}
	g.consumers++
	g.SaveConsumer(c)
	g.save()
	return c
}

// SaveConsumer keeps a change to a consumer's times.
func (g *Group) SaveConsumer(c *Consumer) {
	to := g.s.tx.writer()
	c.code(&to)
	g.s.setPart(g.consumerKey(c.Name), to.bytes)
	g.s.rewrite()
}

// DeleteConsumer also drops the consumer's pending entries.
func (g *Group) DeleteConsumer(c *Consumer) {
	for _, id := range g.heldIDs(c, StreamID{}, MaxStreamID, c.held.count) {
		g.s.deletePart(g.heldKey(c, id))
		g.forget(id)
	}
	g.s.deletePart(g.consumerKey(c.Name))
	g.consumers--
	g.save()
}
