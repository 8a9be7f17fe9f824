package mongo

import "maps"

// command is a row of the table in commands.go.
type command struct {
	name    string
	aliases []string
	traits  trait
	kind    opKind
	// fields are its options, beyond those that every command takes.
	fields map[string]rule
	// run fills the reply. It is nil for a command that is refused by name.
	run     func(*request) error
	explain func(r *request, verbosity string) error
	// note says how it differs from MongoDB's, or what to use in its place.
	note string

	schema *schema
	access access
}

type trait uint32

const (
	// reads takes every level of read concern, and writes takes a write concern and syncs.
	reads trait = 1 << iota
	writes
	// retryable takes a txnNumber alone, and transactional may be part of a transaction.
	retryable
	transactional
	endsTransaction
	// onCollection has a collection's name as its value.
	onCollection
	// badNameIsNamespaceError gives InvalidNamespace, not TypeMismatch, for a value that is no string.
	badNameIsNamespaceError
	adminOnly
	mongosOnly
	// stable is in version 1 of the Stable API.
	stable
	// handshake may come as an OP_QUERY.
	handshake
	// anyFields ignores options that it does not know, or reads them itself.
	anyFields
	// ownsMaxTime gives maxTimeMS a meaning of its own.
	ownsMaxTime
	// keepsNothing holds no pointer into its message once it has replied.
	keepsNothing
)

func (c *command) is(t trait) bool { return c.traits&t != 0 }

// genericFields may come with any command.
var genericFields = map[string]rule{
	"$db": isString, "$clusterTime": isDoc, "$readPreference": isDoc, "comment": isAnything, "maxTimeMS": isCount | unrounded,
	"lsid": isDoc, "txnNumber": isCount, "autocommit": isBool, "startTransaction": isBool, "stmtId": isNumber,
	"readConcern": isDoc, "writeConcern": isDoc, "apiVersion": isString, "apiStrict": isBool, "apiDeprecationErrors": isBool,
}

func commandsByName() map[string]*command {
	byName := map[string]*command{}
	for _, c := range commandTable() {
		rules := maps.Clone(genericFields)
		maps.Copy(rules, c.fields)
		c.schema = newSchema(rules)
		c.access, _ = accessOf(&c)
		c.schema.open = c.is(anyFields)
		for _, name := range append(c.aliases, c.name) {
			byName[name] = &c
		}
	}
	return byName
}
