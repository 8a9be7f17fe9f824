package rest

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/xml"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/steledb/stele/internal/model/cell"
)

type cellSet struct {
	XMLName xml.Name            `xml:"CellSet" json:"-"`
	Rows    oneOrMany[rowModel] `xml:"Row" json:"Row" pb:"1"`
}

type rowModel struct {
	Key   blob                 `xml:"key,attr" json:"key" pb:"1"`
	Cells oneOrMany[cellModel] `xml:"Cell" json:"Cell" pb:"2"`
}

type cellModel struct {
	Column    blob    `xml:"column,attr" json:"column" pb:"2"`
	Timestamp *number `xml:"timestamp,attr" json:"timestamp" pb:"3"`
	Value     blob    `xml:",chardata" json:"$" pb:"4"`
}

// textSyntax is what XML or JSON puts around and between the parts of a set of cells.
type textSyntax struct{ open, key, cells, column, timestamp, value, cellEnd, rowEnd, close, gap string }

var textSyntaxes = map[string]*textSyntax{
	xmlFormat: {
		xmlHeader + `<CellSet>`, `<Row key="`, `">`, `<Cell column="`, `" timestamp="`, `">`, `</Cell>`, `</Row>`, `</CellSet>`, ``,
	},
	jsonFormat: {`{"Row":[`, `{"key":"`, `","Cell":[`, `{"column":"`, `","timestamp":`, `,"$":"`, `"}`, `]}`, `]}`, `,`},
}

// cellWriter writes a set of cells a row at a time.
type cellWriter struct {
	// syntax is nil for protobuf.
	syntax *textSyntax
	data   []byte
	rows   int
}

func newCellWriter(format string) *cellWriter {
	w := &cellWriter{syntax: textSyntaxes[format]}
	if w.syntax != nil {
		w.data = append(w.data, w.syntax.open...)
	}
	return w
}

func (w *cellWriter) close() []byte {
	if w.syntax != nil {
		return append(w.data, w.syntax.close...)
	}
	return w.data
}

func (w *cellWriter) addAll(result *cell.Result) {
	for i := range result.Len() {
		row := result.Row(i)
		w.add(row.Key, row.Len(), row.Cell)
	}
}

func (w *cellWriter) add(key []byte, count int, at func(int) cell.Cell) {
	s, b := w.syntax, w.data
	if w.rows++; s == nil {
		w.data = appendProtobufRow(b, key, count, at)
		return
	} else if w.rows > 1 {
		b = append(b, s.gap...)
	}
	b = append(base64.StdEncoding.AppendEncode(append(b, s.key...), key), s.cells...)
	for i := range count {
		if i > 0 {
			b = append(b, s.gap...)
		}
		c := at(i)
		b = base64.StdEncoding.AppendEncode(append(b, s.column...), c.Name)
		b = strconv.AppendInt(append(b, s.timestamp...), c.Timestamp, 10)
		b = append(base64.StdEncoding.AppendEncode(append(b, s.value...), c.Value), s.cellEnd...)
	}
	w.data = append(b, s.rowEnd...)
}

// protobufSize returns the length of a Cell, whose three fields' tags take a byte each.
func protobufSize(c cell.Cell) int {
	return 3 + protowire.SizeBytes(len(c.Name)) + protowire.SizeVarint(uint64(c.Timestamp)) + protowire.SizeBytes(len(c.Value))
}

func appendProtobufRow(b, key []byte, count int, at func(int) cell.Cell) []byte {
	size := 1 + protowire.SizeBytes(len(key))
	for i := range count {
		size += 1 + protowire.SizeBytes(protobufSize(at(i)))
	}
	b = appendBytes(protowire.AppendVarint(protowire.AppendTag(b, 1, protowire.BytesType), uint64(size)), 1, key)
	for i := range count {
		c := at(i)
		b = protowire.AppendVarint(protowire.AppendTag(b, 2, protowire.BytesType), uint64(protobufSize(c)))
		b = appendBytes(appendVarint(appendBytes(b, 2, c.Name), 3, uint64(c.Timestamp)), 4, c.Value)
	}
	return b
}

// addChunks writes protobuf as a stateless scan streams it: sets that each follow their length in two
// bytes. HBase lets that overflow, where this starts another set, within a row if it must.
func (w *cellWriter) addChunks(result *cell.Result) error {
	const maxChunkBytes, rowFramingBytes, cellFramingBytes = 1<<15 - 1, 8, 4
	start := -1 // of the set that is being filled
	for i := range result.Len() {
		row := result.Row(i)
		for first := 0; first < row.Len(); {
			count, size := 0, len(row.Key)+rowFramingBytes
			for ; first+count < row.Len(); count++ {
				more := protobufSize(row.Cell(first+count)) + cellFramingBytes
				if size+more > maxChunkBytes {
					break
				}
				size += more
			}
			if count == 0 {
				return badRequest("a cell of row %.100q is too large for a stateless scan in protobuf: use a scanner", row.Key)
			} else if start < 0 || len(w.data)-start-2+size > maxChunkBytes {
				start, w.data = len(w.data), append(w.data, 0, 0)
			}
			w.add(row.Key, count, func(j int) cell.Cell { return row.Cell(first + j) })
			binary.BigEndian.PutUint16(w.data[start:], uint16(len(w.data)-start-2))
			first += count
		}
	}
	return nil
}
