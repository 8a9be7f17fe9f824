package redis

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/wire/redis/redistest"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

func TestALengthPastTheLimitIsRefusedFromItsHeader(t *testing.T) {
	c := connect(t)
	if _, err := fmt.Fprintf(c, "SET a 1\r\n*3\r\n$3\r\nSET\r\n$1\r\nb\r\n$%d\r\n", resp.MaxArgumentBytes+1); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(c.Receive(), c.Receive()); got != "+OK -ERR Protocol error: invalid bulk length" {
		t.Errorf("the replies are %s", got)
	}
	if reply, err := c.Next(); err == nil {
		t.Errorf("the connection goes on with %s", reply)
	}
}

func TestASubscriberThatStopsReadingIsDropped(t *testing.T) {
	address := serve(t, storetest.Open(t))
	subscriber, publisher := redistest.Dial(t, address), redistest.Dial(t, address)
	subscriber.Do("SUBSCRIBE", "news")
	sent, message := 0, strings.Repeat("x", 1<<20)
	for ; sent < 4*maxUnreadBytes && publisher.Do("PUBLISH", "news", message).Int == 1; sent += len(message) {
	}
	if sent < maxUnreadBytes {
		t.Errorf("it was dropped after only %d bytes", sent)
	}
	publisher.Await("PUBSUB NUMSUB news", `["news" 0]`)
	publisher.Await("INFO stats", "client_output_buffer_limit_disconnections:1")
}

// Some libraries write a whole pipeline before they read, and both directions overflow the sockets' buffers.
func TestAPipelineThatIsNotReadUntilItIsSent(t *testing.T) {
	const commands = 400
	c, text := connect(t), strings.Repeat("x", 64<<10)
	c.Send(slices.Repeat([][]string{{"ECHO", text}}, commands)...)
	for range commands {
		if string(c.Receive().Text) != text {
			t.Fatal("a reply is wrong")
		}
	}
}

func TestAPipelineStopsAtItsLastRequestWhereverThatFalls(t *testing.T) {
	address := serve(t, storetest.Open(t))
	for end, reply := range map[string]string{"QUIT\r\n": "+OK", "*x\r\n": "-ERR Protocol error: invalid multibulk length"} {
		for count := range 2*lookahead + 2 {
			c, pipeline := redistest.Dial(t, address), ""
			c.Want("FLUSHALL", "+OK")
			for i := range count {
				pipeline += fmt.Sprintf("INCRBY key:%d %[1]d\r\n\r\n", i)
			}
			if _, err := io.WriteString(c, pipeline+end+"SET late 1\r\n"); err != nil {
				t.Fatal(err)
			}
			for i := range count {
				if got := c.Receive().String(); got != fmt.Sprint(i) {
					t.Fatalf("reply %d of %d is %s", i, count, got)
				}
			}
			last := c.Receive().String()
			if extra, err := c.Next(); last != reply || err == nil {
				t.Fatalf("after %d requests, %q gets %s and then %v", count, end, last, extra)
			}
			redistest.Dial(t, address).Want("DBSIZE", fmt.Sprint(count))
		}
	}
}

func TestABlockedClientThatLeavesTakesNothing(t *testing.T) {
	address := serve(t, storetest.Open(t))
	leaver, c := redistest.Dial(t, address), redistest.Dial(t, address)
	leaver.Send([]string{"BLPOP", "jobs", "0"})
	c.Await("INFO clients", "blocked_clients:1")
	_ = leaver.Close()
	c.Await("INFO clients", "blocked_clients:0")
	c.Want("RPUSH jobs a", "1")
	c.Want("LLEN jobs", "1")
}

// ledger knows whether any commit is unsynced.
type ledger struct {
	kv.Store
	commits, synced atomic.Int64
}

func (l *ledger) Commit(ctx context.Context, batch *kv.Batch) (kv.Time, error) {
	if len(batch.Writes) > 0 && batch.Writes[0].Key.Space >= kv.FirstDataSpace {
		l.commits.Add(1)
	}
	return l.Store.Commit(ctx, batch)
}

func (l *ledger) Sync(ctx context.Context) error {
	l.synced.Store(l.commits.Load())
	return l.Store.Sync(ctx)
}

func TestWritesAreSyncedBeforeTheirReplies(t *testing.T) {
	var l ledger
	address := serve(t, storetest.Wrapped(t, func(store kv.Store) kv.Store { l.Store = store; return &l }))
	c, blocked := redistest.Dial(t, address), redistest.Dial(t, address)
	blocked.Send([]string{"BLMOVE", "from", "to", "LEFT", "LEFT", "0"})
	c.Await("INFO clients", "blocked_clients:1")
	for _, commands := range []string{"SET a 1", "MULTI;INCR a;EXEC", `EVAL "redis.call('incr','a')" 0`, "RPUSH from x", "PFADD h a", "XADD s * a b"} {
		before := l.commits.Load()
		for command := range strings.SplitSeq(commands, ";") {
			c.Do(redistest.Words(t, command)...)
		}
		if commits := l.commits.Load(); commits == before || l.synced.Load() != commits {
			t.Errorf("after %s, %d of %d commits are synced", commands, l.synced.Load(), commits)
		}
	}
	if got := blocked.Receive().String(); got != `"x"` {
		t.Errorf("the blocked client got %s", got)
	}
}

func TestFailuresOfTheStore(t *testing.T) {
	var faulty storetest.Faulty
	c := redistest.Dial(t, serve(t, storetest.Wrapped(t, func(store kv.Store) kv.Store { faulty.Store = store; return &faulty })))
	c.Want("SET n 0", "+OK")
	faulty.Next(func(func() error) error { return kv.ErrConflict })
	c.Send([]string{"INCR", "n"}, []string{"INCR", "n"})
	if got := fmt.Sprint(c.Receive(), c.Receive()); got != "1 2" {
		t.Errorf("after a conflict the replies are %s", got)
	}
	faulty.Next(func(commit func() error) error { return fmt.Errorf("%w: %v", kv.ErrUnknownOutcome, commit()) })
	c.Want("INCR n", "-IOERR ...")
	faulty.Down.Store(true)
	for _, command := range []string{"GET n", "INCR n", "LRANGE l 0 -1", "BLPOP l 0", "SCAN 0"} {
		c.Want(command, "-TRYAGAIN ...")
	}
	faulty.Down.Store(false)
	c.Want("GET n", `"3"`)
}

// Whatever the arguments, a command gives one reply, and an error leaves the data as it was.
func FuzzCommands(f *testing.F) {
	seeds := "SET s 1\nRPUSH l a b\nSADD e a 1\nZADD z 1 a 2 b\nHSET h a 1\n"
	for _, seed := range []string{
		"ZRANGE z 0 -1 REV", "SORT l BY h->a GET #", "BITFIELD s INCRBY u8 #1 1", "HEXPIRE h 9 FIELDS 1 a", "LMPOP 1 l LEFT",
		"INCRBYFLOAT s 0x1p-3", "XADD x MAXLEN ~ 5 1-* f v", "GEOSEARCH z FROMLONLAT 1 2 BYBOX 3 4 km ASC", "SCAN 0 MATCH [a-z]* COUNT 5",
	} {
		f.Add(seed)
	}
	c := connect(f)
	commands := indexCommands(allCommands(), nil)
	f.Fuzz(func(t *testing.T, line string) {
		args, ok := resp.Split(nil, []byte(line))
		if !ok || len(args) == 0 {
			return
		}
		if cmd := find(commands, args[0]); cmd == nil || cmd.flags&(local|blocks|alone) != 0 || cmd.byName != nil {
			return
		}
		c := c.For(t)
		c.Do("DEL", "s", "l", "e", "z", "h")
		for seed := range strings.Lines(seeds) {
			c.Do(redistest.Words(t, seed)...)
		}
		state := func() string {
			return fmt.Sprint(c.Do("DUMP", "s"), c.Do("DUMP", "l"), c.Do("DUMP", "e"), c.Do("DUMP", "z"), c.Do("DUMP", "h"))
		}
		before := state()
		if reply := c.Do(redistest.Words(t, line)...); reply.Kind == resp.Error && state() != before {
			t.Errorf("%s fails with %s, and changes the data", line, reply)
		} else if reply.Kind == resp.Error && strings.HasPrefix(string(reply.Text), "ERR internal error") {
			t.Errorf("%s fails with %s", line, reply)
		}
		c.Want("PING", "+PONG")
	})
}

func TestRepliesCanBeSwitchedOffAndMessagesStillCome(t *testing.T) {
	c := connect(t)
	c.Do("HELLO", "3")
	for command := range strings.SplitSeq("CLIENT REPLY OFF;SUBSCRIBE x;INCR n;NOSUCH;CLIENT REPLY ON;CLIENT REPLY SKIP;INCR n;INCR n", ";") {
		c.Send(redistest.Words(t, command))
	}
	if got := fmt.Sprint(c.Receive(), c.Receive(), c.Receive()); got != `>["subscribe" "x" 1] +OK 3` {
		t.Errorf("the replies are %s", got)
	}
	c.Send([]string{"CLIENT", "REPLY", "OFF"}, []string{"PUBLISH", "x", "hello"})
	if got := c.Receive().String(); got != `>["message" "x" "hello"]` {
		t.Errorf("the message is %s", got)
	}
}
