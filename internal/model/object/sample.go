package object

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/usage"
)

const (
	// ManySiblings is the number from which each write of an object has it measured.
	ManySiblings = 10
	// MaxWatched bounds [Engine.Watched].
	MaxWatched = 512
)

// UsageID is what a bucket's requests are recorded under, by key.
func (b Bucket) UsageID() usage.ID { return usage.NamedID("object", b.Type, b.Name) }

// SampleRead counts a client's read. On a ring, reads count where they arrive and writes on each replica.
func (e *Engine) SampleRead(id ID) {
	t := e.options.Usage.Find(id.UsageID()) // a read of a bucket that does not exist must take no room
	if w := t.SampleRead(1); w > 0 {
		t.Read(w, []byte(id.Key))
	}
}

func (e *Engine) sampleWrite(id ID, bytes, siblings int) {
	if id.Type == ReservedType {
		return
	}
	if siblings >= ManySiblings {
		bytes = max(bytes, usage.CostlyBytes)
	}
	t := e.options.Usage.Target(id.UsageID())
	if w := t.SampleWrite(bytes); w > 0 {
		e.watched.add(id.Bucket)
		t.Write(w, []byte(id.Key), bytes)
	}
}

// touched has the buckets of a transaction measured again once it commits.
type touched map[usage.ID]*usage.Target

func (touched) Mark() (undo func())           { return func() {} }
func (touched) Prepare(context.Context) error { return nil }

func (targets touched) Finish(kv.Time, error) {
	for _, t := range targets {
		t.Touch()
	}
}

// watchList remembers buckets, which no catalog lists. When it is full, a newcomer displaces any other.
type watchList struct {
	listed  atomic.Bool // it has been given those that the store had
	mu      sync.Mutex
	buckets map[Bucket]struct{}
}

func (l *watchList) add(b Bucket) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, known := l.buckets[b]; known {
		return
	}
	if l.buckets == nil {
		l.buckets = map[Bucket]struct{}{}
	}
	for other := range l.buckets {
		if len(l.buckets) < MaxWatched {
			break
		}
		delete(l.buckets, other)
	}
	l.buckets[Bucket{strings.Clone(b.Type), strings.Clone(b.Name)}] = struct{}{}
}

// Watched returns the buckets that held an object at its first call, and those written to since.
func (e *Engine) Watched(ctx context.Context) ([]Bucket, error) {
	if !e.watched.listed.Load() {
		if err := e.watchStored(ctx); err != nil {
			return nil, err
		}
		e.watched.listed.Store(true)
	}
	e.watched.mu.Lock()
	defer e.watched.mu.Unlock()
	return slices.Collect(maps.Keys(e.watched.buckets)), nil
}

func (e *Engine) watchStored(ctx context.Context) error {
	types, room := []string{DefaultType}, MaxWatched
	for _, d := range e.Definitions() {
		if d.Bucket.Name == "" && d.Active && d.Bucket.Type != DefaultType {
			types = append(types, d.Bucket.Type)
		}
	}
	for _, bucketType := range types {
		names, err := e.Buckets(ctx, bucketType, "", room)
		if err != nil {
			return err
		}
		for _, name := range names {
			e.watched.add(Bucket{bucketType, name})
			e.options.Usage.Target(Bucket{bucketType, name}.UsageID()) // so that its reads are counted
		}
		room -= len(names)
	}
	return nil
}

// ValueBytes returns the size of the siblings, or of the data type.
func (s State) ValueBytes() (size int) {
	for _, f := range s.facts {
		size += len(f.path) + len(f.value)
	}
	return size
}
