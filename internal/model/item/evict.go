package item

import (
	"bytes"
	"context"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/upkeep"
)

const (
	// minShareBytes makes a segment so much larger than an item that all fill about evenly.
	minShareBytes = 64 * MaxValueBytes
	// A segment that is over its share is trimmed by this part of it more.
	slackPart = 8
	// trimRetry is the pause after a trim has failed.
	trimRetry = time.Second

	// A read is stored once the stored use is half as old as the oldest item, within these bounds.
	minRefreshAge = minute
	maxRefreshAge = 60 * minute
	// maxQueuedUses bounds the reads that wait to be stored. More are dropped.
	maxQueuedUses = 1024
)

// evictor keeps the items near the cap. It splits the tokens into equal segments, each with an equal
// share of the cap, and goes round them as fast as this node writes. So it needs no count of the
// whole, costs nothing while nothing is written, and remembers no keys.
type evictor struct {
	*Engine
	segments, hand uint64
	share          int64
	// room is how much this node may write before the next segment is looked at.
	room       atomic.Int64
	due        upkeep.Signal
	trimming   atomic.Pointer[trimming] // nil between trims
	refreshAge atomic.Int64
	uses       chan []byte
}

// trimming is a trim under way.
type trimming struct {
	// writersStop is the room at which writers wait for done.
	writersStop int64
	done        chan struct{}
}

func newEvictor(e *Engine) *evictor {
	segments := max(1, e.options.LimitBytes/minShareBytes)
	v := &evictor{
		Engine: e, segments: uint64(segments), hand: rand.Uint64N(uint64(segments)), share: e.options.LimitBytes / segments,
		due: upkeep.NewSignal(), uses: make(chan []byte, maxQueuedUses),
	}
	v.refreshAge.Store(int64(minRefreshAge))
	return v
}

func (v *evictor) noteWritten(size int64) {
	if v != nil && v.room.Add(-size) <= 0 {
		v.due.Raise()
	}
}

// awaitRoom holds up a writer that is outrunning eviction, until the trim under way ends.
func (v *evictor) awaitRoom(ctx context.Context) error {
	if v == nil {
		return nil
	}
	if t := v.trimming.Load(); t != nil && v.room.Load() < t.writersStop {
		select {
		case <-t.done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// noteUse has a read stored if the item might otherwise look unused: to another node, after a
// restart, or once [recentReads] has lost it.
func (v *evictor) noteUse(key []byte, storedAge Instant) {
	if v != nil && int64(storedAge) >= v.refreshAge.Load() && len(v.uses) < cap(v.uses) {
		select {
		case v.uses <- bytes.Clone(key):
		default:
		}
	}
}

func (v *evictor) storeUses(ctx context.Context) {
	job := upkeep.NewJob(v.options.Logger.Warn, "cannot store the use of memcached items")
	for {
		select {
		case key := <-v.uses:
			_ = job.Run(ctx, func(ctx context.Context) error { return v.refresh(ctx, key) }) // a later read queues it again
		case <-ctx.Done():
			return
		}
	}
}

// refresh stores the use of a key, and of some that are queued.
func (v *evictor) refresh(ctx context.Context, key []byte) error {
	ops := []Op{{Kind: refresh, Key: key}}
	for len(ops) < MaxRun && len(v.uses) > 0 {
		ops = append(ops, Op{Kind: refresh, Key: <-v.uses})
	}
	_, err := v.Apply(ctx, ops)
	return err
}

func (v *evictor) trimWhenDue(ctx context.Context) {
	job := upkeep.NewJob(v.options.Logger.Warn, "cannot evict memcached items")
	for ended := ctx.Err(); ended == nil; {
		if job.Run(ctx, v.catchUp) == nil {
			ended = v.due.Await(ctx)
		} else {
			ended = upkeep.Sleep(ctx, trimRetry)
		}
	}
}

// catchUp trims segments until this node has room to write.
func (v *evictor) catchUp(ctx context.Context) error {
	for v.room.Load() <= 0 {
		// One round sees all that was written before it, however much that is.
		if owed, round := -v.room.Load(), v.share*int64(v.segments-1)/(2*slackPart); owed > round {
			v.room.Add(owed - round)
		}
		room, err := v.trimAlone(ctx)
		if err != nil {
			return err
		}
		peers, _ := v.node.Peers()
		v.room.Add(room / int64(1+len(peers)))
		v.hand = (v.hand + 1) % v.segments
	}
	return nil
}

func (v *evictor) trimAlone(ctx context.Context) (room int64, err error) {
	t := &trimming{writersStop: v.room.Load() - 2*v.share/slackPart, done: make(chan struct{})}
	v.trimming.Store(t)
	defer close(t.done)
	defer v.trimming.Store(nil)
	held, unlock, err := v.node.Lock(ctx, "evict items")
	if err != nil {
		return 0, err
	}
	defer unlock()
	return v.trim(held)
}

// ageClass numbers ages in order, with 32 classes to each doubling.
func ageClass(age Instant) uint32 {
	const droppedBits = 23 - 5
	return (math.Float32bits(float32(max(age, 0)+1)) - math.Float32bits(1)) >> droppedBits
}

const ageClasses = 64 * 32

// trim measures the segment at the hand, evicts its oldest items if it is over its share, and returns
// how much may be written before the next. That is nothing if it was far over, as the next will be too.
func (v *evictor) trim(ctx context.Context) (room int64, err error) {
	now := v.now()
	g, err := v.current(ctx, now)
	if err != nil {
		return 0, err
	}
	span := partOf(g.Space, v.hand, v.segments)
	var sizes [ageClasses]int64
	var total, live int64
	oldest := now
	err = v.walk(ctx, span, func(pair kv.Pair, it *Item) {
		size := it.Size(pair.Key.Bytes)
		if total += size; !it.expired(now) {
			sizes[ageClass(now-it.UsedAt)] += size
			live, oldest = live+size, min(oldest, it.UsedAt)
		}
	}, nil)
	v.refreshAge.Store(int64(min(max((now-oldest)/2, minRefreshAge), maxRefreshAge)))
	slack := v.share / slackPart
	if err != nil || total <= v.share {
		return max(v.share-total, slack/2, 1<<10), err
	}
	// All that is older than the cutoff goes, and enough of its own class to make up the rest.
	excess, cutoff := live-(v.share-slack), uint32(ageClasses-1)
	for ; cutoff > 0 && sizes[cutoff] < excess; cutoff-- {
		excess -= sizes[cutoff]
	}
	err = v.purge(ctx, span, now, func(key []byte, it *Item) bool {
		class := ageClass(now - it.UsedAt)
		if class == cutoff && excess > 0 {
			excess -= it.Size(key)
			return true
		}
		return class > cutoff
	})
	if total > v.share+slack {
		return 0, err
	}
	return slack, err
}
