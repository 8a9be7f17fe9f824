package kv

import "time"

// MaxBatchBytes is the largest [Batch.Size] that a store must accept.
const MaxBatchBytes = 128 << 20

// CommitLimit is how long after its [Batch.Deadline] a commit may still land.
const CommitLimit = 40 * time.Second

// Batch is the writes of one commit and the preconditions that they depend on. It points to
// the bytes that it is given, so they must stay unchanged until it is committed.
type Batch struct {
	// Writes apply in order: the last one to a key wins.
	Writes []Write
	// Conditions are checked against the store as it is before any of the writes.
	Conditions []Condition
	// Note, if set, says what happened for the change feed.
	Note Noter
	// Deadline, if set, makes a store that processes share fail with [ErrRetryable] unless the commit
	// is under way by then. It fences a process that was paused past its lease.
	Deadline time.Time
	// Frees says that the batch's sets only record a delete, so that a store which is short of space takes it.
	Frees bool
}

// Write sets or deletes a key.
type Write struct {
	Key    Key
	Value  []byte
	Delete bool
}

// Condition requires a key to be at a version, which may be [Absent].
type Condition struct {
	Key     Key
	Version Version
}

// Set adds a write of value to key.
func (b *Batch) Set(key Key, value []byte) {
	b.Writes = append(b.Writes, Write{Key: key, Value: value})
}

// Delete adds a deletion of key.
func (b *Batch) Delete(key Key) { b.Writes = append(b.Writes, Write{Key: key, Delete: true}) }

// Require adds the precondition that key is at version.
func (b *Batch) Require(key Key, version Version) {
	b.Conditions = append(b.Conditions, Condition{key, version})
}

// Size returns the bytes of the keys and values that b writes.
func (b *Batch) Size() int {
	size := 0
	for i := range b.Writes {
		size += b.Writes[i].size()
	}
	return size
}

func (w *Write) size() int {
	const keyHeadBytes = 16
	return keyHeadBytes + len(w.Key.Bytes) + len(w.Value)
}

// Empty reports whether committing b would neither check nor record anything.
func (b *Batch) Empty() bool { return len(b.Writes) == 0 && len(b.Conditions) == 0 && b.Note == nil }

// Reset empties b and keeps its memory.
func (b *Batch) Reset() {
	clear(b.Writes)
	clear(b.Conditions)
	*b = Batch{Writes: b.Writes[:0], Conditions: b.Conditions[:0]}
}
