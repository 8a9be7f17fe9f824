package structure

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/steledb/stele/internal/keyenc"
)

// faultOf says what is wrong with a value, or nothing.
func (a *auditor) faultOf(r *root) (fault string) {
	defer func() {
		if recover() != nil { // the decoders trust what they read
			fault = "has a record that cannot be read"
		}
	}()
	v := valueAudit{auditor: a, root: r}
	switch {
	case !r.large:
		v.checkSmall()
	case r.kind == StringKind:
		v.parts([]byte{pageTag}, func(number, page []byte) {
			v.require(len(page) <= pageBytes && int64(binary.BigEndian.Uint32(number))*pageBytes < r.count, "has a page past its end")
		})
	case r.kind == ListKind:
		next := keyenc.Int64(r.body)
		v.count("elements", r.count, []byte{elementTag}, func(number, _ []byte) {
			v.require(keyenc.Int64(number) == next, "lacks an element")
			next++
		})
	case r.kind == StreamKind:
		v.checkStream()
	default:
		v.checkMembers()
	}
	return v.found
}

// valueAudit keeps the first fault of a value.
type valueAudit struct {
	*auditor
	root  *root
	found string
}

func (v *valueAudit) require(holds bool, fault string) {
	if !holds && v.found == "" {
		v.found = fault
	}
}

func (v *valueAudit) parts(prefix []byte, visit func(key, value []byte)) {
	v.each(append(v.root.id.appendPrefix(nil), prefix...), visit)
}

func (v *valueAudit) hasPart(key ...[]byte) bool {
	return v.get(v.root.id.appendPrefix(nil), slices.Concat(key...)).Exists()
}

// count visits the parts with a prefix, of which there must be so many.
func (v *valueAudit) count(what string, want int64, prefix []byte, visit func(key, value []byte)) {
	var n int64
	v.parts(prefix, func(key, value []byte) {
		if n++; visit != nil {
			visit(key, value)
		}
	})
	if n != want {
		v.require(false, fmt.Sprintf("has %d %s, and counts %d", n, what, want))
	}
}

func (v *valueAudit) checkSmall() {
	if r := v.root; r.kind != StringKind {
		items, each := unpackAll(nil, r.body), int64(1)
		if r.kind == HashKind {
			each = 2
		}
		v.require(r.kind != StreamKind && r.count > 0 && int64(len(items)) == each*r.count, "has another number of members than it counts")
		v.require(r.kind != SortedSetKind || slices.IsSortedFunc(items, bytes.Compare), "is out of order")
	}
}

func (v *valueAudit) checkMembers() {
	r, expiring := v.root, int64(0)
	v.count("members", r.count, []byte{memberTag}, func(key, value []byte) {
		member := key[positionBytes:]
		v.require(binary.BigEndian.Uint64(key) == positionOf(member), "has a member at another's position")
		if r.kind == SortedSetKind {
			v.require(v.hasPart([]byte{entryTag}, value, member), "has a member that its order lacks")
		} else if r.kind == HashKind && decodeField(value).ExpireAt != 0 {
			at := decodeField(value).ExpireAt
			expiring++
			v.require(r.fieldsDue != 0 && r.fieldsDue <= at && v.hasPart(keyenc.AppendInt64([]byte{fieldDueTag}, at), member), "has a field that will not expire")
		}
	})
	if v.count("expiring fields", expiring, []byte{fieldDueTag}, nil); r.kind != SortedSetKind {
		return
	}
	runs := v.appendRuns(nil, r.body, nil)
	v.count("entries in its order", r.count, []byte{entryTag}, func(entry, _ []byte) {
		for len(runs) > 1 && bytes.Compare(runs[1].low, entry) <= 0 {
			v.require(runs[0].count == 0, "has wrong ranks")
			runs = runs[1:]
		}
		runs[0].count--
	})
	v.require(!slices.ContainsFunc(runs, func(left run) bool { return left.count != 0 }), "has wrong ranks")
}

// appendRuns appends the runs under a node that starts at low.
func (v *valueAudit) appendRuns(runs []run, node, low []byte) []run {
	for i, slot := range unpackAll(nil, node[1:]) {
		if i > 0 {
			low = slotCut(node, slot)
		}
		if node[0] == 0 {
			runs = append(runs, run{low: low, count: slotCount(slot)})
			continue
		}
		child := v.get(v.root.id.appendPrefix(nil), []byte{nodeTag}, slotChild(slot)).Value
		sound := len(child) > 0 && child[0] == node[0]-1 && sumSlots(unpackAll(nil, child[1:])) == slotCount(slot)
		if v.require(sound, "has wrong ranks"); sound {
			runs = v.appendRuns(runs, child, low)
		}
	}
	return runs
}

func (v *valueAudit) checkStream() {
	read := func(record []byte, code func(*coder)) []byte {
		c := reader(record)
		code(&c)
		v.require(!c.damaged, "has a record that cannot be read")
		return c.bytes
	}
	prefix := func(tag byte, number uint64, inner byte) []byte {
		return section{number: uint32(number), inner: inner}.appendPrefix([]byte{tag})
	}
	var head streamHead
	read(v.root.body, head.code)
	v.count("entries", v.root.count, prefix(generationTag, head.generation, streamEntryTag), func(key, _ []byte) {
		id := streamIDOf(key)
		v.require(!id.Less(head.first) && !head.marks.LastID.Less(id), "has an entry outside its ids")
	})
	v.count("groups", head.groups, []byte{groupTag}, func(_, record []byte) {
		var g Group
		read(record, g.code)
		var held int64
		v.count("consumers in a group", g.consumers, prefix(ownedTag, g.number, consumerTag), func(_, record []byte) {
			var c Consumer
			read(record, c.code)
			held += c.held.count
		})
		v.require(held == g.pending.count, "has a group whose consumers hold other entries than are pending")
		v.count("entries held in a group", held, prefix(ownedTag, g.number, heldTag), nil)
		v.count("entries pending in a group", held, prefix(ownedTag, g.number, pendingTag), func(id, record []byte) {
			var p Pending
			name := read(record, func(c *coder) { c.signed(&p.DeliveredAt, &p.Deliveries) })
			v.require(v.hasPart(prefix(ownedTag, g.number, heldTag), binary.AppendUvarint(nil, uint64(len(name))), name, id), "has a pending entry that its consumer lacks")
		})
	})
}
