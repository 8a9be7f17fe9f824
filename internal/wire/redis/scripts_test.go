package redis

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/wire/redis/lua"
	"github.com/steledb/stele/internal/wire/redis/rdb"
	"github.com/steledb/stele/internal/wire/redis/redistest"
)

const endless = "redis.call('set', 'k', 'lost') while true do pcall(function() while true do end end) end"

func TestKilledProgramWritesNothing(t *testing.T) {
	address := serve(t, storetest.Open(t))
	stuck, other := redistest.Dial(t, address), redistest.Dial(t, address)
	other.Want("CONFIG SET busy-reply-threshold 1", "+OK")
	other.Do("FUNCTION", "LOAD", "#!lua name=a\nredis.register_function('f', function() "+endless+" end)")
	for _, c := range []struct {
		run             []string
		kill, wrongKill string
	}{
		{[]string{"EVAL", endless, "0"}, "SCRIPT KILL", "FUNCTION KILL"},
		{[]string{"FCALL", "f", "0"}, "FUNCTION KILL", "SCRIPT KILL"},
	} {
		stuck.Send(c.run)
		other.Await("PING", "BUSY Redis is busy running a script. You can only call "+c.kill)
		other.Want("SET k v", "-BUSY...")
		other.Want(c.wrongKill, "-BUSY...")
		if c.run[0] == "FCALL" {
			other.Want("FUNCTION STATS", `["running_script" ["name" "f" "command" ["FCALL" "f" "0"] "duration_ms"...`)
		}
		other.Want(c.kill, "+OK")
		if reply := stuck.Receive().String(); !strings.HasPrefix(reply, "-ERR Script killed by user") {
			t.Errorf("%s: %s", c.run[0], reply)
		}
		other.Want("EXISTS k", "0")
		other.Want(`EVAL "return 1" 0`, "1")
	}
}

// The test's cleanup waits for the connection.
func TestEndlessScriptDoesNotHoldUpShutdown(t *testing.T) {
	address := serve(t, storetest.Open(t))
	other := redistest.Dial(t, address)
	other.Want("CONFIG SET busy-reply-threshold 1", "+OK")
	redistest.Dial(t, address).Send([]string{"EVAL", endless, "0"})
	other.Await("PING", "BUSY")
}

func TestLibrariesOutliveTheServer(t *testing.T) {
	store := storetest.Open(t)
	t.Run("before", func(t *testing.T) {
		redistest.Dial(t, serve(t, store)).Want(`FUNCTION LOAD "#!lua name=a\nredis.register_function('f', function() return 7 end)"`, `"a"`)
	})
	redistest.Dial(t, serve(t, store)).Want("FCALL f 0", "7")
}

func TestOversizedLibrariesAreNotCompiled(t *testing.T) {
	payload := rdb.EncodeLibraries(slices.Repeat([]string{strings.Repeat("?", maxLibraryBytes/4)}, 5))
	if reply := connect(t).Do("FUNCTION", "RESTORE", string(payload)).String(); reply != "-"+errLibrariesTooLarge.Error() {
		t.Error(reply)
	}
}

func TestOnlyEvaluatedScriptsAreEvicted(t *testing.T) {
	var cache scriptCache
	add := func(source string, keep bool) string {
		if _, err := cache.compile([]byte(source), keep); err != nil {
			t.Fatal(err)
		}
		return lua.Digest([]byte(source))
	}
	loaded, used, unused := add("return 'loaded'", true), add("return 'used'", false), add("return 'unused'", false)
	for i := range maxEvaluatedScripts {
		add("return "+strconv.Itoa(i), false)
		cache.get(used)
	}
	if cache.get(loaded) == nil || cache.get(used) == nil || cache.get(unused) != nil || cache.count() != maxEvaluatedScripts+1 {
		t.Errorf("the wrong scripts are among the %d left", cache.count())
	}
}

func TestDumpRoundTrip(t *testing.T) {
	c := connect(t)
	c.Want(`EVAL "for i = 1, 300 do
		redis.call('append', 'string', i) redis.call('rpush', 'list', i % 3) redis.call('sadd', 'set', 'm'..i)
		redis.call('zadd', 'zset', i / 7, i) redis.call('hset', 'hash', i, i) redis.call('xadd', 'stream', i, 'f', i)
	end return 1" 0`, "1")
	c.Want("HPEXPIREAT hash 4000000000000 FIELDS 1 7", "[1]")
	c.Want("XGROUP CREATE stream g 0", "+OK")
	c.Want("XREADGROUP GROUP g ann COUNT 2 STREAMS stream >", "[...")
	for _, read := range []string{
		"GET string", "LRANGE list 0 -1", "SMEMBERS set", "ZRANGE zset 0 -1 WITHSCORES", "HGETALL hash",
		"HPEXPIRETIME hash FIELDS 2 7 8", "XRANGE stream - +", "XPENDING stream g",
	} {
		args := strings.Fields(read)
		want := c.Do(args...).String()
		restored := c.Do("RESTORE", "copy", "0", string(c.Do("DUMP", args[1]).Text), "REPLACE").String()
		if args[1] = "copy"; restored != "+OK" || c.Do(args...).String() != want {
			t.Errorf("%s differs after RESTORE, which replied %s", read, restored)
		}
	}
}
