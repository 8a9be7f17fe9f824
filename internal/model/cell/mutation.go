package cell

import (
	"bytes"
	"math"

	"github.com/steledb/stele/internal/kv"
)

// The limits on what is stored.
const (
	MaxFamilies       = 1000
	MaxRowKeyBytes    = math.MaxInt16
	MaxQualifierBytes = math.MaxInt16
	MaxValueBytes     = 10 << 20
	// MaxTTL is one less than the number by which HBase means for ever.
	MaxTTL = math.MaxInt32 - 1
)

// Latest, as the timestamp of a change, leaves it to the server. As the end of a time range, it is none.
const Latest = math.MaxInt64

// Column names a column, or a whole family.
type Column struct {
	Family []byte
	// Qualifier is nil for a whole family. A column's may be empty.
	Qualifier []byte
}

// ParseColumn reads "family:qualifier" or "family". The result shares the name's bytes.
func ParseColumn(name []byte) Column {
	family, qualifier, _ := bytes.Cut(name, []byte(":"))
	return Column{family, qualifier}
}

// Kind is what a change does.
type Kind uint8

// The kinds of change. A delete masks the puts that come later too, until a major compaction.
const (
	Put Kind = iota
	// Delete masks all of a column, or of a family, that is no newer than its timestamp.
	Delete
	// DeleteRow is a Delete of every family.
	DeleteRow
	// DeleteVersion masks one version of a column. Only in [Engine.CheckAndWrite] may its timestamp
	// be Latest, which means the newest version.
	DeleteVersion
)

// Change is a put or a delete.
type Change struct {
	Kind Kind
	Column
	Value []byte
	// Timestamp is in milliseconds, or Latest.
	Timestamp int64
}

// Mutation is the changes to a row, which apply together.
type Mutation struct {
	Row     []byte
	Changes []Change
	// DeletesFirst makes the puts outlive the deletes, where the server chooses the timestamps of both.
	DeletesFirst bool
}

// unstamped reports which kinds of change leave their timestamps to the server.
func (m *Mutation) unstamped() (puts, deletes bool) {
	for i := range m.Changes {
		if c := &m.Changes[i]; c.Timestamp == Latest {
			puts, deletes = puts || c.Kind == Put, deletes || c.Kind != Put
		}
	}
	return puts, deletes
}

func checkRow(row []byte) error {
	if len(row) == 0 || len(row) > MaxRowKeyBytes {
		return failure(ErrInvalid, "row length is %d, and must be from 1 to %d", len(row), MaxRowKeyBytes)
	}
	return nil
}

func (t *Table) checkChange(c *Change) error {
	switch {
	case c.Timestamp < 0:
		return failure(ErrInvalid, "timestamp cannot be negative: %d", c.Timestamp)
	case c.Kind == DeleteRow:
		return nil
	case c.Qualifier == nil && c.Kind != Delete:
		return failure(ErrInvalid, "column %.300q is not family:qualifier", c.Family)
	case c.Kind == DeleteVersion && c.Timestamp == Latest:
		return failure(ErrInvalid, "deleting one version takes its timestamp")
	case len(c.Qualifier) > MaxQualifierBytes:
		return failure(ErrInvalid, "a qualifier has at most %d bytes", MaxQualifierBytes)
	case len(c.Value) > MaxValueBytes:
		return failure(ErrInvalid, "KeyValue size too large: a value has at most %d bytes", MaxValueBytes)
	}
	_, err := t.family(c.Family)
	return err
}

// check refuses a mutation that is wrong or too large for one commit, before any key is made for it.
func (t *Table) check(m *Mutation) (size int, err error) {
	if t.ReadOnly {
		return 0, failure(ErrReadOnly, "%s", t.Name)
	} else if err := checkRow(m.Row); err != nil {
		return 0, err
	}
	for i := range m.Changes {
		if err := t.checkChange(&m.Changes[i]); err != nil {
			return 0, err
		}
	}
	if size = t.size(m); size > kv.MaxBatchBytes {
		return 0, failure(ErrTooLarge, "the changes to one row take at most %d bytes, each with the row's key", kv.MaxBatchBytes)
	}
	return size, nil
}

// size returns at least what a mutation adds to a batch.
func (t *Table) size(m *Mutation) int {
	const framingBytes = 56 // the store's head of a key, the parts' ends, the tail, and a marker's value
	escapedLen := func(name []byte) int { return len(name) + bytes.Count(name, []byte{0}) }
	each := escapedLen(m.Row) + framingBytes
	size := each // the guard
	for i := range m.Changes {
		if c := &m.Changes[i]; c.Kind == DeleteRow {
			size += len(t.Families) * (each + maxFamilyBytes)
		} else {
			size += each + len(c.Family) + escapedLen(c.Qualifier) + len(c.Value)
		}
	}
	return size
}
