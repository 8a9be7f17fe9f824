//go:build gms_pure_go

package server

import (
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/steledb/stele/internal/auth/authtest"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/wire/hbase/hbasetest"
	"github.com/steledb/stele/internal/wire/redis/redistest"
)

// sqlUser is one connection to the SQL port.
type sqlUser struct {
	t *testing.T
	*sql.Conn
}

func logInSQL(t *testing.T, address, name, password string, secure *tls.Config) (sqlUser, error) {
	config := mysql.NewConfig()
	config.Net, config.Addr, config.User, config.Passwd, config.TLS, config.Logger = "tcp", address, name, password, secure, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	check(t, err)
	db := sql.OpenDB(connector)
	t.Cleanup(func() { _ = db.Close() })
	conn, err := db.Conn(context.Background())
	if err == nil {
		t.Cleanup(func() { _ = conn.Close() })
	}
	return sqlUser{t, conn}, err
}

// try returns a statement's rows as text, or its error's number and message.
func (u sqlUser) try(statement string) string {
	rows, err := u.QueryContext(u.t.Context(), statement)
	var all []string
	for err == nil && rows.Next() {
		names, _ := rows.Columns()
		values := make([]any, len(names))
		for i := range values {
			values[i] = new(sql.NullString)
		}
		err = rows.Scan(values...)
		for _, v := range values {
			all = append(all, v.(*sql.NullString).String)
		}
	}
	if rows != nil {
		err = errors.Join(err, rows.Err(), rows.Close())
	}
	if err != nil {
		return err.Error()
	}
	return strings.Join(all, "|")
}

func (u sqlUser) want(statement, pattern string) {
	u.t.Helper()
	if got := u.try(statement); !regexp.MustCompile("^(?:" + pattern + ")$").MatchString(got) {
		u.t.Errorf("%s\n got %.300s\nwant %s", statement, got, pattern)
	}
}

const denied = `Error (1044|1142|1227) \(42000\): Access denied.*`

// startGuardedSQL has, in each model, data whose name or value has the word "secret".
func startGuardedSQL(t *testing.T) (s *Server, root sqlUser, as func(name string) sqlUser) {
	s, addresses := startAll(t, Config{})
	first, err := logInSQL(t, addresses["sql"], "root", "", nil)
	check(t, err)
	for _, statement := range []string{
		"CREATE DATABASE shop", "CREATE TABLE shop.t (id int PRIMARY KEY, v text)", "INSERT INTO shop.t VALUES (1, 'one')", "CREATE DATABASE secrets",
		"CREATE TABLE shop.secret (id int PRIMARY KEY, secret_pin text, KEY secret_index (secret_pin(9)))", "INSERT INTO shop.secret VALUES (1, 'secret')",
	} {
		first.want(statement, "")
	}
	redistest.Dial(t, addresses["redis"]).Want("SET k secret", "+OK")
	check(t, s.cells.PutNamespace(t.Context(), "other", nil, true))
	cells := hbasetest.Dial(t, addresses["hbase"], false, false)
	cells.Call(`createTable {1:"other:t" 2:[{1:"a"}]}`)
	cells.Call(`mutateRow {1:"other:t" 2:"r" 3:[{2:"a:q" 3:"secret"}]}`)
	first.want("CREATE USER app IDENTIFIED BY 'p'", ".*the first user.*")
	authtest.Add(t, s.users, "root", "admin:*")
	first.want("SELECT 1", "Error 1045.*")
	as = func(name string) sqlUser {
		u, err := logInSQL(t, addresses["sql"], name, authtest.Password(name), nil)
		check(t, err)
		return u
	}
	return s, as("root"), as
}

// dispatchedKinds reads the engine's source, since nothing else lists the kinds of statement that it runs.
func dispatchedKinds(t *testing.T) (kinds []string) {
	for file, function := range map[string]string{"session.go": "dispatch", "users.go": "userStatement"} {
		source, err := os.ReadFile("../sql/" + file)
		check(t, err)
		body := regexp.MustCompile(`(?s)\) ` + function + `\(.*?\n}`).Find(source)
		for _, found := range regexp.MustCompile(`\*ast\.(\w+)`).FindAllSubmatch(body, -1) {
			kinds = append(kinds, string(found[1]))
		}
	}
	return kinds
}

func TestEverySQLStatementWithNoLoginAndAsAReader(t *testing.T) {
	forReaders := [][2]string{
		{"Use", "USE shop"}, {"Select", "SELECT * FROM t"}, {"SetOp", "SELECT id FROM t UNION SELECT 2"}, {"ParenSelect", "(SELECT 1) UNION (SELECT id FROM t)"},
		{"Explain", "EXPLAIN SELECT * FROM t"}, {"Show", "SHOW CREATE TABLE t"}, {"Set", "SET @v = (SELECT v FROM t)"}, {"ShowGrants", "SHOW GRANTS"},
		{"Begin", "BEGIN"}, {"Savepoint", "SAVEPOINT a"}, {"RollbackSavepoint", "ROLLBACK TO a"}, {"ReleaseSavepoint", "RELEASE SAVEPOINT a"},
		{"Commit", "COMMIT"}, {"Rollback", "ROLLBACK"}, {"LockTables", "LOCK TABLES shop.t READ LOCAL"}, {"UnlockTables", "UNLOCK TABLES"},
		{"Prepare", "PREPARE gone FROM 'SELECT 1'"}, {"Deallocate", "DEALLOCATE PREPARE gone"}, {"Prepare", "PREPARE p FROM 'DELETE FROM t'"},
	}
	s, root, as := startGuardedSQL(t)
	forOthers := [][2]string{
		{"Execute", "EXECUTE p"}, {"Insert", "INSERT INTO t VALUES (2, 'two')"}, {"Insert", "REPLACE INTO t SELECT 1, 'x'"},
		{"Insert", "INSERT IGNORE INTO t VALUES (3, 'x')"}, {"Update", "UPDATE t SET v = 'x'"}, {"Update", "UPDATE IGNORE t a JOIN t b SET a.v = 'x'"},
		{"Delete", "DELETE FROM t"}, {"Delete", "DELETE FROM t WHERE id = 1"}, {"DBDDL", "CREATE DATABASE more"}, {"DBDDL", "DROP DATABASE shop"},
		{"DDL", "CREATE TABLE u (id int)"}, {"DDL", "CREATE TABLE u AS SELECT * FROM t"}, {"DDL", "DROP TABLE t"}, {"DDL", "TRUNCATE t"},
		{"DDL", "RENAME TABLE t TO u"}, {"AlterTable", "ALTER TABLE t ADD w int"}, {"AlterTable", "CREATE INDEX i ON t (id)"},
		{"AlterTable", "ALTER TABLE t KEEP 1 SECOND"}, {"Kill", "KILL " + root.try("SELECT CONNECTION_ID()")},
		{"CreateUser", "CREATE USER u IDENTIFIED BY 'p'"}, {"DDL", "ALTER USER root IDENTIFIED BY 'p'"}, {"DropUser", "DROP USER IF EXISTS u"},
		{"GrantPrivilege", "GRANT ALL ON t TO reader"}, {"RevokePrivilege", "REVOKE SELECT ON shop.* FROM reader"},
		{"ShowGrants", "SHOW GRANTS FOR root"}, {"Flush", "FLUSH PRIVILEGES"},
	}
	authtest.Add(t, s.users, "reader", "read:shop")
	reader, untried := as("reader"), dispatchedKinds(t)
	for i, test := range slices.Concat(forReaders, forOthers) {
		untried = slices.DeleteFunc(untried, func(kind string) bool { return kind == test[0] })
		if i >= len(forReaders) {
			reader.want(test[1], denied)
		} else if got := reader.try(test[1]); strings.HasPrefix(got, "Error") {
			t.Errorf("%s: %s", test[1], got)
		}
	}
	if len(untried) > 0 || len(dispatchedKinds(t)) < 20 {
		t.Errorf("%s need a case here", untried)
	}
	root.want("SELECT * FROM shop.t", `1\|one`)
	root.want("DROP USER reader", "")
	reader.want("SELECT 1", "Error 1045.*")
}

func TestSQLReachesOnlyWhatIsGranted(t *testing.T) {
	s, root, as := startGuardedSQL(t)
	authtest.Add(t, s.users, "app", "admin:shop.t", "admin:shop.mine*", "admin:hbase_default", "read:redis_1*")
	app := as("app")
	app.want("USE shop", "")
	for _, statement := range []string{
		"SELECT * FROM secret", "SELECT COUNT(*) FROM secret", "SELECT * FROM t JOIN secret USING (id)", "SELECT (SELECT MAX(secret_pin) FROM secret)",
		"SELECT * FROM t WHERE EXISTS (SELECT 1 FROM secret WHERE secret.id = t.id)", "WITH x AS (SELECT * FROM secret) SELECT * FROM x",
		"SELECT v FROM t UNION SELECT value FROM redis_0.strings", "INSERT INTO t SELECT 2, secret_pin FROM secret", "SET @v = (SELECT id FROM secret)",
		"UPDATE t JOIN secret USING (id) SET v = secret_pin", "CREATE TABLE mine LIKE secret", "CREATE TABLE mine AS SELECT * FROM secret",
		"RENAME TABLE secret TO mine", "RENAME TABLE t TO theirs", "ALTER TABLE t RENAME TO secrets.t", "ALTER TABLE t RENAME TO theirs",
		"EXPLAIN SELECT * FROM secret", "DESCRIBE secret", "SHOW CREATE TABLE secret", "SHOW INDEXES FROM secret", "SELECT * FROM SHOP.SECRET",
		"USE secrets", "SHOW TABLES FROM secrets", "SELECT * FROM missing", "SELECT * FROM hbase_other.t",
	} {
		app.want(statement, denied)
	}
	for _, statement := range []string{
		"SELECT * FROM hbase_default.`other:t`", "DROP TABLE hbase_default.`other:t`", "SELECT * FROM redis_18446744073709551616.strings",
	} {
		app.want(statement, "Error.*")
	}
	listings := []string{"SHOW DATABASES", "SHOW FULL TABLES", "SHOW TABLE STATUS", "SHOW PROCESSLIST"}
	for table := range strings.SplitSeq(app.try("SHOW TABLES FROM information_schema"), "|") {
		listings = append(listings, "SELECT * FROM information_schema."+table)
	}
	root.want("USE secrets", "")
	for _, listing := range listings {
		if got := app.try(listing); strings.Contains(got, "secret") || strings.Contains(got, "Access denied") {
			t.Errorf("%s: %.300s", listing, got)
		}
	}
	app.want("SELECT table_name FROM information_schema.tables WHERE table_schema = 'shop'", "t")

	prepared, err := app.PrepareContext(t.Context(), "SELECT v FROM t WHERE id = ?")
	check(t, err)
	check(t, prepared.QueryRow(1).Scan(new(string)))
	root.want("REVOKE ALL ON shop.* FROM app", "")
	if err := prepared.QueryRow(1).Scan(new(string)); !regexp.MustCompile(denied).MatchString(fmt.Sprint(err)) {
		t.Errorf("after a revoke, a prepared statement gives %v", err)
	}
}

func TestSQLManagesUsers(t *testing.T) {
	_, root, as := startGuardedSQL(t)
	for _, test := range [][2]string{
		{"CREATE USER 'app'@'%' IDENTIFIED BY 'old'", ""}, {"CREATE USER IF NOT EXISTS app IDENTIFIED BY 'other'", ""},
		{"SET PASSWORD FOR 'app'@'%' = 'newer'", ""}, {"SET PASSWORD FOR nobody='p'", "Error 1396.*"}, {"SET @password = 'p'", ""},
		{"ALTER USER app IDENTIFIED WITH caching_sha2_password BY 'app-s3cret'", ""}, {"GRANT SELECT ON `mongo\\_%`.* TO app", ""},
		{"GRANT SELECT, INSERT, UPDATE, DELETE ON shop.t TO app", ""}, {"GRANT ALL ON logs.* TO app", ""}, {"FLUSH PRIVILEGES", ""},
		{"REVOKE SELECT ON shop.t FROM app", ".*still have.*"}, {"REVOKE INSERT, UPDATE, DELETE ON shop.* FROM app", ""},
		{"SHOW GRANTS FOR app", strings.ReplaceAll(regexp.QuoteMeta(
			"GRANT USAGE ON *.* TO A|GRANT SELECT ON `mongo_*`.* TO A|GRANT SELECT ON `shop`.`t` TO A|GRANT ALL PRIVILEGES ON `logs`.* TO A"), "TO A", "TO `app`@`%`")},
		{"CREATE USER app IDENTIFIED BY 'p'", "Error 1396.*"}, {"DROP USER root", "Error 1396.*last admin.*"}, {"CREATE USER u", "Error 1396.*"},
		{"CREATE USER u@localhost IDENTIFIED BY 'p'", "Error 1235.*"}, {"CREATE USER u IDENTIFIED BY 'p' REQUIRE SSL", "Error 1235.*"},
		{"CREATE USER u IDENTIFIED BY 'p' ACCOUNT LOCK", "Error 1235.*"}, {"CREATE USER u IDENTIFIED BY 'p' PASSWORD EXPIRE INTERVAL 9 DAY", "Error 1235.*"},
		{"CREATE USER u IDENTIFIED WITH mysql_native_password BY 'p'", "Error 1235.*"}, {"GRANT INSERT ON shop.t TO app", "Error 1235.*"},
		{"GRANT SELECT (v) ON shop.t TO app", "Error 1235.*"}, {"GRANT SELECT ON shop.* TO app WITH GRANT OPTION", "Error 1235.*"},
		{"CREATE ROLE r", "Error 1235.*"}, {"SHOW GRANTS FOR nobody", "Error 1141.*"},
	} {
		root.want(test[0], test[1])
	}
	for _, statement := range []string{
		"CREATE USER u IDENTIFIED 's3cret'", "SET PASSWORD = s3cret", "SET PASSWORD FOR app 's3cret'", "SHOW PROCESSLIST /* IDENTIFIED BY 's3cret' */",
		"SELECT * FROM information_schema.processlist /* IDENTIFIED BY 's3cret' */", "SELECT 1; CREATE USER u IDENTIFIED BY 's3cret'",
	} {
		if got := root.try(statement); strings.Contains(got, "s3cret") || got == "" {
			t.Errorf("%s: %s", statement, got)
		}
	}
	app := as("app")
	app.want("SELECT v FROM shop.t", "one")
	app.want("ALTER USER app IDENTIFIED BY 'own'", "")
	app.want("SET PASSWORD FOR root = 'taken'", "Error 1227.*")
	app.want("set password = 'app-s3cret'", "")
	as("app").want("SELECT v FROM shop.t", "one")
	root.want("REVOKE ALL PRIVILEGES, GRANT OPTION FROM app", "")
	app.want("SELECT v FROM shop.t", denied)
}

func TestSQLLogins(t *testing.T) {
	authority := authtest.NewAuthority(t)
	own, users := authority.Issue(t, "server"), []User{{Name: "root", Password: strings.Repeat("long ", 9), Grants: []string{"admin:*"}}}
	for name, test := range map[string]struct {
		server TLS
		client *tls.Config
	}{
		"an RSA key":                {},
		"a self-signed certificate": {client: &tls.Config{InsecureSkipVerify: true}},
		"the operator's":            {TLS{CertFile: own.CertFile, KeyFile: own.KeyFile}, authority.Trusting()},
	} {
		s := start(t, Config{Only: []string{"sql"}, Ports: map[string]int{"sql": 0}, Users: users, TLS: test.server})
		try := func(user, password string, secure *tls.Config) string {
			_, err := logInSQL(t, s.Endpoints()[0].Address, user, password, secure)
			return fmt.Sprint(err)
		}
		// The second login needs only the scramble.
		if first, second := try("root", users[0].Password, test.client), try("root", users[0].Password, test.client); first != "<nil>" || second != first {
			t.Errorf("with %s: %s, and then %s", name, first, second)
		}
		for _, wrong := range [][3]string{{"root", "wrong", "YES"}, {"nobody", "wrong", "YES"}, {"root", "", "NO"}} {
			want := fmt.Sprintf("Error 1045 (28000): Access denied for user '%s'@'127.0.0.1' (using password: %s)", wrong[0], wrong[2])
			if got := try(wrong[0], wrong[1], test.client); got != want {
				t.Errorf("with %s: %s", name, got)
			}
		}
		if got := try("root", users[0].Password, nil); strings.HasPrefix(got, "Error 3159") != (test.server != TLS{}) {
			t.Errorf("with %s and no TLS: %s", name, got)
		}
	}
}

func TestAViewInSQLNeedsWhatItsStagesName(t *testing.T) {
	s, root, as := startGuardedSQL(t)
	root.want("CREATE DATABASE mongo_a", "")
	root.want("CREATE TABLE mongo_a.open AS SELECT 1 AS _id, 'one' AS v", "")
	root.want("CREATE TABLE mongo_a.hidden AS SELECT 2 AS _id, 'secret' AS v", "")
	for name, stages := range map[string][]bson.Doc{"plain": {}, "joined": {bson.D("$unionWith", "hidden")}} {
		check(t, s.documents.NewOp(t.Context()).Create(document.Namespace{DB: "a", Collection: name}, bson.D("viewOn", "open", "pipeline", stages)))
	}
	authtest.Add(t, s.users, "app", "read:mongo_a.plain", "read:mongo_a.joined", "read:mongo_a.hidden")
	app := as("app")
	app.want("SELECT v FROM mongo_a.joined", `one\|secret`)
	root.want("REVOKE SELECT ON mongo_a.hidden FROM app", "")
	app.want("SELECT v FROM mongo_a.joined", denied)
	app.want("SELECT COUNT(*) FROM mongo_a.joined", denied)
	app.want("SELECT v FROM mongo_a.plain", "one")
}
