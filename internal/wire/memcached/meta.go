package memcached

import (
	"bytes"

	"github.com/steledb/stele/internal/model/item"
)

var (
	setModes   = map[byte]item.Kind{0: item.Set, 'S': item.Set, 'E': item.Add, 'R': item.Replace, 'A': item.Append, 'P': item.Prepend}
	countModes = map[byte]item.Kind{0: item.Increment, 'I': item.Increment, '+': item.Increment, 'D': item.Decrement, '-': item.Decrement}
	metaCodes  = [...]string{item.OK: "HD", item.NotFound: "NF", item.NotStored: "NS", item.Changed: "EX"}
)

const manyFlags = "CLIENT_ERROR options flags too long"

// isMetaLine refuses a line with too long a key, or with too many flags.
func (c *conn) isMetaLine(l *line, tooMany string) bool {
	if !c.hasKey(l) {
		return false
	} else if len(l.args) > maxMetaArgs {
		c.say(l, tooMany)
		return false
	}
	return true
}

func (c *conn) metaGet(l *line) {
	if !c.isMetaLine(l, "CLIENT_ERROR options flags are too long") {
		return
	}
	var f metaFlags
	if problem := c.parseFlags(&f, l.args[0], l.args[1:]); problem != "" {
		c.say(l, problem)
	} else if f.longOpaque {
		c.say(l, longOpaque)
	} else if mayWrite := c.permits(writes); !mayWrite && (f.has('T') || f.has('N') || f.has('R')) {
		c.say(l, c.denial(writes))
	} else {
		op := c.queueMeta(l, &f, 1, item.Get)
		op.Claim, op.Peek, op.Touch = mayWrite, f.has('u'), f.has('T')
		op.Vivify, op.VivifyExptime = f.has('N'), f.vivifyTTL()
		op.Recache, op.RecacheTouched = f.recache, f.has('T') && f.place['T'] < f.place['R']
	}
}

func (c *conn) metaSet(l *line) {
	if !c.isMetaLine(l, manyFlags) {
		return
	}
	length, ok := 0, false
	if len(l.args) > 1 {
		length, ok = parseLength(l.args[1])
	}
	if !ok {
		c.say(l, badFormat)
		return
	}
	var f metaFlags
	problem := c.parseFlags(&f, l.args[0], l.args[2:])
	kind, known := setModes[f.mode]
	if problem == "" && !known {
		problem = "CLIENT_ERROR invalid mode for ms M token"
	} else if problem == "" && f.longOpaque {
		problem = longOpaque
	}
	compare := f.has('C') && (f.cas != 0 || kind == item.Set || kind == item.Replace)
	if problem != "" {
		c.say(l, problem)
		c.skip = int64(length + len(crlf))
	} else if value, ok := c.block(l, length, kind, compare, f.key); ok {
		op := c.queueMeta(l, &f, 2, kind)
		op.Value, op.Flags, op.Compare, op.Invalidate = value, uint32(f.clientFlags), compare, f.has('I')
	}
}

// hasFlags parses the flags of md or ma, which have one error for all that can be wrong with them.
func (c *conn) hasFlags(l *line, f *metaFlags) bool {
	if !c.isMetaLine(l, manyFlags) {
		return false
	} else if c.parseFlags(f, l.args[0], l.args[1:]) != "" {
		c.say(l, "CLIENT_ERROR invalid or duplicate flag")
		return false
	}
	return true
}

func (c *conn) metaDelete(l *line) {
	var f metaFlags
	switch {
	case !c.hasFlags(l, &f):
	case f.longOpaque:
		c.say(l, longOpaque)
	default:
		op := c.queueMeta(l, &f, 1, item.Delete)
		op.Compare, op.Invalidate, op.Touch = f.has('C'), f.has('I'), f.has('T')
	}
}

func (c *conn) metaArithmetic(l *line) {
	var f metaFlags
	if !c.hasFlags(l, &f) {
		return
	}
	if kind, known := countModes[f.mode]; !known {
		c.say(l, "CLIENT_ERROR invalid mode for ma M token")
	} else if f.longOpaque {
		c.say(l, longOpaque)
	} else {
		op := c.queueMeta(l, &f, 1, kind)
		op.Delta, op.Initial, op.Compare, op.Touch = f.delta, f.initial, f.cas != 0, f.has('T')
		op.Vivify, op.VivifyExptime = f.has('N'), f.vivifyTTL()
	}
}

func replyMeta(c *conn, r *request, op *item.Op, err error) {
	counts := op.Kind == item.Increment || op.Kind == item.Decrement
	switch ok := op.Status == item.OK; {
	case err != nil:
		c.appendLine(serverError(err))
	case op.Status == item.NotNumeric:
		c.appendLine(notNumeric)
	case op.Kind == item.Get && ok:
		c.appendMetaHit(r, op, op.After.Value, "TNtcfslh")
	case r.quiet && (op.Kind == item.Get || ok && !op.Created):
	case op.Kind == item.Get:
		c.appendMetaCode(r, op, "EN", "")
	case counts && ok:
		c.appendMetaHit(r, op, bytes.TrimRight(op.After.Value, " "), "TNtc")
	case counts || op.Kind == item.Delete:
		c.appendMetaCode(r, op, metaCodes[op.Status], "")
	default:
		c.appendMetaCode(r, op, metaCodes[op.Status], "c")
	}
}

func (c *conn) appendMetaCode(r *request, op *item.Op, code, told string) {
	c.out = append(c.out, code...)
	c.appendFlags(r, op, told)
	c.appendLine("")
}

func (c *conn) appendMetaHit(r *request, op *item.Op, value []byte, told string) {
	if r.wantValue {
		c.appendNumber("VA ", uint64(len(value)))
	} else {
		c.out = append(c.out, "HD"...)
	}
	c.appendFlags(r, op, told)
	if op.Claim && op.Before.Claimed {
		c.out = append(c.out, " Z"...)
	}
	if op.Claim && op.Before.Stale {
		c.out = append(c.out, " X"...)
	}
	if op.Won {
		c.out = append(c.out, " W"...)
	}
	if c.appendLine(""); r.wantValue {
		c.out = append(append(c.out, value...), crlf...)
	}
}

func (c *conn) metaDebug(l *line) {
	var key []byte
	ok := len(l.args) > 0 && len(l.args[0]) <= item.MaxKeyBytes
	encoded := len(l.args) > 1 && string(l.args[1]) == "b"
	if ok && encoded {
		key, ok = c.decodeKey(l.args[0])
	} else if ok {
		key = l.args[0]
	}
	if !ok {
		c.say(l, badFormat)
		return
	}
	op := c.queue(request{reply: replyDebug, encodedKey: encoded}, item.Get, key)
	op.Peek, op.WantCAS = true, true
}

func replyDebug(c *conn, r *request, op *item.Op, err error) {
	switch {
	case err != nil:
		c.appendLine(serverError(err))
	case op.Status != item.OK:
		c.appendLine("EN")
	default:
		c.out = append(c.out, "ME "...)
		c.appendKey(r, op)
		c.appendTTL(" exp=", op.After.ExpiresAt, op.At)
		c.appendNumber(" la=", idleSeconds(op))
		c.appendDetails(op.Key, &op.After)
		c.appendLine("")
	}
}
