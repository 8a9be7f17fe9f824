package structures

import (
	"fmt"
	"math/bits"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/usage"
)

const (
	// A string is read and written whole, so it is big sooner than a collection.
	bigStringBytes = 1 << 20
	// A stream is read in ranges, so only its bytes count.
	bigMembers, criticalMembers = 10_000, 1_000_000

	// A split leaves about so much in each key.
	pieceMembers, pieceBytes = 1000, 512 << 10
	// maxNameBytes is the longest name that a fix spells out.
	maxNameBytes = 4 << 10
)

// bucketOf is Lua for the key that the member m moves to.
const bucketOf = `KEYS[1]..':'..tonumber(redis.sha1hex(m):sub(1,6),16)%ARGV[1]`

// kinds has each one's table, the word for its members, and a script that moves ARGV[2] of them to ARGV[1] buckets.
var kinds = map[structure.Kind]struct{ table, members, script string }{
	structure.StringKind: {table: "strings"},
	structure.StreamKind: {table: "streams", members: "entries"},
	structure.ListKind:   {table: "lists", members: "elements"},
	structure.HashKind: {"hashes", "fields", `for _,m in ipairs(redis.call('HRANDFIELD',KEYS[1],ARGV[2])) do ` +
		`redis.call('HSET',` + bucketOf + `,m,redis.call('HGET',KEYS[1],m)) redis.call('HDEL',KEYS[1],m) end return redis.call('HLEN',KEYS[1])`},
	structure.SetKind: {"sets", "members", `for _,m in ipairs(redis.call('SPOP',KEYS[1],ARGV[2])) do ` +
		`redis.call('SADD',` + bucketOf + `,m) end return redis.call('SCARD',KEYS[1])`},
	structure.SortedSetKind: {"zsets", "members", `local p=redis.call('ZPOPMIN',KEYS[1],ARGV[2]) for i=1,#p,2 do local m=p[i] ` +
		`redis.call('ZADD',` + bucketOf + `,p[i+1],m) end return redis.call('ZCARD',KEYS[1])`},
}

const (
	listScript = `local p=redis.call('LPOP',KEYS[1],ARGV[1]) if p then ` +
		`redis.call('RPUSH',KEYS[1]..':'..redis.call('INCR',KEYS[1]..':pieces'),unpack(p)) end return redis.call('LLEN',KEYS[1])`
	stringScript = `if redis.call('EXISTS',KEYS[1])==0 then return 0 end local n=redis.call('INCR',KEYS[1]..':pieces') ` +
		`redis.call('SET',KEYS[1]..':'..n,redis.call('GETRANGE',KEYS[1],(n-1)*ARGV[1],n*ARGV[1]-1)) ` +
		`local left=redis.call('STRLEN',KEYS[1])-n*ARGV[1] if left>0 then return left end redis.call('DEL',KEYS[1]) return 0`
)

func (d database) bigKey(s advisor.Subject, size usage.Size) (_ advisor.Finding, found bool) {
	kind, _ := size.Detail.(structure.Kind)
	members := size.Items
	if kind == structure.StreamKind {
		members = 0
	}
	bigString := kind == structure.StringKind && size.Bytes-int64(len(size.Key)) > bigStringBytes
	if size.Bytes <= advisor.LargeBytes && members <= bigMembers && !bigString {
		return advisor.Finding{}, false
	}
	evidence := fmt.Sprintf("The %s %s holds about %s", kind, s.Describe(size.Key, false), advisor.Bytes(size.Bytes))
	if kind != structure.StringKind {
		evidence += fmt.Sprintf(" in %s %s", advisor.Count(size.Items), kinds[kind].members)
	}
	table := d.table(kinds[kind].table)
	return advisor.Finding{
		Rule: "big-key", Target: table.String(), Reveals: []auth.Name{table},
		Severity: advisor.CriticalIf(size.Bytes > advisor.CriticalBytes || members > criticalMembers),
		Evidence: evidence + ".", Fix: d.split(kind, size),
	}, true
}

func (d database) split(kind structure.Kind, size usage.Size) string {
	const named = "named KEY:1, KEY:2 and so on, with their number in KEY:pieces."
	if len(size.Key) > maxNameBytes {
		return echo("Split the value over several keys, and give them short names.")
	}
	key, pieces := quote(size.Key), max(size.Items/pieceMembers, size.Bytes/pieceBytes, 1)
	each := min(max(size.Items/pieces, 1), pieceMembers)
	write := func(command string, advice ...string) string {
		return fmt.Sprintf("%s\nSELECT %d\n%s", echo(advice...), d.number, command)
	}
	// Other clients wait while a script runs, so each run moves one piece. A number has redis-cli repeat a command.
	move := func(advice, script, arguments string) string {
		runs := (size.Items + each - 1) / each
		if kind == structure.StringKind {
			runs = size.Bytes/pieceBytes + 1
		}
		return write(fmt.Sprintf(`%d EVAL "%s" 1 %s %s`, runs, script, key, arguments),
			advice, "Once the application does so, repeat the script until it returns 0. The new keys have no expiry.")
	}
	switch kind {
	case structure.StringKind:
		return move(fmt.Sprintf("Keep it in pieces of %s, %s", advisor.Bytes(pieceBytes), named), stringScript, fmt.Sprint(pieceBytes))
	case structure.ListKind:
		return move(fmt.Sprintf("Keep it in lists of %s, %s", advisor.Count(each), named), listScript, fmt.Sprint(each))
	case structure.StreamKind:
		keep := max(int64(float64(size.Items)*advisor.LargeBytes/2/float64(size.Bytes)), 1)
		return write(fmt.Sprintf("XTRIM %s MAXLEN %d", key, keep),
			fmt.Sprintf("Give XADD a MAXLEN, or start a new stream each day. This deletes all but the latest %s entries.", advisor.Count(keep)))
	}
	buckets := 1 << bits.Len64(uint64(pieces))
	return move(fmt.Sprintf("Spread its %s over %d keys, KEY:0 and up, by the first six hex digits of each one's SHA-1, modulo %[2]d.",
		kinds[kind].members, buckets), kinds[kind].script, fmt.Sprint(buckets, each))
}
