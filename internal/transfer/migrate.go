// Package transfer moves data between stores. The packages below it move it between a server and files.
//   - A migration copies keys and values as they are, since the models' formats are the same on
//     every store. The change feed's history stays behind.
//   - From its first write until its comparison has passed, the target holds a mark, and no node
//     serves from a store that has one.
package transfer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/kv"
)

// A wave of batches is committed at once, and the mark moves after each wave.
const (
	batchKeys   = 1000
	batchBytes  = 1 << 20
	waveBatches = 4
)

var markKey = kv.Key{Space: catalog.MigrationSpace}

// mark says how far a migration has come.
type mark struct {
	// Source is the time of the source's last commit, which tells it from others and from its later self.
	Source kv.Time `json:"source"`
	// Copied is the last key that is known to be in the target, if the target has been emptied.
	Copied *kv.Key `json:"copied,omitempty"`
	Tally  Tally   `json:"tally"`
}

// Tally counts keys, and the bytes of those keys and their values.
type Tally struct {
	Keys  int64 `json:"keys"`
	Bytes int64 `json:"bytes"`
}

func (t *Tally) add(pair kv.Pair) {
	t.Keys, t.Bytes = t.Keys+1, t.Bytes+int64(len(pair.Key.Bytes)+len(pair.Value))
}

// Progress hears how much of a stage is done. The total is of the source's bytes, and is zero until known.
type Progress func(stage string, done Tally, totalBytes int64)

// CheckServable refuses a store that a migration has not finished with. A node calls it once it has joined.
func CheckServable(ctx context.Context, store kv.Reader) error {
	item, err := store.Get(ctx, markKey)
	if err == nil && item.Exists() {
		err = errors.New("the store holds an unfinished migration: run the same `stele migrate` again")
	}
	return err
}

type migration struct {
	source   kv.Store
	target   *cluster.Node
	end      kv.Space // after the source's last
	mark     mark
	progress Progress
}

// Migrate copies a store that nothing else uses into an empty cluster, or goes on with doing so, and
// then compares the two.
func Migrate(ctx context.Context, source kv.Store, target *cluster.Node, progress Progress) (Tally, error) {
	m := &migration{source: source, target: target, progress: progress}
	var err error
	if m.end, err = catalog.SpaceLimit(ctx, source); err != nil {
		return Tally{}, err
	}
	if err := m.claim(ctx); err != nil {
		return Tally{}, err
	}
	var total Tally
	for pair, err := range m.pairs(ctx, source, nil) {
		if err != nil {
			return Tally{}, err
		}
		if total.add(pair); total.Keys%batchKeys == 0 {
			progress("measuring", total, 0)
		}
	}
	if err := m.copy(ctx, total.Bytes); err != nil {
		return Tally{}, fmt.Errorf("copy: %w; run the command again to go on", err)
	}
	if err := m.compare(ctx, total.Bytes); err != nil {
		return Tally{}, err
	}
	return total, m.commit(ctx, &kv.Batch{Writes: []kv.Write{{Key: markKey, Delete: true}}})
}

// claim marks the target, and empties it unless it holds part of this same source.
func (m *migration) claim(ctx context.Context) error {
	item, err := m.target.Get(ctx, markKey)
	if err != nil {
		return err
	}
	if item.Exists() {
		if err := json.Unmarshal(item.Value, &m.mark); err != nil {
			return fmt.Errorf("read the migration's progress: %w", err)
		}
	}
	if m.mark.Source != m.source.Now() {
		m.mark = mark{Source: m.source.Now()}
	}
	// Asked before the mark is set, this spares a cluster in use. Asked after, it misses no node that joined meanwhile.
	unused := func() error { return m.checkUnused(ctx, !item.Exists()) }
	if err := unused(); err != nil {
		return err
	}
	if err := m.saveMark(ctx); err != nil {
		return err
	}
	if err := unused(); err != nil {
		if !item.Exists() {
			err = errors.Join(err, m.commit(ctx, &kv.Batch{Writes: []kv.Write{{Key: markKey, Delete: true}}}))
		}
		return err
	}
	if m.mark.Copied != nil {
		return nil
	}
	end, err := catalog.SpaceLimit(ctx, m.target)
	// Downwards, so that the count of spaces is the last to go.
	for space := end - 1; space >= kv.FirstSpace && err == nil; space-- {
		if isCopied(space) {
			err = m.target.Reclaim(ctx, kv.Whole(space))
		}
	}
	return err
}

func (m *migration) checkUnused(ctx context.Context, mustBeEmpty bool) error {
	if alone, err := m.target.AwaitAlone(ctx); err != nil {
		return err
	} else if !alone {
		return errors.New("a Stele node or another migration is using the cluster: stop it first")
	}
	if empty, err := catalog.IsEmpty(ctx, m.target); err != nil || empty || !mustBeEmpty {
		return err
	}
	return errors.New("the cluster already holds data: migrate into an empty keyspace, or name another table with ?table=")
}

func (m *migration) saveMark(ctx context.Context) error {
	value, err := json.Marshal(m.mark)
	if err != nil {
		return err
	}
	return m.commit(ctx, &kv.Batch{Writes: []kv.Write{{Key: markKey, Value: value}}})
}

// commit rides out a failover. It stops at an unknown outcome, which a later run makes good.
func (m *migration) commit(ctx context.Context, batch *kv.Batch) error {
	for deadline := time.Now().Add(time.Minute); ; {
		if _, err := m.target.Commit(ctx, batch); !errors.Is(err, kv.ErrRetryable) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(kv.SyncPeriod)
	}
}

func isCopied(space kv.Space) bool { return space != markKey.Space && space != cluster.Space }

// pairs yields the keys that a migration copies, from the start or after a key.
func (m *migration) pairs(ctx context.Context, from kv.Reader, after *kv.Key) iter.Seq2[kv.Pair, error] {
	return func(yield func(kv.Pair, error) bool) {
		span := kv.Whole(kv.FirstSpace)
		if after != nil {
			span = kv.Whole(after.Space).After(*after)
		}
		for ; span.Space < m.end; span = kv.Whole(span.Space + 1) {
			if !isCopied(span.Space) {
				continue
			}
			for pair, err := range from.Scan(ctx, span) {
				if !yield(pair, err) || err != nil {
					return
				}
			}
		}
	}
}

func (m *migration) copy(ctx context.Context, totalBytes int64) error {
	wave, size := []*kv.Batch{{}}, 0
	flush := func() error {
		errs := make([]error, len(wave))
		var commits sync.WaitGroup
		for i, batch := range wave {
			commits.Go(func() { errs[i] = m.commit(ctx, batch) })
		}
		commits.Wait()
		for _, err := range errs {
			if err != nil {
				return err
			}
		}
		wave = nil
		m.progress("copying", m.mark.Tally, totalBytes)
		return m.saveMark(ctx)
	}
	for pair, err := range m.pairs(ctx, m.source, m.mark.Copied) {
		if err != nil {
			return err
		}
		if len(wave[len(wave)-1].Writes) == batchKeys || size >= batchBytes {
			if len(wave) == waveBatches {
				if err := flush(); err != nil {
					return err
				}
			}
			wave, size = append(wave, new(kv.Batch)), 0
		}
		key := pair.Key.Clone()
		wave[len(wave)-1].Set(key, bytes.Clone(pair.Value))
		size += len(key.Bytes) + len(pair.Value)
		m.mark.Copied = &key
		m.mark.Tally.add(pair)
	}
	return flush()
}

func (m *migration) compare(ctx context.Context, totalBytes int64) error {
	copied, stop := iter.Pull2(m.pairs(ctx, m.target, nil))
	defer stop()
	differs := func(space kv.Space) error {
		m.mark = mark{Source: m.mark.Source}
		return errors.Join(fmt.Errorf("the copy differs from the folder in space %d; run the command again to start afresh", space), m.saveMark(ctx))
	}
	var done Tally
	for want, err := range m.pairs(ctx, m.source, nil) {
		got, copyErr, found := copied()
		if err := errors.Join(err, copyErr); err != nil {
			return err
		}
		if !found || got.Key.Compare(want.Key) != 0 || !bytes.Equal(got.Value, want.Value) {
			return differs(want.Key.Space)
		}
		if done.add(want); done.Keys%batchKeys == 0 {
			m.progress("comparing", done, totalBytes)
		}
	}
	extra, err, found := copied()
	if found && err == nil {
		return differs(extra.Key.Space)
	}
	return err
}
