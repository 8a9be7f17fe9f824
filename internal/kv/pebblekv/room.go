package pebblekv

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/upkeep"
)

const (
	// The default reserve is this share of the disk, within bounds that [Store.reserveOf] gives.
	reserveShare    = 20
	maxReserveBytes = 1 << 30
	// diskBytesPerByte allows a commit's bytes to lie in the log, a table and a compaction's output at once.
	diskBytesPerByte = 3
)

// room keeps commits from filling the disk. Pebble cannot go on once its log fails to grow, and it needs
// space even to give some back.
type room struct {
	// credit is what commits may write before the disk is measured again. Each periodic sync
	// takes it away, since other programs fill disks too.
	credit atomic.Int64
	short  atomic.Bool
	// fell is raised once short has become true.
	fell      upkeep.Signal
	measuring sync.Mutex
}

// reserveOf leaves room at least to flush every memtable, unless that is most of the disk.
func (s *Store) reserveOf(diskBytes int64) int64 {
	if s.options.ReserveBytes > 0 {
		return s.options.ReserveBytes
	}
	least := 2 * maxMemtables * memtableBytes(s.options.CacheBytes)
	return min(max(diskBytes/reserveShare, least), maxReserveBytes, diskBytes/2)
}

// admit returns [kv.ErrNoSpace] if a batch of that size would take from the reserve.
func (s *Store) admit(batch *kv.Batch, size int) error {
	needed := diskBytesPerByte * int64(size)
	if s.room.credit.Add(-needed) >= 0 || !batch.NeedsRoom() {
		return nil
	}
	return s.measureRoom(needed)
}

func (s *Store) measureRoom(needed int64) error {
	r := &s.room
	r.measuring.Lock()
	defer r.measuring.Unlock()
	usage, err := s.options.FS.GetDiskUsage(s.options.Dir)
	if err != nil { // a store in memory has no disk to measure
		r.credit.Store(maxReserveBytes)
		return nil
	}
	free, reserve := int64(usage.AvailBytes), s.reserveOf(int64(usage.TotalBytes))
	spare := free - reserve
	wasShort := r.short.Load()
	if wasShort {
		spare -= reserve / 16 // so that a disk at the line does not go back and forth
	}
	if r.short.Store(spare <= 0); spare <= 0 && !wasShort {
		s.options.Logger.Error("refusing writes: the disk is nearly full", "free", free, "reserve", reserve)
		r.fell.Raise()
	} else if spare > 0 && wasShort {
		s.options.Logger.Info("taking writes again", "free", free, "reserve", reserve)
	}
	if spare <= 0 || spare < needed-diskBytesPerByte*smallCommitBytes {
		r.credit.Store(0)
		return fmt.Errorf("%w (%d MiB free, %d MiB reserved)", kv.ErrNoSpace, free>>20, reserve>>20)
	}
	r.credit.Store(spare - needed)
	return nil
}

// smallCommitBytes may reach into the reserve, so that all small commits are refused from the same moment.
const smallCommitBytes = 64 << 10

// ScratchRoom returns [kv.ErrNoSpace] unless the [ScratchFolder] may grow. Reads that spill may take half of
// the reserve.
func (s *Store) ScratchRoom() error {
	usage, err := s.options.FS.GetDiskUsage(s.options.Dir)
	if err == nil && int64(usage.AvailBytes) <= s.reserveOf(int64(usage.TotalBytes))/2 {
		return kv.ErrNoSpace
	}
	return nil
}
