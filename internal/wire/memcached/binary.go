package memcached

import (
	"cmp"
	"encoding/binary"
	"math"
	"strings"

	"github.com/steledb/stele/internal/model/item"
)

const (
	requestMagic  = 0x80
	responseMagic = 0x81
	headerBytes   = 24
)

const (
	statusOK         = 0x00
	statusNotFound   = 0x01
	statusExists     = 0x02
	statusTooLarge   = 0x03
	statusInvalid    = 0x04
	statusNotStored  = 0x05
	statusNotNumeric = 0x06
	statusAuthError  = 0x20
	statusUnknown    = 0x81
	statusNoMemory   = 0x82
	statusInternal   = 0x84
	statusTemporary  = 0x86
)

var statusTexts = map[uint16]string{
	statusNotFound:   "Not found",
	statusExists:     "Data exists for key.",
	statusTooLarge:   "Too large.",
	statusInvalid:    "Invalid arguments",
	statusNotStored:  "Not stored.",
	statusNotNumeric: "Non-numeric server-side value for incr or decr",
	statusAuthError:  "Auth failure.",
	statusUnknown:    "Unknown command",
}

// packet is a binary request.
type packet struct {
	request
	extras, key, value []byte
	cas                uint64
	// tooLarge means that the value is being skipped.
	tooLarge bool
}

func (p presence) allows(length int) bool { return p == optional || (p == always) == (length > 0) }

func (c *conn) parseBinary(input []byte) (used int) {
	if c.closing = input[0] != requestMagic; c.closing || len(input) < headerBytes {
		return 0
	}
	o, p := &opcodes[input[1]], &c.packet
	*p = packet{
		request: request{opcode: input[1], opaque: binary.BigEndian.Uint32(input[12:]), quiet: o.quiet},
		cas:     binary.BigEndian.Uint64(input[16:]),
	}
	c.command = cmp.Or(o.name, c.command)
	keyBytes, extrasBytes := int(binary.BigEndian.Uint16(input[2:])), int(input[4])
	bodyBytes := int64(binary.BigEndian.Uint32(input[8:]))
	valueBytes := bodyBytes - int64(keyBytes+extrasBytes)
	switch {
	case valueBytes < 0:
		c.refuse(&p.request, statusUnknown)
		c.closing = true
		return 0
	case o.run == nil && keyBytes <= item.MaxKeyBytes:
		c.refuse(&p.request, statusUnknown)
		c.skip = bodyBytes
		return headerBytes
	case keyBytes > item.MaxKeyBytes || !o.key.allows(keyBytes) || !o.value.allows(int(min(valueBytes, 1))) ||
		!o.hasExtras.allows(extrasBytes) || extrasBytes != 0 && extrasBytes != o.extras:
		c.refuse(&p.request, statusInvalid)
		c.closing = true
		return 0
	}
	if !c.permits(o.access) && (!o.greets || bodyBytes > maxGreetingBytes) {
		c.refuse(&p.request, statusAuthError)
		c.skip, c.closing = bodyBytes, !c.caller.Admitted()
		return headerBytes
	}
	keyAt := headerBytes + extrasBytes
	valueAt := keyAt + keyBytes
	if used, p.tooLarge = valueAt, valueBytes > item.MaxValueBytes; !p.tooLarge {
		used += int(valueBytes)
	}
	if used > len(input) {
		c.need = used
		return 0
	}
	if p.tooLarge {
		c.skip = valueBytes
	}
	p.extras, p.key, p.value = input[headerBytes:keyAt], input[keyAt:valueAt], input[valueAt:used]
	o.run(c, p)
	return used
}

func (c *conn) appendHeader(r *request, status uint16, extrasBytes, keyBytes, valueBytes int, cas uint64) {
	out := binary.BigEndian.AppendUint16(append(c.out, responseMagic, r.opcode), uint16(keyBytes))
	out = binary.BigEndian.AppendUint16(append(out, byte(extrasBytes), 0), status)
	out = binary.BigEndian.AppendUint32(out, uint32(extrasBytes+keyBytes+valueBytes))
	c.out = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(out, r.opaque), cas)
}

func (c *conn) appendStatus(r *request, status uint16, text string) {
	c.appendHeader(r, status, 0, 0, len(text), 0)
	c.out = append(c.out, text...)
}

func (c *conn) appendFailure(r *request, err error) {
	status, text := describe(err)
	c.appendStatus(r, status, text)
}

// answer replies to a request that is no operation.
func (c *conn) answer(r *request, status uint16, text string) {
	if status != statusOK {
		c.measured.Failures++
	}
	if c.runPending(); status != statusOK || !r.quiet {
		c.appendStatus(r, status, text)
		c.sendIfLong()
	}
}

func (c *conn) answerFailure(r *request, err error) {
	status, text := describe(err)
	c.answer(r, status, text)
}

func (c *conn) refuse(r *request, status uint16) { c.answer(r, status, statusTexts[status]) }

func exptimeAt(extras []byte) item.Exptime { return item.Exptime(binary.BigEndian.Uint32(extras)) }

func binaryFetch(reply func(*conn, *request, *item.Op, error), wantValue bool) func(*conn, *packet) {
	return func(c *conn, p *packet) {
		p.reply, p.wantValue = reply, wantValue
		op := c.queue(p.request, item.Get, p.key)
		if op.WantCAS, op.Touch = true, len(p.extras) > 0; op.Touch {
			op.Exptime = exptimeAt(p.extras)
		}
	}
}

func replyValue(c *conn, r *request, op *item.Op, err error) { c.appendFetched(r, op, nil, err) }
func replyKeyed(c *conn, r *request, op *item.Op, err error) { c.appendFetched(r, op, op.Key, err) }

func (c *conn) appendFetched(r *request, op *item.Op, key []byte, err error) {
	switch {
	case err != nil:
		c.appendFailure(r, err)
	case op.Status == item.OK:
		var value []byte
		if r.wantValue {
			value = op.After.Value
		}
		c.appendHeader(r, statusOK, 4, len(key), len(value), op.After.CAS)
		c.out = append(append(binary.BigEndian.AppendUint32(c.out, op.After.Flags), key...), value...)
	case r.quiet:
	case key != nil:
		c.appendHeader(r, statusNotFound, 0, len(key), 0, 0)
		c.out = append(c.out, key...)
	default:
		c.appendStatus(r, statusNotFound, statusTexts[statusNotFound])
	}
}

func (c *conn) queueChange(p *packet, kind item.Kind) *item.Op {
	p.reply = replyChange
	op := c.queue(p.request, kind, p.key)
	op.CAS, op.Compare, op.WantCAS = p.cas, p.cas != 0, !p.quiet && kind != item.Delete
	return op
}

func replyChange(c *conn, r *request, op *item.Op, err error) {
	var status uint16
	switch {
	case err != nil:
		c.appendFailure(r, err)
	case op.Status == item.NotNumeric:
		status = statusNotNumeric
	case op.Status == item.Changed, op.Status == item.NotStored && op.Kind == item.Add:
		status = statusExists
	case op.Status == item.NotFound, op.Status == item.NotStored && op.Kind == item.Replace:
		status = statusNotFound
	case op.Status == item.NotStored:
		status = statusNotStored
	case r.quiet:
	case op.Kind == item.Delete:
		c.appendStatus(r, statusOK, "")
	case op.Kind == item.Increment || op.Kind == item.Decrement:
		c.appendHeader(r, statusOK, 0, 0, 8, op.After.CAS)
		c.out = binary.BigEndian.AppendUint64(c.out, op.Number)
	default:
		c.appendHeader(r, statusOK, 0, 0, 0, op.After.CAS)
	}
	if status != statusOK {
		c.appendStatus(r, status, statusTexts[status])
	}
}

func binaryStore(kind item.Kind) func(*conn, *packet) {
	return func(c *conn, p *packet) {
		if p.tooLarge {
			c.refuseValue(kind, p.cas != 0, p.key)
			c.refuse(&p.request, statusTooLarge)
			return
		}
		op := c.queueChange(p, kind)
		if op.Value = p.value; len(p.extras) > 0 {
			op.Flags, op.Exptime = binary.BigEndian.Uint32(p.extras), exptimeAt(p.extras[4:])
		}
		if op.Compare && kind == item.Add {
			op.Kind = item.Set // a CAS overrides the opcode
		}
	}
}

func (c *conn) binaryDelete(p *packet) { c.queueChange(p, item.Delete) }

func binaryCount(kind item.Kind) func(*conn, *packet) {
	return func(c *conn, p *packet) {
		op := c.queueChange(p, kind)
		op.Delta, op.Initial = binary.BigEndian.Uint64(p.extras), binary.BigEndian.Uint64(p.extras[8:])
		op.VivifyExptime = exptimeAt(p.extras[16:])
		op.Vivify = op.VivifyExptime != math.MaxUint32
	}
}

func (c *conn) binaryFlush(p *packet) {
	var delay item.Exptime
	if len(p.extras) > 0 {
		delay = exptimeAt(p.extras)
	}
	if err := c.flushAll(delay); err != nil {
		c.answerFailure(&p.request, err)
	} else {
		c.answer(&p.request, statusOK, "")
	}
}

func (c *conn) binaryQuit(p *packet) {
	c.answer(&p.request, statusOK, "")
	c.closing = true
}

func (c *conn) binaryStats(p *packet) {
	group := strings.TrimSpace(string(p.key))
	if group == "reset" && !c.permits(administers) {
		c.refuse(&p.request, statusAuthError)
		return
	}
	report, known, err := c.report(group)
	switch {
	case err != nil:
		c.answerFailure(&p.request, err)
	case !known:
		c.refuse(&p.request, statusNotFound)
	default:
		for _, s := range report {
			c.appendHeader(&p.request, statusOK, 0, len(s.name), len(s.value), 0)
			c.out = append(append(c.out, s.name...), s.value...)
		}
		c.answer(&p.request, statusOK, "")
	}
}
