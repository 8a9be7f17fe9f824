//go:build compat

package compat

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/wire/redis/importer"
	"github.com/steledb/stele/internal/wire/redis/redistest"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

// importSide is a connection to the source or the target of an import.
type importSide struct {
	t *testing.T
	*redistest.Client
}

func (s importSide) must(args ...string) resp.Value {
	s.t.Helper()
	reply := s.Do(args...)
	if reply.Kind == resp.Error {
		s.t.Fatalf("%.100q: %s", args, reply.Text)
	}
	return reply
}

// importData makes each type in a small and a large encoding.
const importData = `
	for name, n in pairs{small = 3, large = 2500} do
		redis.call('SET', name..'string', ('\0\255abc'):rep(n), 'PXAT', 4000000000000 + n)
		for i = 1, n do
			redis.call('RPUSH', name..'list', i % 7)
			redis.call('SADD', name..'set', 'm'..i)
			redis.call('ZADD', name..'zset', i == 1 and '-inf' or i / 3, 'm'..i)
			redis.call('HSET', name..'hash', 'f'..i, i)
			redis.call('XADD', name..'stream', i..'-1', 'a', i, 'b', 'x')
			redis.call('PFADD', name..'hll', i)
		end
		redis.call('PEXPIREAT', name..'list', 4000000000001)
		redis.call('HPEXPIREAT', name..'hash', 4000000000002, 'FIELDS', 1, 'f2')
		redis.call('XGROUP', 'CREATE', name..'stream', 'g', 0)
		redis.call('XREADGROUP', 'GROUP', 'g', 'ann', 'COUNT', n - 2, 'STREAMS', name..'stream', '>')
		redis.call('XREADGROUP', 'GROUP', 'g', 'bob', 'COUNT', 1, 'STREAMS', name..'stream', '>')
		redis.call('XDEL', name..'stream', '1-1')
	end
	redis.call('XGROUP', 'CREATE', 'emptystream', 'g', '$', 'MKSTREAM')
	redis.call('SELECT', 15)
	for i = 1, 2500 do redis.call('SET', 'key\0'..i, i) end`

// importContents lists what a database holds, in no order.
const importContents = `
	local lines = {}
	for _, key in ipairs(redis.call('KEYS', '*')) do
		local function add(...) lines[#lines + 1] = cjson.encode{key, ...} end
		local kind = redis.call('TYPE', key).ok
		add(kind, redis.call('PEXPIRETIME', key))
		if kind == 'string' then add(redis.call('GET', key))
		elseif kind == 'list' then add(redis.call('LRANGE', key, 0, -1))
		elseif kind == 'zset' then add(redis.call('ZRANGE', key, 0, -1, 'WITHSCORES'))
		elseif kind == 'set' then for _, m in ipairs(redis.call('SMEMBERS', key)) do add(m) end
		elseif kind == 'hash' then
			for _, f in ipairs(redis.call('HKEYS', key)) do
				add(f, redis.call('HGET', key, f), redis.call('HPEXPIRETIME', key, 'FIELDS', 1, f))
			end
		else
			add(redis.call('XRANGE', key, '-', '+'), redis.call('XINFO', 'GROUPS', key))
			for _, p in ipairs(redis.call('XPENDING', key, 'g', '-', '+', 9999)) do add(p[1], p[2], p[4]) end
			local about = redis.call('XINFO', 'STREAM', key)
			for i = 1, #about, 2 do
				if about[i]:find('%-id$') or about[i] == 'entries-added' then add(about[i], about[i + 1]) end
			end
		end
	end
	return lines`

func (s importSide) contents(database string) (lines []string) {
	s.must("SELECT", database)
	for _, line := range s.must("EVAL", importContents, "0").Items {
		lines = append(lines, string(line.Text))
	}
	slices.Sort(lines)
	return lines
}

func (s importSide) requireSame(other importSide, database string) {
	s.t.Helper()
	want, got := s.contents(database), other.contents(database)
	for i := range min(len(want), len(got)) {
		if want[i] != got[i] {
			s.t.Fatalf("database %s\n got %.300s\nwant %.300s", database, got[i], want[i])
		}
	}
	if len(got) != len(want) || len(want) == 0 {
		s.t.Fatalf("database %s has %d lines, not %d", database, len(got), len(want))
	}
}

func TestImportFromRedis(t *testing.T) {
	t.Parallel()
	from, to := startRedis(t), startSteleRedis(t)
	source, target := importSide{t, redistest.Dial(t, from)}, importSide{t, redistest.Dial(t, to)}
	source.must("ACL", "SETUSER", "ann", "on", ">s3cret", "~*", "+@all", "-@write")
	source.must("EVAL", importData, "0")
	source.must("FUNCTION", "LOAD", "#!lua name=lib\nredis.register_function('seven', function() return 7 end)")
	run := func(password, path string, options importer.Options) (importer.Summary, error) {
		parsed, err := importer.ParseSource("redis://ann:" + password + "@" + from + path)
		check(t, err)
		options.Source, options.Target = parsed, to
		return importer.Copy(t.Context(), options)
	}
	expect := func(path string, options importer.Options, want string) {
		t.Helper()
		if summary, err := run("s3cret", path, options); err != nil || !strings.HasPrefix(summary.String(), want) {
			t.Fatalf("%v\n got %s\nwant %s", err, summary, want)
		}
	}

	expect("", importer.Options{}, "Keys copied: 2515 (4 with an expiry, 0 in pieces)\nFunction libraries copied: 1\n")
	source.requireSame(target, "15")
	source.requireSame(target, "0")
	if n := target.must("FCALL", "seven", "0").Int; n != 7 {
		t.Errorf("the function returned %d", n)
	}

	// Stele's payloads go back into Redis.
	source.must("SELECT", "1")
	for _, key := range target.must("KEYS", "*").Items {
		name := string(key.Text)
		source.must("RESTORE", name, "0", string(target.must("DUMP", name).Text))
		if at := target.must("PEXPIRETIME", name).Int; at > 0 {
			source.must("PEXPIREAT", name, strconv.FormatInt(at, 10))
		}
	}
	if !slices.Equal(source.contents("1"), source.contents("0")) {
		t.Error("Redis restored something else than it dumped")
	}
	source.must("FUNCTION", "RESTORE", string(target.must("FUNCTION", "DUMP").Text), "REPLACE")

	target.must("SET", "smallset", "mine")
	for _, wholeBytes := range []int64{0, 1} {
		expect("/0", importer.Options{WholeBytes: wholeBytes}, "Keys copied: 0 (0 with an expiry, 0 in pieces)\n"+
			"Function libraries copied: 0\nKeys not copied because Stele has them already: 15 ")
	}
	expect("/0", importer.Options{WholeBytes: 1, Replace: true}, "Keys copied: 15 (4 with an expiry, 15 in pieces)\n")
	source.requireSame(target, "0")

	source.must("SELECT", "2")
	source.must("VADD", "vectors", "VALUES", "2", "1", "0", "a")
	expect("/2", importer.Options{Replace: true}, "Keys copied: 0 (0 with an expiry, 0 in pieces)\n"+
		"Function libraries copied: 1\nKeys that could not be copied: 1\nNot copied: key \"vectors\" of database 2: its type")

	if _, err := run("wr0ng", "", importer.Options{}); err == nil || strings.Contains(err.Error(), "wr0ng") {
		t.Errorf("with a wrong password: %v", err)
	}
}
