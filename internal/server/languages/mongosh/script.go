package mongosh

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/steledb/stele/internal/model/document/bson"
)

// Statement is one step of a script.
type Statement struct {
	// Start and End are where its text lies in the script.
	Start, End int
	Database   string
	// Command is nil for `use`, which makes Database the current one.
	Command bson.Doc
}

// Parse reads a script that starts in a database. Its statements end at semicolons or with their lines.
func Parse(script, database string) (all []Statement, _ error) {
	s := &scanner{src: script}
	for s.peek(); s.at < len(script); s.peek() {
		if s.take(';') {
			continue
		}
		statement := Statement{Start: s.at, Database: database}
		s.statement(&statement)
		statement.End = s.end
		if s.peek() != ';' && s.at < len(script) && !strings.Contains(script[statement.End:s.at], "\n") {
			s.expected("the end of the statement")
		}
		if all = append(all, statement); statement.Command == nil {
			database = statement.Database
		}
	}
	if s.err != nil {
		return nil, s.err
	}
	return all, nil
}

func (s *scanner) statement(into *Statement) {
	word := func() string { return s.span(func(r rune) bool { return !unicode.IsSpace(r) && r != ';' }) }
	switch first := s.span(isNamePart); first {
	case "":
		s.expected("a statement, such as db.orders.find()")
	case "use":
		if isQuote(s.peek()) {
			into.Database = s.quoted()
		} else {
			into.Database = word()
		}
		if into.Database == "" {
			s.expected("a database's name")
		}
	case "show":
		switch what := word(); what {
		case "dbs", "databases":
			into.Database, into.Command = "admin", bson.D("listDatabases", 1)
		case "collections", "tables":
			into.Command = bson.D("listCollections", 1, "nameOnly", true)
		case "users":
			into.Command = bson.D("usersInfo", 1)
		default:
			s.fail("show takes dbs, collections or users, and not %.40q", what)
		}
	case "db", "sh":
		c := &chain{links: s.links(), Statement: into}
		if s.err != nil {
			return
		}
		if c.translate(first); c.err != nil {
			s.at = into.Start
			s.fail("%v", c.err)
		}
	default:
		s.fail("the console runs no JavaScript: a statement starts with db, sh, use or show, and not %.40s", first)
	}
}

// link is a property, or a call of a method.
type link struct {
	name   string
	called bool
	args   []bson.Value
}

func (s *scanner) links() (links []link) {
	for s.err == nil {
		var l link
		if s.take('.') {
			l.name = s.name()
		} else if !s.take('[') {
			break
		} else if isQuote(s.peek()) {
			l.name = s.quoted()
			s.need(']')
		} else {
			s.expected("a name in quotes")
		}
		if l.called = s.peek() == '('; l.called {
			l.args = s.list('(', ')', 0)
		}
		links = append(links, l)
	}
	return links
}

// chain turns the links of one statement into its command.
type chain struct {
	*Statement
	links      []link
	collection string
	// call is the link that is being read, and used counts the arguments that have been asked for.
	call link
	used int
	err  error
}

func (c *chain) fail(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
}

// next moves to the next link, and reports whether there is one.
func (c *chain) next() bool {
	if len(c.call.args) > c.used {
		c.fail("%s takes at most %d arguments here", c.call.name, c.used)
	}
	if len(c.links) == 0 || c.err != nil {
		return false
	}
	c.call, c.links, c.used = c.links[0], c.links[1:], 0
	return true
}

// optional returns the next argument, which is missing if it is null or was left out.
func (c *chain) optional(what string, fits func(bson.Value) bool) bson.Value {
	if c.used++; c.used > len(c.call.args) || c.call.args[c.used-1].IsNullish() {
		return bson.Missing
	}
	v := c.call.args[c.used-1]
	if !fits(v) {
		c.fail("argument %d of %s must be %s", c.used, c.call.name, what)
		return bson.Missing
	}
	return v
}

func (c *chain) required(what string, fits func(bson.Value) bool) bson.Value {
	v := c.optional(what, fits)
	if v.IsMissing() {
		c.fail("%s needs %s as argument %d", c.call.name, what, c.used)
	}
	return v
}

func isDoc(v bson.Value) bool    { return v.Type == bson.TypeDoc }
func isArray(v bson.Value) bool  { return v.Type == bson.TypeArray }
func isAnything(bson.Value) bool { return true }

func docOf(v bson.Value) bson.Doc {
	if !v.IsContainer() {
		return nil
	}
	return v.Doc()
}

func (c *chain) doc() bson.Doc     { return docOf(c.required("an object", isDoc)) }
func (c *chain) options() bson.Doc { return docOf(c.optional("an object", isDoc)) }
func (c *chain) array() bson.Value { return c.required("an array", isArray) }

func (c *chain) text() string {
	if v := c.required("a string", bson.Value.IsText); v.IsText() {
		return v.Text()
	}
	return ""
}

// merged joins documents. A field replaces an earlier one of its name.
func merged(docs ...bson.Doc) bson.Doc {
	var names []string
	values := map[string]bson.Value{}
	for _, doc := range docs {
		for name, v := range doc.All() {
			if values[name].IsMissing() {
				names = append(names, name)
			}
			values[name] = v
		}
	}
	b := bson.NewBuilder(nil)
	for _, name := range names {
		b.Add(name, values[name])
	}
	return b.Doc()
}

func (c *chain) translate(root string) {
	methods, verbosity := databaseMethods, ""
	if root == "sh" {
		methods = shardingMethods
	}
	var path []string
	for c.Command == nil && c.next() {
		switch name := c.call.name; {
		case root == "db" && !c.call.called:
			path = append(path, name)
		case root == "db" && path == nil && name == "getSiblingDB":
			c.Database = c.text()
		case root == "db" && path == nil && name == "getCollection":
			path = append(path, c.text())
		case path != nil && name == "explain":
			verbosity = c.verbosity()
		case path != nil:
			c.collection = strings.Join(path, ".")
			c.apply(collectionMethods)
		default:
			c.apply(methods)
		}
	}
	if c.Command == nil {
		c.fail("the statement must end in a call, such as db.orders.find()")
		return
	}
	for c.next() {
		if c.call.name == "explain" && c.call.called {
			verbosity = c.verbosity()
		} else {
			c.refine()
		}
	}
	if verbosity != "" {
		c.Command = bson.D("explain", c.Command, "verbosity", verbosity)
	}
}

func (c *chain) apply(methods map[string]method) {
	if m := methods[c.call.name]; m != nil && c.call.called {
		c.Command = m(c)
	} else {
		c.fail("the console has no method %.100s here: db.runCommand({…}) runs any command", c.call.name)
	}
}

func (c *chain) verbosity() string {
	switch v := c.optional("a verbosity", isAnything); {
	case v.IsText():
		return v.Text()
	case v.Truthy():
		return "allPlansExecution"
	}
	return "queryPlanner"
}
