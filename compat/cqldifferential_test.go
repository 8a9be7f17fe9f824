//go:build compat

package compat

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele"
)

const (
	statementsPerRound = 600

	codeServerError, codeProtocol, codeReadFailure, codeWriteFailure = 0x0000, 0x000A, 0x1300, 0x1500
)

// cqlPair sends statements to Cassandra and to Stele, and counts how they compare.
type cqlPair struct {
	t                *testing.T
	cassandra, stele *rawCQL
	// context describes the round, for the log.
	context string
	// now is the time that both servers are told, so that TTLs run out at the same statement.
	now      int32
	keyspace string
	// indexes has the statements that made the round's indexes, by name.
	indexes map[string]string

	counts map[string]*tally
	// refused and withRows show that agreement is not just of errors and empty results.
	refused, withRows int
	// crashed counts the statements on which Cassandra fails within, which say nothing of what is right.
	crashed int
	// misindexed counts the reads where Cassandra gives Stele's answer only once its indexes are dropped.
	misindexed int
}

// TestDifferentialCQL sends random schemas and statements to Stele and to Cassandra. Error codes, the names and
// types of markers and columns, and the rows of all pages must agree in every byte. A write agrees only if the
// table and its view then hold the same, timestamps and TTLs included.
func TestDifferentialCQL(t *testing.T) {
	p := &cqlPair{t: t, cassandra: dialRawCQL(t, startCassandra(t)), stele: dialRawCQL(t, startSteleCQL(t, stele.Options{})), counts: map[string]*tally{}}
	p.keyspace = fmt.Sprintf("differential_%x", rand.Uint32())
	p.must("CREATE KEYSPACE " + p.keyspace + " WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
	defer p.must("DROP KEYSPACE " + p.keyspace)
	p.must("USE " + p.keyspace)
	for n, fields := range cqlUserTypes {
		var definitions []string
		for i, field := range fields {
			definitions = append(definitions, fmt.Sprint("f", i, " ", field))
		}
		p.must(fmt.Sprintf("CREATE TYPE u%d (%s)", n, strings.Join(definitions, ", ")))
	}
	p.must("CREATE TABLE one (k int PRIMARY KEY)")
	p.must("INSERT INTO one (k) VALUES (1)")
	natives := p.loadNatives()
	for seed := *seedFlag; seed < *seedFlag+uint64(*roundsFlag); seed++ {
		p.round(&cqlRandom{Rand: rand.New(rand.NewPCG(seed, 0)), natives: natives, serialize: p.serialize}, seed)
	}

	all := tally{name: "all"}
	for _, name := range []string{"definitions", "writes", "reads"} {
		all.total, all.differed = all.total+p.counts[name].total, all.differed+p.counts[name].differed
		p.counts[name].report(t, 0)
	}
	all.report(t, minAgreement)
	t.Logf("Cassandra refused %d of these, returned rows for %d, and had wrong indexes for %d; it failed within on %d more",
		p.refused, p.withRows, p.misindexed, p.crashed)
}

// loadNatives reads the literals of each native type, and has Cassandra serialize them.
func (p *cqlPair) loadNatives() (natives []*cqlType) {
	file, err := os.ReadFile("testdata/cql_values.txt")
	if err != nil {
		p.t.Fatal(err)
	}
	for line := range strings.Lines(string(file)) {
		name, literals, found := strings.Cut(strings.TrimSpace(line), "\t")
		if !found {
			continue
		}
		t := &cqlType{kind: name, text: name}
		for literal := range strings.SplitSeq(literals, " | ") {
			t.values = append(t.values, cqlValue{literal: literal, bytes: p.serialize(name, literal)})
		}
		natives = append(natives, t)
	}
	return natives
}

func (p *cqlPair) serialize(typeText, literal string) []byte {
	reply := p.cassandra.send(cqlRequest{text: fmt.Sprintf("SELECT (%s)%s FROM one", typeText, literal)})
	if reply.failed {
		p.t.Fatalf("(%s)%s: %s", typeText, literal, reply.message)
	}
	return reply.rows[0][0]
}

func (p *cqlPair) round(r *cqlRandom, seed uint64) {
	name := fmt.Sprint("t", seed)
	create := r.createTable(name)
	if !r.table.counters && r.chance(65) {
		r.clock = 100
	}
	p.context, p.now, p.indexes = fmt.Sprint("seed ", seed), int32(time.Now().Unix()), map[string]string{}
	if !p.define(create) {
		return
	}
	// Indexes and the view come either first, or once there are rows to build them from.
	var view *cqlTable
	derivedAt, alteredAt := r.IntN(2)*statementsPerRound/4, r.IntN(3*statementsPerRound)
	for i := range statementsPerRound {
		switch {
		case i == derivedAt:
			view = p.derive(r)
		case i == alteredAt:
			p.alter(r)
		case r.chance(3):
			p.now += 100
		}
		switch r.deleting = i > statementsPerRound*9/10; {
		case i < statementsPerRound/10 || r.chance(35):
			p.write(r, view)
		case view != nil && r.chance(25):
			p.read(r, view)
		default:
			p.read(r, r.table)
		}
	}
	p.must("DROP MATERIALIZED VIEW IF EXISTS " + name + "_view")
	p.must("DROP TABLE " + name)
}

// derive gives the table some indexes, and perhaps a view, which it returns.
func (p *cqlPair) derive(r *cqlRandom) *cqlTable {
	storageAttached := r.chance(50)
	for i := range pick(r, []int{0, 0, 1, 2, 3}) {
		name := fmt.Sprint(r.table.name, "_index", i)
		if create, column := r.createIndex(name, storageAttached != r.chance(10)); p.define(create) {
			r.table.indexed = append(r.table.indexed, column)
			p.indexes[name] = create
			p.awaitIndex(name)
		} else {
			p.must("DROP INDEX IF EXISTS " + name)
		}
	}
	if r.chance(35) {
		if create, view := r.createView(r.table.name + "_view"); p.define(create) {
			p.await("SELECT * FROM system.built_views WHERE view_name = '" + view.name + "' ALLOW FILTERING")
			return view
		}
	}
	return nil
}

func (p *cqlPair) alter(r *cqlRandom) {
	t := r.table
	if added := r.newColumn("added", false); p.define("ALTER TABLE " + t.name + " ADD added " + added.text) {
		t.regular = append(t.regular, added)
	}
	if p.define("ALTER TABLE " + t.name + " DROP " + t.regular[0].name) {
		t.regular = t.regular[1:]
	}
}

func (p *cqlPair) awaitIndex(name string) {
	p.await(`SELECT * FROM system."IndexInfo" WHERE table_name = '` + p.keyspace + "' AND index_name = '" + name + "'")
}

// await waits until Cassandra has a row for a query, which says that something is built. Stele's CREATE waits itself.
func (p *cqlPair) await(query string) {
	for deadline := time.Now().Add(startTimeout); len(p.cassandra.send(cqlRequest{text: query}).rows) == 0; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("Cassandra has no row for %s", query)
		}
	}
}

func (p *cqlPair) must(text string) cqlReply {
	p.t.Helper()
	want, got := p.both(cqlRequest{text: text})
	if want.failed || got.failed {
		p.t.Fatalf("%s\nCassandra: %s\nStele: %s", text, want.message, got.message)
	}
	return want
}

func (p *cqlPair) both(request cqlRequest) (want, got cqlReply) {
	request.now = p.now
	want, got = p.cassandra.send(request), p.stele.send(request)
	if got.failed && got.code == codeServerError {
		p.t.Errorf("%s\n%v\nStele failed within: %s", p.context, request, got.message)
	}
	if request.pageSize > 0 && got.largestPage > request.pageSize {
		p.t.Errorf("%s\n%v\nStele sent a page of %d rows", p.context, request, got.largestPage)
	}
	return want, got
}

// define reports whether both servers accept a change to the schema.
func (p *cqlPair) define(text string) bool {
	request := cqlRequest{text: text}
	want, got := p.both(request)
	p.count("definitions", request, want, want.differenceFrom(got))
	if !want.failed {
		p.context += "\n" + text
	}
	return !want.failed && !got.failed
}

// read compares a SELECT. Rows that Cassandra has lost would spoil all later reads, so after counting
// the difference it starts again with none.
func (p *cqlPair) read(r *cqlRandom, t *cqlTable) {
	request := r.read(t)
	want, got := p.both(request)
	difference := want.differenceFrom(got)
	if strings.HasPrefix(difference, "row") {
		if p.agreesWithoutIndexes(request, got) {
			p.misindexed++
			difference += "\nCassandra agrees once its indexes are dropped"
			p.must("TRUNCATE " + r.table.name)
		} else if fault := p.lostRows(t); fault != "" {
			difference += "\n" + fault
			p.must("TRUNCATE " + r.table.name)
		}
	}
	p.count("reads", request, want, difference)
}

// lostRows looks for rows that Cassandra loses, once their INSERT has expired, in a read that does not
// select their older cells.
func (p *cqlPair) lostRows(t *cqlTable) string {
	count := func(columns string) int {
		return len(p.cassandra.send(cqlRequest{text: "SELECT " + columns + " FROM " + t.name, now: p.now}).rows)
	}
	all := count("*")
	for _, c := range t.all() {
		if count(c.name) != all {
			return "Cassandra has other rows for SELECT * than for SELECT " + c.name
		}
	}
	return ""
}

// agreesWithoutIndexes asks Cassandra again without its indexes, which can miss rows that its table has.
func (p *cqlPair) agreesWithoutIndexes(request cqlRequest, got cqlReply) bool {
	if len(p.indexes) == 0 {
		return false
	}
	for name := range p.indexes {
		p.must("DROP INDEX " + name)
	}
	request.text, request.now = strings.TrimSuffix(request.text, " ALLOW FILTERING")+" ALLOW FILTERING", p.now
	unindexed := p.cassandra.send(request)
	for _, name := range slices.Sorted(maps.Keys(p.indexes)) {
		p.must(p.indexes[name])
		p.awaitIndex(name)
	}
	return unindexed.differenceFrom(got) == ""
}

// write compares a write and its effect. If the tables then differ it empties them, so that one difference does not
// count again in each read that follows.
func (p *cqlPair) write(r *cqlRandom, view *cqlTable) {
	request := r.write()
	want, got := p.both(request)
	difference, effect := want.differenceFrom(got), ""
	for _, t := range []*cqlTable{r.table, view} {
		if t != nil && effect == "" {
			want, got := p.both(cqlRequest{text: dumpOf(t, r.clock != 0)})
			if effect = want.differenceFrom(got); effect != "" && difference == "" {
				difference = "then " + t.name + " differs: " + effect
			}
		}
	}
	p.count("writes", request, want, difference)
	if effect != "" {
		p.must("TRUNCATE " + r.table.name)
	}
}

func dumpOf(t *cqlTable, withTimestamps bool) string {
	text := "SELECT " + columnNames(t.all())
	for _, c := range t.nonKey() {
		if text += ", ttl(" + c.name + ")"; withTimestamps {
			text += ", writetime(" + c.name + ")"
		}
	}
	return text + " FROM " + t.name
}

func (p *cqlPair) count(kind string, request cqlRequest, want cqlReply, difference string) {
	if p.counts[kind] == nil {
		p.counts[kind] = &tally{name: kind}
	}
	switch {
	case want.failed && slices.Contains([]int32{codeServerError, codeReadFailure, codeWriteFailure}, want.code),
		want.code == codeProtocol && strings.Contains(want.message, "paging state"): // its own, in some GROUP BYs
		p.crashed++
		return
	case want.failed:
		p.refused++
	case len(want.rows) > 0:
		p.withRows++
	}
	c := p.counts[kind]
	if c.total++; difference == "" {
		return
	}
	if c.differed++; c.differed <= maxShownDifferences {
		p.t.Logf("%s\n=> %v\n%s", p.context, request, difference)
	}
}

// differenceFrom describes how another reply differs from r, or returns nothing if they agree.
func (r cqlReply) differenceFrom(other cqlReply) string {
	for _, view := range []func(cqlReply) string{
		func(r cqlReply) string { return fmt.Sprintf("failed %t, code %#x", r.failed, r.code) },
		func(r cqlReply) string { return "markers " + r.markers },
		func(r cqlReply) string { return "columns " + r.columns },
	} {
		if want, got := view(r), view(other); want != got {
			return fmt.Sprintf("want %s %s\ngot  %s %s", want, r.message, got, other.message)
		}
	}
	for i := range max(len(r.rows), len(other.rows)) {
		if want, got := r.rowText(i), other.rowText(i); want != got {
			return fmt.Sprintf("row %d\nwant %s (of %d)\ngot  %s (of %d)", i, want, len(r.rows), got, len(other.rows))
		}
	}
	return ""
}

func (r cqlReply) rowText(i int) string {
	if i >= len(r.rows) {
		return "no row"
	}
	return joined(r.rows[i], func(value []byte) string {
		switch {
		case value == nil:
			return "null"
		case !strings.ContainsFunc(string(value), func(c rune) bool { return c < ' ' || c > '~' }):
			return "`" + string(value) + "`"
		case string(value) == "\xff\xf8\x00\x00\x00\x00\x00\x00", string(value) == "\xff\xc0\x00\x00":
			return fmt.Sprintf("7f%x", value[1:]) // the sign of a computed NaN depends on the processor
		}
		return fmt.Sprintf("%x", value)
	})
}
