package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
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
	errNotUTF8    = errors.New("the text is not UTF-8, though its byte-order mark says so")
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
		case err == nil && !utf8.Valid(s.take(n)):
			return nil, line, BadRecord{errNotUTF8}
		case err == nil:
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
		start := at
		if at < len(text) && text[at] == '"' {
			var err error
			if at, err = s.splitQuoted(at + 1); err != nil {
				return 0, err
			}
		} else {
			for at < len(text) && text[at] != s.delimiter && text[at] != '\n' && text[at] != '\r' {
				at++
			}
			s.fields = append(s.fields, field{text: text[start:at]})
		}
		switch {
		case at < len(text) && text[at] == s.delimiter:
		case at < len(text) && text[at] != '\n' && text[at] != '\r':
			return 0, errAfterQuote
		case s.afterLineEnd(at) < 0:
			return 0, errNeedMore
		default:
			return s.afterLineEnd(at), nil
		}
	}
	return 0, errTooWide
}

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
	for at++; at < len(text) && text[at] == ' ' && s.delimiter != ' '; {
		at++
	}
	return at, nil
}
