package redis

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/redistest"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

// serve runs a server on a store until the test ends, and returns its address.
func serve(t testing.TB, store kv.Store) string { return serveWith(t, store, Config{}) }

func serveWith(t testing.TB, store kv.Store, config Config) string {
	t.Helper()
	engine, err := structure.Open(t.Context(), store, structure.Options{})
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := NewServer(engine, config)
	ctx, stop := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serving.Go(func() {
				server.ServeConn(ctx, conn)
				_ = conn.Close()
			})
		}
	})
	t.Cleanup(func() {
		stop()
		_ = listener.Close()
		serving.Wait()
		server.Close()
		for _, name := range engine.Objects() {
			if err := engine.CheckObject(context.Background(), name); err != nil && cluster.Of(store) == nil {
				t.Errorf("database %s: %v", name.Database, err)
			}
		}
		engine.Close()
	})
	return listener.Addr().String()
}

// connect returns a client of a server of its own.
func connect(t testing.TB) *redistest.Client { return redistest.Dial(t, serve(t, storetest.Open(t))) }

// The tests of compat play the same files on Redis.
func TestTranscripts(t *testing.T) { redistest.Play(t, serve(t, storetest.Open(t)), "testdata/*.txt") }

func asJSON(v resp.Value) any {
	switch v.Kind {
	case resp.Integer:
		return v.Int
	case resp.Null:
		return nil
	case resp.Error:
		return map[string]string{"error": strings.Fields(string(v.Text))[0]}
	case resp.Array:
		items := []any{}
		for _, item := range v.Items {
			items = append(items, asJSON(item))
		}
		return items
	}
	return string(v.Text)
}

func TestReportedFaults(t *testing.T) {
	text, err := os.ReadFile("testdata/reported.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	c := connect(t)
	for line := range strings.Lines(string(text)) {
		var report struct {
			Name  string
			Steps []struct {
				Run  []string
				Want json.RawMessage
			}
		}
		if err := json.Unmarshal([]byte(line), &report); err != nil {
			t.Fatal(err)
		}
		c.Want("FLUSHALL", "+OK")
		for _, step := range report.Steps {
			got, _ := json.Marshal(asJSON(c.Do(step.Run...)))
			if want, _ := json.Marshal(step.Want); string(got) != string(want) {
				t.Error(report.Name, step.Run, fmt.Sprintf("got %s, want %s", got, want))
			}
		}
	}
}
