package thrift

import (
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/steledb/stele/internal/model/cell"
)

// encoder writes replies to memory, which cannot fail. Neither protocol marks the end of a field,
// a container or a message.
type encoder struct {
	buffer   *thrift.TMemoryBuffer
	protocol thrift.TProtocol
}

// message begins a message and its struct.
func (e *encoder) message(name string, kind thrift.TMessageType, sequence int32) {
	_ = e.protocol.WriteMessageBegin(always, name, kind, sequence)
	e.begin()
}

func (e *encoder) begin() { _ = e.protocol.WriteStructBegin(always, "") }

func (e *encoder) end() {
	_ = e.protocol.WriteFieldStop(always)
	_ = e.protocol.WriteStructEnd(always)
}

func (e *encoder) field(id int16, kind thrift.TType) {
	_ = e.protocol.WriteFieldBegin(always, "", kind, id)
}

func (e *encoder) structField(id int16) {
	e.field(id, thrift.STRUCT)
	e.begin()
}

func (e *encoder) list(id int16, element thrift.TType, size int) {
	e.field(id, thrift.LIST)
	_ = e.protocol.WriteListBegin(always, element, size)
}

func (e *encoder) stringMap(id int16, value thrift.TType, size int) {
	e.field(id, thrift.MAP)
	_ = e.protocol.WriteMapBegin(always, thrift.STRING, value, size)
}

func (e *encoder) element(value []byte)   { _ = e.protocol.WriteBinary(always, value) }
func (e *encoder) flagElement(value bool) { _ = e.protocol.WriteBool(always, value) }

func (e *encoder) bytes(id int16, value []byte) {
	e.field(id, thrift.STRING)
	e.element(value)
}

func (e *encoder) text(id int16, value string) { e.bytes(id, []byte(value)) }

func (e *encoder) flag(id int16, value bool) {
	e.field(id, thrift.BOOL)
	e.flagElement(value)
}

func (e *encoder) i8(id int16, value int8) {
	e.field(id, thrift.BYTE)
	_ = e.protocol.WriteByte(always, value)
}

func (e *encoder) i32(id int16, value int32) {
	e.field(id, thrift.I32)
	_ = e.protocol.WriteI32(always, value)
}

func (e *encoder) i64(id int16, value int64) {
	e.field(id, thrift.I64)
	_ = e.protocol.WriteI64(always, value)
}

// cell writes a TCell.
func (e *encoder) cell(value []byte, timestamp int64) {
	e.begin()
	e.bytes(1, value)
	e.i64(2, timestamp)
	e.end()
}

// rows returns a list of TRowResult, whose cells are in a map, or in a list if sorted is set.
func (e *encoder) rows(result *cell.Result, sorted bool) {
	e.buffer.Grow(result.Size())
	e.list(returned, thrift.STRUCT, result.Len())
	for i := range result.Len() {
		row := result.Row(i)
		e.begin()
		if e.bytes(1, row.Key); sorted {
			e.sortedColumns(row)
		} else {
			e.columns(row)
		}
		e.end()
	}
}

func (e *encoder) columns(row cell.Row) {
	e.stringMap(2, thrift.STRUCT, row.Len())
	for i := range row.Len() {
		c := row.Cell(i)
		e.element(c.Name)
		e.cell(c.Value, c.Timestamp)
	}
}

func (e *encoder) sortedColumns(row cell.Row) {
	e.list(3, thrift.STRUCT, row.Len())
	for i := range row.Len() {
		c := row.Cell(i)
		e.begin()
		e.bytes(1, c.Name)
		e.field(2, thrift.STRUCT)
		e.cell(c.Value, c.Timestamp)
		e.end()
	}
}
