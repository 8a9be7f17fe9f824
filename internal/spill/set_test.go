package spill

import (
	"strconv"
	"testing"
)

func TestSetGoesOnOnDisk(t *testing.T) {
	const keys = floorBytes/setEntryBytes + firstTableSlots/2 + 10_000
	pool := NewPool(t.TempDir(), 0)
	set := pool.NewSet()
	add := func(i int, want bool) {
		if added, err := set.Add([]byte(strconv.Itoa(i))); added != want || err != nil {
			t.Fatalf("key %d: %v, %v", i, added, err)
		}
	}
	for i := range keys {
		add(i, true)
	}
	for i := 0; i < keys; i += 7 {
		add(i, false)
	}
	if len(set.tables) != 2 || pool.Used() > 2*floorBytes {
		t.Errorf("%d tables, and %d bytes of memory", len(set.tables), pool.Used())
	}
	if set.Close(); pool.Used() != 0 {
		t.Errorf("%d bytes were not given back", pool.Used())
	}
}
