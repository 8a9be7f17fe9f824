//go:build gms_pure_go

package mysql

import (
	"bufio"
	"bytes"
	"context"
	dbsql "database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	driver "github.com/go-sql-driver/mysql"
	"go.uber.org/goleak"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/model/table"
	"github.com/steledb/stele/internal/spill"
	"github.com/steledb/stele/internal/sql"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/tables"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// listen starts a server, and returns it with its address.
func listen(t testing.TB) (*Server, string) {
	store, logger := storetest.Open(t), slog.New(slog.DiscardHandler)
	rows, err := table.Open(t.Context(), store, table.Options{})
	must(t, err)
	t.Cleanup(rows.Close)
	users, err := auth.Open(t.Context(), store, auth.Options{Logger: logger})
	must(t, err)
	t.Cleanup(users.Close)
	engine := sql.New(store, []source.Source{tables.New(rows)}, sql.Options{Logger: logger, Pool: spill.NewPool(t.TempDir(), 1<<20)})
	server := NewServer(engine, Config{Logger: logger, Users: users})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() {
				defer func() { _ = socket.Close() }()
				server.ServeConn(t.Context(), socket)
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	return server, listener.Addr().String()
}

// open returns one connection, whose current database is db.
func open(t testing.TB, address, options string) *dbsql.DB {
	db, err := dbsql.Open("mysql", "root@tcp("+address+")/?"+options)
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	db.SetMaxOpenConns(1)
	exec(t, db, "CREATE DATABASE IF NOT EXISTS db")
	exec(t, db, "USE db")
	return db
}

func exec(t testing.TB, db *dbsql.DB, text string, arguments ...any) dbsql.Result {
	t.Helper()
	result, err := db.Exec(text, arguments...)
	must(t, err)
	return result
}

func codeOf(err error) uint16 {
	if failure, ok := errors.AsType[*driver.MySQLError](err); ok {
		return failure.Number
	}
	return 0
}

func TestPreparedStatementsCarryEveryType(t *testing.T) {
	_, address := listen(t)
	db := open(t, address, "parseTime=true")
	exec(t, db, `CREATE TABLE t (id INT PRIMARY KEY AUTO_INCREMENT, a TINYINT, b BIGINT UNSIGNED, c FLOAT, d DOUBLE, e DECIMAL(5,2),
		f DATE, g DATETIME(6), h TIME(6), i TEXT, j BLOB, k JSON, l BOOLEAN, m SMALLINT, n YEAR)`)
	day, moment := time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC), time.Date(1969, 12, 31, 23, 59, 59, 1000, time.UTC)
	values := []any{
		int64(-128), uint64(math.MaxUint64), float32(1.5), 0.1, "-1.50", day, moment, "-30:00:01.500000", "it's 中文", []byte{0, 0xff}, `{"a": 1}`,
		true, dbsql.NullInt64{}, int64(2024),
	}
	id, err := exec(t, db, "INSERT INTO t VALUES (NULL"+strings.Repeat(", ?", len(values))+")", values...).LastInsertId()
	must(t, err)
	for text, arguments := range map[string][]any{"WHERE id = ? LIMIT ? OFFSET ?": {id, 1, 0}, "WHERE id = 1": nil} {
		into := make([]any, len(values))
		for i, value := range values {
			into[i] = reflect.New(reflect.TypeOf(value)).Interface()
		}
		must(t, db.QueryRow("SELECT a, b, c, d, e, f, g, h, i, j, k, l, m, n FROM t "+text, arguments...).Scan(into...))
		for i, want := range values {
			if got := reflect.ValueOf(into[i]).Elem().Interface(); !reflect.DeepEqual(got, want) {
				t.Errorf("%s: column %d is %v, want %v", text, i, got, want)
			}
		}
	}
	for _, text := range []string{
		"SELECT ?", "SELECT ? + 0", "SELECT COUNT(*) FROM t WHERE id IN (?, 7)", "SELECT SUM(?) FROM t", "SELECT COALESCE(m, ?) FROM t",
		"SELECT id FROM t WHERE NOT MATCH (i) AGAINST (?)", "SELECT x FROM (SELECT ? AS x UNION SELECT 1) y", "SELECT LENGTH(REPEAT('a', ?))",
		"SELECT CASE WHEN id = ? THEN 1 END FROM t", "SELECT id FROM t WHERE g < DATE_ADD(f, INTERVAL ? DAY)",
	} {
		var got int
		if err := db.QueryRow(text, 1).Scan(&got); err != nil || got != 1 {
			t.Errorf("%s gave %d, %v", text, got, err)
		}
	}
	if _, err := db.Prepare("SELECT * FROM nothing WHERE a = ?"); codeOf(err) != 1146 {
		t.Errorf("preparing a query of no table gave %v", err)
	}
}

func TestPacketsOfAnySize(t *testing.T) {
	_, address := listen(t)
	db := open(t, address, "")
	// With its length before it, the second fills a frame exactly.
	for _, size := range []int{300, maxFrameBytes - 4, maxFrameBytes + 1} {
		sent := strings.Repeat("x", size)
		var got string
		if must(t, db.QueryRow("SELECT ? AS a", sent).Scan(&got)); got != sent {
			t.Errorf("%d bytes came back as %d", size, len(got))
		}
	}
	var length int
	if must(t, open(t, address, "maxAllowedPacket=4096").QueryRow("SELECT LENGTH(?)", make([]byte, 20_000)).Scan(&length)); length != 20_000 {
		t.Errorf("long data has %d bytes", length)
	}
	c := &conn{in: bufio.NewReader(bytes.NewReader([]byte{0xff, 0xff, 0xff, 0})), socket: silent{}}
	if _, err := c.readPacket(maxLoginBytes); !errors.Is(err, errTooLarge) || cap(c.payload) > 0 {
		t.Errorf("a packet past the limit took %d bytes, and gave %v", cap(c.payload), err)
	}
}

func TestSeveralStatements(t *testing.T) {
	_, address := listen(t)
	db := open(t, address, "multiStatements=true&clientFoundRows=true")
	rows, err := db.Query("CREATE TABLE t (a TEXT); INSERT INTO t VALUES (';'); ALTER TABLE t KEEP 1 DAY; SELECT a FROM t; SELECT 2; SELECT nothing; DROP TABLE t")
	must(t, err)
	var got []string
	for more := true; more; more = rows.NextResultSet() {
		for rows.Next() {
			got = append(got, "")
			must(t, rows.Scan(&got[len(got)-1]))
		}
	}
	if fmt.Sprint(got) != "[; 2]" || codeOf(rows.Err()) != 1054 {
		t.Errorf("got %q, and then %v", got, rows.Err())
	}
	if found, _ := exec(t, db, "UPDATE t SET a = a").RowsAffected(); found != 1 {
		t.Errorf("an update that changed nothing found %d rows", found)
	}
	if _, err := open(t, address, "").Exec("SELECT 1; DROP TABLE t"); codeOf(err) != 1064 {
		t.Errorf("a client that did not ask for several statements got %v", err)
	}
}

func TestAnErrorAfterManyRowsKeepsTheConnection(t *testing.T) {
	_, address := listen(t)
	db := open(t, address, "")
	rows, err := db.Query(`WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 900)
		SELECT REPEAT('x', 1000), CAST(IF(n < 900, '1', '{') AS JSON) FROM r`)
	must(t, err)
	count := 0
	for rows.Next() {
		count++
	}
	var database string
	if must(t, db.QueryRow("SELECT DATABASE()").Scan(&database)); count != 899 || codeOf(rows.Err()) == 0 || database != "db" {
		t.Errorf("%d rows, then %v, and then the database is %q", count, rows.Err(), database)
	}
}

func TestAClientThatLeavesCancelsItsStatement(t *testing.T) {
	server, address := listen(t)
	db := open(t, address, "")
	exec(t, db, "SELECT SLEEP(0.15)") // long enough to be watched
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := db.ExecContext(ctx, "SELECT SLEEP(1000)"); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatal(err)
	}
	for sessions := 1; sessions > 0; time.Sleep(time.Millisecond) {
		_, sessions = server.engine.Load()
	}
}

// silent is a client that has sent all it will, and reads nothing.
type silent struct {
	net.Conn
	sent io.Reader
}

func (s silent) Read(b []byte) (int, error)     { return s.sent.Read(b) }
func (silent) Write(b []byte) (int, error)      { return len(b), nil }
func (silent) RemoteAddr() net.Addr             { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }
func (silent) SetReadDeadline(time.Time) error  { return nil }
func (silent) SetWriteDeadline(time.Time) error { return nil }

func framed(payloads ...[]byte) (b []byte) {
	for _, payload := range payloads {
		b = append(binary.LittleEndian.AppendUint32(b, uint32(len(payload))), payload...)
	}
	return b
}

// FuzzPackets checks that no login and no command crashes the server, or leaves a session behind.
func FuzzPackets(f *testing.F) {
	login := append(binary.LittleEndian.AppendUint32(nil, canProtocol41|canSecureConnection), append(make([]byte, 28), "root\x00\x00"...)...)
	for _, command := range []string{
		"", "\x03SELECT 1", "\x04t\x00", "\x11root\x00\x00", "\x18\x01\x00\x00\x00\x01\x00long", "\x1a\x01\x00\x00\x00", "\x1f",
		"\x17\x01\x00\x00\x00\x00\x01\x00\x00\x00\x00\x01\x0c\x00\x0b\x00\x04\xe8\x07\x02\x1d\x00",
	} {
		f.Add(login, []byte(command))
	}
	server, _ := listen(f)
	f.Fuzz(func(t *testing.T, login, command []byte) {
		server.ServeConn(t.Context(), silent{sent: bytes.NewReader(framed(login, []byte("\x16SELECT ?, ?"), command))})
		if _, sessions := server.engine.Load(); sessions != 0 {
			t.Errorf("%d sessions remain", sessions)
		}
	})
}
