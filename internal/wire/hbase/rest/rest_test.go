package rest

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/wire/hbase"
	"github.com/steledb/stele/internal/wire/hbase/hbasetest"
)

var shortFormats = map[string]string{"json": jsonFormat, "xml": xmlFormat, "pb": protobufFormat, "raw": rawFormat, "any": "*/*"}

// inBase64 finds «text», which stands for that text in base64.
var inBase64 = regexp.MustCompile(`«[^»]*»`)

type client struct {
	*Server
	scanner string
}

func newClient(t testing.TB, store kv.Store) *client {
	return &client{Server: NewServer(hbasetest.Engine(t, store), hbasetest.Config)}
}

func (c *client) do(method, target, format, body string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	request.Header = http.Header{"Accept": {format}, "Content-Type": {format}}
	c.ServeHTTP(reply, request)
	return reply
}

// play takes "METHOD PATH FORMAT BODY", and returns the status, a raw cell's timestamp, and the body.
// Protobuf and raw bodies are quoted. In replies, base64 is shown decoded.
func (c *client) play(line string) string {
	words := append(strings.SplitN(strings.ReplaceAll(line, "/ID", "/"+c.scanner), " ", 4), "")
	body := inBase64.ReplaceAllStringFunc(words[3], func(text string) string {
		return base64.StdEncoding.EncodeToString([]byte(strings.Trim(text, "«»")))
	})
	if plain, err := strconv.Unquote(body); err == nil {
		body = plain
	}
	reply := c.do(words[0], words[1], shortFormats[words[2]], body)
	if location := reply.Header().Get("Location"); strings.Contains(location, "/scanner/") {
		c.scanner = path.Base(location)
	}
	text := strings.TrimPrefix(reply.Body.String(), xmlHeader)
	switch reply.Header().Get("Content-Type") {
	case protobufFormat, rawFormat:
		text = strconv.QuoteToASCII(text)
	case jsonFormat, xmlFormat:
		text = encodedFields.ReplaceAllStringFunc(text, decodeField)
	}
	return strings.Join(strings.Fields(fmt.Sprint(reply.Code, " ", reply.Header().Get("X-Timestamp"), " ", text)), " ")
}

var encodedFields = regexp.MustCompile(`((?:\bkey|column|\$)(?:":"|=")|\d">)([\w+/=]+)`)

func decodeField(field string) string {
	parts := encodedFields.FindStringSubmatch(field)
	plain, _ := base64.StdEncoding.DecodeString(parts[2])
	return parts[1] + "«" + strings.Trim(strconv.QuoteToASCII(string(plain)), `"`) + "»"
}

func TestRequests(t *testing.T) {
	hbasetest.Replay(t, "testdata/requests.txt", newClient(t, storetest.Open(t)).play)
}

const createTable = `PUT /t/schema json {"ColumnSchema":[{"name":"a"}]}`

func TestLargeRepliesAndBodies(t *testing.T) {
	c := newClient(t, storetest.Open(t))
	c.play(createTable)
	var cells []string
	for i := range 1500 {
		cells = append(cells, fmt.Sprintf(`{"key":"«r%04d»","Cell":{"column":"«a:»"}},{"key":"«wide»","Cell":{"column":"«a:%040d»"}}`, i, i))
	}
	c.play(`PUT /t/batch json {"Row":[` + strings.Join(cells, ",") + `]}`)
	for _, format := range messageFormats[:3] {
		body, count := c.do("GET", "/t/*", format, "").Body.Bytes(), 0
		for len(body) > 0 {
			var set cellSet
			next := body
			if body = nil; format == protobufFormat {
				end := 2 + int(int16(next[0])<<8|int16(next[1]))
				next, body = next[2:end], next[end:]
			}
			if err := decode(format, next, &set); err != nil {
				t.Fatal(format, err)
			}
			for _, row := range set.Rows {
				count += len(row.Cells)
			}
		}
		if count != 3000 {
			t.Errorf("a scan in %s has %d cells", format, count)
		}
	}
	if reply := c.do("PUT", "/t/r/a:q", rawFormat, strings.Repeat("v", maxBodyBytes+1)); reply.Code != http.StatusRequestEntityTooLarge {
		t.Errorf("a body over the limit gets %d", reply.Code)
	}
}

func TestShortRequestsTakeBoundedWork(t *testing.T) {
	c := newClient(t, storetest.Open(t))
	c.play(createTable)
	if got := c.play("GET /t/multiget/" + strings.Repeat("a:,", 9000) + "?" + strings.Repeat("row=r&", 9000) + " json"); got[:3] != "413" {
		t.Errorf("many columns of many rows get %s", got)
	}
	for format, element := range map[string]string{xmlFormat: "<a>", jsonFormat: "{},", protobufFormat: "\x52\x00"} {
		if reply := c.do("POST", "/t/scanner", format, strings.Repeat(element, hbase.MaxElements+1)); reply.Code != http.StatusRequestEntityTooLarge {
			t.Errorf("too many elements in %s get %d", format, reply.Code)
		}
	}
	const heavy = `POST /t/scanner xml <Scanner><filter>{"type":"RowFilter","op":"EQUAL",` +
		`"comparator":{"type":"RegexStringComparator","value":"\\pL{1000}"}}</filter></Scanner>`
	for opened := 0; c.play(heavy)[:3] != "413"; opened++ {
		if opened == 100 {
			t.Fatal("a scanner's patterns are not weighed")
		}
	}
}

type unsyncable struct {
	kv.Store
	err error
}

func (s *unsyncable) Sync(context.Context) error { return s.err }

func TestAWriteWaitsForItsSync(t *testing.T) {
	store := new(unsyncable)
	c := newClient(t, storetest.Wrapped(t, func(inner kv.Store) kv.Store { store.Store = inner; return store }))
	c.play(createTable)
	store.err = io.ErrShortWrite
	if got := c.play(`PUT /t/r/a:q raw "v"`)[:3] + c.play("GET /t/r any")[:3]; got != "500200" {
		t.Errorf("a write and a read get %s", got)
	}
	store.err = nil
}

func TestNegotiation(t *testing.T) {
	for accept, want := range map[string]string{
		"": xmlFormat, "*/*": xmlFormat, "application/*": jsonFormat, "*/*, application/json": jsonFormat, "image/png": "",
		"text/xml;q=0.5, application/protobuf;q=0.9": ietfProtobufFormat, "text/html, *; q=.2, */*; q=.2": xmlFormat,
	} {
		if got, _ := negotiate(accept, &route{formats: cellFormats}); got != want {
			t.Errorf("%q gets %q, want %q", accept, got, want)
		}
	}
}

func FuzzRequest(f *testing.F) {
	c := newClient(f, storetest.Open(f))
	c.play(createTable)
	f.Add(uint8(0), "/t/r/a:q/5?check=put", `<CellSet><Row key="cg=="><Cell column="YTpx">dg==</Cell></Row></CellSet>`)
	f.Add(uint8(1), "/t/scanner", `{"filter":"{\"type\":\"SkipFilter\",\"filters\":[{\"type\":\"PageFilter\",\"value\":1}]}"}`)
	f.Add(uint8(1), "/u/schema", `{"ColumnSchema":{"name":"a","TTL":5}}`)
	f.Add(uint8(2), "/t/r", "\n\x0b\n\x01r\x12\x06\x12\x02a:\x18\x05")
	f.Add(uint8(2), "/t/multiget/a?row=r/a:q/1,9&row=&e=b64", "")
	f.Add(uint8(4), "/t/r*?filter=KeyOnlyFilter()&reversed=true&batchsize=1", "")
	f.Fuzz(func(t *testing.T, format uint8, target, body string) {
		for _, method := range []string{"POST", "GET", "DELETE"} {
			request, err := http.NewRequest(method, "http://stele"+target, strings.NewReader(body))
			if err != nil {
				return
			}
			name, reply := cellFormats[int(format)%len(cellFormats)], httptest.NewRecorder()
			request.Header = http.Header{"Accept": {name}, "Content-Type": {name}}
			if c.ServeHTTP(reply, request); reply.Code == http.StatusInternalServerError {
				t.Errorf("%s gets %s", method, reply.Body)
			}
		}
	})
}

func TestPageListsTheRoutes(t *testing.T) {
	want := ""
	for _, r := range routes {
		want += fmt.Sprintf("| `%s` | %s | %s |\n", r.path, strings.ReplaceAll(r.methods, " ", ", "), r.access)
	}
	hbasetest.Page(t, want)
}
