package redis

import (
	"bytes"
	"math/big"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

// field is an integer within a string, with its highest bit first.
type field struct {
	offset, width int64
	signed        bool
}

func parseField(kind, offset []byte) (f field, err error) {
	const errType replyError = "ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is."
	if len(kind) == 0 || kind[0] != 'i' && kind[0] != 'u' {
		return f, errType
	}
	f.signed = kind[0] == 'i'
	if f.width, _ = resp.ParseInt(kind[1:]); f.width < 1 || f.width > 64 || f.width == 64 && !f.signed {
		return f, errType
	}
	if index, counted := bytes.CutPrefix(offset, []byte("#")); counted {
		f.offset, err = parseBitOffset(index, f.width)
	} else {
		f.offset, err = parseBitOffset(offset, 1)
	}
	return f, err
}

// end returns the length of the shortest string that holds the field.
func (f field) end() int64 { return (f.offset + f.width + 7) / 8 }

func (f field) window(s structure.String) (window [9]byte) {
	copy(window[:], s.Slice(f.offset/8, f.end()))
	return window
}

// wrap keeps the bits of n that fit.
func (f field) wrap(n int64) int64 {
	spare := 64 - f.width
	if f.signed {
		return n << spare >> spare
	}
	return int64(uint64(n) << spare >> spare)
}

func (f field) read(s structure.String) (n int64) {
	window := f.window(s)
	for bit := f.offset % 8; bit < f.offset%8+f.width; bit++ {
		n = n<<1 | int64(window[bit/8]>>(7-bit%8)&1)
	}
	return f.wrap(n)
}

func (f field) write(s structure.String, n int64) {
	window := f.window(s)
	for bit := f.offset%8 + f.width - 1; bit >= f.offset%8; bit, n = bit-1, n>>1 {
		window[bit/8] = window[bit/8]&^(0x80>>(bit%8)) | byte(n&1)<<(7-bit%8)
	}
	s.WriteAt(f.offset/8, window[:f.end()-f.offset/8])
}

// The operations of BITFIELD, and what it does on overflow, in the order of their words.
const (
	fieldGet = iota
	fieldSet
	fieldIncrement
)

const (
	overflowWrap = iota
	overflowSaturate
	overflowFail
)

type fieldOperation struct {
	field
	kind, overflow int
	value          int64
}

// result returns what the field becomes, unless that overflows and must fail.
func (op fieldOperation) result(old int64) (int64, bool) {
	exact := big.NewInt(op.value)
	if op.kind == fieldIncrement {
		exact.Add(exact, big.NewInt(old))
	} else if old = 0; !op.signed {
		exact.SetUint64(uint64(op.value))
	}
	wrapped, highest := op.wrap(old+op.value), int64(1)<<op.width-1
	if op.signed {
		highest = int64(1)<<(op.width-1) - 1
	}
	switch {
	case op.overflow == overflowWrap || exact.IsInt64() && exact.Int64() == wrapped:
		return wrapped, true
	case exact.Sign() > 0:
		return highest, op.overflow == overflowSaturate
	}
	return op.wrap(^highest), op.overflow == overflowSaturate
}

func parseFieldOperations(args [][]byte) (ops []fieldOperation, err error) {
	for overflow := overflowWrap; len(args) > 0; {
		if is(args[0], "overflow") && len(args) > 1 {
			if overflow, args = which(args[1], "wrap", "sat", "fail"), args[2:]; overflow < 0 {
				return nil, replyError("ERR Invalid OVERFLOW type specified")
			}
			continue
		}
		op := fieldOperation{kind: which(args[0], "get", "set", "incrby"), overflow: overflow}
		used := min(3+op.kind, 4)
		if op.kind < 0 || len(args) < used {
			return nil, errSyntax
		}
		if op.field, err = parseField(args[1], args[2]); err == nil && op.kind != fieldGet {
			op.value, err = parseInt(args[3])
		}
		if err != nil {
			return nil, err
		}
		ops, args = append(ops, op), args[used:]
	}
	return ops, nil
}

func bitField(c *call) error {
	ops, err := parseFieldOperations(c.args[2:])
	if err != nil {
		return err
	}
	var needed int64
	for _, op := range ops {
		if op.kind != fieldGet {
			needed = max(needed, op.end())
		}
	}
	if needed > 0 && c.cmd.flags&writes == 0 {
		return replyError("ERR BITFIELD_RO only supports the GET subcommand")
	}
	s, err := c.tx.String(c.args[1])
	if err != nil {
		return err
	}
	grown, changed := needed > s.Len(), false
	if grown {
		s.WriteAt(needed-1, []byte{0})
	}
	c.out.Array(len(ops))
	for _, op := range ops {
		old := op.read(s)
		if op.kind == fieldGet {
			c.out.Int(old)
			continue
		}
		next, ok := op.result(old)
		if ok && (grown || next != old) {
			op.write(s, next)
			changed = true
		}
		switch {
		case !ok:
			c.out.Null()
		case op.kind == fieldSet:
			c.out.Int(old)
		default:
			c.out.Int(next)
		}
	}
	if changed {
		c.notify(structure.EventString, "setbit", c.args[1])
	}
	return nil
}
