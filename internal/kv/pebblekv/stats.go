package pebblekv

import (
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Stats is the state of a store, and what it has done since it was opened.
type Stats struct {
	// UsedBytes is the size of its files, and CompactionDebtBytes what compactions have still to rewrite.
	UsedBytes, CompactionDebtBytes int64
	// HasDisk is false for a store in memory, which has no FreeBytes. Writes are refused at ReserveBytes.
	HasDisk                 bool
	FreeBytes, ReserveBytes int64
	// ReadBytes and WrittenBytes count what it has asked of the system, whose own cache may have served them.
	ReadBytes, WrittenBytes, Syncs int64
	// Level0Sublevels slows reads as it grows, and in the end stops writes.
	Level0Sublevels int64

	BudgetBytes int64
	// Blocks is Pebble's cache, and Hot the values in front of it.
	Blocks, Hot CacheStats
}

// CacheStats describes a cache.
type CacheStats struct{ Bytes, Hits, Misses int64 }

// Stats may be called at any time before Close.
func (s *Store) Stats() Stats {
	m := s.db.Metrics()
	stats := Stats{
		UsedBytes: int64(m.DiskSpaceUsage()), CompactionDebtBytes: int64(m.Compact.EstimatedDebt),
		ReadBytes: s.traffic.read.Load(), WrittenBytes: s.traffic.written.Load(), Syncs: s.traffic.syncs.Load(),
		Level0Sublevels: int64(m.Levels[0].Sublevels), BudgetBytes: s.options.CacheBytes,
		Blocks: CacheStats{m.BlockCache.Size, m.BlockCache.Hits, m.BlockCache.Misses}, Hot: s.hot.stats(),
	}
	if usage, err := s.options.FS.GetDiskUsage(s.options.Dir); err == nil {
		stats.HasDisk, stats.FreeBytes, stats.ReserveBytes = true, int64(usage.AvailBytes), s.reserveOf(int64(usage.TotalBytes))
	}
	return stats
}

func (h *hotValues) stats() (total CacheStats) {
	for i := range h.shards {
		s := &h.shards[i]
		s.mu.Lock()
		total = CacheStats{total.Bytes + s.used, total.Hits + s.hits, total.Misses + s.misses}
		s.mu.Unlock()
	}
	return total
}

// traffic counts the bytes of the store's files, and the syncs of its log.
type traffic struct{ read, written, syncs atomic.Int64 }

// countedFS counts reads of tables and blob files, of which Pebble keeps no total.
type countedFS struct {
	vfs.FS
	traffic *traffic
}

func (d countedFS) Unwrap() vfs.FS { return d.FS }

func (d countedFS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := d.FS.Open(name, options...)
	if err != nil {
		return nil, err
	}
	return countedFile{file, d.traffic}, nil
}

type countedFile struct {
	vfs.File
	traffic *traffic
}

func (f countedFile) ReadAt(b []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(b, offset)
	f.traffic.read.Add(int64(n))
	return n, err
}
