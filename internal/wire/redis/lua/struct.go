package lua

import (
	"encoding/binary"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/wire/redis/lua/interp"
)

// The library struct lays values out as C does on a 64-bit, little-endian machine.

const maxIntegerBytes = 32

var structSizes = map[byte]int{
	'b': 1, 'B': 1, 'h': 2, 'H': 2, 'l': 8, 'L': 8, 'T': 8, 'i': 4, 'I': 4, 'f': 4, 'd': 8, 'x': 1, 'c': 1, 's': 0,
}

// structItem is one option of a format that stands for data.
type structItem struct {
	code            byte
	size, alignment int
	bigEndian       bool
}

// padding returns how many bytes go before the item, if the last ended at an offset.
func (item structItem) padding(offset int) int {
	if item.size == 0 || item.code == 'c' {
		return 0
	}
	size := min(item.size, item.alignment)
	return (size - offset&(size-1)) & (size - 1)
}

// structItems reads the format, which is the first argument.
func structItems(c interp.Call) iter.Seq[structItem] {
	format := beforeNUL(c.Text(1))
	number := func(otherwise int) (n int) {
		if format == "" || format[0]-'0' > 9 {
			return otherwise
		}
		for ; format != "" && format[0]-'0' <= 9; format = format[1:] {
			if n = n*10 + int(format[0]-'0'); n > math.MaxInt32 {
				c.Fail("integral size overflow")
			}
		}
		return n
	}
	return func(yield func(structItem) bool) {
		for item := (structItem{alignment: 1}); format != ""; {
			var isData bool
			item.code, format = format[0], format[1:]
			item.size, isData = structSizes[item.code]
			switch item.code {
			case '<', '>':
				item.bigEndian = item.code == '>'
			case '!':
				if item.alignment = number(8); item.alignment == 0 || item.alignment&(item.alignment-1) != 0 {
					c.Fail("alignment %d is not a power of 2", item.alignment)
				}
			case 'c', 'i', 'I':
				if item.size = number(item.size); item.code != 'c' && item.size > maxIntegerBytes {
					c.Fail("integral size %d is larger than limit of %d", item.size, maxIntegerBytes)
				}
			default:
				if !isData && item.code != ' ' {
					c.Check(false, 1, "invalid format option '"+string([]byte{item.code})+"'")
				}
			}
			if c.Charge(interp.ValueBytes); isData && !yield(item) {
				return
			}
		}
	}
}

func structLibrary() *interp.Table {
	return interp.NewLibrary(map[string]interp.Native{"pack": structPack, "unpack": structUnpack, "size": structSize})
}

func structSize(c interp.Call) int {
	size := 0
	for item := range structItems(c) {
		c.Check(item.code != 's', 1, "option 's' has no fixed size")
		c.Check(item.code != 'c' || item.size > 0, 1, "option 'c0' has no fixed size")
		size += item.padding(size) + item.size
	}
	return c.Return(interp.Int(size))
}

func structPack(c interp.Call) int {
	var packed []byte
	n := 2
	for item := range structItems(c) {
		packed = append(packed, make([]byte, item.padding(len(packed)))...)
		switch item.code {
		case 'x':
			packed = append(packed, 0)
			continue
		case 's':
			packed = append(c.Append(packed, c.Text(n)), 0)
		case 'c':
			text := c.Text(n)
			if c.Check(len(text) >= item.size, n+1, "string too short"); item.size > 0 {
				text = text[:item.size]
			}
			packed = c.Append(packed, text)
		default:
			packed = append(packed, item.encode(c.Number(n))...)
		}
		n++
	}
	return c.ReturnBytes(packed)
}

func (item structItem) encode(f float64) []byte {
	bits := uint64(interp.Truncate(f))
	switch {
	case item.code == 'f':
		bits = uint64(math.Float32bits(float32(f)))
	case item.code == 'd':
		bits = math.Float64bits(f)
	case f >= 1<<63 && f < 1<<64:
		bits = uint64(f)
	}
	data := make([]byte, maxIntegerBytes)
	binary.LittleEndian.PutUint64(data, bits)
	if item.bigEndian {
		slices.Reverse(data[:item.size])
	}
	return data[:item.size]
}

func (item structItem) decode(text string) float64 {
	var data [maxIntegerBytes]byte
	if copy(data[:], text); item.bigEndian {
		slices.Reverse(data[:item.size])
	}
	switch bits, unused := binary.LittleEndian.Uint64(data[:]), 64-8*min(item.size, 8); {
	case item.code == 'f':
		return float64(math.Float32frombits(uint32(bits)))
	case item.code == 'd':
		return math.Float64frombits(bits)
	case item.code >= 'a':
		return float64(int64(bits<<unused) >> unused)
	default:
		return float64(bits)
	}
}

func structUnpack(c interp.Call) int {
	items, data, at := structItems(c), c.Text(2), c.OptionalInt(3, 1)-1
	c.Check(at >= 0, 3, "offset must be 1 or greater")
	var values []interp.Value
	for item := range items {
		if item.code == 'c' && item.size == 0 {
			last, size, ok := len(values)-1, 0.0, false
			if last >= 0 {
				size, ok = interp.ToNumber(values[last])
			}
			if !ok {
				c.Fail("format 'c0' needs a previous size")
			}
			c.Check(size >= 0 && size <= float64(len(data)), 2, "data string too short")
			item.size, values = int(size), values[:last]
		}
		at += item.padding(at)
		if c.Check(at+item.size <= len(data), 2, "data string too short"); len(values) == interp.MaxResults {
			c.Fail("stack overflow (too many results)")
		}
		switch item.code {
		case 'x':
		case 'c':
			values = append(values, data[at:at+item.size])
		case 's':
			text, _, ended := strings.Cut(data[at:], "\x00")
			if !ended {
				c.Fail("unfinished string in data")
			}
			values, at = append(values, text), at+len(text)+1
		default:
			values = append(values, item.decode(data[at:at+item.size]))
		}
		at += item.size
	}
	return c.Return(append(values, interp.Int(at+1))...)
}
