package shell

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode"
)

// maxStatementBytes is the server's limit too.
const maxStatementBytes = 64 << 20

var errTooLong = fmt.Errorf("a statement, or a line, has at most %d MiB", maxStatementBytes>>20)

type statement struct {
	// text starts at the first word, and lacks the terminator.
	text string
	line int
	// vertical says that it ended with \G, and returning that it has that word outside quotes.
	vertical, returning bool
}

func (s statement) verb() string {
	end := strings.IndexFunc(s.text, func(r rune) bool { return !unicode.IsLetter(r) })
	if end < 0 {
		end = len(s.text)
	}
	return strings.ToUpper(s.text[:end])
}

// splitter finds the statements in lines of text. One ends at ; or \G, outside quotes and comments.
type splitter struct {
	text  []byte
	next  statement
	lines int
	// closer is what ends the open quote or comment, if there is one.
	closer string
}

func (s *splitter) open() bool { return len(s.text) > 0 || s.closer != "" }

// add takes a line with its ending, and returns the statements that it completes.
func (s *splitter) add(line []byte) (done []statement) {
	s.lines++
	for len(line) > 0 {
		starts := func(prefix string) bool { return bytes.HasPrefix(line, []byte(prefix)) }
		width, begins := 1, false
		switch c := line[0]; {
		case s.closer != "" && starts(s.closer):
			width, s.closer = len(s.closer), ""
		case s.closer == "'" || s.closer == `"`:
			if c == '\\' {
				width = min(2, len(line))
			}
		case s.closer != "":
		case c == ';' || starts(`\G`):
			s.next.vertical = c != ';'
			line, done = line[len(terminator(s.next.vertical)):], append(done, s.end()...)
			continue
		case c == '#' || starts("--") && (len(line) == 2 || line[2] <= ' '):
			width = len(line)
		case starts("/*"):
			width, s.closer, begins = 2, "*/", starts("/*!") // which MySQL runs
		case c == '\'' || c == '"' || c == '`':
			s.closer, begins = string(c), true
		case isWordByte(c):
			for width < len(line) && isWordByte(line[width]) {
				width++
			}
			begins, s.next.returning = true, s.next.returning || bytes.EqualFold(line[:width], []byte("returning"))
		default:
			begins = c > ' '
		}
		if begins && len(s.text) == 0 {
			s.next.line = s.lines
		}
		if begins || len(s.text) > 0 {
			s.text = append(s.text, line[:width]...)
		}
		line = line[width:]
	}
	return done
}

func terminator(vertical bool) string {
	if vertical {
		return `\G`
	}
	return ";"
}

func isWordByte(c byte) bool { return c == '_' || c-'0' < 10 || (c|0x20)-'a' < 26 }

// end returns the statement that has begun, if one has.
func (s *splitter) end() (last []statement) {
	if s.next.text = string(bytes.TrimRight(s.text, " \t\r\n")); s.next.text != "" {
		last = append(last, s.next)
	}
	s.text, s.next, s.closer = s.text[:0], statement{}, ""
	return last
}

// statements yields those of a script, each as soon as its line has been read. The last needs no terminator.
func statements(script io.Reader) iter.Seq2[statement, error] {
	return func(yield func(statement, error) bool) {
		var s splitter
		var line []byte
		for in := bufio.NewReader(script); ; {
			part, err := in.ReadSlice('\n')
			if line = append(line, part...); len(s.text)+len(line) > maxStatementBytes {
				err = errTooLong
			}
			if err == bufio.ErrBufferFull {
				continue
			} else if err != nil && err != io.EOF {
				yield(statement{}, err)
				return
			}
			if s.lines == 0 {
				line = bytes.TrimPrefix(line, []byte("\ufeff"))
			}
			done := s.add(line)
			if err == io.EOF {
				done = append(done, s.end()...)
			}
			for _, statement := range done {
				if !yield(statement, nil) {
					return
				}
			}
			if line = line[:0]; err == io.EOF {
				return
			}
		}
	}
}
