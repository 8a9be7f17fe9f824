package rows

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/postings"
	"github.com/steledb/stele/internal/upkeep"
)

const (
	// A pass over a search index waits for as many marks as could be worth packing, and for one to each
	// leftPerMark that the last pass left, since it reads those again.
	minMarksPerPass, leftPerMark = 2 * postings.FewMarks, 4
	// packPause lets a stream of writes gather.
	packPause = 250 * time.Millisecond
)

// marks counts what was written to the search index in a space.
type marks struct {
	table *schema.Table
	space kv.Space
	count int
}

func addMarks(list []marks, more marks) []marks {
	for i := range list {
		if list[i].space == more.space {
			list[i].table, list[i].count = more.table, list[i].count+more.count
			return list
		}
	}
	return append(list, more)
}

// packing knows which search indexes this node has written enough to, to look for zones to pack.
type packing struct {
	mu      sync.Mutex
	written []marks
	left    map[kv.Space]int
	wake    upkeep.Signal
	passing sync.Mutex
}

func (p *packing) note(written []marks) {
	if len(written) == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range written {
		p.written = addMarks(p.written, m)
	}
	if slices.ContainsFunc(p.written, p.isDue) {
		p.wake.Raise()
	}
}

func (p *packing) isDue(m marks) bool {
	return m.count >= max(minMarksPerPass, p.left[m.space]/leftPerMark)
}

// SchedulePacking has a table's search indexes looked at, for marks that this node has not counted.
func (s *Store) SchedulePacking(table *schema.Table) {
	for _, index := range table.Indexes {
		if index.Searches() {
			s.packing.note([]marks{{table, index.Space, math.MaxInt32}})
		}
	}
}

// packWhenDue runs until ctx ends. It rests for as long as it has worked, within limits, to leave room for the writers.
func (s *Store) packWhenDue(ctx context.Context) {
	job := upkeep.NewJob(s.log.Error, "packing a search index failed")
	for rest := packPause; s.packing.wake.Await(ctx) == nil && upkeep.Sleep(ctx, rest) == nil; {
		start := time.Now()
		_ = job.Run(ctx, func(ctx context.Context) error { // which logs it
			if err := s.packDue(ctx); !errors.Is(err, kv.ErrReadOnly) {
				return err
			}
			return nil
		})
		rest = max(packPause, min(time.Since(start), sweepPeriod))
	}
}

func (s *Store) packDue(ctx context.Context) (failure error) {
	p := &s.packing
	p.passing.Lock()
	defer p.passing.Unlock()
	var due []marks
	p.mu.Lock()
	p.written = slices.DeleteFunc(p.written, func(m marks) bool {
		if p.isDue(m) {
			due = append(due, m)
		}
		return p.isDue(m)
	})
	p.mu.Unlock()
	for _, m := range due {
		left, err := s.pack(ctx, m.table, m.space, schema.Readable)
		failure = errors.Join(failure, err)
		p.mu.Lock()
		if delete(p.left, m.space); left > minMarksPerPass*leftPerMark {
			p.left[m.space] = left
		}
		p.mu.Unlock()
	}
	return failure
}

// errGone ends work on an index that has been dropped, or is not in the state that the work is for.
var errGone = errors.New("the index is gone")

// pack passes once over the search index in a space, if that has reached a state, and returns how many marks
// it has left. The first pass is the backfill. Each step takes a new lease, so that schema changes need not wait.
func (s *Store) pack(ctx context.Context, table *schema.Table, space kv.Space, state schema.State) (left int, err error) {
	leased := func(step func(*schema.Table, *schema.Index) error) error {
		found, err := s.inSteps(appendName(nil, table), table.Rows, func(table *schema.Table) (bool, error) {
			if indexes := only(table, space).Indexes; len(indexes) > 0 && indexes[0].State >= state {
				return true, step(table, indexes[0])
			}
			return true, errGone
		})
		if !found {
			return errGone
		}
		return err
	}
	var a analyzer
	packer := &postings.Packer{Store: s.kv}
	packer.Records = func(ctx context.Context, start, end []byte, yield func([]byte, []uint64) bool) error {
		return leased(func(table *schema.Table, index *schema.Index) error {
			return a.records(s.kv, table, index, packer.Token)(ctx, start, end, yield)
		})
	}
	packer.Commit = func(ctx context.Context, batch *kv.Batch) error {
		return leased(func(*schema.Table, *schema.Index) error {
			_, err := s.kv.Commit(ctx, batch)
			s.committed(nil, nil, 0, err)
			return err
		})
	}
	for _, bucket := range allBuckets(0, math.MaxUint64) {
		packer.Index = postings.Index{Space: space, Token: bucket}
		n, err := packer.Pack(ctx)
		if errors.Is(err, errGone) {
			return 0, nil
		} else if err != nil {
			return 0, err
		}
		left += n
	}
	return left, nil
}
