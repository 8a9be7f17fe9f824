package web

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"net/http"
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
	return m.add(http.Header{"Content-Type": {jsonType}}, text)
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

// flush sends what has been written. The next write reports a failure.
func (r *request) flush() { _ = http.NewResponseController(r.out).Flush() }

// list writes {"name":[...]}, a page at a time: as one object, or in a stream as one for each page.
type list struct {
	*request
	name   string
	stream bool
}

// add takes a slice that is not empty.
func (l *list) add(page any) error {
	text, start := marshal(page), `{"`+l.name+`":[`
	if l.begun && !l.stream {
		start = ","
	}
	l.begin(http.StatusOK, jsonType)
	if text = append([]byte(start), text[1:len(text)-1]...); l.stream {
		defer l.flush()
		text = append(text, "]}"...)
	}
	return l.write(text)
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
		end = `{"` + l.name + `":[]`
	}
	if l.begin(http.StatusOK, jsonType); continuation != "" {
		end += `,"continuation":` + string(marshal(continuation))
	}
	return l.write([]byte(end + "}"))
}
