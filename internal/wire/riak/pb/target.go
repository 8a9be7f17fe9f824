package pb

import (
	"cmp"

	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/wire/riak"
)

// role is what a field means, for those that many requests have under different numbers.
type role uint8

const (
	own role = iota // the request's handler reads it
	typeField
	bucketField
	keyField
	rField
	prField
	wField
	dwField
	pwField
	rwField
	nField
	basicField
	notFoundField
	sloppyField
	confirmsField
	timeoutField
)

// layout has the roles of a request's fields, by number.
type layout []role

// target is what a request is about, and how it is to be done.
type target struct {
	object.ID
	quorums object.Quorums
	rw      object.Quorum
	timeout uint32
}

// next reads the fields that have a role, and stops at each that does not.
func (t *target) next(m *message, roles layout) bool {
	for m.next() {
		if int(m.number) >= len(roles) {
			return true
		}
		switch q := &t.quorums; roles[m.number] {
		case own:
			return true
		case typeField:
			t.Type = m.string()
		case bucketField:
			t.Name = m.string()
		case keyField:
			t.Key = m.string()
		case rField:
			q.R = m.quorum()
		case prField:
			q.PR = m.quorum()
		case wField:
			q.W = m.quorum()
		case dwField:
			q.DW = m.quorum()
		case pwField:
			q.PW = m.quorum()
		case rwField:
			t.rw = m.quorum()
		case nField:
			q.N = int(uint32(m.uint()))
		case basicField:
			q.BasicQuorum = m.choice()
		case notFoundField:
			q.NotFoundOK = m.choice()
		case sloppyField:
			q.Sloppy = m.choice()
		case confirmsField:
			if m.quorum().Asks() {
				m.fail(riak.Unsupported("node_confirms"))
			}
		case timeoutField:
			t.timeout = uint32(m.uint())
		}
	}
	return false
}

// admit reads what is left of a request, and checks that the caller may make it.
func (c *conn) admit(t *target, m *message, roles layout) error {
	for t.next(m, roles) {
	}
	if t.Type = cmp.Or(t.Type, object.DefaultType); m.err != nil {
		return m.err
	}
	for _, r := range roles {
		if r == bucketField && t.Name == "" {
			return riak.Invalid("Bucket cannot be zero-length")
		}
	}
	c.bucket = t.Bucket
	return riak.Permit(c.caller, c.level, t.Bucket)
}
