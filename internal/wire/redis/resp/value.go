package resp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Kind is the first byte of a reply.
type Kind byte

// The kinds of reply. Those after Array are RESP3's.
const (
	Status    Kind = '+'
	Error     Kind = '-'
	Integer   Kind = ':'
	Bulk      Kind = '$'
	Array     Kind = '*'
	Null      Kind = '_'
	Double    Kind = ','
	Boolean   Kind = '#'
	BigNumber Kind = '('
	Verbatim  Kind = '='
	Map       Kind = '%'
	Set       Kind = '~'
	Push      Kind = '>'
)

// maxDepth is far beyond any reply that a server builds.
const maxDepth = 10_000

// ErrMalformed means that the bytes are not a reply.
var ErrMalformed = errors.New("not a Redis reply")

// Value is a reply. RESP2's two nulls are both of kind [Null], with the kind that they stand for in Int.
type Value struct {
	Kind Kind
	// Int is an integer, or 1 for true.
	Int int64
	// Text is a string, an error or a number's digits. A verbatim string's starts with its format and a colon.
	Text []byte
	// Items are an aggregate's replies. A map's are its keys and values in turn.
	Items []Value
}

// source is where a reply's bytes come from.
type source interface {
	// line returns what comes before the next CRLF.
	line() ([]byte, error)
	take(n int64) ([]byte, error)
}

// Parse returns the reply that starts b, and the rest. The reply shares b's bytes.
func Parse(b []byte) (Value, []byte, error) {
	from := memory{b}
	value, err := decode(&from, 0)
	return value, from.rest, err
}

// Read returns the next reply of a stream.
func Read(r *bufio.Reader) (Value, error) { return decode(stream{r}, 0) }

func decode(from source, depth int) (Value, error) {
	line, err := from.line()
	if err != nil {
		return Value{}, err
	}
	if len(line) == 0 || depth > maxDepth {
		return Value{}, ErrMalformed
	}
	v := Value{Kind: Kind(line[0])}
	switch v.Kind {
	case Status, Error, Double, BigNumber:
		v.Text = line[1:]
		return v, nil
	case Null:
		return v, nil
	case Boolean:
		if string(line) == "#t" {
			v.Int = 1
		}
		return v, nil
	}
	n, ok := ParseInt(line[1:])
	switch {
	case ok && v.Kind == Integer:
		v.Int = n
	case ok && n == -1 && (v.Kind == Bulk || v.Kind == Array):
		v = Value{Kind: Null, Int: int64(v.Kind)}
	case !ok || n < 0 || n > 1<<40:
		err = ErrMalformed
	case v.Kind == Bulk || v.Kind == Verbatim:
		if v.Text, err = from.take(n + 2); err == nil {
			v.Text = v.Text[:n:n]
		}
	case v.Kind == Map:
		v.Items, err = decodeItems(from, 2*n, depth)
	case v.Kind == Array || v.Kind == Set || v.Kind == Push:
		v.Items, err = decodeItems(from, n, depth)
	default:
		err = ErrMalformed
	}
	return v, err
}

func decodeItems(from source, n int64, depth int) ([]Value, error) {
	items := make([]Value, 0, min(n, 64))
	for range n {
		item, err := decode(from, depth+1)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

type memory struct{ rest []byte }

func (m *memory) line() (line []byte, err error) {
	var found bool
	if line, m.rest, found = bytes.Cut(m.rest, []byte("\r\n")); !found {
		err = io.ErrUnexpectedEOF
	}
	return line, err
}

func (m *memory) take(n int64) (taken []byte, err error) {
	if n > int64(len(m.rest)) {
		return nil, io.ErrUnexpectedEOF
	}
	taken, m.rest = m.rest[:n], m.rest[n:]
	return taken, nil
}

type stream struct{ *bufio.Reader }

func (s stream) line() ([]byte, error) {
	line, err := s.ReadBytes('\n')
	return bytes.TrimSuffix(line, []byte("\r\n")), err
}

func (s stream) take(n int64) ([]byte, error) {
	if n <= int64(s.Size()) {
		taken := make([]byte, n)
		_, err := io.ReadFull(s, taken)
		return taken, err
	}
	var taken bytes.Buffer
	_, err := io.CopyN(&taken, s, n)
	return taken.Bytes(), err
}

// String writes a reply on one line, in a form that tells every kind apart.
func (v Value) String() string {
	switch v.Kind {
	case Integer:
		return strconv.FormatInt(v.Int, 10)
	case Bulk:
		return strconv.Quote(string(v.Text))
	case Verbatim:
		return "=" + strconv.Quote(string(v.Text))
	case Null:
		if Kind(v.Int) == Array {
			return "*nil"
		}
		return "nil"
	case Boolean:
		return strconv.FormatBool(v.Int == 1)
	case Array, Map, Set, Push:
		items := make([]string, len(v.Items))
		for i, item := range v.Items {
			items[i] = item.String()
		}
		return strings.TrimPrefix(fmt.Sprintf("%c[%s]", v.Kind, strings.Join(items, " ")), "*")
	}
	return string(v.Kind) + string(v.Text)
}
