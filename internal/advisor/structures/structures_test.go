package structures

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/advisor/advisortest"
	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis"
	"github.com/steledb/stele/internal/wire/redis/redistest"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

type fixture struct {
	*advisortest.Kit
	*redistest.Client
	t *testing.T
}

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func newFixture(t *testing.T) *fixture {
	kit, store := advisortest.New(t), storetest.Open(t)
	engine, err := structure.Open(t.Context(), store, structure.Options{Usage: kit.Usage})
	must(t, err)
	kit.Watch(Model(engine, store))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	server, ended := redis.NewServer(engine, redis.Config{Periodic: true}), make(chan struct{})
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer close(ended)
		if conn, err := listener.Accept(); err == nil {
			server.ServeConn(ctx, conn)
			_ = conn.Close()
		}
	}()
	t.Cleanup(func() {
		stop()
		_ = listener.Close()
		<-ended
		server.Close()
		engine.Close()
	})
	f := &fixture{kit, redistest.Dial(t, listener.Addr().String()), t}
	f.Do("SELECT", "3")
	return f
}

// each pipelines n commands.
func (f *fixture) each(n int, command func(i int) []string) {
	const depth = 100
	for start := 0; start < n; start += depth {
		var commands [][]string
		for i := start; i < min(start+depth, n); i++ {
			commands = append(commands, command(i))
		}
		f.Send(commands...)
		for range commands {
			if reply := f.Receive(); reply.Kind == resp.Error {
				f.t.Fatalf("%s", reply.Text)
			}
		}
	}
}

// run sends each line of a fix, as redis-cli would.
func (f *fixture) run(fix string) {
	f.Do("SELECT", "0")
	for line := range strings.Lines(fix) {
		words, runs := redistest.Words(f.t, strings.TrimSpace(line)), 1
		if n, err := strconv.Atoi(words[0]); err == nil {
			words, runs = words[1:], n
		}
		f.each(runs, func(int) []string { return words })
	}
}

// total adds up the answers of a command for each key, other than the one that counts the pieces.
func (f *fixture) total(command string) int64 {
	return f.Do("EVAL", `local n=0 for _,k in ipairs(redis.call('KEYS','*')) do
		if k:sub(-7)~=':pieces' then n=n+redis.call(ARGV[1],k) end end return n`, "0", command).Int
}

const hostile = "a\" \\x41 'b'\r\nFLUSHALL\n\xff\x00é"

func TestBigKeyIsSplit(t *testing.T) {
	const many = bigMembers + 1
	long := strings.Repeat("x", 200_000)
	for _, c := range []struct {
		table, length string
		n             int
		command       func(member string) []string
		want          int64
	}{
		{"hashes", "HLEN", many, func(m string) []string { return []string{"HSET", hostile, m, "v"} }, many},
		{"hashes", "HLEN", 60, func(m string) []string { return []string{"HSET", hostile, m, long} }, 60},
		{"sets", "SCARD", many, func(m string) []string { return []string{"SADD", hostile, m} }, many},
		{"zsets", "ZCARD", many, func(m string) []string { return []string{"ZADD", hostile, m, m} }, many},
		{"lists", "LLEN", many, func(m string) []string { return []string{"RPUSH", hostile, m} }, many},
		{"strings", "STRLEN", 6, func(string) []string { return []string{"APPEND", hostile, long} }, 6 * 200_000},
		{"strings", "STRLEN", 1, func(string) []string { return []string{"SET", hostile, strings.Repeat(long, 6)} }, 6 * 200_000},
		{"streams", "XLEN", 60, func(string) []string { return []string{"XADD", hostile, "*", "f", long} }, 24},
	} {
		t.Run(fmt.Sprint(c.table, c.n), func(t *testing.T) {
			f, target := newFixture(t), "redis_3."+c.table
			half := c.n / 2
			f.each(half, func(i int) []string { return c.command(strconv.Itoa(i)) })
			f.Quiet(target)
			f.each(c.n-half, func(i int) []string { return c.command(strconv.Itoa(half + i)) })
			found := f.Cures("big-key", target, f.run)
			if got := f.total(c.length); got != c.want || strings.ContainsAny(found.Evidence, "\r\n\x00") {
				t.Errorf("%d are left, want %d, after %+v", got, c.want, found)
			}
		})
	}
}

func TestBigKeyFollowsItsKey(t *testing.T) {
	const rule, target = "big-key", "redis_3.strings"
	f := newFixture(t)
	f.Do("SETRANGE", "old", "2000000", "x")
	f.Fires(rule, target)
	f.Do("RENAME", "old", "new")
	if findings := f.Findings(); len(findings) != 1 || !strings.Contains(findings[0].Evidence, `"new"`) {
		t.Errorf("%+v", findings)
	}
	f.Cures(rule, target, func(string) { f.Do("DEL", "new") })
	f.Do("SETRANGE", "old", "2000000", "x")
	f.Cures(rule, target, func(string) { f.Do("FLUSHDB") })
}

func TestLongStreamIsQuiet(t *testing.T) {
	f := newFixture(t)
	f.each(2*bigMembers, func(int) []string { return []string{"XADD", "log", "*", "f", "v"} })
	f.Quiet("redis_3.streams")
}

func TestHotKey(t *testing.T) {
	const target = "redis_3.keys"
	for _, command := range []string{"GET", "INCR", "STRLEN"} {
		t.Run(command, func(t *testing.T) {
			f := newFixture(t)
			f.each(100, func(i int) []string { return []string{"SET", strconv.Itoa(i), "1"} })
			f.each(2000, func(i int) []string { return []string{command, strconv.Itoa(i % 100)} })
			f.Quiet(target)
			f.each(10_000, func(int) []string { return []string{command, "7"} })
			found := f.Cures("hot-key", target, func(string) {
				f.each(30_000, func(i int) []string { return []string{command, "7:" + strconv.Itoa(i%16)} })
			})
			if !strings.Contains(found.Evidence, `"7"`) || strings.Contains(found.Evidence, "writes") != (command == "INCR") {
				t.Error(found.Evidence)
			}
		})
	}
}

func TestHotWritesDoNotHideHotReads(t *testing.T) {
	f := newFixture(t)
	f.each(20, func(i int) []string { return []string{"SET", strconv.Itoa(i), "1"} })
	f.each(6000, func(i int) []string { return [][]string{{"INCR", "1"}, {"GET", "2"}}[i%2] })
	if findings := f.Findings(); len(findings) != 2 {
		t.Errorf("%+v", findings)
	}
}

func TestSizesOfKeys(t *testing.T) {
	f := newFixture(t)
	f.each(3000, func(i int) []string { return []string{"SET", strconv.Itoa(i), "v"} })
	f.each(500, func(i int) []string { return []string{"RPUSH", "list", "0123456789"} })
	f.Findings()
	reports, err := f.Advisor.Sizes(t.Context(), auth.Caller{}, "redis_3.keys")
	if must(t, err); reports[0].Keys != 3001 || reports[0].Largest[0].Bytes != 5004 || reports[0].Largest[0].Items != 500 {
		t.Errorf("%+v", reports)
	}
}

func FuzzQuote(f *testing.F) {
	f.Add([]byte(hostile))
	f.Fuzz(func(t *testing.T, key []byte) {
		if words := redistest.Words(t, quote(key)); len(words) != 1 || words[0] != string(key) {
			t.Errorf("%q is read as %q", key, words)
		}
	})
}

func TestHotKeyAmongFew(t *testing.T) {
	for name, c := range map[string]struct {
		command func(i int) []string
		hot     bool
	}{
		"one counter":     {func(int) []string { return []string{"INCR", "n"} }, true},
		"one key read":    {func(int) []string { return []string{"GET", "n"} }, true},
		"two counters":    {func(i int) []string { return []string{"INCR", strconv.Itoa(i % 2)} }, false},
		"one list filled": {func(i int) []string { return []string{"RPUSH", "list", strconv.Itoa(i)} }, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.Do("SET", "n", "0")
			f.Quiet("redis_3.keys")
			if f.each(2000, c.command); !c.hot {
				f.Quiet("redis_3.keys")
			} else if found := f.Cures("hot-key", "redis_3.keys", func(fix string) {
				f.run(fix)
				f.Advance(time.Minute)
			}); found.Severity != advisor.Info {
				t.Errorf("%+v", found)
			}
		})
	}
}

func TestPolledKeyIsQuiet(t *testing.T) {
	f := newFixture(t)
	f.Do("SET", "setting", "1")
	for range 100 {
		f.Advance(5 * time.Second)
		f.each(10, func(int) []string { return []string{"GET", "setting"} })
	}
	f.Quiet("redis_3.keys")
}

func TestBriefBurstOnOneOfManyKeys(t *testing.T) {
	f := newFixture(t)
	f.each(50, func(i int) []string { return []string{"SET", strconv.Itoa(i), "1"} })
	f.each(700, func(int) []string { return []string{"GET", "7"} })
	if found := f.Fires("hot-key", "redis_3.keys"); found.Severity != advisor.Warning {
		t.Errorf("%+v", found)
	}
}

func TestHotKeyGoesOnceItsRequestsHaveMoved(t *testing.T) {
	f := newFixture(t)
	f.each(50, func(i int) []string { return []string{"SET", strconv.Itoa(i), "1"} })
	f.each(10_000, func(int) []string { return []string{"INCR", "7"} })
	f.Cures("hot-key", "redis_3.keys", func(string) {
		f.each(4000, func(i int) []string { return []string{"INCR", "7:" + strconv.Itoa(i%16)} })
		f.Advance(5 * time.Second)
	})
}
