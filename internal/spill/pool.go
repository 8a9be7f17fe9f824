// Package spill sorts more records than fit in memory, and remembers more keys.
//   - All the sorters of a [Pool] share its bytes. One that is refused more writes what it
//     holds to disk as a sorted run, and merges its runs at the end.
//   - Temporary files are unlinked as soon as they are made, so a crash leaves none behind.
//   - A Pool is safe for concurrent use. A [Sorter] is not.
package spill

import (
	"errors"
	"sync/atomic"
)

const (
	// MaxMemoryBytes is the most that a job may hold when it may not use the disk.
	MaxMemoryBytes = 100 << 20
	// floorBytes is granted to a job however busy the pool is, so that its runs are never tiny.
	floorBytes = 2 << 20
)

// ErrMemory reports that a job passed [MaxMemoryBytes] and may not use the disk.
var ErrMemory = errors.New("memory limit exceeded, and disk use is not allowed")

// Pool is the memory that all running sorts and groups share.
type Pool struct {
	dir   string
	bytes int64
	used  atomic.Int64
	room  func() error
}

// NewPool returns a pool of the given size that spills to dir, or to the system's
// temporary folder if dir is empty.
func NewPool(dir string, bytes int64) *Pool { return &Pool{dir: dir, bytes: bytes} }

// Used returns how many bytes are granted now.
func (p *Pool) Used() int64 { return p.used.Load() }

// Grant is one job's share of a pool.
type Grant struct {
	pool      *Pool
	allowDisk bool
	held      int64
}

// NewGrant starts an empty share. A job that may not use the disk cannot give way, so it is
// bounded by [MaxMemoryBytes] and not by the pool.
func (p *Pool) NewGrant(allowDisk bool) Grant { return Grant{pool: p, allowDisk: allowDisk} }

// Grow asks for n more bytes, and reports whether they were granted.
func (g *Grant) Grow(n int64) bool {
	fits := g.pool.used.Add(n) <= g.pool.bytes || g.held < floorBytes
	if !g.allowDisk {
		fits = g.held+n <= MaxMemoryBytes
	}
	if !fits {
		g.pool.used.Add(-n)
		return false
	}
	g.held += n
	return true
}

// Set records that the job holds n bytes, whether or not the pool has them.
func (g *Grant) Set(n int64) {
	g.pool.used.Add(n - g.held)
	g.held = n
}

// Held returns the size of the share.
func (g *Grant) Held() int64 { return g.held }
