package pebblekv

import (
	"math/rand/v2"
	"testing"

	"github.com/steledb/stele/internal/kv"
)

const benchKeys = 100_000

var benchText = func() []byte {
	text := make([]byte, 1<<20)
	for i := range text {
		text[i] = byte(' ' + rand.IntN(95))
	}
	return text
}()

func benchValue() []byte { return benchText[rand.IntN(len(benchText)-1200):][:1150] }

func insertHundred(b *testing.B, s *Store, number func() int) {
	var batch kv.Batch
	for range 100 {
		key := testKey(number())
		batch.Set(key, benchValue())
		batch.Require(key, kv.Absent)
	}
	must(s.Commit(b.Context(), &batch))
}

// counting returns a sequence that visits every number below limit, stride apart.
func counting(stride, limit int) func() int {
	n := 0
	return func() int {
		n = (n + stride) % limit
		return n
	}
}

func BenchmarkInsertHundred(b *testing.B) {
	for name, stride := range map[string]int{"ascending": 1, "random": 618_033_989} {
		b.Run(name, func(b *testing.B) {
			s, next := open(b, Options{Dir: b.TempDir(), CacheBytes: 1 << 30}), counting(stride, 1e9)
			for b.Loop() {
				insertHundred(b, s, next)
			}
		})
	}
}

func BenchmarkZipfian(b *testing.B) {
	ctx, next := b.Context(), counting(61_803, benchKeys)
	s := open(b, Options{Dir: b.TempDir(), CacheBytes: 1 << 30})
	for range benchKeys / 100 {
		insertHundred(b, s, next)
	}
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.01, 1, benchKeys-1)
	popular := func() kv.Key { return testKey(int(zipf.Uint64()) * 7919 % benchKeys) }
	b.Run("get", func(b *testing.B) {
		for b.Loop() {
			must(s.Get(ctx, popular()))
		}
	})
	b.Run("update", func(b *testing.B) {
		var locks kv.Locks
		for b.Loop() {
			key := popular()
			must(kv.Update(ctx, s, &locks, key, func(_ kv.Item, batch *kv.Batch) error {
				batch.Set(key, benchValue())
				return nil
			}))
		}
	})
	b.Run("scan", func(b *testing.B) {
		var reply []byte
		for b.Loop() {
			reply = reply[:0]
			for pair, err := range s.Scan(ctx, kv.Range(100, 0, popular().Bytes, nil)) {
				check(err)
				if reply = append(reply, pair.Value...); len(reply) >= 50*len(pair.Value) {
					break
				}
			}
		}
	})
}
