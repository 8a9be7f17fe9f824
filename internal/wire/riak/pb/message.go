package pb

import (
	"cmp"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/wire/riak"
)

var errMalformed = riak.Invalid("the message is not valid protocol buffers of its type")

// message reads fields in place. It keeps its first error, and then has no more fields.
type message struct {
	rest []byte
	err  error

	number protowire.Number
	kind   protowire.Type
	value  []byte
	varint uint64
}

func (m *message) fail(err error) {
	if err != nil {
		m.rest, m.err = nil, cmp.Or(m.err, err)
	}
}

func (m *message) next() bool {
	if len(m.rest) == 0 {
		return false
	}
	var tag, size int
	if m.number, m.kind, tag = protowire.ConsumeTag(m.rest); tag >= 0 {
		switch m.kind {
		case protowire.VarintType:
			m.varint, size = protowire.ConsumeVarint(m.rest[tag:])
		case protowire.BytesType:
			m.value, size = protowire.ConsumeBytes(m.rest[tag:])
		default:
			size = protowire.ConsumeFieldValue(m.number, m.kind, m.rest[tag:])
		}
	}
	if tag < 0 || size < 0 {
		m.fail(errMalformed)
		return false
	}
	m.rest = m.rest[tag+size:]
	return true
}

func (m *message) bytes() []byte {
	if m.kind != protowire.BytesType {
		m.fail(errMalformed)
		return nil
	}
	return m.value
}

func (m *message) uint() uint64 {
	if m.kind != protowire.VarintType {
		m.fail(errMalformed)
		return 0
	}
	return m.varint
}

func (m *message) string() string        { return string(m.bytes()) }
func (m *message) bool() bool            { return m.uint() != 0 }
func (m *message) signed() int64         { return protowire.DecodeZigZag(m.uint()) }
func (m *message) inner() message        { return message{rest: m.bytes()} }
func (m *message) choice() object.Choice { return object.ChoiceOf(m.bool()) }

// strings returns the first three fields of the message in this field, which are strings.
func (m *message) strings() (fields [3]string) {
	inner := m.inner()
	for inner.next() {
		if int(inner.number) <= len(fields) {
			fields[inner.number-1] = inner.string()
		}
	}
	m.fail(inner.err)
	return fields
}

func (m *message) context() object.Clock {
	clock, err := object.ParseContext(m.bytes())
	m.fail(err)
	return clock
}

// quorumNames are the numbers that count down from the largest.
var quorumNames = []string{"", "one", "quorum", "all", "default"}

func (m *message) quorumName() string {
	if i := math.MaxUint32 - m.uint(); i < uint64(len(quorumNames)) {
		return quorumNames[i]
	}
	return ""
}

func (m *message) quorum() object.Quorum {
	if name := m.quorumName(); name != "" {
		q, _ := object.ParseQuorum(name) // it knows them all
		return q
	}
	return cmp.Or(object.Quorum(min(m.uint(), math.MaxInt32)), object.None)
}

func quorumNumber(name string) uint64 {
	return math.MaxUint32 - uint64(slices.Index(quorumNames, name))
}

func appendBytes[T string | []byte](dst []byte, number protowire.Number, value T) []byte {
	return append(protowire.AppendVarint(protowire.AppendTag(dst, number, protowire.BytesType), uint64(len(value))), value...)
}

// appendText leaves out an empty string.
func appendText(dst []byte, number protowire.Number, value string) []byte {
	if value == "" {
		return dst
	}
	return appendBytes(dst, number, value)
}

func appendUint(dst []byte, number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, number, protowire.VarintType), value)
}

func appendSigned(dst []byte, number protowire.Number, value int64) []byte {
	return appendUint(dst, number, protowire.EncodeZigZag(value))
}

func appendBool(dst []byte, number protowire.Number, value bool) []byte {
	return appendUint(dst, number, protowire.EncodeBool(value))
}

// openField starts a field whose bytes are about to be appended. It leaves room for a length of about size.
func openField(dst []byte, number protowire.Number, size int) (_ []byte, opened field) {
	dst = protowire.AppendTag(dst, number, protowire.BytesType)
	opened.length = len(dst)
	dst = protowire.AppendVarint(dst, uint64(size))
	opened.body = len(dst)
	return dst, opened
}

// field is where the length and the bytes of an open field start.
type field struct{ length, body int }

func (f field) close(dst []byte) []byte {
	var room [10]byte
	return slices.Replace(dst, f.length, f.body, protowire.AppendVarint(room[:0], uint64(len(dst)-f.body))...)
}

// appendStrings appends a message whose fields, from 1 up, are strings.
func appendStrings(dst []byte, number protowire.Number, fields ...string) []byte {
	dst, opened := openField(dst, number, 0)
	for i, value := range fields {
		dst = appendBytes(dst, protowire.Number(i+1), value)
	}
	return opened.close(dst)
}

func appendContext(dst []byte, number protowire.Number, clock object.Clock) []byte {
	dst, opened := openField(dst, number, 0)
	return opened.close(clock.AppendContext(dst))
}
