package tables

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/model/table/ddl"
	"github.com/steledb/stele/internal/model/table/modify"
	"github.com/steledb/stele/internal/model/table/query"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/system"
	"github.com/steledb/stele/internal/model/table/traffic"
)

const (
	// unnamedKeyspace has the tables of a script that names no keyspace. No keyspace's name has a space.
	unnamedKeyspace = "no keyspace"
	// Each definition copies its keyspace's, so their number is bounded.
	maxDefinitions = 4096
	maxNotes       = 1000
	invalid        = "invalid-statement"
)

// Place is a line of a script.
type Place struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

// Note is a finding about a statement.
type Note struct {
	advisor.Finding
	Place
}

// review is the schema that some scripts have built so far, and what their queries do with it.
type review struct {
	schema      *schema.Snapshot
	keyspace    string
	at          Place
	definitions int
	queries     int
	uses        map[[2]string]*uses // by keyspace and table
	notes       []Note
}

// uses is what the scripts do with one table.
type uses struct {
	defined           Place
	indexes           map[string]Place // those that no query has used
	reads             []tally
	firstReversed     Place
	lasting, expiring int // writes
}

// Review applies the definitions of the scripts in turn, plans their queries as the server would, and returns
// what it finds in the order of the scripts' lines.
func Review(scripts ...Script) ([]Note, error) {
	r := &review{schema: system.Schema(), uses: map[[2]string]*uses{}, notes: []Note{}}
	for _, script := range scripts {
		for _, piece := range script.pieces {
			r.at = Place{script.Name, piece.Line}
			if r.take(piece.Text); r.definitions > maxDefinitions {
				return nil, fmt.Errorf("%s:%d: a review takes at most %d definitions", r.at.File, r.at.Line, maxDefinitions)
			} else if len(r.notes) > maxNotes {
				return nil, fmt.Errorf("a review gives up after %d findings, of which the first is %s:%d: %s",
					maxNotes, r.notes[0].File, r.notes[0].Line, r.notes[0].Evidence)
			}
		}
	}
	for _, keyspace := range schema.Sorted(r.schema.Keyspaces) {
		for _, t := range schema.Sorted(keyspace.Tables) {
			if !keyspace.System {
				r.judge(design{keyspace, t})
			}
		}
	}
	order := func(n Note) int { return slices.IndexFunc(scripts, func(s Script) bool { return s.Name == n.File }) }
	slices.SortStableFunc(r.notes, func(a, b Note) int { return cmp.Or(order(a)-order(b), a.Line-b.Line) })
	return r.notes, nil
}

func (r *review) take(text string) {
	parsed, err := syntax.Parse(text)
	if err == nil {
		err = r.run(parsed.Statement)
	}
	if err == nil {
		return
	}
	// A syntax error counts the lines of its own statement.
	message, at := err.Error(), r.at
	var line, column int
	if n, _ := fmt.Sscanf(message, "line %d:%d", &line, &column); n == 2 {
		at.Line, message = at.Line+line-1, strings.SplitN(message, " ", 3)[2]
	}
	message = advisor.Printable(strings.ReplaceAll(message, `"`+unnamedKeyspace+`".`, ""))
	r.notes = append(r.notes, Note{advisor.Finding{Rule: invalid, Severity: advisor.Critical, Evidence: message}, at})
}

func (r *review) run(statement syntax.Statement) error {
	switch s := statement.(type) {
	case *syntax.Use:
		r.keyspace = s.Keyspace
	case *syntax.Select:
		return r.read(s)
	case *syntax.Insert, *syntax.Update, *syntax.Delete, *syntax.Batch:
		r.countWrites(s, false)
		_, err := modify.Compile(r, nil, s)
		return err
	case *syntax.Unsupported:
		if !s.IfExists {
			return fmt.Errorf("%s is not supported: Stele has no %s", s.Name, s.Feature)
		}
	case *syntax.CreateTable:
		return r.define(s, s.Table.Keyspace)
	case *syntax.CreateType:
		return r.define(s, s.Type.Keyspace)
	case *syntax.CreateIndex:
		return r.define(s, cmp.Or(s.Table.Keyspace, s.Index.Keyspace))
	case *syntax.CreateView:
		return r.define(s, s.View.Keyspace)
	case *syntax.AlterTable:
		return r.define(s, s.Table.Keyspace)
	case *syntax.AlterType:
		return r.define(s, s.Type.Keyspace)
	case *syntax.AlterView:
		return r.define(s, s.View.Keyspace)
	case *syntax.Drop:
		return r.define(s, s.Name.Keyspace)
	}
	return nil // the others, such as those on keyspaces' replication and on roles, have no bearing on a model
}

// define makes a keyspace at its first mention, since a script often leaves that to another.
func (r *review) define(statement syntax.Statement, keyspace string) error {
	keyspace = cmp.Or(keyspace, r.keyspace, unnamedKeyspace)
	if k := r.schema.Keyspaces[keyspace]; k == nil {
		r.schema = r.schema.With(&schema.Keyspace{Name: keyspace})
	} else if k.System {
		return nil // DESCRIBE FULL SCHEMA lists them
	}
	r.definitions++
	outcome, err := ddl.Apply(ddl.Env{Schema: r.schema, Keyspace: keyspace, Now: time.Now()}, statement)
	switch {
	case outcome == nil || err != nil:
		return err
	case outcome.Keyspace == nil:
		r.schema = r.schema.Without(outcome.Name)
		return nil
	}
	before := r.schema.Keyspaces[outcome.Name]
	r.schema = r.schema.With(outcome.Keyspace)
	for _, change := range outcome.Changes {
		t := outcome.Keyspace.Tables[change.Name]
		if change.Target != stmt.TableTarget || t == nil {
			continue
		}
		if change.Action == stmt.Created {
			r.uses[[2]string{t.Keyspace, t.Name}] = &uses{defined: r.at, indexes: map[string]Place{}}
		}
		for _, index := range t.Indexes {
			if _, old := before.FindIndex(index.Name); old == nil {
				r.usesOf(t).indexes[index.Name] = r.at
			}
		}
	}
	return nil
}

// usesOf returns something to write on for a system table too.
func (r *review) usesOf(t *schema.Table) *uses {
	return cmp.Or(r.uses[[2]string{t.Keyspace, t.Name}], new(uses))
}

// Keyspace implements [stmt.Schema].
func (r *review) Keyspace(name string) *schema.Keyspace { return r.schema.Keyspaces[name] }

// Table implements [stmt.Schema]. An application often chooses its keyspace as it connects, so a table that
// is not where the scripts say is looked for in the one keyspace that has it.
func (r *review) Table(name syntax.Name) (*schema.Table, error) {
	t, err := r.schema.Table(cmp.Or(name.Keyspace, r.keyspace), name.Name)
	if err == nil {
		return t, nil
	}
	for _, keyspace := range r.schema.Keyspaces {
		if found := keyspace.Tables[name.Name]; found == nil || keyspace.System || name.Keyspace != "" && keyspace.Name != unnamedKeyspace {
			continue
		} else if t != nil {
			return nil, fmt.Errorf("several keyspaces have a table %s: name one, or USE it", name.Name)
		} else {
			t = found
		}
	}
	if t == nil {
		return nil, fmt.Errorf("table %s does not exist", name)
	}
	return t, nil
}

func (r *review) countWrites(statement syntax.Statement, hasTTL bool) {
	var name syntax.Name
	switch s := statement.(type) {
	case *syntax.Insert:
		name, hasTTL = s.Table, hasTTL || s.Using.TTL != nil
	case *syntax.Update:
		name, hasTTL = s.Table, hasTTL || s.Using.TTL != nil
	case *syntax.Batch:
		for _, inner := range s.Statements {
			r.countWrites(inner, s.Using.TTL != nil)
		}
	}
	if t, err := r.Table(name); err == nil && hasTTL {
		r.usesOf(t).expiring++
	} else if err == nil {
		r.usesOf(t).lasting++
	}
}

func (r *review) read(tree *syntax.Select) error {
	t, err := r.Table(tree.Table)
	if err != nil {
		return err
	}
	r.queries++
	compile := func(tree *syntax.Select) (*query.Select, error) {
		return query.Compile(stmt.NewScope(r, t), t, nil, tree)
	}
	compiled, refusal := compile(tree)
	var shape traffic.Shape
	if refusal == nil {
		shape = compiled.Shape()
	} else {
		// A query that is refused for what it filters or sorts by needs a view, as does one that is allowed to.
		lenient := *tree
		lenient.AllowFiltering, lenient.OrderBy = true, nil
		if compiled, err = compile(&lenient); err != nil {
			return refusal
		}
		shape = compiled.Shape()
		for _, ordering := range tree.OrderBy {
			if t.Column(ordering.Column) == nil {
				return refusal
			}
			shape.Add(t.Column(ordering.Column).ID, traffic.Order(ordering.Desc))
		}
	}
	if r.Keyspace(t.Keyspace).System {
		return refusal
	}
	u := r.usesOf(t)
	for _, name := range compiled.Where().Indexes() {
		delete(u.indexes, name)
	}
	if u.reads = append(u.reads, tally{Shape: shape, runs: 1}); shape.Reverse && u.firstReversed == (Place{}) {
		u.firstReversed = r.at
	}
	r.judgeRead(design{r.Keyspace(t.Keyspace), t}, tree, compiled, &shape, refusal)
	return nil
}

func (r *review) judgeRead(d design, tree *syntax.Select, compiled *query.Select, s *traffic.Shape, refusal error) {
	f := advisor.Finding{Rule: "multi-partition-query", Severity: advisor.Warning}
	indexed := len(compiled.Where().Indexes()) > 0
	plain := *tree
	plain.AllowFiltering = false
	_, needsFiltering := query.Compile(stmt.NewScope(r, d.Table), d.Table, nil, &plain)
	switch {
	case refusal != nil:
		f.Severity, f.Evidence = advisor.Critical, "The server refuses this query: "+advisor.Printable(refusal.Error())
	case s.Filters && s.Spans && !indexed:
		f.Evidence = "This query reads every partition, and filters the rows."
	case s.Filters && needsFiltering != nil:
		f.Evidence = "This query reads rows " + reach(s) + " that it then filters out."
	case s.Filters && s.Spans:
		f.Severity, f.Evidence = advisor.Info, "This query names no partition, so it asks an index on every shard."
	case s.Spans && len(tree.Where) == 0:
		if f.Evidence = "This query reads every partition."; tree.Limit != nil {
			f.Severity, f.Evidence = advisor.Info, "This query takes its rows from whichever partitions come first."
		}
		f.Fix = d.scanFix()
	case compiled.Where().PartitionIn():
		f.Severity, f.Evidence = advisor.Info, "This query reads several partitions, one after another."
		f.Fix = listFix()
	default:
		return
	}
	if f.Fix == "" {
		f.Fix = d.aidFor(s, variety{})
	}
	r.note(d, f, r.at)
}

func (r *review) note(d design, f advisor.Finding, at Place) {
	f.Target = d.target()
	r.notes = append(r.notes, Note{f, at})
}

// judge applies the rules that take all the queries to tell.
func (r *review) judge(d design) {
	u := r.usesOf(d.Table)
	if reversed, all, _ := d.reversals(u.reads); reversed > 0 && float64(reversed) >= mostly*float64(all) {
		r.note(d, d.againstOrder(fmt.Sprintf("%d of %d queries", reversed, all), false), u.firstReversed)
	}
	if d.endless() && (u.lasting > 0 || u.expiring == 0) {
		// Whether it matters depends on a rate that only a server sees.
		const someRate = bucketBytes / (24 * 60 * 60)
		r.note(d, advisor.Finding{
			Rule: "unbounded-partition", Severity: advisor.Info, Fix: d.rekey(d.byTime(someRate, bucket{})),
			Evidence: "A partition gains rows along " + advisor.Printable(cql(clockOf(d.Table).Name)) + ", with no TTL and no time in its key.",
		}, u.defined)
	}
	for _, index := range d.Indexes {
		if at, unused := u.indexes[index.Name]; unused && r.queries > 0 {
			r.note(d, d.unused(index, advisor.Info, "is of no use to any of the queries."), at)
		}
	}
}
