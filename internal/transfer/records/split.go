package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// field is a value of a CSV record, without its quotes.
type field struct {
	text   []byte
	quoted bool
}

// splitter cuts CSV into records and fields. Unlike encoding/csv it tells "" from nothing, and keeps a value's own line ends.
type splitter struct {
	*window
	delimiter byte
	// padded says that spaces follow each delimiter, and crlf that lines end as on Windows, even within a value.
	padded, crlf bool
	fields       []field
	unquoted     []byte
}

var (
	errNeedMore   = errors.New("the record goes on")
	errOpenQuote  = errors.New("a quote opens a value, and none closes it")
	errAfterQuote = errors.New(`text follows the quote that closes a value: a quote within one must be doubled, as ""`)
	errTooWide    = fmt.Errorf("the record has more than %d fields", MaxColumns)
)

// next returns a record, which lasts until the next call. A bad one costs only its first line, so that a stray quote
// does not take the records after it.
func (s *splitter) next() (_ []field, line int64, _ error) {
	for line = s.line; ; {
		if len(s.text) == 0 && s.ended() {
			return nil, line, io.EOF
		}
		n, err := s.split()
		switch {
		case err == nil:
			s.take(n)
			return s.fields, line, nil
		case errors.Is(err, errNeedMore):
			if err = s.more(); err == nil {
				continue
			} else if !errors.Is(err, errTooLong) {
				return nil, line, err
			}
		}
		if _, lineErr := s.nextLine(); lineErr != nil {
			return nil, line, lineErr
		}
		return nil, line, BadRecord{err}
	}
}

// split finds the fields of the first record, and returns its length.
func (s *splitter) split() (int, error) {
	text := s.text
	s.fields, s.unquoted = s.fields[:0], s.unquoted[:0]
	for at := 0; len(s.fields) < MaxColumns; at++ {
		for s.padded && at < len(text) && text[at] == ' ' {
			at++
		}
		start, quoted := at, at < len(text) && text[at] == '"'
		if quoted {
			switch end, err := s.splitQuoted(at + 1); {
			case err == nil:
				at = end
			case s.delimiter == '\t' && !errors.Is(err, errNeedMore):
				quoted = false // many who write tabs never quote, so this quote is the value's own
			default:
				return 0, err
			}
		}
		if !quoted {
			for at < len(text) && !s.endsField(text[at]) {
				at++
			}
			s.fields = append(s.fields, field{text: text[start:at]})
		}
		switch {
		case at < len(text) && text[at] == s.delimiter:
		case s.afterLineEnd(at) < 0:
			return 0, errNeedMore
		default:
			return s.afterLineEnd(at), nil
		}
	}
	return 0, errTooWide
}

func (s *splitter) endsField(c byte) bool { return c == s.delimiter || c == '\n' || c == '\r' }

// splitQuoted adds the field whose text begins at start, and returns where what follows it begins.
func (s *splitter) splitQuoted(start int) (int, error) {
	text, at, doubled := s.text, start, false
	for ; ; at, doubled = at+2, true {
		quote := bytes.IndexByte(text[at:], '"')
		if quote < 0 && s.ended() {
			return 0, errOpenQuote
		} else if quote < 0 {
			return 0, errNeedMore
		}
		if at += quote; at+1 == len(text) || text[at+1] != '"' {
			break
		}
	}
	value := text[start:at]
	for at++; at < len(text) && text[at] == ' ' && s.delimiter != ' '; {
		at++
	}
	if at < len(text) && !s.endsField(text[at]) {
		return 0, errAfterQuote
	}
	if doubled || s.crlf && bytes.Contains(value, []byte("\r\n")) {
		from := len(s.unquoted)
		for i := 0; i < len(value); i++ {
			if value[i] == '"' || s.crlf && bytes.HasPrefix(value[i:], []byte("\r\n")) {
				i++
			}
			s.unquoted = append(s.unquoted, value[i])
		}
		value = s.unquoted[from:]
	}
	s.fields = append(s.fields, field{value, true})
	return at, nil
}
