package document

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/feed"
	"github.com/steledb/stele/internal/model/document/index"
)

// Build is an index build that is under way.
type Build struct {
	Namespace Namespace
	Specs     []bson.Doc
	// Total is an estimate of the documents to do.
	Total int64
	Done  atomic.Int64
	// Context is that of the operation that runs it.
	Context context.Context
}

type buildTable struct {
	mu      sync.Mutex
	running map[*Build]struct{}
}

// Builds returns the index builds that are under way in this process.
func (e *Engine) Builds() []*Build {
	e.builds.mu.Lock()
	defer e.builds.mu.Unlock()
	return slices.Collect(maps.Keys(e.builds.running))
}

func (t *buildTable) add(b *Build) (remove func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running == nil {
		t.running = map[*Build]struct{}{}
	}
	t.running[b] = struct{}{}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.running, b)
	}
}

func (c *collection) isBuilding() bool { return len(c.unfinished()) > 0 }

func (c *collection) unfinished() []indexDef {
	return slices.DeleteFunc(slices.Clone(c.indexes), func(ix indexDef) bool { return ix.state == readable })
}

// builder takes a collection's unfinished indexes to readable.
type builder struct {
	op       *Op
	c        *collection
	indexes  []indexDef
	progress Build

	// rest is the documents still to do.
	rest    kv.Span
	last    []byte
	entries index.Entries
	w       writer
	claimed []claimedEntry // one for each of w's claims

	sinceCheckpoint int
}

// claimedEntry is an entry of a unique index, and the place in the batch of its condition.
type claimedEntry struct {
	condition int
	value     []byte
}

// leavesBuild reports whether a build that failed so is to be resumed, here or on another node.
func (op *Op) leavesBuild(err error) bool {
	cause := context.Cause(op.Env.Context)
	return cause == ErrShutdown || cause == errLockLost || cause != nil && op.background ||
		op.engine.isShared() && cause == nil && (errors.Is(err, kv.ErrRetryable) || errors.Is(err, kv.ErrUnknownOutcome))
}

// build finishes c's unfinished indexes. If it fails it removes them, unless they are to be
// resumed. The caller holds the build lock.
func (op *Op) build(c *collection) error {
	if err := op.catchUp(); err != nil {
		return err
	}
	if c = op.engine.currentIn(c); c == nil {
		return errBuildAborted
	}
	b := builder{op: op, c: c, indexes: c.unfinished(), rest: c.span(c.space)}
	if len(b.indexes) == 0 {
		return nil
	}
	b.w = writer{op: op, c: c, claimed: map[uint64]struct{}{}}
	b.progress = Build{Namespace: c.ns, Context: op.Env.Context}
	for _, ix := range b.indexes {
		b.progress.Specs = append(b.progress.Specs, ix.Spec)
	}
	err := b.run()
	if err == nil || op.leavesBuild(err) {
		return err
	}
	cleanup := op.engine.NewOp(context.WithoutCancel(op.Env.Context))
	if failure := cleanup.removeIndexes(c, b.indexes, nil); failure != nil && errcode.Of(failure) != errcode.NamespaceNotFound {
		return failure
	}
	return err
}

var errBuildAborted = errcode.New(errcode.IndexBuildAborted, "Index build failed: its collection or the index itself was dropped")

func (b *builder) run() (err error) {
	if b.progress.Total, err = b.op.estimateCount(b.c); err != nil {
		return err
	}
	defer b.op.engine.builds.add(&b.progress)()

	if err := b.awaitWriters(); err != nil {
		return err
	}
	if err := b.advance(nil, func(ix *indexDef) { ix.state = writeOnly }); err != nil {
		return err
	}
	if err := b.awaitWriters(); err != nil {
		return err
	}
	if err := b.backfill(); err != nil {
		return err
	}
	event := b.op.event("createIndexes", b.c, bson.D("indexes", b.progress.Specs))
	return b.advance(feed.Events{event}, func(ix *indexDef) {
		ix.state, ix.backfilled, ix.readySince = readable, nil, b.op.engine.store.Now()
		b.op.engine.noteIndexReady(b.c, ix)
	})
}

// awaitWriters waits until no writer holds an earlier definition.
func (b *builder) awaitWriters() error {
	return b.op.engine.catalog.AwaitOlder(b.op.Env.Context, b.c.ns.name())
}

// advance publishes a change to each index of the build.
func (b *builder) advance(events feed.Events, change func(*indexDef)) error {
	err := b.op.edit(b.c, events, func(c *collection) error {
		for _, building := range b.indexes {
			ix := c.indexIn(building.Space)
			if ix == nil {
				return errBuildAborted
			}
			change(ix)
		}
		return nil
	})
	if errcode.Of(err) == errcode.NamespaceNotFound {
		return errBuildAborted
	}
	return err
}
