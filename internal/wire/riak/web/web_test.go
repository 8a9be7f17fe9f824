package web

import (
	"bufio"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/auth/authtest"
	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/model/object/mapreduce"
	"github.com/steledb/stele/internal/wire/riak"
	"github.com/steledb/stele/internal/wire/riak/riaktest"
)

// random matches a boundary, or a key that the server chose.
var random = regexp.MustCompile(`\b[A-Z2-7]{26}\b`)

// ask takes a request's line and its headers, and then its body after a >. In both directions $CONTEXT is the last that was
// given out, and a reply leaves out what all have.
type client struct {
	server        *Server
	user, context string
}

var contextPattern = regexp.MustCompile(`AQEAAAAAAAAAA[\w+/=]+`)

func (c *client) do(text string) *httptest.ResponseRecorder {
	head, body, _ := strings.Cut(strings.ReplaceAll(text, "$CONTEXT", c.context), "\n> ")
	line, headers, _ := strings.Cut(head, "\n")
	r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(
		fmt.Sprintf("%s HTTP/1.1\nContent-Length: %d\n%s\n\n", line, len(body), strings.TrimSpace("Host: localhost\n"+headers)) + body)))
	reply := httptest.NewRecorder()
	if err == nil {
		if c.user != "" {
			r.SetBasicAuth(c.user, authtest.Password(c.user))
		}
		c.server.ServeHTTP(reply, r)
	}
	return reply
}

func (c *client) ask(text string) string {
	reply := c.do(text)
	shown := fmt.Sprintln(reply.Code)
	for _, name := range slices.Sorted(maps.Keys(reply.Header())) {
		if !slices.Contains([]string{"Content-Length", "X-Content-Type-Options", "Content-Security-Policy"}, name) {
			shown += name + ": " + strings.Join(reply.Header()[name], " | ") + "\n"
		}
	}
	for line := range strings.Lines(reply.Body.String()) {
		shown += strings.TrimSpace("< "+line) + "\n"
	}
	if found := contextPattern.FindString(shown); found != "" {
		c.context = found
	}
	return contextPattern.ReplaceAllLiteralString(random.ReplaceAllString(strings.TrimSpace(shown), "RANDOM"), "$CONTEXT")
}

func TestRecordedCases(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("there are no cases")
	}
	for _, file := range files {
		t.Run(file, func(t *testing.T) {
			riaktest.Replay(t, file, (&client{server: NewServer(riaktest.Open(t, riak.Config{}))}).ask)
		})
	}
}

func TestLongListsAreWhole(t *testing.T) {
	c := client{server: NewServer(riaktest.Open(t, riak.Config{}))}
	var keys []string
	for i := range object.PageSize + 1 {
		keys = append(keys, fmt.Sprintf("%04d", i))
		c.do("PUT /buckets/b/keys/" + keys[i] + "\nContent-Type: a/b\n> 1")
	}
	for request, want := range map[string]string{
		"GET /buckets/b/keys?keys=true":   string(marshal(map[string]any{"keys": keys})),
		"GET /buckets/b/keys?keys=stream": string(marshal(map[string]any{"keys": keys[:object.PageSize]})) + `{"keys":["1000"]}{"keys":[]}`,
		`POST /mapred
> {"inputs":"b","query":[{"map":{"language":"javascript","name":"Riak.mapValuesJson"}},{"reduce":{"language":"javascript","name":"Riak.reduceSum"}}]}`: "[1001]",
	} {
		if got := c.do(request).Body.String(); got != want {
			t.Errorf("%s gives %.100s", request, got)
		}
	}
	if reply := c.do("PUT /buckets/b/keys/k\nContent-Type: a/b\n> " + strings.Repeat("v", riak.MaxRequestBytes+1)); reply.Code != http.StatusRequestEntityTooLarge {
		t.Errorf("a large body gives %d", reply.Code)
	}
}

func TestStoredTextStaysText(t *testing.T) {
	service := riaktest.Open(t, riak.Config{})
	const evil = "x\r\nInjected: 1"
	content := object.Content{Type: evil, Meta: []object.Pair{{Name: evil, Value: "v"}, {Name: "n", Value: evil}}, Links: []object.Link{{Tag: evil}}}
	for range 2 {
		_, err := service.Write(t.Context(), object.ID{Bucket: object.Bucket{Type: "multi", Name: "b"}, Key: "k"}, &object.Write{Content: content}, object.Quorums{})
		riaktest.Must(t, err)
	}
	reply := (&client{server: NewServer(service)}).do("GET /types/multi/buckets/b/keys/k\nAccept: multipart/mixed")
	if reply.Code != http.StatusMultipleChoices || strings.Contains(reply.Body.String(), "\nInjected") || reply.Header().Get("Content-Security-Policy") != "sandbox" {
		t.Errorf("%d %v %s", reply.Code, reply.Header(), reply.Body)
	}
}

func TestABodyIsUTF8(t *testing.T) {
	c := client{server: NewServer(riaktest.Open(t, riak.Config{}))}
	for request, body := range map[string]string{
		"POST /types/set/buckets/b/datatypes/k": `{"add": "café"}`, "PUT /buckets/b/props": `{"props": {"café": 1}}`,
		"POST /mapred": `{"inputs": "café", "query": []}`, "POST /types/multi/buckets/b/counters/k": "1",
	} {
		if reply := c.do(request + "\n> \ufeff" + body + "\r\n"); reply.Code >= http.StatusBadRequest {
			t.Errorf("%s with a byte order mark gives %s", request, reply.Body)
		}
		latin1 := strings.NewReplacer("é", "\xe9", "1", "\xa01").Replace(body)
		if reply := c.do(request + "\n> " + latin1); reply.Code != http.StatusBadRequest || !strings.Contains(reply.Body.String(), "UTF-8") {
			t.Errorf("%s in Latin-1 gives %d %s", request, reply.Code, reply.Body)
		}
	}
}

func TestMetadataHasOnePrefix(t *testing.T) {
	service := riaktest.Open(t, riak.Config{})
	write := &object.Write{Content: object.Content{Meta: []object.Pair{{Name: "X-Riak-Meta-Colour", Value: "red"}}}}
	_, err := service.Write(t.Context(), object.ID{Bucket: object.Bucket{Type: object.DefaultType, Name: "b"}, Key: "k"}, write, object.Quorums{})
	riaktest.Must(t, err)
	if header := (&client{server: NewServer(service)}).do("GET /buckets/b/keys/k").Header(); header.Get("X-Riak-Meta-Colour") != "red" {
		t.Error(header)
	}
}

// contested has a rival's write come between the next read and what follows it.
type contested struct {
	object.Store
	rival *object.Write
}

func (c *contested) Get(ctx context.Context, id object.ID, quorums object.Quorums) (object.State, error) {
	state, err := c.Store.Get(ctx, id, quorums)
	if err == nil && c.rival != nil {
		_, err = c.Write(ctx, id, c.rival, quorums)
	}
	c.rival = nil
	return state, err
}

func TestAConditionIsJudgedAgainAfterARival(t *testing.T) {
	store := &contested{Store: riaktest.Open(t, riak.Config{}).Store}
	c := client{server: NewServer(riak.NewService(store, riak.Config{}))}
	put, remove := &object.Write{}, &object.Write{Delete: true}
	for _, test := range []struct {
		method, condition string
		rival             *object.Write
		want, after       int
	}{
		{"PUT", "If-Match: *", put, 200, 200}, {"PUT", "If-Match: *", remove, 412, 404}, {"PUT", "If-Match: TAG", put, 412, 200},
		{"PUT", `If-None-Match: "other"`, remove, 200, 200}, {"DELETE", "If-Match: *", put, 204, 404}, {"DELETE", "If-Match: TAG", put, 412, 200},
	} {
		const path = " /buckets/b/keys/k?returnbody=true\nContent-Type: a/b\n"
		tag := regexp.MustCompile(`ETag: (.*)`).FindStringSubmatch(c.ask("PUT" + path))[1]
		store.rival = test.rival
		got := c.do(test.method + path + strings.ReplaceAll(test.condition, "TAG", tag)).Code
		if after := c.do("GET" + path).Code; got != test.want || after != test.after {
			t.Errorf("%s with %s gives %d, and then a get %d", test.method, test.condition, got, after)
		}
	}
}

func TestEveryRouteNeedsItsGrant(t *testing.T) {
	users := authtest.Open(t)
	server := NewServer(riaktest.Open(t, riak.Config{Users: users}))
	levels := map[string]auth.Level{"stranger": 0, "reader": auth.Read, "writer": auth.Write, "owner": auth.Admin}
	for user, grant := range map[string]string{"stranger": "admin:mongo_*", "reader": "read:riak_*", "writer": "write:riak_*", "owner": "admin:riak_*"} {
		authtest.Add(t, users, user, grant)
	}
	for _, r := range routes {
		for method := range strings.FieldsSeq(r.methods) {
			if reply := (&client{server: server}).do(method + " " + r.path); reply.Code != http.StatusUnauthorized || reply.Header().Get("WWW-Authenticate") == "" {
				t.Errorf("%s %s with no login gives %d", method, r.path, reply.Code)
			}
			// Whatever has a bucket or a type needs a grant, and more than read unless it is a GET.
			if strings.ToLower(r.path) != r.path && (r.level == 0 || method != "GET" && r.level == auth.Read) {
				t.Errorf("%s %s needs too little", method, r.path)
			}
			for user, level := range levels {
				if code := (&client{server: server, user: user}).do(method + " " + r.path).Code; (code == http.StatusForbidden) != (level < r.level) {
					t.Errorf("%s %s as %s gives %d", method, r.path, user, code)
				}
			}
		}
	}

	authtest.Add(t, users, "narrow", "read:riak_default.open")
	owner, narrow := client{server: server, user: "owner"}, client{server: server, user: "narrow"}
	owner.do("PUT /buckets/open/keys/k\nContent-Type: a/b\nLink: </buckets/shut/keys/k>; riaktag=\"t\"\n> 1")
	owner.do("PUT /buckets/shut/keys/k\nContent-Type: a/b\n> function () { return [] }")
	const values = `{"map":{"language":"javascript","name":"Riak.mapValues"}}`
	job := func(inputs, query string) string {
		return "POST /mapred\n> " + `{"inputs":` + inputs + `,"query":[` + query + `]}`
	}
	for request, want := range map[string]string{
		"GET /buckets?buckets=true": `{"buckets":["open"]}`, "GET /types": `{"types":[{"active":true,"name":"default"}]}`,
		job(`"open"`, values): `["1"]`, job(`"shut"`, ""): "denied", job(`[["shut","k"]]`, values): "denied",
		job(`"open"`, `{"link":{}},`+values): "denied", job(`"open"`, `{"map":{"language":"javascript","bucket":"shut","key":"k"}}`): "denied",
	} {
		if got := narrow.do(request).Body.String(); !strings.Contains(got, want) {
			t.Errorf("%s gives %s", request, got)
		}
	}
}

func FuzzRequest(f *testing.F) {
	for _, seed := range []string{
		"PUT /buckets/b/keys/k?w=one\nContent-Type: a/b; charset=c\nX-Riak-Index-a_int: 1, 2\nLink: </riak/b/k>; riaktag=\"t\"\n> v",
		"GET /buckets/b/index/a_int/0/9?continuation=MQ==.aw==&max_results=1", "PUT /buckets/b/props\n> {\"props\":{\"r\":1}}",
		`POST /types/map/buckets/b/datatypes/k` + "\n" + `> {"update":{"a_map":{"update":{"s_set":{"add_all":["x"]}},"remove":"f_flag"}}}`,
		"POST /mapred\n" + `> {"inputs":{"bucket":"b","key_filters":[["not",[["tokenize","-",1],["eq","a"]]]]},"query":[{"link":{}}],"timeout":50}`,
	} {
		f.Add(seed)
	}
	c := client{server: NewServer(riaktest.Open(f, riak.Config{}))}
	f.Fuzz(func(t *testing.T, text string) {
		if reply := c.do(text); reply.Code == http.StatusInternalServerError && !strings.Contains(text, "mapred") && !strings.Contains(reply.Body.String(), "siblings") {
			t.Error(reply.Body)
		}
	})
}

func TestCompatibilityPageIsCurrent(t *testing.T) {
	page, refused := "\n| Methods | Path | Needs | Note |\n|---|---|---|---|\n", ""
	for _, r := range routes {
		needs := "a login"
		if r.level != 0 {
			needs = "`" + r.level.String() + "`"
		}
		if r.run == nil {
			refused += fmt.Sprintf("| `%s` | %s |\n", r.path, r.note)
		} else {
			page += fmt.Sprintf("| %s | `%s` | %s | %s |\n", strings.ReplaceAll(r.methods, " ", ", "), r.path, needs, r.note)
		}
	}
	page += "\n| Refused with 501 | What it is |\n|---|---|\n" + refused + "\n## MapReduce's built-in functions\n\n| Language | Functions |\n|---|---|\n" +
		"| JavaScript | `" + strings.Join(mapreduce.BuiltIns, "`, `") + "` |\n" +
		"| Erlang, in `" + mapreduce.ErlangModule + "` | `" + strings.Join(mapreduce.ErlangFunctions(), "`, `") + "` |\n\n"
	riaktest.CheckPage(t, "web", page)
}
