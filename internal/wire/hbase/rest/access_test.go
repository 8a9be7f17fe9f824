package rest

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/auth/authtest"
	"github.com/steledb/stele/internal/cluster/storetest"
)

func (c *client) doAs(user, method, target, body string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	if request.Header.Set("Content-Type", jsonFormat); user != "" {
		request.SetBasicAuth(user, authtest.Password(user))
	}
	c.ServeHTTP(reply, request)
	return reply
}

func TestEveryRouteWithNoLoginAndAsAReader(t *testing.T) {
	c := newClient(t, storetest.Open(t))
	c.play(createTable)
	c.play(strings.Replace(createTable, "/t/", "/secret/", 1))
	c.play(`POST /namespaces/secret json `)
	c.config.Users = authtest.Open(t)
	authtest.Add(t, c.config.Users, "reader", "read:hbase_default.t")
	for _, r := range routes {
		target := func(table, namespace string) string {
			path := strings.NewReplacer("/namespaces/{name}", "/namespaces/"+namespace, "{name}", table).Replace(r.path)
			return regexp.MustCompile(`{.*?}`).ReplaceAllString(path, "a")
		}
		for method := range strings.FieldsSeq(r.methods) {
			own, other := target("t", "default"), target("secret", "secret")
			if reply := c.doAs("", method, own, "{}"); reply.Code != http.StatusUnauthorized || reply.Header().Get("WWW-Authenticate") == "" {
				t.Errorf("%s %s with no login: %d", method, own, reply.Code)
			}
			reply, reads := c.doAs("reader", method, own, "{}"), method == http.MethodGet || strings.Contains(own, "/scanner")
			if (reply.Code == http.StatusForbidden) == reads || strings.Contains(reply.Body.String(), "secret") {
				t.Errorf("%s %s as a reader: %d %s", method, own, reply.Code, reply.Body)
			}
			if reply := c.doAs("reader", method, other, "{}"); other != own && reply.Code != http.StatusForbidden {
				t.Errorf("%s %s as a reader: %d", method, other, reply.Code)
			}
		}
	}
	scanner := c.doAs("root", http.MethodPut, "/t/scanner", "{}").Header().Get("Location")
	if theirs, ours := c.doAs("reader", http.MethodGet, scanner, "").Code, c.doAs("root", http.MethodGet, scanner, "").Code; theirs != 404 || ours != 204 {
		t.Errorf("a scanner gives another user %d, and its own %d", theirs, ours)
	}
}
