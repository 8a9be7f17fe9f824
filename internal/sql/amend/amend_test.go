//go:build gms_pure_go

package amend_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/model/table"
	"github.com/steledb/stele/internal/spill"
	"github.com/steledb/stele/internal/sql"
	"github.com/steledb/stele/internal/sql/amend"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/sieve/sievetest"
	"github.com/steledb/stele/internal/sql/source/structures"
	"github.com/steledb/stele/internal/sql/source/tables"
)

// shown is a result as a transcript has it.
type shown struct {
	columns []sql.Column
	rows    []string
}

func (s *shown) Columns(columns []sql.Column) { s.columns = columns }

func (s *shown) Retract() bool {
	s.rows = nil
	return true
}

func (s *shown) Row(values [][]byte) error {
	const blobType = 252
	row := make([]string, len(values))
	for i, value := range values {
		if row[i] = string(value); value == nil {
			row[i] = "NULL"
		} else if c := s.columns[i]; c.Type == blobType && !c.Text {
			row[i] = fmt.Sprintf("%#x", value)
		}
	}
	s.rows = append(s.rows, strings.Join(row, ", "))
	return nil
}

func connect(t *testing.T) *sql.Session {
	store := storetest.Open(t)
	keys, err := structure.Open(t.Context(), store, structure.Options{})
	sievetest.Must(t, err)
	t.Cleanup(keys.Close)
	rows, err := table.Open(t.Context(), store, table.Options{})
	sievetest.Must(t, err)
	t.Cleanup(rows.Close)
	engine := sql.New(store, []source.Source{structures.New(keys), tables.New(rows)},
		sql.Options{Logger: slog.New(slog.NewTextHandler(t.Output(), nil)), Pool: spill.NewPool(t.TempDir(), 1<<24)})
	session := engine.Connect(sql.Client{ID: engine.NewID()})
	t.Cleanup(session.Close)
	return session
}

// TestTranscripts plays each file of testdata, with pushdown and without. A line is a statement, or => and the rows of the one before.
func TestTranscripts(t *testing.T) {
	for _, name := range []string{"mysql.txt", "bytes.txt"} {
		text, err := os.ReadFile(filepath.Join("testdata", name))
		sievetest.Must(t, err)
		for pushdown := range 2 {
			session := connect(t)
			var statement string
			var result shown
			for line := range strings.Lines(fmt.Sprintf("CREATE DATABASE d\nUSE d\nSET stele_pushdown = %d\n%s", pushdown, text)) {
				if want, is := strings.CutPrefix(line, "=>"); !is {
					statement, result = line, shown{}
					if _, _, err := session.Run(t.Context(), statement, false, &result); err != nil {
						t.Errorf("%s, pushdown %d: %s%v", name, pushdown, statement, err)
					}
				} else if got := strings.Join(result.rows, "; "); got != strings.TrimSpace(want) {
					t.Errorf("%s, pushdown %d: %s got %s\nwant%s", name, pushdown, statement, got, want)
				}
			}
		}
	}
}

func TestOverflowFails(t *testing.T) {
	session := connect(t)
	for _, sum := range []string{"9223372036854775807 + 1", "-9223372036854775807 - 2", "4611686018427387904 * 2", "-4611686018427387905 * 2"} {
		_, _, err := session.Run(t.Context(), "SELECT "+sum, false, new(shown))
		if failure, is := errors.AsType[*sql.Error](err); !is || failure.Code != 1690 {
			t.Errorf("%s gives %v", sum, err)
		}
	}
}

func FuzzDialect(f *testing.F) {
	f.Add("SELECT @a := CASE WHEN 1 THEN (@b := 2) END, ';' plan /* ; */ FROM t -- x\n; SELECT 2")
	f.Fuzz(func(t *testing.T, text string) {
		rewritten, length := amend.Dialect(text)
		if again, _ := amend.Dialect(text[:length]); again != rewritten || length == 0 && text != "" {
			t.Errorf("%q gives %q, and its first %d bytes %q", text, rewritten, length, again)
		}
	})
}
