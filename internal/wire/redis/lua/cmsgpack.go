package lua

import (
	"math"

	"github.com/steledb/stele/internal/wire/redis/lua/interp"
)

const (
	// maxPackDepth is where cmsgpack writes nil in place of a table.
	maxPackDepth   = 16
	maxUnpackDepth = 4000
)

// MessagePack's first bytes. Those of a family follow each other, with sizes that double.
const (
	fixMap, fixArray, fixString, fixNegative = 0x80, 0x90, 0xa0, 0xe0
	packedNil, packedFalse, packedTrue       = 0xc0, 0xc2, 0xc3
	float32Tag, float64Tag                   = 0xca, 0xcb
	uint8Tag, int8Tag, string8Tag            = 0xcc, 0xd0, 0xd9
	array16Tag, map16Tag                     = 0xdc, 0xde
)

func msgpackLibrary() *interp.Table {
	library := interp.NewLibrary(map[string]interp.Native{
		"pack": func(c interp.Call) int {
			c.Check(len(c.Args) > 0, 0, "MessagePack pack needs input.")
			var packed []byte
			for _, arg := range c.Args {
				packed = pack(c.Machine, packed, arg, 0)
			}
			return c.ReturnBytes(packed)
		},
		"unpack":       func(c interp.Call) int { return unpackSome(c, 0, 0) },
		"unpack_one":   func(c interp.Call) int { return unpackSome(c, 1, c.OptionalInt(2, 0)) },
		"unpack_limit": func(c interp.Call) int { return unpackSome(c, c.Int(2), c.OptionalInt(3, 0)) },
	})
	library.Set("_NAME", "cmsgpack")
	library.Set("_VERSION", "lua-cmsgpack 0.4.0")
	return library
}

// appendTagged appends a tag and the low bytes of n, the highest first.
func appendTagged(dst []byte, tag byte, n uint64, size int) []byte {
	dst = append(dst, tag)
	for i := size - 1; i >= 0; i-- {
		dst = append(dst, byte(n>>(8*i)))
	}
	return dst
}

// appendSmallest appends n with the first member of a family that has room for its magnitude.
func appendSmallest(dst []byte, tag byte, size int, n, magnitude uint64) []byte {
	for size < 8 && magnitude>>(8*size) != 0 {
		tag, size = tag+1, 2*size
	}
	return appendTagged(dst, tag, n, size)
}

func appendHeader(dst []byte, n int, fixTag byte, fixLimit int, tag byte, size int) []byte {
	if n < fixLimit {
		return append(dst, fixTag|byte(n))
	}
	return appendSmallest(dst, tag, size, uint64(n), uint64(n))
}

func pack(m *interp.Machine, dst []byte, value interp.Value, depth int) []byte {
	m.Charge(interp.ValueBytes)
	m.CheckLength(len(dst))
	switch v := value.(type) {
	case bool:
		if v {
			return append(dst, packedTrue)
		}
		return append(dst, packedFalse)
	case float64:
		return packNumber(dst, v)
	case string:
		return m.Append(appendHeader(dst, len(v), fixString, 32, string8Tag, 1), v)
	case *interp.Table:
		if depth < maxPackDepth {
			return packTable(m, dst, v, depth+1)
		}
	}
	return append(dst, packedNil)
}

func packNumber(dst []byte, f float64) []byte {
	switch n := interp.Truncate(f); {
	case float64(n) != f && float64(float32(f)) == f:
		return appendTagged(dst, float32Tag, uint64(math.Float32bits(float32(f))), 4)
	case float64(n) != f:
		return appendTagged(dst, float64Tag, math.Float64bits(f), 8)
	case n >= -32 && n < 128:
		return append(dst, byte(n))
	case n > 0:
		return appendSmallest(dst, uint8Tag, 1, uint64(n), uint64(n))
	default:
		return appendSmallest(dst, int8Tag, 1, uint64(n), uint64(^n)<<1)
	}
}

func packTable(m *interp.Machine, dst []byte, t *interp.Table, depth int) []byte {
	n, isArray := count(t), true
	for i := 1; i <= n && isArray; i++ {
		isArray = t.At(i) != nil
	}
	if isArray {
		dst = appendHeader(dst, n, fixArray, 16, array16Tag, 2)
	} else {
		dst = appendHeader(dst, n, fixMap, 16, map16Tag, 2)
	}
	for key, value := range t.All() {
		if !isArray {
			dst = pack(m, dst, key, depth)
		}
		dst = pack(m, dst, value, depth)
	}
	return dst
}

// unpackSome returns the values of a string. With a limit or an offset, it first returns the offset
// of the rest, or -1 at the end.
func unpackSome(c interp.Call, limit, offset int) int {
	text, all := c.Text(1), limit == 0 && offset == 0
	if offset < 0 || limit < 0 {
		c.Fail("Invalid request to unpack with offset of %d and limit of %d.", offset, len(text))
	}
	if offset > len(text) {
		c.Fail("Start offset %d greater than input length %d.", offset, len(text))
	}
	u := unpacker{m: c.Machine, rest: text[offset:]}
	var values []interp.Value
	for u.rest != "" && (all || len(values) < limit) {
		if len(values) == interp.MaxResults {
			c.Fail("stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)")
		}
		values = append(values, u.value(0))
	}
	switch {
	case all:
		return c.Return(values...)
	case u.rest == "":
		return c.Return(interp.Int(-1)) + c.Return(values...)
	}
	return c.Return(interp.Int(len(text)-len(u.rest))) + c.Return(values...)
}

type unpacker struct {
	m    *interp.Machine
	rest string
}

func (u *unpacker) take(n uint64) (taken string) {
	if n > uint64(len(u.rest)) {
		u.m.Fail("Missing bytes in input.")
	}
	taken, u.rest = u.rest[:n], u.rest[n:]
	return taken
}

func (u *unpacker) unsigned(size uint64) (n uint64) {
	for _, b := range []byte(u.take(size)) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (u *unpacker) value(depth int) interp.Value {
	if u.m.Charge(interp.ValueBytes); depth > maxUnpackDepth {
		u.m.Fail("stack overflow (MessagePack data is nested too deeply)")
	}
	switch tag := u.unsigned(1); {
	case tag < fixMap || tag >= fixNegative:
		return interp.Int(int(int8(tag)))
	case tag < fixArray:
		return u.record(tag-fixMap, depth)
	case tag < fixString:
		return u.array(tag-fixArray, depth)
	case tag < packedNil:
		return u.take(tag - fixString)
	case tag == packedNil:
		return nil
	case tag == packedFalse || tag == packedTrue:
		return tag == packedTrue
	case tag == float32Tag:
		return float64(math.Float32frombits(uint32(u.unsigned(4))))
	case tag == float64Tag:
		return math.Float64frombits(u.unsigned(8))
	case tag-uint8Tag < 4:
		return float64(int64(u.unsigned(1 << (tag - uint8Tag))))
	case tag-int8Tag < 4:
		size := uint64(1) << (tag - int8Tag)
		return float64(int64(u.unsigned(size)<<(64-8*size)) >> (64 - 8*size))
	case tag-string8Tag < 3:
		return u.take(u.unsigned(1 << (tag - string8Tag)))
	case tag-array16Tag < 2:
		return u.array(u.unsigned(2<<(tag-array16Tag)), depth)
	case tag-map16Tag < 2:
		return u.record(u.unsigned(2<<(tag-map16Tag)), depth)
	}
	u.m.Fail("Bad data format in input.")
	return nil
}

// array grows as it reads, since its length is only a claim.
func (u *unpacker) array(n uint64, depth int) *interp.Table {
	u.m.Charge(interp.ObjectBytes)
	values := make([]interp.Value, 0, min(n, 16))
	for range n {
		values = append(values, u.value(depth+1))
	}
	return interp.NewArray(values)
}

func (u *unpacker) record(n uint64, depth int) *interp.Table {
	u.m.Charge(interp.ObjectBytes)
	t := &interp.Table{}
	for range n {
		u.m.RawSet(t, u.value(depth+1), u.value(depth+1))
	}
	return t
}
