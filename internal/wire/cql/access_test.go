package cql

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/steledb/stele/internal/auth/authtest"
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/syntax"
)

// startGuarded returns a node with the tables k.t and k.secret, and a client that is its admin.
func startGuarded(t *testing.T) (*node, *client) {
	n := startOn(t, vfs.NewCrashableMem(), Config{Users: authtest.Open(t)}).withTable()
	first := n.connect(v4)
	first.run(`CREATE TABLE k.secret (p int PRIMARY KEY)`, `INSERT INTO k.t (p, c, v) VALUES (1, 1, 'one')`,
		`CREATE ROLE root WITH PASSWORD = 'root-s3cret' AND LOGIN = true AND SUPERUSER = true`)
	first.query(`SELECT * FROM k.t`).refusal(cqlerr.CodeUnauthorized)
	return n, n.as("root")
}

func (n *node) asked() *client {
	c := n.dial(v4)
	equal(n.t, "the authenticator", c.call(opStartup, startupBody("CQL_VERSION", "3.0.0")).is(opAuthenticate).string(), authenticator)
	return c
}

func (c *client) logIn(name, password string) *reply {
	return c.call(opAuthResponse, appendBytes(nil, []byte("\x00"+name+"\x00"+password)))
}

// as adds a user if it is given grants, and logs in.
func (n *node) as(name string, grants ...string) *client {
	if grants != nil {
		authtest.Add(n.t, n.server.Users, name, grants...)
	}
	c := n.asked()
	c.logIn(name, authtest.Password(name)).is(opAuthSuccess)
	return c
}

// statementKinds reads the parser's source, since nothing else lists the types of its statements.
func statementKinds(t *testing.T) (kinds []string) {
	files, err := filepath.Glob("../../model/table/syntax/*.go")
	must(t, err)
	for _, file := range files {
		source, err := os.ReadFile(file)
		must(t, err)
		for _, found := range regexp.MustCompile(`func \(\*(\w+)\) statement\(\)`).FindAllSubmatch(source, -1) {
			kinds = append(kinds, "*syntax."+string(found[1]))
		}
	}
	return kinds
}

func TestEveryStatementWithNoLoginAndAsAReader(t *testing.T) {
	const replication = ` WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}`
	forReaders := []string{
		`SELECT * FROM k.t`, `SELECT * FROM system.local`, `USE k`, `DESCRIBE SCHEMA`, `DROP FUNCTION IF EXISTS f`, `LIST ROLES`, `LIST ALL`,
	}
	forOthers := []string{
		`INSERT INTO t (p, c) VALUES (2, 2)`, `UPDATE t SET v = 'x' WHERE p = 1 AND c = 1`, `DELETE FROM t WHERE p = 1`, `TRUNCATE t`,
		`BEGIN BATCH DELETE FROM t WHERE p = 1 APPLY BATCH`, `CREATE KEYSPACE j` + replication, `ALTER KEYSPACE k` + replication,
		`CREATE TABLE u (p int PRIMARY KEY)`, `ALTER TABLE t ADD w int`, `CREATE TYPE y (a int)`, `ALTER TYPE y ADD b int`, `CREATE INDEX ON t (v)`,
		`CREATE MATERIALIZED VIEW m AS SELECT * FROM t WHERE p IS NOT NULL AND c IS NOT NULL PRIMARY KEY (c, p)`,
		`ALTER MATERIALIZED VIEW m WITH comment = ''`, `DROP TABLE t`, `DROP KEYSPACE k`, `DROP INDEX i`, `DROP TYPE y`, `DROP MATERIALIZED VIEW m`,
		`CREATE USER u WITH PASSWORD 'p'`, `ALTER ROLE root WITH PASSWORD = 'p'`, `ALTER ROLE reader WITH SUPERUSER = true`, `DROP ROLE IF EXISTS u`,
		`GRANT ALL ON t TO reader`, `REVOKE SELECT ON KEYSPACE k FROM reader`, `LIST ROLES OF root`, `LIST ALL OF root`,
	}
	n, root := startGuarded(t)
	stranger, reader, untried := n.asked(), n.as("reader", "read:k"), statementKinds(t)
	equal(t, "the parser's statements were found", len(untried) > 20, true)
	for i, text := range slices.Concat(forReaders, forOthers) {
		parsed, err := syntax.Parse(text)
		must(t, err)
		untried = slices.DeleteFunc(untried, func(kind string) bool { return kind == fmt.Sprintf("%T", parsed.Statement) })
		stranger.query(text).refusal(cqlerr.CodeUnauthorized)
		if i < len(forReaders) {
			reader.run(text)
		} else {
			reader.query(text).refusal(cqlerr.CodeUnauthorized)
		}
	}
	if len(untried) > 0 {
		t.Errorf("%s need a rule in needsOf, and a case here", untried)
	}
	for op, m := range messages {
		if m.run != nil && !slices.Contains([]opcode{opStartup, opOptions, opAuthResponse}, opcode(op)) {
			stranger.call(opcode(op), nil).refusal(cqlerr.CodeUnauthorized)
		}
	}
	equal(t, "the rows", fmt.Sprint(root.values(`SELECT v FROM k.t`)), "[one]")
}

func TestPreparedStatementsAndListingsFollowTheirCaller(t *testing.T) {
	n, root := startGuarded(t)
	app := n.as("app", "write:k.t")
	prepare := func(c *client, text string) *reply { return c.call(opPrepare, appendBytes(nil, []byte(text))) }
	const write = `INSERT INTO k.secret (p) VALUES (1)`
	prepared := prepare(root, write).is(opResult)
	_, id := prepared.int(), prepared.shortBytes()
	prepare(app, write).refusal(cqlerr.CodeUnauthorized)
	app.call(opExecute, app.parameters(appendShortBytes(nil, id), 0)).refusal(cqlerr.CodeUnauthorized)
	app.call(opBatch, app.parameters(appendShort(appendShortBytes([]byte{0, 0, 1, 1}, id), 0), 0)).refusal(cqlerr.CodeUnauthorized)
	app.query(`BEGIN BATCH DELETE FROM k.t WHERE p = 1; ` + write + ` APPLY BATCH`).refusal(cqlerr.CodeUnauthorized)
	prepare(root, `ALTER ROLE app WITH PASSWORD = 'p'`).refusal(cqlerr.CodeInvalid)

	app.call(opRegister, appendStrings(nil, []string{schemaEvent})).is(opReady)
	root.run(`ALTER TABLE k.secret ADD pin int`, `ALTER TABLE k.t ADD w int`)
	if event := string(app.receive().is(opEvent).rest); strings.Contains(event, "secret") {
		t.Errorf("was told %q", event)
	}
	for _, text := range []string{`SELECT table_name FROM system_schema.columns WHERE keyspace_name = 'k'`, `DESCRIBE SCHEMA`} {
		for c, shown := range map[*client]bool{root: true, app: false} {
			equal(t, text+" shows the other table", strings.Contains(string(c.query(text).is(opResult).rest), "secret"), shown)
		}
	}
	const version = `SELECT schema_version FROM system.local`
	equal(t, "the schema's version", app.values(version)[0], root.values(version)[0])

	root.run(`GRANT SELECT ON k.secret TO app`, `REVOKE MODIFY ON k.t FROM app`)
	app.run(`SELECT * FROM k.secret`)
	app.query(`SELECT * FROM k.t`).refusal(cqlerr.CodeUnauthorized)
	equal(t, "the permissions", fmt.Sprint(app.values(`LIST ALL PERMISSIONS`)), "[app app <table k.secret> SELECT]")
	equal(t, "the roles", fmt.Sprint(app.values(`SELECT role, resource FROM system_auth.role_permissions`), root.values(`SELECT role FROM system_auth.roles WHERE role = 'app'`)),
		"[app data/k/secret] [app]")
	root.run(`DROP ROLE app`)
	app.query(version).refusal(cqlerr.CodeUnauthorized)
}

func TestLogins(t *testing.T) {
	n, root := startGuarded(t)
	for _, name := range []string{"root", "nobody"} {
		equal(t, "the refusal", n.asked().logIn(name, "wrong").refusal(codeBadCredentials), "Provided username "+name+" and/or password are incorrect")
	}
	root.run(`CREATE USER app WITH PASSWORD 'old'`, `CREATE USER IF NOT EXISTS app WITH PASSWORD 'other'`, `GRANT MODIFY ON KEYSPACE k TO app`)
	app := n.asked()
	app.logIn("app", "old").is(opAuthSuccess)
	app.run(`ALTER ROLE app WITH PASSWORD = 'new'`)
	for _, text := range []string{`DROP ROLE root`, `ALTER USER root NOSUPERUSER`, `GRANT DROP ON k.t TO app`, `GRANT root TO app`, `CREATE ROLE team`} {
		root.query(text).refusal(cqlerr.CodeInvalid)
	}
	for _, version := range []int{v3, v4, v5} {
		config := gocql.NewCluster(n.addr)
		config.ProtoVersion, config.Authenticator = version, gocql.PasswordAuthenticator{Username: "app", Password: "new"}
		session, err := config.CreateSession()
		must(t, err)
		equal(t, "a value", text(t, session, `SELECT v FROM k.t WHERE p = ?`, 1), "one")
		session.Close()
	}
}

func TestAGrantForAnotherModelReachesNoKeyspace(t *testing.T) {
	n, root := startGuarded(t)
	app := n.as("app", "admin:mongo_*", "admin:redis_*", "admin:hbase_default", "admin:memcached", "read:redis_mine")
	for _, keyspace := range []string{"mongo_shop", "redis_0", "redis_metrics", "hbase_default", "memcached", "redis_mine"} {
		create := `CREATE KEYSPACE ` + keyspace + ` WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}`
		app.query(create).refusal(cqlerr.CodeUnauthorized)
		if root.run(create, `CREATE TABLE `+keyspace+`.t (p int PRIMARY KEY)`); keyspace != "redis_mine" {
			app.query(`SELECT * FROM ` + keyspace + `.t`).refusal(cqlerr.CodeUnauthorized)
		}
	}
	app.run(`SELECT * FROM redis_mine.t`)
	equal(t, "the keyspaces with a table t", fmt.Sprint(app.values(`SELECT keyspace_name FROM system_schema.tables WHERE table_name = 't' ALLOW FILTERING`)), "[redis_mine]")
}

func TestALargeFrameBeforeALoginIsRefusedAtItsHeader(t *testing.T) {
	n, _ := startGuarded(t)
	c := n.asked()
	for flags, size := range map[byte]int{0: maxAnonymousBytes + 1, flagCompressed: maxAnonymousCompressedBytes + 1} {
		frame := c.frame(9, opAuthResponse, flags, make([]byte, size))
		_, err := c.socket.Write(frame[:headerBytes])
		must(t, err)
		c.receive().refusal(cqlerr.CodeUnauthorized)
		_, err = c.socket.Write(frame[headerBytes:])
		must(t, err)
	}
	c.logIn("root", authtest.Password("root")).is(opAuthSuccess)
	c.run(`SELECT * FROM k.t` + strings.Repeat(" ", maxAnonymousBytes))
}
