package kv

import (
	"container/list"
	"context"
	"sync"

	"github.com/cespare/xxhash/v2"
)

const lockShards = 64

// Locks queues the writers of a key within one process, first come first served, so that they
// do not spin on each other's conflicts. Only preconditions make a commit correct.
// A lock is on exactly one key, and any goroutine may release it. The zero value is ready to use.
type Locks struct {
	shards [lockShards]lockShard
}

type lockShard struct {
	mu sync.Mutex
	// held has the locked keys, each with nil or a queue of channels. Closing one of those
	// hands the lock to its waiter.
	held map[keyID]*list.List
	_    [48]byte // keeps shards on separate cache lines
}

func (l *Locks) shard(key Key) *lockShard {
	return &l.shards[(xxhash.Sum64(key.Bytes)+uint64(key.Space))%lockShards]
}

// Lock waits for its turn at key. If it returns ctx's error, it holds nothing.
func (l *Locks) Lock(ctx context.Context, key Key) error {
	shard, id := l.shard(key), key.id()
	shard.mu.Lock()
	if shard.take(id) {
		shard.mu.Unlock()
		return nil
	}
	queue := shard.held[id]
	if queue == nil {
		queue = list.New()
		shard.held[id] = queue
	}
	turn := make(chan struct{})
	place := queue.PushBack(turn)
	shard.mu.Unlock()

	select {
	case <-turn:
		return nil
	case <-ctx.Done():
	}
	shard.mu.Lock()
	defer shard.mu.Unlock()
	select {
	case <-turn:
		shard.release(id)
	default:
		queue.Remove(place)
	}
	return ctx.Err()
}

// TryLock takes the lock on key if it is free.
func (l *Locks) TryLock(key Key) bool {
	shard := l.shard(key)
	shard.mu.Lock()
	defer shard.mu.Unlock()
	return shard.take(key.id())
}

// Unlock passes the lock on key to whoever has waited longest.
func (l *Locks) Unlock(key Key) {
	shard := l.shard(key)
	shard.mu.Lock()
	defer shard.mu.Unlock()
	shard.release(key.id())
}

func (s *lockShard) take(id keyID) bool {
	if _, held := s.held[id]; held {
		return false
	}
	if s.held == nil {
		s.held = map[keyID]*list.List{}
	}
	s.held[id] = nil
	return true
}

func (s *lockShard) release(id keyID) {
	queue, held := s.held[id]
	switch {
	case !held:
		panic("kv: unlock of a key that is not locked")
	case queue == nil || queue.Len() == 0:
		delete(s.held, id)
	default:
		close(queue.Remove(queue.Front()).(chan struct{}))
	}
}
