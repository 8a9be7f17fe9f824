package redis

import (
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/auth/authtest"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/wire/redis/redistest"
)

type guarded struct {
	t       *testing.T
	users   *auth.Users
	address string
	root    *redistest.Client
}

func serveGuarded(t *testing.T) *guarded {
	g := &guarded{t: t, users: authtest.Open(t)}
	g.address = serveWith(t, storetest.Open(t), Config{Users: g.users})
	g.root = g.as("root", "admin:*")
	return g
}

// as adds a user if it is given grants, and logs in.
func (g *guarded) as(name string, grants ...string) *redistest.Client {
	if grants != nil {
		authtest.Add(g.t, g.users, name, grants...)
	}
	c := redistest.Dial(g.t, g.address)
	c.Want("AUTH "+name+" "+authtest.Password(name), "+OK")
	return c
}

// forReaders is every command that a user who may only read can run. It is kept apart from the flags, which it checks.
var forReaders = strings.Fields(`
	auth hello quit reset ping echo select time lastsave role info wait waitaof cluster readonly readwrite asking
	multi exec discard watch unwatch subscribe psubscribe ssubscribe unsubscribe punsubscribe sunsubscribe
	pubsub|channels pubsub|shardchannels pubsub|numsub pubsub|shardnumsub pubsub|numpat
	command command|count command|list command|info command|docs command|getkeys acl|whoami acl|genpass acl|users acl|list
	client|id client|getname client|setname client|setinfo client|info client|reply client|no-evict client|no-touch
	eval eval_ro evalsha evalsha_ro fcall fcall_ro script|load script|exists script|debug function|dump function|list function|stats
	dbsize keys scan randomkey exists touch type dump ttl pttl expiretime pexpiretime object|encoding memory|usage sort_ro
	get mget strlen getrange substr lcs getbit bitcount bitpos bitfield_ro pfcount llen lindex lrange lpos
	hget hmget hexists hstrlen hlen hkeys hvals hgetall hrandfield hscan httl hpttl hexpiretime hpexpiretime
	sismember smismember scard srandmember smembers sinter sunion sdiff sintercard sscan
	zcard zscore zmscore zrank zrevrank zrandmember zrange zrevrange zrangebyscore zrevrangebyscore zrangebylex zrevrangebylex
	zcount zlexcount zunion zinter zdiff zintercard zscan geodist geopos geohash georadius_ro georadiusbymember_ro geosearch
	xlen xrange xrevrange xread xpending xinfo|stream xinfo|groups xinfo|consumers`)

func TestEveryCommandWithNoLoginAndAsAReader(t *testing.T) {
	g := serveGuarded(t)
	authtest.Add(t, g.users, "reader", "read:redis_*")
	var all []*command
	for _, top := range served(indexCommands(allCommands(), nil)) {
		all = append(append(all, top), served(top.byName)...)
	}
	for _, cmd := range all {
		if _, ruled := accessOf(cmd); !ruled {
			t.Errorf("%s needs a flag that says what it does, or a row in exceptions", cmd.name)
		} else if cmd.run == nil {
			continue
		}
		args := strings.Split(cmd.name, "|")
		for len(args) < max(cmd.arity, -cmd.arity) {
			args = append(args, "1")
		}
		if cmd.name == "acl|setuser" {
			args = append(args, "on", ">p")
		}
		stranger, reader := redistest.Dial(t, g.address), g.as("reader")
		reply := stranger.Do(args...).String()
		if strings.Contains(reply, string(errNoAuth)) == slices.Contains([]string{"auth", "hello", "quit", "reset"}, cmd.name) {
			t.Errorf("%s with no login: %.200s", args, reply)
		}
		reply = reader.Do(args...).String()
		if strings.HasPrefix(reply, "-NOPERM") == (slices.Contains(forReaders, cmd.name) || strings.HasSuffix(cmd.name, "|help")) {
			t.Errorf("%s as a reader: %.200s", args, reply)
		}
		_, _ = stranger.Close(), reader.Close()
	}
	g.root.Want("DBSIZE", "0")
}

func TestGrantsOnDatabasesAndKinds(t *testing.T) {
	g := serveGuarded(t)
	g.root.Want("HSET h f v", "1")
	g.root.Want(`EVAL "redis.call('select', 1) return redis.call('set', 'secret', 'x')" 0`, "+OK")
	app := g.as("app", "write:redis_0", "read:redis_2")
	for _, command := range []string{"MOVE h 1", "COPY h h DB 2", "SWAPDB 0 1", "FLUSHALL", "FUNCTION FLUSH", "MONITOR", "CONFIG GET *"} {
		app.Want(command, "-NOPERM...")
	}
	app.Want(`EVAL "return redis.call('set', 'k', 'v')" 0`, "+OK")
	app.Want(`EVAL "redis.call('select', 1) return redis.call('get', 'secret')" 0`, "-NOPERM...")
	app.Want(`EVAL "redis.call('select', 2) return redis.call('set', 'k', 'v')" 0`, "-NOPERM...")
	if info := app.Do("INFO", "keyspace").String(); !strings.Contains(info, "db0") || strings.Contains(info, "db1") {
		t.Error(info)
	}
	app.Want("MULTI", "+OK")
	app.Want("SELECT 1", "+QUEUED")
	app.Want("GET secret", "-NOPERM...")
	app.Want("EXEC", "-EXECABORT...")
	app.Want("SELECT 1", "+OK")
	app.Want("GET secret", "-NOPERM...")

	cache := g.as("cache", "write:redis_0.strings")
	for _, command := range []string{"HGET h f", "SET h v", "DEL k h", "RENAME k h", "DUMP h", "LPUSH l v", "KEYS *", "FLUSHDB", "SORT_RO l GET h->f"} {
		cache.Want(command, "-NOPERM...")
	}
	cache.Want("SET k w", "+OK")
	cache.Want("DEL k", "1")
	g.root.Want("HGET h f", `"v"`)
}

func TestARevokeReachesClientsThatWait(t *testing.T) {
	g := serveGuarded(t)
	g.root.Want("CONFIG SET notify-keyspace-events KA", "+OK")
	blocked, subscriber, queued, watcher := g.as("app", "write:redis_0"), g.as("app"), g.as("app"), g.as("ops", "admin:redis_*")
	subscriber.Want("PSUBSCRIBE *", `["psubscribe" "*" 1]`)
	g.root.Want(`EVAL "redis.call('select', 1) redis.call('set', 'secret', 'x') redis.call('publish', 'news', 'a')" 0`, "nil")
	if got := subscriber.Receive().String(); got != `["pmessage" "*" "news" "a"]` {
		t.Errorf("a subscriber got %s", got)
	}
	blocked.Send([]string{"BLPOP", "jobs", "0"})
	g.root.Await("INFO clients", "blocked_clients:1")
	queued.Want("MULTI", "+OK")
	queued.Want("SET k v", "+QUEUED")
	watcher.Want("MONITOR", "+OK")
	g.as("app")
	g.root.Want("ACL SETUSER ops >s3cret", "+OK")
	g.root.Want("ECHO seen", `"seen"`)
	if got := watcher.Receive().String(); !strings.Contains(got, "seen") {
		t.Errorf("MONITOR shows %s", got)
	}

	authtest.Regrant(t, g.users, "app")
	g.root.Want("ACL DELUSER ops nobody", "1")
	g.root.Want("RPUSH jobs 1", "1")
	if got := blocked.Receive().String(); !strings.HasPrefix(got, "-NOPERM") {
		t.Errorf("BLPOP gives %s", got)
	}
	queued.Want("EXEC", "[-NOPERM...")
	g.root.Want("LLEN jobs", "1")
	for _, c := range []*redistest.Client{subscriber, watcher} {
		if message, err := c.Next(); err == nil {
			t.Errorf("a client with no grant got %s", message)
		}
	}
}

func TestLoginsAndACL(t *testing.T) {
	g := &guarded{t: t, users: authtest.Open(t)}
	g.address = serveWith(t, storetest.Open(t), Config{Users: g.users})
	c := redistest.Dial(t, g.address)
	c.Want("ACL SETUSER default on >p ~* +@read", "-ERR the first user...")
	c.Want("ACL SETUSER default on >p ~* &* +@all", "+OK")
	c.Want("GET k", "-"+string(errNoAuth))
	c.Want("HELLO 2", "-NOAUTH HELLO...")
	c.Want("AUTH wrong", "-"+string(errWrongPassword))
	c.Want("HELLO 3 AUTH nobody p", "-"+string(errWrongPassword))
	c.Want("AUTH p", "+OK")
	c.Want("ACL SETUSER app on >app-s3cret ~* +@read +@write", "+OK")
	app := g.as("app")
	app.Want("SET k v", "+OK")
	c.Want("ACL SETUSER app -@write", "+OK")
	app.Want("SET k v", "-NOPERM User app has no permissions to run the 'set' command...")
	app.Want("ACL SETUSER app +@all", "-NOPERM...")
	app.Want("ACL USERS", `["app"]`)
	c.Want("ACL LIST", `["user app on ~* &* -@all +@read" "user default on ~* &* +@all"]`)
	for _, rules := range []string{
		"on >p ~cache:* +@all", "on >p ~* +get", "on nopass", ">p", "on", "on >p +@read", "on >p ~* +@write", "on >p ~* +@all -@dangerous", "on s3cret", "on <s3cret",
	} {
		if got := c.Do(strings.Fields("ACL SETUSER u " + rules)...).String(); !strings.HasPrefix(got, "-ERR") || strings.Contains(got, "s3cret") {
			t.Errorf("%s: %s", rules, got)
		}
	}
	c.Want("ACL SETUSER default -@admin", "-ERR default is the last admin...")
	c.Want("CLIENT KILL USER app", "1")
	c.Want("RESET", "+RESET")
	c.Want("GET k", "-"+string(errNoAuth))
	_, _ = c.Write([]byte("*2\r\n$4\r\nAUTH\r\n$1000000\r\n" + strings.Repeat("x", maxAnonymousBytes)))
	if reply, err := c.Next(); err == nil && !strings.Contains(reply.String(), "too long") {
		t.Errorf("a long request before a login gives %s", reply)
	}
}
