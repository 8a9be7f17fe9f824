package schema

import (
	"encoding/json"
	"slices"

	"github.com/steledb/stele/internal/model/table/types"
)

// Form says what a column's CQL type stands for, where CQL lacks the type that SQL declared.
type Form uint8

// The forms. They are part of the stored form.
const (
	Plain Form = iota
	// Unsigned is an integer of [Declaration.Bits], in a wider type.
	Unsigned
	// Micros is a bigint of microseconds since 1970.
	Micros
	// JSON is a text that holds one JSON value.
	JSON
)

// Declaration is what SQL said of a column, beyond its CQL type.
type Declaration struct {
	// Text is the SQL engine's own account, which is kept unread.
	Text    string `json:"text,omitempty"`
	Form    Form   `json:"form,omitempty"`
	Bits    int    `json:"bits,omitempty"`
	Digits  int    `json:"digits,omitempty"`
	NotNull bool   `json:"notNull,omitempty"`
}

// Form returns the form of any column.
func (c *Column) Form() Form {
	if c.Declared == nil {
		return Plain
	}
	return c.Declared.Form
}

// Admits reports whether a valid value of the column's type is also one of its form.
func (c *Column) Admits(value []byte) bool {
	switch form := c.Form(); {
	case form == JSON:
		return value == nil || json.Valid(value)
	case form == Unsigned && len(value) > 0:
		return value[0] < 0x80 && types.BigInt(value).BitLen() <= c.Declared.Bits
	}
	return true
}

// IsNull reports whether SQL sees a value as NULL, as it does an empty number.
func (c *Column) IsNull(value []byte) bool {
	return value == nil || len(value) == 0 && !c.Type.IsString() && c.Type.Kind != types.KindBlob
}

// IndexKind is how an index is stored, and what it finds. It is part of the stored form.
type IndexKind uint8

// The kinds. All but the first are made in SQL, have [Index.Parts], and are left out of CQL's schema.
const (
	CQLIndex IndexKind = iota
	// Ordered has an entry for every row, in the order of its parts.
	Ordered
	// FullText finds the words of its parts, and NGram their substrings.
	FullText
	NGram
)

// MaxIndexParts is the most columns that an index may have.
const MaxIndexParts = 16

// IndexPart is one column of an index.
type IndexPart struct {
	Column     ColumnID `json:"column"`
	Descending bool     `json:"descending,omitempty"`
}

// Searches reports whether the index holds postings of text.
func (x *Index) Searches() bool { return x.Kind == FullText || x.Kind == NGram }

// Has reports whether the index is on a column, alone or with others.
func (x *Index) Has(id ColumnID) bool {
	return x.Column == id || slices.ContainsFunc(x.Parts, func(part IndexPart) bool { return part.Column == id })
}

// CQLIndexes returns the indexes that were made in CQL.
func (t *Table) CQLIndexes() []*Index {
	return slices.DeleteFunc(slices.Clone(t.Indexes), func(x *Index) bool { return x.Kind != CQLIndex })
}

// Retention hides old rows. With no [Retention.Keep], only its lapsed rules do.
type Retention struct {
	// Keep is in microseconds.
	Keep int64 `json:"keep,omitempty"`
	// Column has each row's time. With none, that is the latest timestamp of the row's live cells.
	Column *ColumnID `json:"column,omitempty"`
	// Lapsed are earlier rules, which last until the rows that they hid are deleted.
	Lapsed []LapsedRule `json:"lapsed,omitempty"`
}

// LapsedRule hides the rows that were last written no later than At, and whose time is before Cutoff.
type LapsedRule struct {
	Column *ColumnID `json:"column,omitempty"`
	// Both are in microseconds since 1970.
	Cutoff int64 `json:"cutoff"`
	At     int64 `json:"at"`
}

// Uses reports whether any rule reads a column. The retention may be nil.
func (r *Retention) Uses(id ColumnID) bool {
	return r != nil && (r.Column != nil && *r.Column == id ||
		slices.ContainsFunc(r.Lapsed, func(rule LapsedRule) bool { return rule.Column != nil && *rule.Column == id }))
}

// HoldsTime reports whether retention can go by the column.
func (c *Column) HoldsTime() bool {
	return c.Type == types.Timestamp || c.Type == types.Date || c.Type == types.TimeUUID || c.Form() == Micros
}

// NeedsRevision reports whether every row must be visited, to fill a new column or to end a lapsed rule.
func (t *Table) NeedsRevision() bool {
	return len(t.Filling) > 0 || t.Retention != nil && len(t.Retention.Lapsed) > 0
}

// Base returns the table that a view is of, or else t.
func (t *Table) Base() *Table {
	if t.View != nil && t.View.Of != nil {
		return t.View.Of
	}
	return t
}

// Empty gives a table that is not yet published no rows, by leaving it in want of new spaces.
func (t *Table) Empty() {
	t.Rows, t.Tombstones, t.Sequence, t.Successor, t.Copied = 0, 0, 0, nil, false
	for _, index := range t.Indexes {
		index.Space, index.Claims = 0, 0
	}
	for _, view := range t.Views {
		view.Rows = 0
	}
}
