package redis

import (
	"bytes"
	"errors"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/rdb"
)

var dumpCommands = []command{
	row("dump", 2, reads, oneKey, dumpKey),
	row("restore", -4, writes, oneKey, restoreKey),
}

func payloadError(err error) error {
	switch {
	case errors.Is(err, rdb.ErrFooter):
		return replyError("ERR DUMP payload version or checksum are wrong")
	case errors.Is(err, rdb.ErrMalformed):
		return replyError("ERR Bad data format")
	}
	return errorf("ERR Bad data format: %v", err)
}

// dumper copies a value out of the model, until it has copied too much.
type dumper struct {
	bytes   int
	refused bool
}

func (d *dumper) keep(b []byte) []byte {
	const overheadBytes = 32
	d.bytes += overheadBytes + len(b)
	return bytes.Clone(b)
}

func (d *dumper) full() bool {
	d.refused = d.refused || isTooLarge(d.bytes)
	return d.refused
}

// value returns what a key holds. Asking for the kind that it has cannot fail.
func (d *dumper) value(tx *structure.Tx, name []byte) rdb.Value {
	switch tx.Key(name).Kind() {
	case structure.StringKind:
		s, _ := tx.String(name)
		return rdb.String(s.Bytes())
	case structure.ListKind:
		var value rdb.List
		l, _ := tx.List(name)
		for _, element := range l.Range(0, l.Len(), false) {
			if value = append(value, d.keep(element)); d.full() {
				break
			}
		}
		return value
	case structure.SetKind:
		var value rdb.Set
		s, _ := tx.Set(name)
		for member := range s.All() {
			if value = append(value, d.keep(member)); d.full() {
				break
			}
		}
		return value
	case structure.SortedSetKind:
		var value rdb.SortedSet
		z, _ := tx.SortedSet(name)
		for member, score := range z.Between(structure.First, structure.Last, false) {
			if value = append(value, rdb.Member{Name: d.keep(member), Score: score}); d.full() {
				break
			}
		}
		return value
	case structure.HashKind:
		var value rdb.Hash
		h, _ := tx.Hash(name)
		for name, f := range h.All() {
			if value = append(value, rdb.Field{Name: d.keep(name), Value: d.keep(f.Value), ExpiresAt: f.ExpireAt}); d.full() {
				break
			}
		}
		return value
	case structure.StreamKind:
		return d.stream(tx, name)
	}
	return nil
}

func dumpKey(c *call) error {
	var d dumper
	switch value := d.value(c.tx, c.args[1]); {
	case value == nil:
		return c.null()
	case d.full():
		return errReplyTooLarge
	default:
		c.out.Bulk(rdb.Append(nil, value))
		return nil
	}
}

// parseRestore checks IDLETIME and FREQ and drops them, since nothing is evicted.
func parseRestore(args [][]byte) (replace, absolute bool, err error) {
	hint := -1
	for ; len(args) > 0; args = args[1:] {
		const idleTime, frequency = 0, 1
		option := which(args[0], "idletime", "freq")
		switch {
		case is(args[0], "replace"):
			replace = true
		case is(args[0], "absttl"):
			absolute = true
		case option < 0 || len(args) == 1 || hint >= 0 && hint != option:
			return false, false, errSyntax
		default:
			n, err := parseInt(args[1])
			if err == nil && option == idleTime && n < 0 {
				err = replyError("ERR Invalid IDLETIME value, must be >= 0")
			} else if err == nil && option == frequency && (n < 0 || n > 255) {
				err = replyError("ERR Invalid FREQ value, must be >= 0 and <= 255")
			}
			if hint, args = option, args[1:]; err != nil {
				return false, false, err
			}
		}
	}
	return replace, absolute, nil
}

func restoreKey(c *call) error {
	replace, absolute, err := parseRestore(c.args[4:])
	if err != nil {
		return err
	}
	name, key := c.args[1], c.tx.Key(c.args[1])
	if key.Exists() && !replace {
		return replyError("BUSYKEY Target key name already exists.")
	}
	expireAt, err := parseInt(c.args[2])
	if err != nil {
		return err
	} else if expireAt < 0 {
		return replyError("ERR Invalid TTL value, must be >= 0")
	}
	value, err := rdb.Decode(c.args[3])
	if err != nil {
		return payloadError(err)
	}
	if expireAt > 0 && !absolute {
		if expireAt, err = addInts(expireAt, c.tx.Now()); err != nil {
			return replyError("ERR invalid expire time in 'restore' command")
		}
	}
	existed := key.Delete()
	if expireAt == 0 || expireAt > c.tx.Now() {
		restoreValue(c.tx, name, value)
	}
	if key.SetExpireAt(expireAt); key.Exists() {
		c.notify(structure.EventGeneric, "restore", name)
	} else if existed {
		c.notify(structure.EventGeneric, "del", name)
	}
	return c.ok()
}

// restoreValue fills a key that is missing, and so of any kind.
func restoreValue(tx *structure.Tx, name []byte, value rdb.Value) {
	switch value := value.(type) {
	case rdb.String:
		tx.Key(name).SetString(value, 0)
	case rdb.List:
		l, _ := tx.List(name)
		for _, element := range value {
			l.Insert(l.Len(), element)
		}
	case rdb.Set:
		s, _ := tx.Set(name)
		for _, member := range value {
			s.Add(member)
		}
	case rdb.SortedSet:
		z, _ := tx.SortedSet(name)
		for _, m := range value {
			z.Replace(m.Name, 0, false, m.Score)
		}
	case rdb.Hash:
		h, _ := tx.Hash(name)
		for _, f := range value {
			if f.ExpiresAt == 0 || f.ExpiresAt >= tx.Now() {
				h.Set(f.Name, structure.Field{Value: f.Value, ExpireAt: f.ExpiresAt})
			}
		}
	case *rdb.Stream:
		restoreStream(tx, name, value)
	}
}
