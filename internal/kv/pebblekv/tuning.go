package pebblekv

import (
	"bytes"
	"cmp"
	"runtime"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"

	"github.com/steledb/stele/internal/kv"
)

// QueryBytes returns the part of a memory budget that the store leaves for sorts and groups.
func QueryBytes(budget int64) int64 { return budget / 4 }

func hotBytes(budget int64) int64    { return budget/4 - rosterBytes(budget) }
func rosterBytes(budget int64) int64 { return budget / 32 }

// PebbleBytes returns the part of a memory budget that holds Pebble's blocks and memtables.
// In a build with cgo it lies outside Go's heap.
func PebbleBytes(budget int64) int64 { return budget / 2 }

const (
	minMemtableBytes = 1 << 20
	maxMemtableBytes = 32 << 20
	maxMemtables     = 4
	bloomBitsPerKey  = 10
	// Values of this size lie in files of their own, which compactions need not rewrite.
	separateValueBytes = 512
)

func memtableBytes(budget int64) int64 {
	return min(max(budget/16, minMemtableBytes), maxMemtableBytes)
}

func (s *Store) pebbleOptions() *pebble.Options {
	o := s.options
	memtable := memtableBytes(o.CacheBytes)
	options := &pebble.Options{
		Lock:               s.lock,
		EventListener:      &pebble.EventListener{FlushEnd: s.unflushed.noteFlush, DataCorruption: s.noteDamage},
		Logger:             &pebbleLogger{log: o.Logger, now: o.Now, halt: s.halt},
		MaxOpenFiles:       o.MaxOpenFiles,
		FormatMajorVersion: pebble.FormatValueSeparation,
		// Pebble charges its memtables to the block cache.
		CacheSize:                   PebbleBytes(o.CacheBytes),
		MemTableSize:                uint64(memtable),
		MemTableStopWritesThreshold: maxMemtables,
		L0CompactionThreshold:       4,
		L0StopWritesThreshold:       24,
		LBaseMaxBytes:               8 * memtable,
		CompactionConcurrencyRange:  func() (int, int) { return 1, max(1, runtime.GOMAXPROCS(0)/2) },
	}
	options.TargetFileSizes[0] = 8 << 20
	options.Levels[0] = pebble.LevelOptions{
		BlockSize:      16 << 10,
		IndexBlockSize: 256 << 10,
		FilterPolicy:   bloom.FilterPolicy(bloomBitsPerKey),
	}
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	options.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
		garbage := 0.2
		if s.keepsBlobs.Load() {
			garbage = 1
		}
		return pebble.ValueSeparationPolicy{
			Enabled:               true,
			MinimumSize:           separateValueBytes,
			MaxBlobReferenceDepth: 10,
			RewriteMinimumAge:     cmp.Or(o.blobAge, tidyPeriod), // so that the files of a quiet store are old enough
			TargetGarbageRatio:    garbage,
		}
	}
	options.Experimental.SpanPolicyFunc = splitFixedSpaces
	return options
}

var firstDataKey = appendKey(nil, kv.Key{Space: kv.FirstDataSpace})

// splitFixedSpaces keeps the fixed spaces in tables of their own. Nearly every flush has a key of
// theirs, and a table that reached from there to the data would overlap all the spaces between,
// which its compaction would then rewrite.
func splitFixedSpaces(start []byte) (policy pebble.SpanPolicy, end []byte, err error) {
	if bytes.Compare(start, firstDataKey) < 0 {
		end = firstDataKey
	}
	return policy, end, nil
}
