package memcached

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/item"
)

func TestReportedCases(t *testing.T) {
	cases, err := os.ReadFile("testdata/reported.jsonl")
	must(t, err)
	for text := range strings.Lines(string(cases)) {
		var test struct {
			Name  string
			Steps []struct{ Send, Want string }
		}
		must(t, json.Unmarshal([]byte(text), &test))
		t.Run(test.Name, func(t *testing.T) {
			f := newFixture(t)
			for _, step := range test.Steps {
				f.expect(step.Send, step.Want)
			}
		})
	}
}

// transcripts have | for a line's end.
var transcripts = [][2]string{
	{"set a 5 0 2|10|decr a 1|append a 0 0 1|x|get a b|", "STORED|9|STORED|VALUE a 5 3|9 x|END|"},
	{"add a 0 0 0||add a 0 0 0||cas a 0 0 0 1||cas b 0 0 0 1||incr a 1|", "STORED|NOT_STORED|EXISTS|NOT_FOUND|" + notNumeric + "|"},
	{"set a 0 0 1|xy|set a 0 x 1|get|gat 1|delete a 1|", "CLIENT_ERROR bad data chunk|ERROR|" + badFormat + "|ERROR|END|" +
		badFormat + ".  Usage: delete <key> [noreply]|"},
	{"mg a N30 t v|mg a N30 s|ms a 1 T60|x|mg a R30 h|mg a R90 h|mg a R90|", "VA 0 t30 W||HD s0 Z|HD|HD h0|HD h1 W|HD Z|"},
	{"ms a 1 F3|x|md a I T9|mg a f t T50 v|mg a t|ms a 1 I C1|y|mg a v|", "HD|HD|VA 1 f3 t9 X W|x|HD t50 Z X|HD|VA 1 Z X|y|"},
	{"ms AP8= 1 b k q|x|mg AP8= b k O1 v|mg b q|md b q O2|mn|", "VA 1 kAP8= b O1|x|NF O2|MN|"},
	{"ma a|ma a N0 J9 v|ma a T7 t v|mg a t|ma a MD D99 v|", "NF|VA 1|9|VA 2 t7|10|HD t7|VA 1|0|"},
	{"ms a 2 x|mn|ms a 2 MX|mn|mg a v v|", "CLIENT_ERROR invalid flag|CLIENT_ERROR invalid mode for ms M token|CLIENT_ERROR duplicate flag|"},
	{"ms a 1|x|stats cachedump 1 0|flush_all noreply|stats items|quit|mn|", "HD|ITEM a [1 b; 0 s]|END|END|"},
	{"watch|POST / HTTP/1.1|mn|", "CLIENT_ERROR watch is not supported: there is no log of requests|"},
}

func lines(text string) string { return strings.ReplaceAll(text, "|", crlf) }

var binaryTranscript = [2]string{
	ask(0x11, noExtras, "a", "x") + ask(0x12, noExtras, "a", "y") + ask(0x09, "", "b", "") + ask(0x0c, "", "b", "") + ask(0x55, "", "k", "v") +
		ask(0x15, string(make([]byte, 20)), "a", "") + ask(0x14, "", "a", "") + ask(0x0e, "", "a", "z") + ask(0x00, "", "", "") + ask(0x0a, "", "", ""),
	refusal(0x12, statusExists) + frame(responseMagic, 0x0c, statusNotFound, "", "b", "") + refusal(0x55, statusUnknown) +
		refusal(0x15, statusNotNumeric) + refusal(0x0e, statusNotStored) + refusal(0x00, statusInvalid),
}

func TestTranscripts(t *testing.T) {
	f := newFixture(t)
	for _, test := range append(transcripts, binaryTranscript) {
		for _, piece := range []int{1, 7, 1000} {
			must(t, f.Flush(t.Context(), 0))
			if got := f.talk(lines(test[0]), piece); got != lines(test[1]) {
				t.Errorf("%q in pieces of %d\n got %q\nwant %q", test[0], piece, got, lines(test[1]))
			}
		}
	}
}

func TestTimePasses(t *testing.T) {
	f := newFixture(t)
	f.expect(lines("ms a 0 T10||ms b 0||flush_all 20|"), lines("HD|HD|OK|"))
	f.seconds.Add(9)
	f.expect(lines("mg a t l u|mg a l|mg a l|"), lines("HD t1 l9|HD l9|HD l0|"))
	f.seconds.Add(1)
	f.expect(lines("mg a|mg b|"), lines("EN|HD|"))
	f.seconds.Add(10)
	f.expect(lines("mg b|"), lines("EN|"))
}

func TestLimits(t *testing.T) {
	f := newFixture(t)
	largest := strings.Repeat("v", item.MaxValueBytes)
	f.expect(lines("set a 0 0 1048576|"+largest+"|get a|"), lines("STORED|VALUE a 0 1048576|"+largest+"|END|"))
	const tooLarge = "SERVER_ERROR object too large for cache|"
	f.expect(lines("append a 0 0 2000000000|"), lines(tooLarge))
	f.expect(lines("mg a|set a 0 0 1048577|"+largest+"v|mg a|"), lines("HD|"+tooLarge+"EN|"))
	huge := ask(0x01, noExtras, "a", largest+"v")
	f.expect(huge[:headerBytes+9], refusal(0x01, statusTooLarge))
	f.expect(huge+ask(0x00, "", "a", ""), refusal(0x01, statusTooLarge)+refusal(0x00, statusNotFound))
	f.expect(ask(0x00, "", strings.Repeat("k", item.MaxKeyBytes+1), "")[:headerBytes], refusal(0x00, statusInvalid))

	f.expect("set "+strings.Repeat("k", maxLineBytes), lines("CLIENT_ERROR line too long|"))
	f.expect("get "+strings.Repeat("k", maxKeysLineBytes), lines("CLIENT_ERROR line too long|"))
	f.expect(lines("ms b 0 q||get"+strings.Repeat(" absent", maxLineBytes/4)+" b|"), lines("VALUE b 0 0||END|"))
}

func TestRepliesWaitForOneSync(t *testing.T) {
	f := newFixture(t)
	for _, test := range []struct {
		input string
		syncs int
	}{
		{strings.Repeat("set a 0 0 1|1|get a|", 40), 1}, {"get a|mg a N5|me a|stats|", 0}, {"add a 0 0 0||", 1}, {"delete b|", 1},
		{"mg new N5|", 1}, {"incr a 1 noreply|", 0}, {"flush_all|", 1},
	} {
		f.syncs = 0
		if f.talk(lines(test.input), 1000); f.syncs != test.syncs {
			t.Errorf("%.30q takes %d syncs", test.input, f.syncs)
		}
	}
	f.syncErr = errors.New("the disk is gone")
	if got := f.talk(lines("ms a 0 q||mn|mn|"), 1); got != "" {
		t.Errorf("a write that is not synced is followed by %q", got)
	}
	f.server.Periodic = true
	f.expect(lines("ms a 0||"), lines("HD|"))
}

func TestFailuresAreNotMisses(t *testing.T) {
	f := newFixture(t)
	f.faults.Next(func(commit func() error) error { return errors.Join(commit(), kv.ErrUnknownOutcome) })
	f.expect(lines("ms a 0 q||mn|"), lines("SERVER_ERROR the outcome of a commit is unknown|MN|"))
	f.faults.Down.Store(true)
	const down = "SERVER_ERROR the store is briefly unavailable|"
	f.expect(lines("get a b|mg a q|delete a noreply|delete a|"), lines(down+down+down))
	f.expect(ask(0x09, "", "a", ""), frame(responseMagic, 0x09, statusTemporary, "", "", kv.ErrRetryable.Error()))
}

func TestStats(t *testing.T) {
	f := newFixture(t)
	got := f.talk(lines("get z|stats reset|set a 0 0 1|1|get a b c|incr a 1|cas a 0 0 0 1||stats|stats settings|lru_crawler metadump all|"), 1000)
	for _, want := range []string{
		"cmd_get 3|", "get_hits 1|", "get_misses 2|", "cmd_set 2|", "incr_hits 1|", "cas_badval 1|", "total_items 1|", "curr_items 1|",
		"STAT bytes 42|", "curr_items_estimated 0|", "curr_connections 1|", "evictions off|", "key=a exp=-1 la=1800000000 cas=",
	} {
		if !strings.Contains(got, lines(want)) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
}

// serverInMemory is for what does not hold on Vitess: its driver allocates, and keeps real time.
func serverInMemory(t *testing.T) *Server {
	engine, err := item.Open(t.Context(), clustertest.Store(t), item.Options{})
	must(t, err)
	t.Cleanup(engine.Close)
	return NewServer(engine, Config{})
}

func TestIdleConnectionGivesUpItsBuffers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, socket := net.Pipe()
		c := &conn{Server: serverInMemory(t), ctx: t.Context(), socket: socket, tally: new(tally)}
		go c.serve()
		exchange := func(request, want string) {
			_, err := io.WriteString(client, lines(request))
			must(t, err)
			got := make([]byte, len(lines(want)))
			if _, err := io.ReadFull(client, got); string(got) != lines(want) {
				t.Fatalf("got %q, %v", got, err)
			}
		}
		exchange(fmt.Sprintf("ms a 100000|%100000s|mg a", ""), "HD|")
		time.Sleep(3 * idleTime)
		synctest.Wait()
		if size := cap(c.in) + cap(c.out) + cap(c.ops); size > 2*idleInputBytes {
			t.Errorf("it keeps %d bytes", size)
		}
		exchange(" s|", "HD s100000|")
		must(t, client.Close())
	})
}

// FuzzConnection checks that replies do not depend on how the input is cut up.
func FuzzConnection(f *testing.F) {
	for _, test := range append(transcripts, binaryTranscript) {
		f.Add(lines(test[0]), uint8(2))
	}
	s := newFixture(f)
	// CAS values and statistics differ from one run to the next.
	unsteady := regexp.MustCompile(`(?s)\d{19}|STAT.*|pid.*`)
	f.Fuzz(func(t *testing.T, input string, piece uint8) {
		var replies [2]string
		for i, piece := range []int{len(input), 1 + int(piece)} {
			must(t, s.Flush(t.Context(), 0))
			if replies[i] = s.talk(input, piece); strings.Contains(replies[i], kv.ErrUnknownOutcome.Error()) {
				t.Fatal("an operation panicked")
			}
			if strings.HasPrefix(input, "\x80") {
				replies[i] = statusesOf(t, replies[i])
			}
		}
		if unsteady.ReplaceAllString(replies[0], "") != unsteady.ReplaceAllString(replies[1], "") {
			t.Errorf("whole: %q\nin pieces: %q", replies[0], replies[1])
		}
	})
}

// statusesOf checks the framing of binary replies, and returns the start of each header.
func statusesOf(t *testing.T, replies string) (statuses string) {
	for replies != "" {
		if len(replies) < headerBytes || replies[0] != responseMagic {
			t.Fatalf("%q is no reply", replies)
		}
		length := int(replies[9])<<16 | int(replies[10])<<8 | int(replies[11])
		statuses, replies = statuses+replies[:8], replies[headerBytes+length:]
	}
	return statuses
}
