package memcached

import "github.com/steledb/stele/internal/model/item"

func retrieval(wantCAS, touch bool) func(*conn, *line) {
	return func(c *conn, l *line) {
		keys, exptime := l.text, item.Exptime(0)
		if touch {
			var ok bool
			if exptime, ok = parseExptime(l.args[0]); !ok {
				c.say(l, badExptime)
				return
			}
			_, keys = cutWord(keys)
		}
		count := 0
		for key, rest := cutWord(keys); len(key) > 0; key, rest = cutWord(rest) {
			if count++; len(key) > item.MaxKeyBytes {
				c.say(l, badFormat)
				return
			}
		}
		if count == 0 {
			c.say(l, "END")
		}
		for key, rest := cutWord(keys); len(key) > 0; key, rest = cutWord(rest) {
			count--
			op := c.queue(request{reply: replyRetrieval, last: count == 0}, item.Get, key)
			op.WantCAS, op.Touch, op.Exptime = wantCAS, touch, exptime
		}
	}
}

// replyRetrieval ends with an error in place of END if any key failed, which is no miss.
func replyRetrieval(c *conn, r *request, op *item.Op, err error) {
	if err != nil {
		c.retrievalErr = err
	} else if op.Status == item.OK {
		c.out = append(append(c.out, "VALUE "...), op.Key...)
		c.appendNumber(" ", uint64(op.After.Flags))
		c.appendNumber(" ", uint64(len(op.After.Value)))
		if op.WantCAS {
			c.appendNumber(" ", op.After.CAS)
		}
		c.out = append(append(append(c.out, crlf...), op.After.Value...), crlf...)
	}
	if r.last && c.retrievalErr != nil {
		c.appendLine(serverError(c.retrievalErr))
		c.retrievalErr = nil
	} else if r.last {
		c.appendLine("END")
	}
}

var failureWords = [...]string{item.NotFound: "NOT_FOUND", item.NotStored: "NOT_STORED", item.Changed: "EXISTS", item.NotNumeric: notNumeric}

func replyWord(c *conn, r *request, op *item.Op, err error) {
	switch {
	case r.quiet:
	case err != nil:
		c.appendLine(serverError(err))
	case op.Status != item.OK:
		c.appendLine(failureWords[op.Status])
	case op.Kind == item.Get:
		c.appendLine("TOUCHED")
	case op.Kind == item.Delete:
		c.appendLine("DELETED")
	case op.Kind == item.Increment || op.Kind == item.Decrement:
		c.appendNumber("", op.Number)
		c.appendLine("")
	default:
		c.appendLine("STORED")
	}
}

// hasKey refuses a line whose first argument is too long for a key.
func (c *conn) hasKey(l *line) bool {
	if len(l.args[0]) > item.MaxKeyBytes {
		c.say(l, badFormat)
		return false
	}
	return true
}

func storage(kind item.Kind, compare bool) func(*conn, *line) {
	return func(c *conn, l *line) {
		if l.noreply(); !c.hasKey(l) {
			return
		}
		flags, flagsOK := item.ParseNumber(l.args[1])
		exptime, exptimeOK := parseExptime(l.args[2])
		length, lengthOK := parseLength(l.args[3])
		cas, casOK := uint64(0), true
		if compare {
			cas, casOK = item.ParseNumber(l.args[4])
		}
		if !flagsOK || !exptimeOK || !lengthOK || !casOK {
			c.say(l, badFormat)
		} else if value, ok := c.block(l, length, kind, compare, l.args[0]); ok {
			op := c.queue(request{reply: replyWord, quiet: l.quiet}, kind, l.args[0])
			op.Value, op.Flags, op.Exptime, op.CAS, op.Compare = value, uint32(flags), exptime, cas, compare
		}
	}
}

func arithmetic(kind item.Kind) func(*conn, *line) {
	return func(c *conn, l *line) {
		if l.noreply(); !c.hasKey(l) {
			return
		}
		if delta, ok := item.ParseNumber(l.args[1]); ok {
			c.queue(request{reply: replyWord, quiet: l.quiet}, kind, l.args[0]).Delta = delta
		} else {
			c.say(l, "CLIENT_ERROR invalid numeric delta argument")
		}
	}
}

// delete takes a hold time of 0, which old clients still send.
func (c *conn) delete(l *line) {
	extra := l.args[1:]
	if len(extra) > 0 && l.noreply() {
		extra = extra[:len(extra)-1]
	}
	if len(extra) > 1 || len(extra) == 1 && string(extra[0]) != "0" {
		c.say(l, badFormat+".  Usage: delete <key> [noreply]")
	} else if c.hasKey(l) {
		c.queue(request{reply: replyWord, quiet: l.quiet}, item.Delete, l.args[0])
	}
}

func (c *conn) touch(l *line) {
	if l.noreply(); !c.hasKey(l) {
		return
	}
	if exptime, ok := parseExptime(l.args[1]); ok {
		op := c.queue(request{reply: replyWord, quiet: l.quiet}, item.Get, l.args[0])
		op.Touch, op.Exptime = true, exptime
	} else {
		c.say(l, badExptime)
	}
}

func (c *conn) flush(l *line) {
	args, delay, ok := l.args, item.Exptime(0), true
	if l.noreply() {
		args = args[:len(args)-1]
	}
	if len(args) > 0 {
		delay, ok = parseExptime(args[0])
	}
	if !ok {
		c.say(l, badExptime)
	} else if err := c.flushAll(delay); err != nil {
		c.say(l, serverError(err))
	} else {
		c.say(l, "OK")
	}
}

func (c *conn) setVerbosity(l *line) {
	const maxVerbosity = 2
	l.noreply()
	if level, ok := item.ParseNumber(l.args[0]); ok {
		c.verbosity.Store(min(level, maxVerbosity))
		c.say(l, "OK")
	} else {
		c.say(l, badFormat)
	}
}
