package usage

import "slices"

// maxIndexes bounds the indexes of a target, past and present, that are told apart. Beyond it all count as read.
const maxIndexes = 256

// IndexRead notes that a query used an index, which the number of its space names. Call it for every such
// query, sampled or not, since one read makes an index needed. Only the first takes a lock.
func (t *Target) IndexRead(index uint64) {
	if t == nil || t.hasRead(index) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	read := []uint64{index}
	if before := t.indexReads.Load(); before != nil {
		read = append(read, *before...)
	}
	t.indexReads.Store(&read)
}

func (t *Target) hasRead(index uint64) bool {
	read := t.indexReads.Load()
	return read != nil && (len(*read) >= maxIndexes || slices.Contains(*read, index))
}

// IndexReady notes that a new index can be read from now on, so that earlier traffic is not held against it.
func (t *Target) IndexReady(index uint64) {
	if t == nil {
		return
	}
	now := t.recorder.now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.indexBirths == nil {
		t.indexBirths = map[uint64]Totals{}
	}
	if _, known := t.indexBirths[index]; !known && len(t.indexBirths) < maxIndexes {
		t.indexBirths[index] = Totals{now, t.reads.total, t.writes.total}
	}
}

// IndexUse reports whether an index has been read, and the target's traffic while it could have been.
func (t *Target) IndexUse(index uint64) (read bool, during Totals) {
	if t == nil {
		return false, Totals{}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	birth, known := t.indexBirths[index]
	if !known {
		birth.Since = t.since
	}
	return t.hasRead(index) || len(t.indexBirths) >= maxIndexes,
		Totals{birth.Since, t.reads.total - birth.Reads, t.writes.total - birth.Writes}
}
