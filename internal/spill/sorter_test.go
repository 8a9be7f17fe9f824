package spill

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSortsStably(t *testing.T) {
	for _, c := range []struct {
		records, padding, spillEvery int
		limit                        int64
		spills                       bool
	}{
		{records: 0},
		{records: 5000},
		{records: 5000, limit: 7},
		{records: 5000, padding: 2000, spills: true},
		{records: 5000, padding: 2000, limit: 1500, spills: true},
		{records: 20, padding: chunkBytes + 1, spills: true},
		{records: 5000, spillEvery: 10, spills: true},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			pool := NewPool(t.TempDir(), 1<<20)
			s := pool.NewSorter(c.limit, true)
			random := rand.New(rand.NewPCG(1, 2))
			var want [][2][]byte
			for i := range c.records {
				key := bytes.Repeat([]byte{byte(random.IntN(20))}, random.IntN(12))
				value := binary.AppendUvarint(make([]byte, c.padding), uint64(i))
				want = append(want, [2][]byte{key, value})
				err := s.Add(key, value)
				if c.spillEvery > 0 && i%c.spillEvery == 0 {
					err = errors.Join(err, s.spill())
				}
				if err != nil || pool.Used() > floorBytes+2*chunkBytes {
					t.Fatalf("error %v with %d bytes held", err, pool.Used())
				}
			}
			slices.SortStableFunc(want, func(a, b [2][]byte) int { return bytes.Compare(a[0], b[0]) })
			if c.limit > 0 {
				want = want[:c.limit]
			}
			for i, record := range want {
				key, value, ok, err := s.Next()
				if !ok || err != nil || !bytes.Equal(key, record[0]) || !bytes.Equal(value, record[1]) {
					t.Fatalf("record %d: key %x, ok %v, error %v; want key %x", i, key, ok, err, record[0])
				}
			}
			if _, _, ok, err := s.Next(); ok || err != nil {
				t.Errorf("past the end: ok %v, error %v", ok, err)
			}
			if s.Close(); pool.Used() != 0 || s.Spills() > 0 != c.spills {
				t.Errorf("%d bytes still held, %d spills", pool.Used(), s.Spills())
			}
		})
	}
}

func TestRefusesToSpillUnlessAllowed(t *testing.T) {
	s := NewPool(t.TempDir(), 1<<20).NewSorter(0, false)
	defer s.Close()
	value := make([]byte, 8<<20)
	for added := len(value); ; added += len(value) {
		err := s.Add(nil, value)
		if errors.Is(err, ErrMemory) != (added > MaxMemoryBytes) {
			t.Fatalf("after %d bytes: %v", added, err)
		}
		if err != nil {
			return
		}
	}
}
