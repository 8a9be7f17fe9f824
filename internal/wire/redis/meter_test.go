package redis

import (
	"net"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/kv/pebblekv"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/structure"
)

type discarding struct{ net.Conn }

func (discarding) Write(b []byte) (int, error) { return len(b), nil }

func TestMeasuredGetDoesNotAllocate(t *testing.T) {
	store, err := pebblekv.Open(pebblekv.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = store.Close() }()
	engine, err := structure.Open(t.Context(), store, structure.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()
	m := meter.New("redis", meter.NewSlowLog(0, nil))
	c := newConn(t.Context(), NewServer(engine, Config{Meter: m}), discarding{})
	defer c.release()
	c.dispatch([][]byte{[]byte("set"), []byte("a"), []byte("1")})
	c.endBatch()
	c.flush()
	get, replies := [][]byte{[]byte("get"), []byte("a")}, strings.Repeat("$1\r\n1\r\n", 16)
	allocations := testing.AllocsPerRun(100, func() {
		for range 16 {
			c.dispatch(get)
		}
		if string(c.out.Bytes) != replies {
			t.Fatalf("got %q", c.out.Bytes)
		}
		c.flush()
	})
	if counts := m.Counts(); allocations > 0 || counts.Requests != 1+101*16 {
		t.Errorf("a pipeline allocates %v times, and %d requests were counted", allocations, counts.Requests)
	}
}
