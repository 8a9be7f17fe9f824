// Package resp is the Redis serialization protocol, in versions 2 and 3.
//   - A [Writer] takes replies in their RESP3 shapes, and writes the RESP2 stand-ins if it must.
//   - Nothing is allocated for a length that a peer has only declared.
package resp

import (
	"strconv"
	"strings"
)

// Writer appends replies to a buffer. The zero value writes RESP2.
type Writer struct {
	Bytes []byte
	// Three chooses RESP3.
	Three bool
}

func (w *Writer) header(kind Kind, n int64) {
	if b := append(w.Bytes, byte(kind)); uint64(n) < 10 {
		w.Bytes = append(b, '0'+byte(n), '\r', '\n')
	} else {
		w.Bytes = append(strconv.AppendInt(b, n, 10), '\r', '\n')
	}
}

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

// line keeps a user's text from ending the reply early.
func (w *Writer) line(kind Kind, text string) {
	w.Bytes = append(append(append(w.Bytes, byte(kind)), lineBreaks.Replace(text)...), '\r', '\n')
}

// OK writes the status that most writes reply with.
func (w *Writer) OK() { w.Bytes = append(w.Bytes, "+OK\r\n"...) }

// Status writes a simple string.
func (w *Writer) Status(text string) { w.line(Status, text) }

// Error writes an error, whose text starts with its code, such as ERR.
func (w *Writer) Error(text string) { w.line(Error, text) }

// Int writes an integer.
func (w *Writer) Int(n int64) { w.header(Integer, n) }

// Flag writes the integer 1 or 0.
func (w *Writer) Flag(set bool) {
	if set {
		w.Int(1)
	} else {
		w.Int(0)
	}
}

// Bulk writes a string, which is empty and not null if b is nil.
func (w *Writer) Bulk(b []byte) {
	w.header(Bulk, int64(len(b)))
	w.Bytes = append(append(w.Bytes, b...), '\r', '\n')
}

// Text is [Writer.Bulk] for a string.
func (w *Writer) Text(s string) {
	w.header(Bulk, int64(len(s)))
	w.Bytes = append(append(w.Bytes, s...), '\r', '\n')
}

// Texts writes an array of strings.
func (w *Writer) Texts(texts ...string) {
	w.Array(len(texts))
	for _, s := range texts {
		w.Text(s)
	}
}

// Bulks writes an array of strings.
func (w *Writer) Bulks(values [][]byte) {
	w.Array(len(values))
	for _, b := range values {
		w.Bulk(b)
	}
}

// Maybe writes a string if it was found, and null if not.
func (w *Writer) Maybe(b []byte, found bool) {
	if found {
		w.Bulk(b)
	} else {
		w.Null()
	}
}

// Null writes a missing string.
func (w *Writer) Null() { w.null(Bulk) }

// NullArray writes a missing array.
func (w *Writer) NullArray() { w.null(Array) }

func (w *Writer) null(standIn Kind) {
	if w.Three {
		w.Bytes = append(w.Bytes, "_\r\n"...)
	} else {
		w.header(standIn, -1)
	}
}

// Double writes a number, as a string in RESP2.
func (w *Writer) Double(f float64) {
	var buffer [32]byte
	w.Number(AppendDouble(buffer[:0], f))
}

// Number is [Writer.Double] for a number that is formatted already.
func (w *Writer) Number(text []byte) {
	if w.Three {
		w.Bytes = append(append(append(w.Bytes, byte(Double)), text...), '\r', '\n')
	} else {
		w.Bulk(text)
	}
}

// Bool writes a boolean, as an integer in RESP2.
func (w *Writer) Bool(b bool) {
	switch {
	case !w.Three:
		w.Flag(b)
	case b:
		w.Bytes = append(w.Bytes, "#t\r\n"...)
	default:
		w.Bytes = append(w.Bytes, "#f\r\n"...)
	}
}

// BigNumber writes an integer of any size, as a string in RESP2.
func (w *Writer) BigNumber(digits string) {
	if w.Three {
		w.line(BigNumber, digits)
	} else {
		w.Text(lineBreaks.Replace(digits))
	}
}

// Verbatim writes text with its format of three letters, as a plain string in RESP2.
func (w *Writer) Verbatim(format, text string) {
	if !w.Three {
		w.Text(text)
		return
	}
	w.header(Verbatim, int64(len(text)+4))
	w.Bytes = append(append(append(w.Bytes, (format + "   ")[:3]+":"...), text...), '\r', '\n')
}

// Array starts an array of n replies.
func (w *Writer) Array(n int) { w.header(Array, int64(n)) }

// Map starts a map of n pairs, as a flat array in RESP2.
func (w *Writer) Map(n int) { w.aggregate(Map, n) }

// Set starts a set of n replies, as an array in RESP2.
func (w *Writer) Set(n int) { w.aggregate(Set, n) }

// Push starts a message that no command asked for, as an array in RESP2.
func (w *Writer) Push(n int) { w.aggregate(Push, n) }

func (w *Writer) aggregate(kind Kind, n int) {
	if !w.Three {
		if kind == Map {
			n *= 2
		}
		kind = Array
	}
	w.header(kind, int64(n))
}

// Mark returns the place of an aggregate whose length is not known yet, for [Writer.Close].
func (w *Writer) Mark() int { return len(w.Bytes) }

// Close makes the replies since a mark into an Array, Map or Set of n.
func (w *Writer) Close(mark int, kind Kind, n int) {
	end := len(w.Bytes)
	w.aggregate(kind, n)
	var buffer [24]byte
	header := append(buffer[:0], w.Bytes[end:]...)
	copy(w.Bytes[mark+len(header):], w.Bytes[mark:end])
	copy(w.Bytes[mark:], header)
}

// Command writes a request.
func (w *Writer) Command(args ...string) { w.Texts(args...) }
