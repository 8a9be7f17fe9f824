package auth

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Level is how much a grant allows. Each includes those below it.
type Level uint8

// The levels.
const (
	Read Level = 1 + iota
	Write
	Admin
)

var levelNames = []string{Read: "read", Write: "write", Admin: "admin"}

func (l Level) String() string { return levelNames[l] }

// ParseLevel reads "read", "write" or "admin".
func ParseLevel(text string) (Level, error) {
	if i := slices.Index(levelNames, text); i > 0 {
		return Level(i), nil
	}
	return 0, refusal(ErrInvalid, "%.40q is not a level: choose read, write or admin", text)
}

// All, as a part of a [Name], stands for every database or every table.
const All = "*"

// Name is a table, as SQL would call it. In a grant, a part that ends in a star stands for all that start
// with the rest. Where access is asked for, such a part asks for all of those.
type Name struct{ Database, Table string }

// The prefixes of the models' databases.
const (
	MongoPrefix = "mongo_"
	RedisPrefix = "redis_"
	HBasePrefix = "hbase_"
	RiakPrefix  = "riak_"
)

var (
	// Everything is the whole server. Its admins manage the users.
	Everything = Name{All, All}
	// Items is memcached's data.
	Items = Name{"memcached", "items"}
)

// Collection names a MongoDB collection.
func Collection(db, collection string) Name { return Name{MongoPrefix + db, collection} }

// Keyspace returns the database by which grants know a CQL keyspace. CQL lets one have the name of another
// model's database. A grant on that name is meant for the other model, so only one on [All] reaches the keyspace.
func Keyspace(name string) string {
	if strings.HasPrefix(name, MongoPrefix) || strings.HasPrefix(name, HBasePrefix) || strings.HasPrefix(name, RiakPrefix) ||
		name == Items.Database || isOfRedis(name) {
		return All
	}
	return name
}

// isOfRedis reports whether a database, or a pattern of them, is [RedisPrefix] and a number.
func isOfRedis(database string) bool {
	number, found := strings.CutPrefix(database, RedisPrefix)
	return found && strings.TrimLeft(strings.TrimSuffix(number, All), "0123456789") == ""
}

// maxNameBytes is above the longest name that a model takes.
const maxNameBytes = 512

// ParseName reads "database.table", or "database" for all of its tables.
func ParseName(text string) (Name, error) {
	database, table, dotted := strings.Cut(text, ".")
	if !dotted {
		table = All
	}
	name := Name{database, table}
	return name, name.check()
}

func (n Name) check() error {
	for _, part := range []string{n.Database, n.Table} {
		if part == "" || len(part) > maxNameBytes || !isPrintable(part) || strings.Contains(n.Database, ".") ||
			strings.Contains(strings.TrimSuffix(part, All), All) {
			return refusal(ErrInvalid, "%.100q is not a name: write database.table or database, where each part may end in *", n)
		}
	}
	return nil
}

func isPrintable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

func (n Name) String() string {
	if n.Table == All {
		return n.Database
	}
	return n.Database + "." + n.Table
}

// Covers reports whether n, as a grant's name, stands for all that other does.
func (n Name) Covers(other Name) bool {
	return n.coversDatabase(other.Database) && matches(n.Table, other.Table)
}

// overlaps reports whether two grants' names have a table in common.
func (n Name) overlaps(other Name) bool {
	return (n.coversDatabase(other.Database) || other.coversDatabase(n.Database)) && (matches(n.Table, other.Table) || matches(other.Table, n.Table))
}

// coversDatabase keeps the name for all of Redis from reaching a keyspace such as redis_metrics.
func (n Name) coversDatabase(database string) bool {
	if n.Database == RedisPrefix+All {
		return isOfRedis(database)
	}
	return matches(n.Database, database)
}

func matches(pattern, name string) bool {
	if prefix, open := strings.CutSuffix(pattern, All); open {
		return strings.HasPrefix(name, prefix)
	}
	return pattern == name
}

// Grant is a level of access to some tables.
type Grant struct {
	Level Level
	On    Name
}

// ServerAdmin allows everything.
var ServerAdmin = Grant{Admin, Everything}

// ParseGrant reads a level, a colon and a name, such as "read:shop.orders".
func ParseGrant(text string) (g Grant, err error) {
	level, name, found := strings.Cut(text, ":")
	if !found {
		return g, refusal(ErrInvalid, "%.100q is not a grant: write one like read:shop.orders", text)
	}
	if g.Level, err = ParseLevel(level); err == nil {
		g.On, err = ParseName(name)
	}
	return g, err
}

func (g Grant) String() string { return fmt.Sprintf("%s:%s", g.Level, g.On) }

// MarshalText implements [encoding.TextMarshaler].
func (g Grant) MarshalText() ([]byte, error) { return []byte(g.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (g *Grant) UnmarshalText(text []byte) (err error) {
	*g, err = ParseGrant(string(text))
	return err
}

func (g Grant) allows(level Level, on Name) bool { return g.Level >= level && g.On.Covers(on) }

// EveryLevel returns the grants to revoke so that none is left on a name.
func EveryLevel(on Name) []Grant { return []Grant{{Read, on}, {Write, on}, {Admin, on}} }
