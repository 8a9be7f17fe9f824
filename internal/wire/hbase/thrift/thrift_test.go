package thrift

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/cell/filter"
	"github.com/steledb/stele/internal/wire/hbase"
	"github.com/steledb/stele/internal/wire/hbase/hbasetest"
)

func newServer(t testing.TB, store kv.Store) *Server {
	return NewServer(hbasetest.Engine(t, store), hbasetest.Config)
}

func connect(t testing.TB, s *Server, framed, compact bool) *hbasetest.Client {
	ours, theirs := net.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		s.ServeConn(t.Context(), theirs)
	}()
	t.Cleanup(func() { <-ended })
	return hbasetest.NewClient(t, ours, framed, compact)
}

func TestRepliesRecordedFromHBase(t *testing.T) {
	hbasetest.Replay(t, "testdata/recorded.txt", connect(t, newServer(t, storetest.Open(t)), false, false).Play)
}

func TestCallsOverEachTransportAndProtocol(t *testing.T) {
	for form := range 4 {
		client, scanner := connect(t, newServer(t, storetest.Open(t)), form&1 != 0, form&2 != 0), ""
		hbasetest.Replay(t, "testdata/calls.txt", func(call string) string {
			reply := client.Call("%s", strings.ReplaceAll(call, "ID", scanner))
			if strings.HasPrefix(call, "scannerOpen") {
				scanner = strings.Trim(strings.TrimPrefix(reply, "{0:"), "}")
			}
			return reply
		})
	}
}

// script is a client that has sent everything at once.
type script struct {
	net.Conn
	in      io.Reader
	out     bytes.Buffer
	writing func()
}

func (s *script) Read(p []byte) (int, error)      { return s.in.Read(p) }
func (s *script) SetReadDeadline(time.Time) error { return nil }

func (s *script) Write(p []byte) (int, error) {
	if s.writing != nil {
		s.writing()
	}
	return s.out.Write(p)
}

func answer(ctx context.Context, s *Server, input string) string {
	client := &script{in: strings.NewReader(input)}
	s.ServeConn(ctx, client)
	return client.out.String()
}

const (
	putCall = "\x80\x01\x00\x01\x00\x00\x00\x09mutateRow\x00\x00\x00\x07\x0b\x00\x01\x00\x00\x00\x01t\x0b\x00\x02\x00\x00\x00\x01r" +
		"\x0f\x00\x03\x0c\x00\x00\x00\x01\x0b\x00\x02\x00\x00\x00\x03a:q\x00\x00"
	putReply   = "\x80\x01\x00\x02\x00\x00\x00\x09mutateRow\x00\x00\x00\x07\x00"
	getRowsAt  = "\x80\x01\x00\x01\x00\x00\x00\x07getRows\x00\x00\x00\x01"
	oldStyle   = "\x00\x00\x00\x0dgetTableNames\x01\x00\x00\x00\x01\x00"
	createCall = `createTable {1:"t" 2:[{1:"a"}]}`
)

type syncCounter struct {
	kv.Store
	syncs atomic.Int32
	err   error
}

func (s *syncCounter) Sync(context.Context) error {
	s.syncs.Add(1)
	return s.err
}

func TestAPipelineIsAcknowledgedAfterOneSync(t *testing.T) {
	store := new(syncCounter)
	s := newServer(t, storetest.Wrapped(t, func(inner kv.Store) kv.Store { store.Store = inner; return store }))
	connect(t, s, false, false).Call(createCall)
	store.syncs.Store(0)
	client := &script{in: strings.NewReader(strings.Repeat(putCall, 20)), writing: func() {
		if syncs := store.syncs.Load(); syncs != 1 {
			t.Errorf("replies went out after %d syncs", syncs)
		}
	}}
	if s.ServeConn(t.Context(), client); client.out.String() != strings.Repeat(putReply, 20) {
		t.Errorf("the replies are %q", &client.out)
	}
	store.err = io.ErrShortWrite
	if got := answer(t.Context(), s, putCall); got != "" {
		t.Errorf("a write that was not synced gets %q", got)
	}
	s.Periodic = true
	if got := answer(t.Context(), s, putCall); got != putReply {
		t.Errorf("a write that need not be synced gets %q", got)
	}
	store.err = nil
}

func TestStoreFaultsSayWhetherToRetry(t *testing.T) {
	faulty := new(storetest.Faulty)
	client := connect(t, newServer(t, storetest.Wrapped(t, func(inner kv.Store) kv.Store { faulty.Store = inner; return faulty })), false, false)
	client.Call(createCall)
	const increment = `atomicIncrement {1:"t" 2:"r" 3:"a:n" 4:1L}`
	client.Call(increment)
	faulty.Next(func(func() error) error { return kv.ErrRetryable })
	retryable := client.Call(increment)
	faulty.Next(func(commit func() error) error { return fmt.Errorf("%w: %v", kv.ErrUnknownOutcome, commit()) })
	unknown := client.Call(increment)
	if sum := client.Call(increment); !strings.HasSuffix(retryable, "2:true}}") || !strings.HasSuffix(unknown, "2:false}}") || sum != "{0:3L}" {
		t.Errorf("got %s, then %s, then %s", retryable, unknown, sum)
	}
	faulty.Next(func(commit func() error) error {
		faulty.Next(func(func() error) error { return kv.ErrRetryable })
		return commit()
	})
	if got := client.Call(`incrementRows {1:[%s %[1]s]}`, increment[len("atomicIncrement "):]); !strings.HasSuffix(got, `after 1 increments" 2:false}}`) {
		t.Errorf("increments that were made in part get %s", got)
	}
}

var rawCalls = map[string]string{
	oldStyle:                      "\x80\x01\x00\x02\x00\x00\x00\x0dgetTableNames",
	"\x00\x00\x00\x17" + oldStyle: "\x80\x01\x00\x02\x00\x00\x00\x0dgetTableNames",

	"\x00\x00\x00\x18" + oldStyle + "x":                           "1 bytes after its call",
	"\x00\x00\x00\x14" + oldStyle:                                 "past its frame",
	"\x7f\xff\xff\xff" + putCall:                                  "is over the limit",
	"GET / HTTP/1.1\r\n\r\n":                                      "size exceeded",
	getRowsAt + "\x0b\x00\x01\x01\x00\x00\x01":                    "a string of 16777217 bytes is over the limit",
	getRowsAt + "\x0b\x00\x01\xff\xff\xff\xff":                    "is over the limit",
	getRowsAt + "\x0f\x00\x02\x0b\x7f\xff\xff\xff":                "size exceeded",
	getRowsAt + "\x0f\x00\x02\x0b\x00\x20\x00\x01":                "elements",
	getRowsAt + "\x0f\x00\x02\x08\x00\x00\x00\x01":                "of the wrong type",
	getRowsAt + strings.Repeat("\x0b\x00\x01\x00\x00\x00\x00", 2): "field 1 is given twice",
	getRowsAt + strings.Repeat("\x0c\x00\x09", 99):                "epth limit",
	"\x82\x21\x01\x07getRows\x18\xff\xff\xff\xff\x07":             "is over the limit",
	"\x82\x21\x01\x07getRows\x29\xf8\xff\xff\xff\xff\x07":         "only 67108846 remaining",
}

func TestLengthsAreRefusedBeforeAllocation(t *testing.T) {
	s := newServer(t, storetest.Open(t))
	for input, want := range rawCalls {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := answer(t.Context(), s, input)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; !strings.Contains(got, want) || allocated > 4<<20 {
			t.Errorf("%.60q gets %q after allocating %d bytes, want %q", input, got, allocated, want)
		}
	}
}

func FuzzConnection(f *testing.F) {
	s := newServer(f, storetest.Open(f))
	connect(f, s, false, false).Call(createCall)
	f.Add(putCall)
	for input := range rawCalls {
		f.Add(input)
	}
	f.Fuzz(func(t *testing.T, input string) {
		if got := answer(t.Context(), s, input); strings.Contains(got, "internal error: see") {
			t.Error("a call panicked")
		}
		if got := answer(t.Context(), s, oldStyle); !strings.Contains(got, "getTableNames") {
			t.Errorf("the next client gets %q", got)
		}
	})
}

func TestPageListsTheMethodsAndFilters(t *testing.T) {
	list := func(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }
	where := func(keep func(*method) bool) string {
		return list(slices.DeleteFunc(slices.Sorted(maps.Keys(methods)), func(name string) bool { return !keep(methods[name]) }))
	}
	want := ""
	for _, access := range []hbase.Access{hbase.Reads, hbase.Writes, hbase.Administers} {
		want += fmt.Sprintf("- **What %s:** %s\n", access, where(func(m *method) bool { return m.access == access && !m.refused }))
	}
	hbasetest.Page(t, want+"- **Refused:** "+where(func(m *method) bool { return m.refused }))
	hbasetest.Page(t, list(filter.Names()))
}
