package tables

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/advisor/advisortest"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/model/table"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/traffic"
)

// fixture is an engine with the keyspace ks in use, and its advisor.
type fixture struct {
	*advisortest.Kit
	t      *testing.T
	engine *table.Engine
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFixture(t *testing.T, definitions string) *fixture {
	kit := advisortest.New(t)
	engine, err := table.Open(t.Context(), storetest.Open(t), table.Options{Usage: kit.Usage, Now: kit.Now})
	must(t, err)
	t.Cleanup(engine.Close)
	kit.Watch(Model(engine))
	f := &fixture{kit, t, engine}
	f.apply("CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};" + definitions)
	return f
}

// apply runs a script, and waits for what it builds.
func (f *fixture) apply(script string) {
	f.t.Helper()
	for _, piece := range syntax.Split(script) {
		f.run(piece.Text)
	}
	must(f.t, f.engine.AwaitBuilds(f.t.Context()))
}

// run reads all the pages of a statement, and returns how many rows they have.
func (f *fixture) run(text string, values ...[]byte) (rows int) {
	f.t.Helper()
	var result stmt.Result
	for state := []byte(nil); ; state = result.PagingState {
		options := &stmt.Options{PageSize: 100, PagingState: state, Consistency: stmt.One}
		for _, value := range values {
			options.Values = append(options.Values, term.Bound{Bytes: value})
		}
		if err := f.engine.Query(f.t.Context(), "ks", text, options, &result); err != nil {
			f.t.Fatalf("%s: %v", text, err)
		}
		if rows += result.RowCount; result.PagingState == nil {
			return rows
		}
	}
}

// each runs the statements that a function makes of the numbers below n, many writes to a batch.
func (f *fixture) each(n int, statement func(i int) string) {
	f.t.Helper()
	var batch []string
	for i := range n {
		text := statement(i)
		if !strings.HasPrefix(text, "INSERT") {
			f.run(text)
		} else if batch = append(batch, text); len(batch) == 40 || i == n-1 {
			f.run("BEGIN UNLOGGED BATCH " + strings.Join(batch, "; ") + " APPLY BATCH")
			batch = nil
		}
	}
}

func (f *fixture) repeat(n int, statement string) {
	f.t.Helper()
	f.each(n, func(int) string { return statement })
}

// cost returns the rows that a query examines, and those that it returns.
func (f *fixture) cost(query string) (examined int64, returned int) {
	f.t.Helper()
	total := func() (sum int64) {
		for _, t := range f.engine.Schema().Keyspaces["ks"].Tables {
			for _, shape := range traffic.Of(f.Usage, t).Shapes() {
				sum += shape.Examined
			}
		}
		return sum
	}
	for before := total(); examined == 0; examined = total() - before { // until a run is sampled
		returned = f.run(query)
	}
	return examined, returned
}

var suggestion = regexp.MustCompile(`(?m)^--   (SELECT .*)$`)

// suggested returns the query that a fix says to send, with values for its markers.
func suggested(fix string, values ...any) string {
	return fmt.Sprintf(strings.ReplaceAll(suggestion.FindStringSubmatch(fix)[1], "?", "%v"), values...)
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
