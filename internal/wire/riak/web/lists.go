package web

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// multipart writes a reply of parts. Unlike mime/multipart it starts with a line break, which Riak's clients look for.
type multipart struct {
	*request
	status   int
	boundary string
}

func (r *request) multipart(status int) *multipart { return &multipart{r, status, rand.Text()} }

func (m *multipart) delimit(after string) *bytes.Buffer {
	m.begin(m.status, "multipart/mixed; boundary="+m.boundary)
	return bytes.NewBufferString("\r\n--" + m.boundary + after + "\r\n")
}

func (m *multipart) add(header http.Header, body []byte) error {
	head := m.delimit("")
	_ = header.Write(head) // a buffer cannot fail
	return cmp.Or(m.write(append(head.Bytes(), "\r\n"...)), m.write(body))
}

func (m *multipart) addJSON(text []byte) error {
	defer m.flush()
	return m.add(http.Header{"Content-Type": {jsonType}}, escape(text, ""))
}

func (m *multipart) end() error { return m.write(m.delimit("--").Bytes()) }

// conclude ends a stream of JSON parts. An error is its last part, unless nothing has been sent.
func (m *multipart) conclude(err error) error {
	if err != nil && m.begun {
		err = m.addJSON(m.errorJSON(err))
	}
	if err != nil {
		return err
	}
	return m.end()
}

func (r *request) errorJSON(err error) []byte {
	return marshal(map[string]string{"error": r.faultOf(err).Message})
}

// escape rewrites JSON in ASCII, as Riak writes it: the Python client decodes a stream in blocks, which would split a
// character. It escapes some others too, which must lie only within strings.
func escape(text []byte, others string) []byte {
	escaped := make([]byte, 0, len(text))
	for _, c := range string(text) {
		if c < utf8.RuneSelf && !strings.ContainsRune(others, c) {
			escaped = append(escaped, byte(c))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, c) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}

// flush sends what has been written. The next write reports a failure.
func (r *request) flush() { _ = http.NewResponseController(r.out).Flush() }

// list writes {"name":[...]}, a page at a time: as one object, or in a stream as one for each page.
type list struct {
	*request
	name   string
	stream bool
	// preface is the fields that the first object has before its list.
	preface string
}

// open starts the reply, and returns what goes before the elements of an object.
func (l *list) open() string {
	start := "{" + l.preface + `"` + l.name + `":[`
	l.preface = ""
	l.begin(http.StatusOK, jsonType)
	return start
}

// add takes a slice that is not empty.
func (l *list) add(page any) error {
	text, start := marshal(page), ","
	if !l.begun || l.stream {
		start = l.open()
	}
	if !l.stream {
		return l.write(append([]byte(start), text[1:len(text)-1]...))
	}
	defer l.flush()
	// Only names are streamed, and the Python client takes the first closing brace for the end of an object.
	return l.write(slices.Concat([]byte(start), escape(text[1:], "}"), []byte("}")))
}

func (l *list) conclude(continuation string, err error) error {
	if err != nil && l.stream && (l.begun || l.ctx.Err() != nil) {
		l.begin(http.StatusOK, jsonType)
		return l.write(l.errorJSON(err))
	} else if err != nil {
		return err
	}
	end := "]"
	if !l.begun || l.stream {
		end = l.open() + "]"
	}
	if continuation != "" {
		end += `,"continuation":` + string(marshal(continuation))
	}
	return l.write([]byte(end + "}"))
}
