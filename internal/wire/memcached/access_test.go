package memcached

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/auth/authtest"
)

func newGuardedFixture(t *testing.T) *fixture {
	f := newFixture(t)
	f.expect("set k 0 0 1\r\n1\r\n", "STORED\r\n")
	f.server.Users = authtest.Open(t)
	authtest.Add(t, f.server.Users, "reader", "read:memcached.items")
	return f
}

func textLogin(name, password string) string {
	return fmt.Sprintf("set any 0 0 %d\r\n%s %s\r\n", len(name)+1+len(password), name, password)
}

func TestEveryTextCommandWithNoLoginAndAsAReader(t *testing.T) {
	// The data would be a command if it were not skipped.
	const data = " 0 0 7\r\nversion"
	forReaders := map[string]string{
		"get": " k", "gets": " k", "mg": " k v", "me": " k", "mn": "", "stats": "", "version": "", "quit": "",
	}
	forOthers := map[string]string{
		"set": " k" + data, "add": " j" + data, "replace": " k" + data, "append": " k" + data, "prepend": " k" + data,
		"cas": " k 0 0 7 1\r\nversion", "ms": " k 7\r\nversion", "gat": " 1 k", "gats": " 1 k", "touch": " k 1", "incr": " k 1", "decr": " k 1",
		"delete": " k", "md": " k", "ma": " k", "flush_all": "", "lru_crawler": " metadump all", "verbosity": " 1", "shutdown": "",
		"cache_memlimit": "", "slabs": "", "lru": "", "extstore": "", "watch": "",
	}
	f, login := newGuardedFixture(t), textLogin("reader", authtest.Password("reader"))
	ask := func(request string) string { return strings.TrimPrefix(f.talk(login+request+"\r\n", 5), "STORED\r\n") }
	isDenial := func(reply string) bool {
		return strings.HasPrefix(reply, "CLIENT_ERROR user reader has no") && strings.Count(reply, "\n") == 1
	}
	for _, cmd := range textCommands {
		_, allowed := forReaders[cmd.name]
		if _, denied := forOthers[cmd.name]; allowed == denied {
			t.Errorf("%s needs a case here", cmd.name)
		}
		request, want := cmd.name+forReaders[cmd.name]+forOthers[cmd.name], "CLIENT_ERROR unauthenticated\r\n"
		if cmd.name == "set" {
			want = "CLIENT_ERROR bad authentication token format\r\n"
		}
		f.expect(request+"\r\n", want)
		if reply := ask(request); isDenial(reply) == allowed {
			t.Errorf("%q as a reader: %.200q", request, reply)
		}
	}
	for _, request := range []string{"mg k T1", "mg j N1", "mg k R100", "stats reset"} {
		if reply := ask(request); !isDenial(reply) {
			t.Errorf("%q as a reader: %q", request, reply)
		}
	}
	f.expect(login+"delete k noreply\r\nmg k v t\r\nget j\r\n", "STORED\r\nVA 1 t-1\r\n1\r\nEND\r\n")
	f.expect(textLogin("reader", "wrong")+"get k\r\n", "CLIENT_ERROR authentication failure\r\nCLIENT_ERROR unauthenticated\r\n")
}

func TestEveryOpcodeWithNoLoginAndAsAReader(t *testing.T) {
	forAnyone := []string{"Version", "SASL List Mechs"}
	forReaders := append(strings.Fields("Get GetQ GetK GetKQ Stat Noop Quit QuitQ"), forAnyone...)
	f := newGuardedFixture(t)
	login, welcome := ask(0x21, "", "PLAIN", "\x00reader\x00"+authtest.Password("reader")), frame(responseMagic, 0x21, statusOK, "", "", "Authenticated")
	for code, o := range opcodes {
		if o.run == nil {
			continue
		}
		var key string
		if o.key == always {
			key = "k"
		}
		request, denial := ask(byte(code), string(make([]byte, o.extras)), key, ""), refusal(byte(code), statusAuthError)
		if reply := f.talk(request, 5); (reply == denial) == slices.Contains(forAnyone, o.name) {
			t.Errorf("%s with no login: %q", o.name, reply)
		}
		if reply := f.talk(login+request, 5); (reply == welcome+denial) == slices.Contains(forReaders, o.name) {
			t.Errorf("%s as a reader: %.200q", o.name, reply)
		}
	}
	f.expect(login+ask(0x21, "", "PLAIN", "root\x00reader\x00"+authtest.Password("reader"))+ask(0, "", "k", ""),
		welcome+refusal(0x21, statusAuthError)+refusal(0, statusAuthError))
	f.expect(textLogin("root", authtest.Password("root"))+"get k\r\n", "STORED\r\nVALUE k 0 1\r\n1\r\nEND\r\n")
}
