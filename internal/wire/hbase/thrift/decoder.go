package thrift

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/steledb/stele/internal/wire/hbase"
)

const (
	// maxStringBytes leaves room for a value that is too large to get the answer that HBase gives it.
	maxStringBytes = 16 << 20
	maxNameBytes   = 256
	arenaBytes     = 16 << 10
)

// always is the context of the library's calls, which use one only to retry a read that timed out.
var always = context.Background()

// decoder reads a request. It keeps its first error, and from then on reads nothing and returns zeros.
type decoder struct {
	input
	protocol thrift.TProtocol
	compact  bool
	err      error
	elements int
	// arena backs the request's strings, which the library would allocate one by one.
	arena []byte
}

func (d *decoder) reset(limit int) {
	if d.left, d.elements, d.arena = limit, 0, d.arena[:0]; cap(d.arena) > maxKeptBytes {
		d.arena = nil
	}
}

func (d *decoder) check(err error) {
	if d.err == nil {
		d.err = err
	}
}

func read[T any](d *decoder, read func(thrift.TProtocol, context.Context) (T, error)) (value T) {
	if d.err == nil {
		value, d.err = read(d.protocol, always)
	}
	return value
}

func (d *decoder) flag() bool { return read(d, thrift.TProtocol.ReadBool) }
func (d *decoder) i32() int32 { return read(d, thrift.TProtocol.ReadI32) }
func (d *decoder) i64() int64 { return read(d, thrift.TProtocol.ReadI64) }

// message holds the name to a length that makes stray text, such as an HTTP request, fail at once.
func (d *decoder) message() (name string, kind thrift.TMessageType, sequence int32) {
	left := d.left
	d.left = min(left, maxNameBytes)
	left -= d.left
	name, kind, sequence, d.err = d.protocol.ReadMessageBegin(always)
	d.left += left
	return name, kind, sequence
}

// bytes returns a string that lasts until the next request. It is not nil, even if it is empty.
func (d *decoder) bytes() []byte {
	var size uint64
	if !d.compact {
		size = uint64(uint32(d.i32()))
	} else if d.err == nil {
		size, d.err = binary.ReadUvarint(&d.input)
	}
	if size > uint64(min(maxStringBytes, d.left)) {
		d.check(fmt.Errorf("a string of %d bytes is over the limit of %d, or goes past the request", size, maxStringBytes))
	}
	if d.err != nil || size == 0 {
		return []byte{}
	}
	start, end := len(d.arena), len(d.arena)+int(size)
	if end > cap(d.arena) {
		start, end, d.arena = 0, int(size), make([]byte, max(int(size), arenaBytes, min(2*cap(d.arena), maxKeptBytes)))
	}
	d.arena = d.arena[:end]
	_, d.err = io.ReadFull(&d.input, d.arena[start:])
	return d.arena[start:end:end]
}

// field is a field's number and type. One whose type is not that of the service is passed over.
type field struct {
	id   int16
	kind thrift.TType
}

// fields reads a struct. Take reads a field's value, or reports that it does not know the field.
func (d *decoder) fields(take func(field) bool) {
	if d.err == nil {
		_, d.err = d.protocol.ReadStructBegin(always)
	}
	for d.err == nil {
		var f field
		if _, f.kind, f.id, d.err = d.protocol.ReadFieldBegin(always); d.err == nil && f.kind == thrift.STOP {
			d.err = d.protocol.ReadStructEnd(always)
			return
		}
		if d.err == nil && !take(f) {
			d.err = thrift.SkipDefaultDepth(always, d.protocol, f.kind)
		}
	}
}

// container reads the elements of one whose head has been read, with a call for each.
func (d *decoder) container(size int, rightTypes bool, element func()) {
	if d.elements += size; d.elements > hbase.MaxElements {
		d.check(fmt.Errorf("a request's containers have over %d elements", hbase.MaxElements))
	} else if size > 0 && !rightTypes {
		d.check(errors.New("a container's elements are of the wrong type"))
	}
	for ; size > 0 && d.err == nil; size-- {
		element()
	}
}

func (d *decoder) list(want thrift.TType, element func()) {
	kind, size, err := d.protocol.ReadListBegin(always)
	d.check(err)
	d.container(size, kind == want, element)
}

func (d *decoder) strings(dst [][]byte) [][]byte {
	d.list(thrift.STRING, func() { dst = append(dst, d.bytes()) })
	return dst
}

func (d *decoder) stringMap(entry func(key, value []byte)) {
	key, value, size, err := d.protocol.ReadMapBegin(always)
	d.check(err)
	d.container(size, key == thrift.STRING && value == thrift.STRING, func() { entry(d.bytes(), d.bytes()) })
}
