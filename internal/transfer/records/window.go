package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding"
)

// MaxRecordBytes is the most text that a record can have.
const MaxRecordBytes = 64 << 20

var errTooLong = fmt.Errorf("the record is longer than %d MiB", MaxRecordBytes>>20)

// window holds the text that has been read and not used. A reader that finds no whole record in it asks for more and starts again.
type window struct {
	r      io.Reader
	buffer []byte
	text   []byte
	// line is that of the first byte of text.
	line int64
	// err is what follows text, once that is known.
	err error
}

func newWindow(r io.Reader) *window { return &window{r: r, line: 1} }

func (w *window) ended() bool { return errors.Is(w.err, io.EOF) }

// more adds to the text, or finds its end. It doubles a long text, so that starting again costs no more than one pass.
func (w *window) more() error {
	held := len(w.text)
	switch {
	case errors.Is(w.err, encoding.ErrInvalidUTF8):
		return fmt.Errorf("line %d is not UTF-8: name the encoding with --encoding, such as windows-1252", w.line+lineEnds(w.text))
	case errors.Is(w.err, io.ErrUnexpectedEOF):
		return errors.New("the compressed input is cut short")
	case w.err != nil:
		return w.err
	case held >= MaxRecordBytes:
		return errTooLong
	}
	want := held + 1
	if held > readBytes/4 {
		want = min(2*held, MaxRecordBytes)
	}
	if cap(w.text) < want {
		if len(w.buffer) < want+readBytes/2 {
			w.buffer = make([]byte, want+readBytes)
		}
		w.text = w.buffer[:copy(w.buffer, w.text)]
	}
	for len(w.text) < want && w.err == nil {
		var n int
		n, w.err = w.r.Read(w.text[len(w.text):cap(w.text)])
		w.text = w.text[:len(w.text)+n]
	}
	return nil
}

// fill reads until there are n bytes or no more can be had. A failure is left for a later call of more.
func (w *window) fill(n int) {
	for len(w.text) < n && w.err == nil && w.more() == nil {
	}
}

// take uses n bytes.
func (w *window) take(n int) []byte {
	taken := w.text[:n]
	w.text, w.line = w.text[n:], w.line+lineEnds(taken)
	return taken
}

// lineEnds counts LF, CRLF and CR.
func lineEnds(text []byte) int64 {
	n := bytes.Count(text, []byte("\n"))
	if returns := bytes.Count(text, []byte("\r")); returns > 0 {
		n += returns - bytes.Count(text, []byte("\r\n"))
	}
	return int64(n)
}

// lineLength returns the length of the first line with its end, or -1 if that has not been read.
func (w *window) lineLength() int {
	// Looking in steps keeps a file that has only one of the two bytes from being searched whole for each line.
	const step = 4 << 10
	for from := 0; from < len(w.text); from += step {
		part := w.text[from:min(from+step, len(w.text))]
		feed := bytes.IndexByte(part, '\n')
		if feed >= 0 {
			part = part[:feed]
		}
		if at := bytes.IndexByte(part, '\r'); at >= 0 {
			return w.afterLineEnd(from + at)
		} else if feed >= 0 {
			return from + feed + 1
		}
	}
	return w.afterLineEnd(len(w.text))
}

// afterLineEnd returns where the line that ends at some byte is over, or -1 if that takes more text to tell.
func (w *window) afterLineEnd(at int) int {
	switch rest := w.text[at:]; {
	case bytes.HasPrefix(rest, []byte("\r\n")):
		return at + 2
	case len(rest) > 1 || len(rest) == 1 && (rest[0] == '\n' || w.err != nil):
		return at + 1
	case w.ended():
		return at
	}
	return -1
}

// nextLine takes a line. It drops one that is too long.
func (w *window) nextLine() ([]byte, error) {
	for tooLong := false; ; {
		switch n := w.lineLength(); {
		case n >= 0 && tooLong:
			w.take(n)
			return nil, BadRecord{errTooLong}
		case n == 0:
			return nil, io.EOF
		case n > 0:
			return w.take(n), nil
		}
		if err := w.more(); errors.Is(err, errTooLong) {
			tooLong, w.text = true, w.text[len(w.text)-1:]
		} else if err != nil {
			return nil, err
		}
	}
}
