//go:build compat

package compat

import (
	"cmp"
	"database/sql"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/apd/v3"
	_ "github.com/go-sql-driver/mysql"

	"github.com/steledb/stele"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/transfer/rows"
)

var mysqlFlag = flag.String("mysql", "", "`host:port` of a running MySQL whose root has no password; it loses its database d")

// sqlSession is one connection, whose text compares as Stele's does.
type sqlSession struct {
	t *testing.T
	*sql.Conn
}

func dialSQL(t *testing.T, address string) (sqlSession, error) {
	db, err := sql.Open("mysql", "root@tcp("+address+")/?charset=utf8mb4&collation=utf8mb4_0900_bin")
	check(t, err)
	t.Cleanup(func() { _ = db.Close() }) // the server may have gone first
	conn, err := db.Conn(t.Context())
	return sqlSession{t, conn}, err
}

// startMySQL runs MySQL until the test ends.
func startMySQL(t *testing.T) sqlSession {
	address := *mysqlFlag
	if address == "" {
		dir, port := t.TempDir(), freePort(t)
		me, err := user.Current()
		check(t, err)
		settings := []string{
			"--no-defaults", "--user=" + me.Username, "--datadir=" + filepath.Join(dir, "data"), "--skip-log-bin", "--performance-schema=OFF",
			"--innodb-redo-log-capacity=8M", "--innodb-doublewrite=OFF", "--innodb-flush-method=nosync", "--innodb-flush-log-at-trx-commit=0",
			"--auto-generate-certs=OFF", "--sha256-password-auto-generate-rsa-keys=OFF", "--caching-sha2-password-auto-generate-rsa-keys=OFF",
		}
		output(t, "mysqld", append(settings, "--initialize-insecure")...)
		server := exec.CommandContext(t.Context(), program(t, "mysqld"),
			append(settings, "--bind-address=127.0.0.1", "--port="+port, "--socket=socket", "--mysqlx=OFF")...)
		check(t, server.Start())
		t.Cleanup(func() { _ = server.Wait() }) // it ends by being killed
		address = net.JoinHostPort("127.0.0.1", port)
	}
	for began := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		if session, err := dialSQL(t, address); err == nil {
			return session
		} else if time.Since(began) > startTimeout {
			t.Fatalf("MySQL did not start: %v", err)
		}
	}
}

func (s sqlSession) must(format string, args ...any) {
	s.t.Helper()
	if _, err := s.ExecContext(s.t.Context(), fmt.Sprintf(format, args...)); err != nil {
		s.t.Fatalf("%s: %v", fmt.Sprintf(format, args...), err)
	}
}

// sqlRows is a [rows.Writer] that keeps each row as text. Numbers are their values, whatever their types, unless it is verbatim.
type sqlRows struct {
	verbatim bool
	columns  []rows.Column
	lines    []string
}

func (r *sqlRows) Write(row [][]byte) error {
	shown := make([]string, len(row))
	for i, value := range row {
		number, _, err := apd.NewFromString(string(value))
		switch kind := r.columns[i].Kind; {
		case value == nil:
			shown[i] = "NULL"
		case r.verbatim:
			shown[i] = string(value)
		case err == nil && (kind == rows.Int || kind == rows.Float || kind == rows.Decimal):
			number.Reduce(number)
			shown[i] = number.Text('f')
		case kind == rows.DateTime && strings.Contains(string(value), "."):
			shown[i] = strconv.Quote(strings.TrimSuffix(strings.TrimRight(string(value), "0"), "."))
		default:
			shown[i] = strconv.Quote(string(value))
		}
	}
	r.lines = append(r.lines, strings.Join(shown, ", "))
	return nil
}

func (*sqlRows) Close() error { return nil }

func (s sqlSession) outcome(query string, ordered, verbatim bool) ([]string, error) {
	result, err := s.QueryContext(s.t.Context(), query)
	if err != nil {
		return nil, err
	}
	defer func() { _ = result.Close() }()
	all := sqlRows{verbatim: verbatim}
	if all.columns, err = rows.Columns(result); err == nil {
		_, err = rows.Copy(&all, result)
	}
	if !ordered {
		slices.Sort(all.lines)
	}
	return all.lines, err
}

func (s sqlSession) emptyDatabase() {
	s.must("DROP DATABASE IF EXISTS d")
	s.must("CREATE DATABASE d COLLATE utf8mb4_0900_bin")
	s.must("USE d")
}

// playRecorded checks that MySQL gives the rows which Stele's own tests expect.
func (s sqlSession) playRecorded() {
	s.emptyDatabase()
	text, err := os.ReadFile("../internal/sql/amend/testdata/mysql.txt")
	check(s.t, err)
	var statement string
	var got []string
	for line := range strings.Lines(string(text)) {
		if want, is := strings.CutPrefix(line, "=>"); !is {
			statement = line
			got, err = s.outcome(statement, true, true)
			check(s.t, err)
		} else if strings.Join(got, "; ") != strings.TrimSpace(want) {
			s.t.Errorf("%sMySQL gives %q, and the file has%s", statement, got, want)
		}
	}
}

// randomRows returns the same rows as SQL's values and as documents, in which NULL is null or missing.
func randomRows(r *rand.Rand, count int) (values string, documents []bson.Doc) {
	tuples := make([]string, count)
	for id := range count {
		tuple, fields := []string{strconv.Itoa(id)}, []any{"_id", id}
		for _, k := range sqlKinds {
			literal := k.values[r.IntN(len(k.values))]
			text := strings.Trim(literal, "'")
			var value any = text
			switch k.name {
			case sqlSmall.name:
				value, _ = strconv.Atoi(text)
			case sqlLarge.name:
				value, _ = strconv.ParseInt(text, 10, 64)
			case sqlDouble.name:
				value, _ = strconv.ParseFloat(text, 64)
			case sqlTime.name:
				moment, _ := time.Parse(time.DateTime, text)
				value = bson.Date(moment.UnixMilli())
			}
			// The first row gives a collection all its columns.
			if id > 0 && r.IntN(6) == 0 {
				literal, value = "NULL", nil
			}
			if tuple = append(tuple, literal); value != nil || r.IntN(2) == 0 {
				fields = append(fields, k.name, value)
			}
		}
		tuples[id], documents = "("+strings.Join(tuple, ", ")+")", append(documents, bson.D(fields...))
	}
	return strings.Join(tuples, ", "), documents
}

// TestDifferentialSQL gives random queries to MySQL, and to Stele's tables and collections with and without
// indexes and pushdown. A query agrees only if it does so every way.
func TestDifferentialSQL(t *testing.T) {
	t.Parallel()
	const queriesPerRound = 8
	server, err := stele.Start(t.Context(), stele.Options{Only: []string{"sql", "mongo"}})
	check(t, err)
	t.Cleanup(func() { check(t, server.Close()) })
	original, documents := startMySQL(t), connect(t, server.MongoURI(), "d")
	pushed, err := dialSQL(t, server.Addr("sql"))
	check(t, err)
	unpushed, err := dialSQL(t, server.Addr("sql"))
	check(t, err)
	unpushed.must("SET stele_pushdown = 0")

	original.playRecorded()
	original.emptyDatabase()
	pushed.must("CREATE DATABASE d")
	columns, indexes := "_id INT PRIMARY KEY", []bson.Doc{bson.D("name", "a_s", "key", bson.D("a", 1, "s", -1))}
	for _, k := range sqlKinds {
		columns, indexes = columns+", "+k.name+" "+k.declared, append(indexes, bson.D("name", k.name, "key", bson.D(k.name, 1)))
	}
	sizes := map[string]int{"t": 16, "u": 8}
	for name := range sizes {
		original.must("CREATE TABLE d.%s (%s)", name, columns)
		pushed.must("CREATE TABLE d.%s (%s)", name, columns)
		pushed.must("CREATE TABLE d.indexed_%s (%s, KEY (a), KEY (b), KEY (f), KEY (s), KEY (d))", name, columns)
		documents.must("createIndexes", "indexed_"+name, "indexes", indexes)
	}
	ways := []struct {
		session      sqlSession
		name, prefix string
	}{
		{unpushed, "a table with no pushdown", "d.indexed_"}, {pushed, "a table", "d."}, {pushed, "an indexed table", "d.indexed_"},
		{unpushed, "a collection with no pushdown", "mongo_d."}, {pushed, "a collection", "mongo_d."}, {pushed, "an indexed collection", "mongo_d.indexed_"},
	}
	agreement := tally{name: "SQL"}
	for seed := *seedFlag; seed < *seedFlag+uint64(*roundsFlag); seed++ {
		g := &sqlRandom{Rand: rand.New(rand.NewPCG(seed, 0))}
		for _, name := range []string{"t", "u"} {
			values, docs := randomRows(g.Rand, sizes[name])
			original.must("REPLACE INTO d.%s VALUES %s", name, values)
			for _, name := range []string{name, "indexed_" + name} {
				pushed.must("REPLACE INTO d.%s VALUES %s", name, values)
				documents.fill(name, docs...)
			}
		}
		for range queriesPerRound {
			query, ordered := g.query()
			on := func(prefix string) string {
				return strings.NewReplacer("{t}", prefix+"t", "{u}", prefix+"u").Replace(query)
			}
			want, err := original.outcome(on("d."), ordered, false)
			if err != nil {
				t.Fatalf("MySQL refuses %s: %v", on("d."), err)
			}
			var wrong []string
			var example string
			for _, way := range ways {
				if got, err := way.session.outcome(on(way.prefix), ordered, false); err != nil || !slices.Equal(got, want) {
					wrong, example = append(wrong, way.name), cmp.Or(example, sqlDifference(want, got, err))
				}
			}
			if agreement.total++; len(wrong) == 0 {
				continue
			}
			report := fmt.Sprintf("seed %d: %s\n%s", seed, on("d."), example)
			if agreement.differed++; len(wrong) < len(ways) {
				t.Errorf("%s\nand that only on %s", report, strings.Join(wrong, ", "))
			} else if agreement.differed <= maxShownDifferences {
				t.Log(report)
			}
		}
	}
	agreement.report(t, minAgreement)
}

func sqlDifference(want, got []string, err error) string {
	if err != nil {
		return err.Error()
	}
	at := 0
	for at < min(len(want), len(got)) && want[at] == got[at] {
		at++
	}
	return fmt.Sprintf("want %d rows, got %d; from row %d, want %q, got %q", len(want), len(got), at+1, want[at:min(at+2, len(want))], got[at:min(at+2, len(got))])
}
