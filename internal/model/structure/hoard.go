package structure

import (
	"errors"

	"github.com/steledb/stele/internal/headroom"
)

// MaxHoardBytes is the most that one [Hoard] holds. Only tests change it.
var MaxHoardBytes = 1 << 30

// ErrHoardFull means that an operation would gather more than [MaxHoardBytes], or than the server has to spare.
var ErrHoardFull = errors.New("an operation would hold too much in memory")

// Hoard counts what an operation gathers before it replies or writes, since a value may be larger than
// memory. Once it is full the transaction fails, which ends every scan.
type Hoard struct {
	tx    *Tx
	bytes int
}

// Hoard returns an empty one.
func (t *Tx) Hoard() Hoard { return Hoard{tx: t} }

// Count adds an item that the caller keeps, and reports whether the transaction can go on.
func (h *Hoard) Count(item []byte) bool {
	const overheadBytes = 48
	if h.bytes += overheadBytes + len(item); h.bytes > MaxHoardBytes || headroom.Short(h.bytes) {
		h.tx.Fail(ErrHoardFull)
	}
	return h.tx.err == nil
}

// Keep counts an item, and returns a copy that lasts until the transaction ends.
func (h *Hoard) Keep(item []byte) []byte {
	h.Count(item)
	return h.tx.clone(item)
}
