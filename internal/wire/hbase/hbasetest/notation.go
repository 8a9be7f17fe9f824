package hbasetest

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/thrift/lib/go/thrift"
)

// codec turns text into a protocol's values and back. It keeps its first error.
type codec struct {
	thrift.TProtocol
	text string
	out  bytes.Buffer
	err  error
}

func (p *codec) check(err error) {
	if p.err == nil {
		p.err = err
	}
}

// value is parsed text. A struct's or a map's parts are keys and values in turn.
type value struct {
	kind   thrift.TType
	text   string
	number int64
	parts  []value
}

var containers = map[byte]thrift.TType{'{': thrift.STRUCT, '[': thrift.LIST, '<': thrift.MAP}

func (p *codec) parse() (v value) {
	if p.text == "" {
		p.check(fmt.Errorf("a call ends early"))
	} else if v.kind = containers[p.text[0]]; v.kind != thrift.STOP {
		for p.text = p.text[1:]; p.err == nil; v.parts = append(v.parts, p.parse()) {
			if p.text = strings.TrimLeft(p.text, " :"); strings.IndexAny(p.text[:min(1, len(p.text))], "}]>") == 0 {
				p.text = p.text[1:]
				break
			}
		}
	} else if quoted, err := strconv.QuotedPrefix(p.text); err == nil {
		v.kind, p.text = thrift.STRING, p.text[len(quoted):]
		v.text, _ = strconv.Unquote(quoted)
	} else {
		return p.parseWord()
	}
	return v
}

func (p *codec) parseWord() value {
	end := max(0, strings.IndexAny(p.text, " :}]>"))
	word, kind := p.text[:end], thrift.TType(thrift.I32)
	if p.text = p.text[end:]; word == "true" || word == "false" {
		return value{kind: thrift.BOOL, text: word}
	} else if strings.HasSuffix(word, "L") {
		word, kind = word[:end-1], thrift.I64
	}
	number, err := strconv.ParseInt(word, 10, 64)
	p.check(err)
	return value{kind: kind, number: number}
}

// kindAt returns the type of a container's part. An empty container is of strings.
func (v value) kindAt(i int) thrift.TType {
	if i < len(v.parts) {
		return v.parts[i].kind
	}
	return thrift.STRING
}

func (p *codec) write(v value) {
	switch v.kind {
	case thrift.BOOL:
		p.check(p.WriteBool(ctx, v.text == "true"))
	case thrift.I32:
		p.check(p.WriteI32(ctx, int32(v.number)))
	case thrift.I64:
		p.check(p.WriteI64(ctx, v.number))
	case thrift.STRING:
		p.check(p.WriteString(ctx, v.text))
	case thrift.LIST:
		p.check(p.WriteListBegin(ctx, v.kindAt(0), len(v.parts)))
	case thrift.MAP:
		p.check(p.WriteMapBegin(ctx, v.kindAt(0), v.kindAt(1), len(v.parts)/2))
	case thrift.STRUCT:
		p.check(p.WriteStructBegin(ctx, ""))
		for i := 0; i+1 < len(v.parts); i += 2 {
			p.check(p.WriteFieldBegin(ctx, "", v.kindAt(i+1), int16(v.parts[i].number)))
			p.write(v.parts[i+1])
		}
		p.check(p.WriteFieldStop(ctx))
		p.check(p.WriteStructEnd(ctx))
		return
	}
	for _, part := range v.parts {
		p.write(part)
	}
}

func show[T any](p *codec, format string) func(T, error) {
	return func(value T, err error) {
		p.check(err)
		fmt.Fprintf(&p.out, format, value)
	}
}

func (p *codec) read(kind thrift.TType) {
	switch kind {
	case thrift.BOOL:
		show[bool](p, "%t")(p.ReadBool(ctx))
	case thrift.BYTE:
		show[int8](p, "%dB")(p.ReadByte(ctx))
	case thrift.I32:
		show[int32](p, "%d")(p.ReadI32(ctx))
	case thrift.I64:
		show[int64](p, "%dL")(p.ReadI64(ctx))
	case thrift.STRING:
		show[[]byte](p, "%+q")(p.ReadBinary(ctx))
	case thrift.LIST:
		element, size, err := p.ReadListBegin(ctx)
		p.check(err)
		p.each("[]", size, func() { p.read(element) })
	case thrift.MAP:
		p.readMap()
	case thrift.STRUCT:
		p.readStruct()
	default:
		p.check(fmt.Errorf("no reply has the type %v", kind))
	}
}

func (p *codec) each(brackets string, size int, part func()) {
	p.out.WriteByte(brackets[0])
	for i := 0; i < size && p.err == nil; i++ {
		if i > 0 {
			p.out.WriteByte(' ')
		}
		part()
	}
	p.out.WriteByte(brackets[1])
}

// readMap sorts the entries by their keys, which are strings. HBase sends them in the order of signed bytes.
func (p *codec) readMap() {
	_, element, size, err := p.ReadMapBegin(ctx)
	p.check(err)
	var entries [][2]string
	for start := p.out.Len(); len(entries) < size && p.err == nil; p.out.Truncate(start) {
		key, err := p.ReadString(ctx)
		p.check(err)
		p.read(element)
		entries = append(entries, [2]string{key, string(p.out.Bytes()[start:])})
	}
	slices.SortStableFunc(entries, func(a, b [2]string) int { return strings.Compare(a[0], b[0]) })
	p.each("<>", len(entries), func() {
		fmt.Fprintf(&p.out, "%+q:%s", entries[0][0], entries[0][1])
		entries = entries[1:]
	})
}

func (p *codec) readStruct() {
	_, err := p.ReadStructBegin(ctx)
	p.check(err)
	p.out.WriteByte('{')
	for gap := ""; p.err == nil; gap = " " {
		_, kind, id, err := p.ReadFieldBegin(ctx)
		if p.check(err); kind == thrift.STOP {
			p.check(p.ReadStructEnd(ctx))
			break
		}
		fmt.Fprintf(&p.out, "%s%d:", gap, id)
		p.read(kind)
	}
	p.out.WriteByte('}')
}
