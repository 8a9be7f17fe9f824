package lua

import (
	"errors"
	"log/slog"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/steledb/stele/internal/wire/redis/resp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// host knows a few commands. KILL kills the script, as another connection would.
type host struct{ *Sandbox }

var errStore = errors.New("the store failed")

func (h host) Call(reply *resp.Writer, args [][]byte) error {
	switch string(args[0]) {
	case "echo":
		reply.Bulk(args[len(args)-1])
	case "ping":
		reply.Status("PONG")
	case "get":
		reply.Null()
	case "fail":
		return errStore
	case "kill":
		go h.Kill("killed")
		reply.OK()
	default:
		reply.Error("ERR Unknown Redis command called from script")
	}
	return nil
}

func (host) Known(args [][]byte) (exists, fits bool) { return string(args[0]) == "get", true }

func newSandbox() *Sandbox { return New("8.8.0", slog.New(slog.DiscardHandler)) }

func eval(s *Sandbox, source string) (string, error) {
	var reply resp.Writer
	p, err := Compile([]byte(source))
	if err != nil {
		reply.Error(err.Error())
		return string(reply.Bytes), nil
	}
	err = s.Run(p, host{s}, nil, nil, &reply)
	return string(reply.Bytes), err
}

// recorded returns scripts with the replies that Redis 8.8 gave them.
func recorded(t testing.TB) map[string]string {
	cases := map[string]string{}
	for _, name := range []string{"language", "libraries"} {
		data, err := os.ReadFile("testdata/" + name + ".txt")
		if err != nil {
			t.Fatal(err)
		}
		for block := range strings.SplitSeq(strings.TrimSpace(string(data)), "\n\n") {
			source, quoted, _ := strings.Cut(block, "\n----\n")
			if cases[source], err = strconv.Unquote(quoted); err != nil {
				t.Fatalf("%s: %v", block, err)
			}
		}
	}
	return cases
}

func TestRecordedReplies(t *testing.T) {
	s := newSandbox()
	for source, want := range recorded(t) {
		if got, err := eval(s, source); got != want || err != nil {
			t.Errorf("%s\n got %q, %v\nwant %q", source, got, err, want)
		}
	}
}

func TestKill(t *testing.T) {
	s := newSandbox()
	for _, endless := range []string{
		`while true do end`,
		`repeat until false`,
		`for i=1,1/0 do end`,
		`for _ in os.clock do end`,
		`local function f() return f() end f()`,
		`while true do pcall(function() while true do end end) end`,
		`local function f() xpcall(f,f) f() end f()`,
		`while true do coroutine.resume(coroutine.create(function() while true do end end)) end`,
		`string.find(('a'):rep(200),('a*'):rep(30)..'b')`,
		`table.insert({},-2^52,1)`,
		`local t={} for i=1,60 do t={t,t} end cjson.encode(t)`,
		`local t={} for i=1,60 do t={t,t} end return t`,
	} {
		reply, err := eval(s, `redis.call('kill') `+endless)
		if refusal, _ := errors.AsType[Refusal](err); !errors.Is(err, ErrStopped) || reply != "" ||
			!strings.HasPrefix(string(refusal), "ERR killed") {
			t.Errorf("%s: %q, %v", endless, reply, err)
		}
		s.Revive()
		if reply, err := eval(s, `return 1`); reply != ":1\r\n" {
			t.Fatalf("after %s: %q, %v", endless, reply, err)
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	s := newSandbox()
	s.machine.MaxMemoryBytes = 4 << 20
	for _, greedy := range []string{
		`pcall(string.rep,'x',4e8)`,
		`local s='x' while true do s=s..s end`,
		`local t={} for i=1,1e9 do t[i]=i end`,
		`local t while true do t={t} end`,
		`local f while true do local g=f f=function() return g end end`,
		`local s=('x'):rep(1e4) s:gsub('.',s)`,
		`local t={} for i=1,1e4 do t[i]=i end table.concat(t,('x'):rep(1e4))`,
		`while true do coroutine.wrap(function() coroutine.yield() end)() end`,
		`local t={('x'):rep(1e3)} for i=1,60 do t={t,t} end return t`,
		`local s,t=('x'):rep(1e5),{} for i=1,500 do t[i]=select(2,pcall(assert,false,s)) end`,
		`local t={} for i=1,100 do t[i]=coroutine.wrap(function(...) coroutine.yield() return ... end) t[i](('x'):rep(7000):byte(1,-1)) end`,
		`local t={} for i=1,10 do t[i]=coroutine.wrap(function()
			local function f(n) if n>0 then f(n-1) elseif i<10 then t[i+1]() end end coroutine.yield() f(9000)
		end) t[i]() end t[1]()`,
	} {
		if _, err := eval(s, greedy); !errors.Is(err, ErrStopped) || !strings.Contains(err.Error(), "not enough memory") {
			t.Errorf("%s: %v", greedy, err)
		}
	}
	for run := range 5 {
		if _, err := eval(s, `local t={} for i=1,70 do t[i]=('x'):rep(1e5) end`); !errors.Is(err, ErrStopped) {
			t.Errorf("run %d had the allowance of those before it: %v", run, err)
		}
	}
	if reply, err := eval(s, `for i=1,200 do local s=('x'):rep(1e5) end return 1`); reply != ":1\r\n" {
		t.Errorf("garbage was counted: %q, %v", reply, err)
	}
}

func TestFinishedCodeHoldsNoMemory(t *testing.T) {
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	s, before := newSandbox(), live()
	if _, err := eval(s, `local big=('x'):rep(2^25) local function f() return #big end f()`); err != nil {
		t.Fatal(err)
	}
	if held := live() - before; held > 1<<24 {
		t.Errorf("%d bytes outlive the script", held)
	}
	// The last line has the heap measured while the dead coroutines can still be reached.
	s.machine.MaxMemoryBytes = 4 << 20
	if _, err := eval(s, `local t,s={},('x'):rep(7000)
		for i=1,100 do t[i]=coroutine.wrap(function(...) return ... end) t[i](s:byte(1,-1)) end
		for i=1,100 do s=('x'):rep(1e5) end`); err != nil {
		t.Error(err)
	}
}

func TestLimits(t *testing.T) {
	s := newSandbox()
	for source, want := range map[string]string{
		`return ('x'):rep(2^40)`:                                                   "string length overflow",
		`tostring(setmetatable({},{__tostring=tostring}))`:                         "stack overflow",
		`local t=setmetatable({},{__index=function(t) return t.x end}) return t.x`: "stack overflow",
		`local function f() ('x'):gsub('.',f) end f()`:                             "stack overflow",
		`return ('a'):rep(9000):match(('a?'):rep(9000))`:                           "pattern too complex",
		`cjson.decode_max_depth(1e9) cjson.decode(('['):rep(1e6))`:                 "too many nested",
		`cmsgpack.unpack(('\145'):rep(1e6))`:                                       "nested too deeply",
		`local t={} t[1]=t return t`:                                               "reached lua stack limit",
		`return string.dump(type)`:                                                 "string.dump is not supported",
		`return (`:                                                                 "user_script:1: syntax error near '<eof>'",
		`break`:                                                                    "no loop to break",
		`return ` + strings.Repeat("{", 5000) + strings.Repeat("}", 5000):          "too many syntax levels",
		strings.Repeat(" ", 5<<20):                                                 "the source is longer",
	} {
		if reply, err := eval(s, source); !strings.Contains(reply, want) {
			t.Errorf("%.80s: %.200q, %v", source, reply, err)
		}
	}
}

func TestHostFailurePassesThroughPcall(t *testing.T) {
	if reply, err := eval(newSandbox(), `pcall(redis.pcall,'fail') return 1`); !errors.Is(err, errStore) || reply != "" {
		t.Errorf("%q, %v", reply, err)
	}
}

func TestSettingsLastOneRun(t *testing.T) {
	s := newSandbox()
	if _, err := eval(s, `cjson.encode_number_precision(2) redis.setresp(3) KEYS[1]=1`); err != nil {
		t.Fatal(err)
	}
	want := "*3\r\n$5\r\n1.234\r\n$-1\r\n:0\r\n"
	if reply, err := eval(s, `return {cjson.encode(1.234),false,#KEYS}`); reply != want {
		t.Errorf("%q, %v", reply, err)
	}
}

// FuzzScripts checks that any text gets one well-formed reply, or is stopped.
func FuzzScripts(f *testing.F) {
	for source := range recorded(f) {
		f.Add(source)
	}
	s := newSandbox()
	s.machine.MaxMemoryBytes = 64 << 20
	f.Fuzz(func(t *testing.T, source string) {
		s.Revive()
		defer time.AfterFunc(time.Second, func() { s.Kill("killed") }).Stop()
		if reply, err := eval(s, source); err == nil {
			if _, rest, err := resp.Parse([]byte(reply)); err != nil || len(rest) > 0 {
				t.Errorf("%q: %v", reply, err)
			}
		}
	})
}

// FuzzDecoders gives any bytes to the libraries that parse them.
func FuzzDecoders(f *testing.F) {
	f.Add([]byte(`{"a":[1,-2.5e3,"\u00e9"]}`), []byte("^(%b{})[%w-]*%f[a]%1"))
	f.Add([]byte("\x92\x81\xa1a\xcd\x01\x00\xc0"), []byte(">!4bi3c0s%-5.2s"))
	p, err := Compile([]byte(`local a,b=ARGV[1],ARGV[2] pcall(cjson.decode,a) pcall(cmsgpack.unpack,a)
		pcall(struct.unpack,b,a) pcall(struct.pack,b,1,a,2) pcall(string.format,b,a,1)
		pcall(string.gsub,a:sub(1,12),b:sub(1,24),a) return 1`))
	if err != nil {
		f.Fatal(err)
	}
	s := newSandbox()
	f.Fuzz(func(t *testing.T, a, b []byte) {
		var reply resp.Writer
		if err := s.Run(p, host{s}, nil, [][]byte{a, b}, &reply); err != nil || string(reply.Bytes) != ":1\r\n" {
			t.Errorf("%q, %v", reply.Bytes, err)
		}
	})
}

const limiter = `local n = tonumber(redis.call('echo', ARGV[1])) + 1
	if n > 10 then return {0, n} end
	redis.call('get', KEYS[1] .. ':' .. n)
	return {1, n}`

func BenchmarkScripts(b *testing.B) {
	for name, source := range map[string]string{
		"limiter": limiter,
		"loop":    `local n=0 for i=1,1000000 do n=n+i%7 end return n`,
		"calls":   `local function f(n) if n<2 then return n end return f(n-1)+f(n-2) end return f(25)`,
		"tables":  `local t={} for i=1,100000 do t[#t+1]={id=i,name='n'..i} end return #cjson.decode(cjson.encode(t))`,
	} {
		b.Run(name, func(b *testing.B) {
			s, args := newSandbox(), [][]byte{[]byte("1")}
			p, err := Compile([]byte(source))
			var reply resp.Writer
			for b.ReportAllocs(); b.Loop() && err == nil; reply.Bytes = reply.Bytes[:0] {
				err = s.Run(p, host{s}, args, args, &reply)
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}
