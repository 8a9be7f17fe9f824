package pebblekv

import (
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steledb/stele/internal/kv"
)

func TestAQuietStoreGivesBackTheRoomOfDeletedKeys(t *testing.T) {
	for name, size := range map[string]int{"in tables": 200, "in files of their own": 4 * separateValueBytes} {
		t.Run(name, func(t *testing.T) {
			const keys = 4000
			s, random := open(t, Options{}), rand.NewChaCha8([32]byte{})
			change := func(from, to int, edit func(*kv.Batch, kv.Key)) uint64 {
				var batch kv.Batch
				for i := from; i < to; i++ {
					edit(&batch, testKey(i))
				}
				must(s.Commit(t.Context(), &batch))
				if from == 0 && to == keys {
					check(s.db.Flush())
				}
				for range 2 { // the first call may find that the store was busy
					check(s.compactIfQuiet(t.Context()))
				}
				m := s.db.Metrics()
				return uint64(m.Total().TablesSize) + m.BlobFiles.ReferencedValueSize
			}
			full := change(0, keys, func(batch *kv.Batch, key kv.Key) {
				value := make([]byte, size)
				must(random.Read(value))
				batch.Set(key, value)
			})
			remove := (*kv.Batch).Delete
			if left := change(0, keys/8, remove); left != full {
				t.Errorf("a few deletes took the store from %d bytes to %d", full, left)
			}
			if left := change(keys/8, keys*3/10, remove); left > full*3/4 {
				t.Errorf("with 30%% deleted, %d of %d bytes are left", left, full)
			}
			if left := change(keys*3/10, keys, remove); left > full/50 {
				t.Errorf("with all deleted, %d of %d bytes are left", left, full)
			}
		})
	}
}

func TestAQuietStoreFlushesWhatABurstLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, Options{})
		isUnflushed := func(at int, value string) bool {
			put(t, s, at, value)
			time.Sleep(2 * quietTime)
			return s.db.Metrics().WAL.Size >= uint64(len(value))
		}
		worthIt := int(memtableBytes(DefaultCacheBytes) / quietShare)
		if !isUnflushed(0, strings.Repeat("a", worthIt/64)) {
			t.Error("a small write was flushed")
		}
		for i := range 64 {
			put(t, s, i, strings.Repeat("b", worthIt/64))
		}
		if isUnflushed(0, strings.Repeat("c", worthIt/64)) {
			t.Error("a burst was not flushed")
		}
	})
}
