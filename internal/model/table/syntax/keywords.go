package syntax

import "strings"

// class says where a word may serve as a name.
type class uint8

const (
	plainWord    class = iota // not a keyword
	unreserved                // any name
	nativeType                // any name but a user type's
	functionLike              // not the name of a user type or a function
	reserved                  // a name only in quotes
)

var keywords = func() map[string]class {
	m := map[string]class{}
	for c, words := range map[class]string{
		reserved: `add allow alter and apply asc authorize batch begin by columnfamily create delete desc
			describe drop entries execute from full grant if in index infinity insert into is keyspace limit
			materialized modify nan norecursive not null of on or order primary rename revoke schema select
			set table to token truncate unlogged update use using view where with`,
		nativeType: `ascii bigint blob boolean counter date decimal double duration float inet int smallint
			text time timestamp timeuuid tinyint uuid varchar varint`,
		functionLike: `cast count distinct json maxwritetime ttl writetime`,
		unreserved: `access aggregate aggregates all ann as called cidrs cluster clustering compact contains
			custom datacenters default exists filtering finalfunc frozen function functions group hashed
			identity initcond input internals key keys keyspaces language like list login map masked mbean
			mbeans nologin nosuperuser only options partition password per permission permissions replace
			returns role roles select_masked sfunc static storage stype superuser tables trigger tuple type
			types unmask unset user users values vector`,
	} {
		for word := range strings.FieldsSeq(words) {
			m[word] = c
		}
	}
	return m
}()

// Quote returns a name as CQL must spell it: bare if it can be, or else in
// double quotes.
func Quote(name string) string {
	bare := name != "" && keywords[name] != reserved && name != "true" && name != "false"
	for i := 0; bare && i < len(name); i++ {
		c := name[i]
		bare = 'a' <= c && c <= 'z' || i > 0 && ('0' <= c && c <= '9' || c == '_')
	}
	if bare {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// QuoteString returns a string constant for the text.
func QuoteString(text string) string {
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

// QuoteTypeName is [Quote] for the name of a user type, which fewer words can be.
func QuoteTypeName(name string) string {
	if c := keywords[name]; c == nativeType || c == functionLike {
		return `"` + name + `"`
	}
	return Quote(name)
}
