package resp

import (
	"bytes"
	"fmt"
	"strconv"
)

// The limits of a request.
const (
	MaxArgumentBytes = 64 << 20
	MaxArguments     = 16 << 20
	MaxRequestBytes  = 256 << 20
	// MaxLineBytes bounds an inline command, and the header of any other.
	MaxLineBytes = 64 << 10
)

// ProtocolError is a request after which the stream cannot be read.
type ProtocolError string

func (e ProtocolError) Error() string { return "Protocol error: " + string(e) }

// Parser reads requests. It remembers how far it got in one that is not whole, so that a request
// costs the same however it arrives.
type Parser struct {
	left    int   // arguments still to come
	at      int   // the first byte that is not parsed
	offsets []int // the start and the end of each argument so far
}

// Next parses the request that starts input, appends its arguments to dst, and returns its length.
// That is 0 if more must be read, and then the next input must start with the same bytes.
// An empty request has no arguments. The arguments share input's bytes.
func (p *Parser) Next(dst [][]byte, input []byte) (args [][]byte, length int, err error) {
	if len(input) == 0 {
		return dst, 0, nil
	}
	if input[0] != byte(Array) {
		return nextInline(dst, input)
	}
	if p.at == 0 {
		count, width, ok := header(input)
		switch {
		case width == 0:
			return dst, 0, tooLong(input, "too big mbulk count string")
		case !ok || count > MaxArguments:
			return dst, 0, ProtocolError("invalid multibulk length")
		}
		p.left, p.at = int(max(count, 0)), width
	}
	for ; p.left > 0; p.left-- {
		rest := input[p.at:]
		size, width, ok := header(rest)
		switch {
		case width == 0:
			return dst, 0, tooLong(rest, "too big bulk count string")
		case rest[0] != byte(Bulk):
			return dst, 0, ProtocolError("expected '$', got '" + string(rest[:1]) + "'")
		case !ok || size < 0 || size > MaxArgumentBytes:
			return dst, 0, ProtocolError("invalid bulk length")
		case p.at+int(size) > MaxRequestBytes:
			return dst, 0, ProtocolError(fmt.Sprintf("the request is larger than %d MiB", MaxRequestBytes>>20))
		case len(rest) < width+int(size)+2:
			return dst, 0, nil
		}
		start := p.at + width
		p.offsets, p.at = append(p.offsets, start, start+int(size)), start+int(size)+2
	}
	for i := 0; i < len(p.offsets); i += 2 {
		dst = append(dst, input[p.offsets[i]:p.offsets[i+1]:p.offsets[i+1]])
	}
	const maxKeptOffsets = 1 << 10
	if length, p.at, p.offsets = p.at, 0, p.offsets[:0]; cap(p.offsets) > maxKeptOffsets {
		p.offsets = nil
	}
	return dst, length, nil
}

// header reads the number that follows a line's first byte. The width is 0 if the line is not whole.
func header(input []byte) (n int64, width int, ok bool) {
	if len(input) >= 4 && input[2] == '\r' && input[1]-'0' <= 9 && input[0] != '\r' {
		return int64(input[1] - '0'), 4, true
	}
	end := bytes.IndexByte(input, '\r')
	if end < 0 || end+2 > len(input) {
		return 0, 0, false
	}
	n, ok = ParseInt(input[min(1, end):end])
	return n, end + 2, ok
}

func tooLong(unfinished []byte, cause ProtocolError) error {
	if len(unfinished) > MaxLineBytes {
		return cause
	}
	return nil
}

func nextInline(dst [][]byte, input []byte) ([][]byte, int, error) {
	end := bytes.IndexByte(input[:min(len(input), MaxLineBytes+1)], '\n')
	if end < 0 {
		return dst, 0, tooLong(input, "too big inline request")
	}
	args, ok := Split(dst, input[:end])
	if !ok {
		return dst, 0, ProtocolError("unbalanced quotes in request")
	}
	return args, end + 1, nil
}

const spaces = " \t\r\n\v\f"

// Split appends the words of a line, which may be quoted as in redis-cli, and reports whether the quotes are sound.
func Split(dst [][]byte, line []byte) ([][]byte, bool) {
	for line = bytes.TrimLeft(line, spaces); len(line) > 0; line = bytes.TrimLeft(line, spaces) {
		end := bytes.IndexAny(line, " \t\r\n\"'")
		if end < 0 {
			end = len(line)
		}
		word := line[:end:end]
		if line = line[end:]; len(line) > 0 && (line[0] == '"' || line[0] == '\'') {
			var closed bool
			if word, line, closed = unquote(word, line); !closed || len(line) > 0 && len(bytes.TrimLeft(line[:1], spaces)) > 0 {
				return dst, false
			}
		}
		dst = append(dst, word)
	}
	return dst, true
}

func unquote(word, line []byte) (unquoted, rest []byte, closed bool) {
	quote := line[0]
	for i := 1; i < len(line); i++ {
		b := line[i]
		if b == quote {
			return word, line[i+1:], true
		}
		if b == '\\' && i+1 < len(line) && (quote == '"' || line[i+1] == quote) {
			i++
			b = line[i]
			if n, err := strconv.ParseUint(string(line[i+1:min(i+3, len(line))]), 16, 8); b == 'x' && err == nil && i+2 < len(line) {
				b, i = byte(n), i+2
			} else if at := bytes.IndexByte([]byte("nrtba"), b); at >= 0 {
				b = "\n\r\t\b\a"[at]
			}
		}
		word = append(word, b)
	}
	return word, nil, false
}

// AppendQuoted appends a word in the form that [Split] reads.
func AppendQuoted(dst, word []byte) []byte {
	dst = append(dst, '"')
	for _, b := range word {
		if at := bytes.IndexByte([]byte("\n\r\t\b\a\"\\"), b); at >= 0 {
			dst = append(dst, '\\', `nrtba"\`[at])
		} else if b < ' ' || b > '~' {
			dst = fmt.Appendf(dst, `\x%02x`, b)
		} else {
			dst = append(dst, b)
		}
	}
	return append(dst, '"')
}
