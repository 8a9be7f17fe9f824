package pb

import (
	"cmp"
	"slices"

	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/wire/riak"
)

var getLayout = layout{
	1: bucketField, 2: keyField, 3: rField, 4: prField, 5: basicField, 6: notFoundField, 10: timeoutField, 11: sloppyField,
	12: nField, 13: typeField, 14: confirmsField,
}

func (c *conn) get(m *message) error {
	var t target
	var known object.Clock
	var head, deletedClock bool
	for t.next(m, getLayout) {
		switch m.number {
		case 7:
			known = m.context()
		case 8:
			head = m.bool()
		case 9:
			deletedClock = m.bool()
		}
	}
	if err := c.admit(&t, m, getLayout); err != nil {
		return err
	}
	ctx, cancel := riak.Within(c.ctx, t.timeout)
	defer cancel()
	o, err := object.Fetch(ctx, c.Service, t.ID, t.quorums)
	if err != nil {
		return err
	}
	switch c.begin(codeGet + 1); {
	case len(o.Siblings) > 0 && slices.Equal(known, o.Clock):
		c.out = appendBool(c.out, 3, true)
	case len(o.Siblings) > 0 || deletedClock && len(o.Clock) > 0:
		c.out = appendObject(c.out, o, head)
	}
	return c.end()
}

func appendObject(dst []byte, o object.Object, head bool) []byte {
	for i := range o.Siblings {
		s := &o.Siblings[i]
		if head {
			s.Value = nil
		}
		var content, vtag field
		dst, content = openField(dst, 1, len(s.Value)+48)
		dst = appendText(appendText(appendText(appendBytes(dst, 1, s.Value), 2, s.Type), 3, s.Charset), 4, s.Encoding)
		dst, vtag = openField(dst, 5, 0)
		dst = vtag.close(s.AppendVTag(dst))
		for _, l := range s.Links {
			dst = appendStrings(dst, 6, l.Bucket, l.Key, l.Tag)
		}
		dst = appendUint(appendUint(dst, 7, uint64(s.Modified.Unix())), 8, uint64(s.Modified.Nanosecond()/1000))
		for _, p := range s.Meta {
			dst = appendStrings(dst, 9, p.Name, p.Value)
		}
		for _, p := range s.Indexes {
			dst = appendStrings(dst, 10, p.Name, p.Value)
		}
		if s.Deleted {
			dst = appendBool(dst, 11, true)
		}
		dst = content.close(dst)
	}
	return appendContext(dst, 2, o.Clock)
}

func readContent(m message, write *object.Write) error {
	for c := &write.Content; m.next(); {
		switch m.number {
		case 1:
			c.Value = m.bytes()
		case 2:
			c.Type = m.string()
		case 3:
			c.Charset = m.string()
		case 4:
			c.Encoding = m.string()
		case 6:
			link := m.strings()
			c.Links = append(c.Links, object.Link{Bucket: link[0], Key: link[1], Tag: link[2]})
		case 9:
			pair := m.strings()
			c.Meta = append(c.Meta, object.Pair{Name: pair[0], Value: pair[1]})
		case 10:
			pair := m.strings()
			c.Indexes = append(c.Indexes, object.Pair{Name: pair[0], Value: pair[1]})
		case 11: // a client that resolves siblings may choose the tombstone, and put it back
			write.Delete = m.bool()
		}
		if len(c.Links)+len(c.Meta)+len(c.Indexes) > riak.MaxElements {
			return riak.Invalid("an object has at most %d links, index entries and pairs of metadata", riak.MaxElements)
		}
	}
	return m.err
}

var putLayout = layout{
	1: bucketField, 5: wField, 6: dwField, 8: pwField, 12: timeoutField, 14: sloppyField, 15: nField, 16: typeField, 17: confirmsField,
}

func (c *conn) put(m *message) error {
	var t target
	var write object.Write
	var keyed, filled, body, head bool
	for t.next(m, putLayout) {
		switch m.number {
		case 2:
			t.Key, keyed = m.string(), true
		case 3:
			write.Context = m.context()
		case 4:
			filled = true
			m.fail(readContent(m.inner(), &write))
		case 7:
			body = m.bool()
		case 9:
			write.IfUnchanged = m.bool()
		case 10:
			write.IfAbsent = m.bool()
		case 11:
			head = m.bool()
		case 13:
			if m.bool() {
				return riak.Unsupported("asis")
			}
		}
	}
	if err := c.admit(&t, m, putLayout); err != nil {
		return err
	} else if !filled {
		return riak.Invalid("a put needs content")
	} else if !keyed {
		t.Key = riak.NewKey()
	}
	if write.IfUnchanged {
		write.Seen = write.Context
	}
	ctx, cancel := riak.Within(c.ctx, t.timeout)
	defer cancel()
	o, err := c.Put(ctx, t.ID, &write, t.quorums, body || head)
	if err != nil {
		return err
	}
	if c.begin(codePut + 1); body || head {
		c.out = appendObject(c.out, o, head)
	}
	if !keyed {
		c.out = appendBytes(c.out, 3, t.Key)
	}
	return c.end()
}

var deleteLayout = layout{
	1: bucketField, 2: keyField, 3: rwField, 5: rField, 6: wField, 7: prField, 8: pwField, 9: dwField, 10: timeoutField,
	11: sloppyField, 12: nField, 13: typeField,
}

func (c *conn) delete(m *message) error {
	var t target
	write := object.Write{Delete: true}
	for t.next(m, deleteLayout) {
		if m.number == 4 {
			write.Context = m.context()
		}
	}
	if err := c.admit(&t, m, deleteLayout); err != nil {
		return err
	}
	ctx, cancel := riak.Within(c.ctx, t.timeout)
	defer cancel()
	t.quorums.R, t.quorums.W = cmp.Or(t.quorums.R, t.rw), cmp.Or(t.quorums.W, t.rw)
	_, err := c.Write(ctx, t.ID, &write, t.quorums)
	return c.reply(codeDelete+1, err)
}

func (c *conn) preflist(m *message) error {
	var t target
	if err := c.admit(&t, m, layout{1: bucketField, 2: keyField, 3: typeField}); err != nil {
		return err
	}
	list, err := c.Preflist(c.ctx, t.ID)
	if err != nil {
		return err
	}
	c.begin(codePreflist + 1)
	for _, p := range list {
		c.out = appendBytes(c.out, 1, appendBool(appendBytes(appendUint(nil, 1, uint64(p.Partition)), 2, p.Node), 3, p.Primary))
	}
	return c.end()
}
