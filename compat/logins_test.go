//go:build compat

package compat

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	driver "go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/steledb/stele"
	"github.com/steledb/stele/internal/auth/authtest"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/wire/redis/importer"
	"github.com/steledb/stele/internal/wire/redis/redistest"
)

// TestDriversLogInOverTLS has each driver log in as one user, who may write some names and only read others.
func TestDriversLogInOverTLS(t *testing.T) {
	t.Parallel()
	const password = "pä55 wörd"
	authority := authtest.NewAuthority(t)
	own, app := authority.Issue(t, "server"), authority.Issue(t, "app")
	server, err := stele.Start(t.Context(), stele.Options{
		TLS: stele.TLS{CertFile: own.CertFile, KeyFile: own.KeyFile, ClientCAFile: authority.CertFile},
		Users: []stele.User{
			{Name: "root", Password: "other", Grants: []string{"admin:*"}},
			{Name: "app", Password: password, Grants: []string{"write:mongo_shop", "admin:shop", "write:redis_0", "write:memcached", "admin:hbase_default.shop"}},
		},
	})
	check(t, err)
	t.Cleanup(func() { check(t, server.Close()) })
	env := []string{"PASSWORD=" + password, "CA=" + authority.CertFile, "CERT=" + app.CertFile, "KEY=" + app.KeyFile, "SSL_CERTFILE=" + authority.CertFile}
	port := map[string]string{}
	for _, name := range []string{"mongo", "cql", "redis", "memcached", "hbase", "hbase-rest", "sql"} {
		_, port[name], _ = net.SplitHostPort(server.Addr(name))
		env = append(env, strings.ReplaceAll(name, "-", "_")+"="+port[name])
	}
	old := startRedis(t)
	redistest.Dial(t, old).Want("SET moved 1", "+OK")
	source, err := importer.ParseSource("redis://" + old)
	check(t, err)
	moved, err := importer.Copy(t.Context(), importer.Options{Source: source, Target: server.Addr("redis"), User: "app", Password: password, TLS: authority.Trusting()})
	if err != nil || moved.Copied != 1 {
		t.Errorf("an import from Redis gives %v, %v", moved, err)
	}
	for _, run := range []struct {
		want string
		args []string
	}{
		{"passed", []string{"python3", "python/logins.py"}},
		{"passed", []string{"node", "node/logins.js"}},
		{`"n":1`, []string{"mongoexport", server.MongoURI(), "--sslCAFile", authority.CertFile, "-u", "app", "-p", password, "-d", "shop", "-c", "python"}},
		{"<keyspace shop>", []string{"cqlsh", "127.0.0.1", port["cql"], "--ssl", "-u", "app", "-p", password, "-e", "DESCRIBE shop; LIST ROLES; LIST ALL"}},
		{"python", []string{"redis-cli", "-p", port["redis"], "--tls", "--cacert", authority.CertFile, "--user", "app", "--pass", password, "get", "by"}},
	} {
		stdout, stderr, err := attempt(t, append(env, "HOME="+t.TempDir()), run.args[0], run.args[1:]...)
		if err != nil || !strings.Contains(stdout, run.want) {
			t.Errorf("%s ended with %v:\n%s%s", run.args[:2], err, stdout, stderr)
		}
	}
}

func TestMongoRefusesAsMongodDoes(t *testing.T) {
	t.Parallel()
	outcomes := func(t *testing.T, uri string) (all []string) {
		as := func(user, db string) database {
			return connect(t, strings.Replace(uri, "://", "://"+user, 1)+"&authSource=admin", db)
		}
		try := func(on database, commands ...string) {
			for _, command := range commands {
				reply, err := on.RunCommand(t.Context(), driver.Raw(bson.MustJSON(command))).Raw()
				outcome := fmt.Sprint(err != nil)
				if refusal, ok := errors.AsType[mongo.CommandError](err); ok {
					outcome = refusal.Name
				} else if err == nil {
					outcome = fmt.Sprint("ok ", bson.Doc(reply).Lookup("authInfo.authenticatedUserRoles"))
				}
				all = append(all, command+" "+outcome)
			}
		}
		stranger := connect(t, uri, "admin")
		try(stranger, `{"createUser": "root", "pwd": "p", "roles": ["root"]}`)
		root := as("root:p@", "admin")
		for _, role := range []string{"read", "readWrite", "dbOwner"} {
			try(root, fmt.Sprintf(`{"createUser": %q, "pwd": "p", "roles": [{"role": %[1]q, "db": "shop"}]}`, role))
		}
		try(root, `{"createUser": "read", "pwd": "p", "roles": []}`, `{"createUser": "u", "pwd": "p", "roles": ["none"]}`, `{"dropUser": "u"}`,
			`{"createUser": "u", "roles": []}`, `{"updateUser": "u", "pwd": "p"}`, `{"updateUser": "read"}`, `{"grantRolesToUser": "read", "roles": []}`,
			`{"revokeRolesFromUser": "read", "roles": [{"role": "read", "db": "other"}]}`)
		try(stranger, `{"saslStart": 1, "mechanism": "PLAIN", "payload": ""}`, `{"saslContinue": 1, "conversationId": 1, "payload": ""}`,
			`{"saslStart": 1, "mechanism": "SCRAM-SHA-256", "payload": {"$binary": {"base64": "eA==", "subType": "00"}}}`,
			`{"listDatabases": 1}`, `{"getParameter": 1, "featureCompatibilityVersion": 1}`, `{"startSession": 1}`, `{"endSessions": []}`)
		try(as("read:wrong@", "shop"), `{"ping": 1}`)
		for _, on := range []database{connect(t, uri, "shop"), as("read:p@", "shop"), as("readWrite:p@", "shop"), as("dbOwner:p@", "shop"), as("dbOwner:p@", "other")} {
			try(as("root:p@", "shop"), `{"insert": "c", "documents": [{}]}`)
			try(on, `{"ping": 1}`, `{"buildInfo": 1}`, `{"whatsmyuri": 1}`, `{"listCommands": 1}`, `{"connectionStatus": 1}`, `{"serverStatus": 1}`,
				`{"hostInfo": 1}`, `{"find": "c"}`, `{"count": "c"}`, `{"listCollections": 1}`, `{"listIndexes": "c"}`, `{"dbStats": 1}`, `{"collStats": "c"}`,
				`{"listCollections": 1, "nameOnly": true, "authorizedCollections": true}`, `{"explain": {"delete": "c", "deletes": [{"q": {}, "limit": 0}]}}`,
				`{"aggregate": "c", "pipeline": [{"$out": "d"}], "cursor": {}}`, `{"aggregate": "c", "pipeline": [{"$merge": "d"}], "cursor": {}}`,
				`{"aggregate": "c", "pipeline": [{"$out": {"db": "other", "coll": "d"}}], "cursor": {}}`,
				`{"insert": "c", "documents": [{}]}`, `{"insert": "c", "documents": [{}], "bypassDocumentValidation": true}`,
				`{"createIndexes": "c", "indexes": [{"key": {"a": 1}, "name": "a"}]}`, `{"dropIndexes": "c", "index": "*"}`, `{"collMod": "c"}`,
				`{"validate": "c"}`, `{"create": "v", "viewOn": "c", "pipeline": []}`, `{"drop": "v"}`, `{"dropDatabase": 1}`)
		}
		return all
	}
	original, ours := startMongod(t, "--auth"), startStele(t, stele.Options{})+"?directConnection=true"
	// A test of their own ends the clients' sessions while mongod still runs.
	t.Run("replies", func(t *testing.T) {
		sameLines(t, "replies", strings.Join(outcomes(t, original), "\n"), strings.Join(outcomes(t, ours), "\n"))
	})
}

func TestRedisRefusesAsRedisDoes(t *testing.T) {
	t.Parallel()
	outcomes := func(address string) string {
		var all strings.Builder
		redistest.Dial(t, address).Want("ACL SETUSER default on >p ~* &* +@all", "+OK")
		c := redistest.Dial(t, address)
		for command := range strings.SplitSeq(`GET k;PING;NOSUCH;GET;HELLO 2;MULTI;AUTH wrong;AUTH nobody p;AUTH a b c;HELLO 2 AUTH default wrong;`+
			`RESET;AUTH p;ACL WHOAMI;AUTH wrong;PING;ACL SETUSER reader on >q ~* &* +@read +@connection +@transaction +@scripting;ACL USERS;ACL GETUSER u;`+
			`ACL DELUSER u;ACL GENPASS 0;AUTH reader q;GET k;SET k v;CONFIG GET save;ACL DELUSER reader;MULTI;DEL k;EXEC;RESET;GET k;QUIT`, ";") {
			// Stele goes on to say which grant is missing.
			reply, _, _ := strings.Cut(c.Do(strings.Fields(command)...).String(), ": it needs")
			if strings.HasPrefix(command, "ACL DELUSER") {
				reply = strings.Fields(reply)[0]
			}
			fmt.Fprintln(&all, command, reply)
		}
		return all.String()
	}
	sameLines(t, "replies", outcomes(startRedis(t)), outcomes(startSteleRedis(t)))
}

func TestMemcachedRefusesAsMemcachedDoes(t *testing.T) {
	server, err := stele.Start(t.Context(), stele.Options{Users: []stele.User{{Name: "app", Password: "p", Grants: []string{"admin:*"}}}})
	check(t, err)
	t.Cleanup(func() { check(t, server.Close()) })
	dial := func(address string) *bufio.ReadWriter {
		conn, err := net.Dial("tcp", address)
		check(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		check(t, conn.SetDeadline(time.Now().Add(startTimeout)))
		return bufio.NewReadWriter(bufio.NewReader(conn), bufio.NewWriter(conn))
	}
	text := func(address string) (all string) {
		c := dial(address)
		for _, request := range []string{
			"get k", "version", "nonsense", "set a 0 0 3\r\napp", "set a 0 0 5\r\napp q", "set a 0 0 5\r\nbob p", "set a 0 0 5\r\napp p", "get a",
		} {
			_, _ = c.WriteString(request + "\r\n") // Flush has any error
			check(t, c.Flush())
			reply, err := c.ReadString('\n')
			check(t, err)
			all += fmt.Sprintf("%q %q\n", request, reply)
		}
		return all
	}
	file := filepath.Join(t.TempDir(), "users")
	check(t, os.WriteFile(file, []byte("app:p\n"), 0o600))
	sameLines(t, "text replies", text(startMemcached(t, "-Y", file)), text(server.Addr("memcached")))

	// This memcached has no SASL users, so only its refusals can be compared.
	t.Setenv("SASL_CONF_PATH", filepath.Dir(file))
	check(t, os.WriteFile(filepath.Join(filepath.Dir(file), "memcached.conf"), []byte("mech_list: plain\n"), 0o600))
	statuses := func(address string) (all string) {
		for _, request := range []struct {
			opcode     byte
			key, value string
		}{{0x00, "k", ""}, {0x0a, "", ""}, {0x0b, "", ""}, {0x10, "", ""}, {0x20, "", ""}, {0x21, "PLAIN", "\x00app\x00q"}, {0x21, "NONE", "x"}} {
			c, header := dial(address), make([]byte, 24)
			header[0], header[1], header[3], header[11] = 0x80, request.opcode, byte(len(request.key)), byte(len(request.key+request.value))
			_, _ = c.WriteString(string(header) + request.key + request.value) // Flush has any error
			check(t, c.Flush())
			_, err := io.ReadFull(c, header)
			check(t, err)
			all += fmt.Sprintf("%#x %#x\n", request.opcode, binary.BigEndian.Uint16(header[6:]))
		}
		return all
	}
	sameLines(t, "binary statuses", statuses(startMemcached(t, "-S")), statuses(server.Addr("memcached")))
}
