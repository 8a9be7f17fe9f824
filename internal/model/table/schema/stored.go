package schema

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/types"
)

// The structs here are the stored form, which docs/format/schemas.md describes.

const storedVersion = 1

var errDamaged = errors.New("the definition is damaged")

type storedDefinition struct {
	Version  int              `json:"version"`
	Types    []storedUserType `json:"types,omitempty"`
	Keyspace *storedKeyspace  `json:"keyspace,omitempty"`
	Table    *storedTable     `json:"table,omitempty"`
}

type storedKeyspace struct {
	Replication   map[string]string `json:"replication"`
	DurableWrites bool              `json:"durableWrites"`
}

type storedTable struct {
	Name         string         `json:"name"`
	ID           string         `json:"id"`
	Rows         kv.Space       `json:"rows"`
	Tombstones   kv.Space       `json:"tombstones,omitempty"`
	Columns      []storedColumn `json:"columns"`
	Dropped      []storedColumn `json:"dropped,omitempty"`
	NextColumnID ColumnID       `json:"nextColumnId"`
	Options      storedOptions  `json:"options"`
	Compact      bool           `json:"compact,omitempty"`
	Indexes      []storedIndex  `json:"indexes,omitempty"`
	Views        []*storedTable `json:"views,omitempty"`
	View         *storedView    `json:"view,omitempty"`

	Declared  string       `json:"declared,omitempty"`
	HiddenKey bool         `json:"hiddenKey,omitempty"`
	Sequence  kv.Space     `json:"sequence,omitempty"`
	Retention *Retention   `json:"retention,omitempty"`
	Former    *[2]string   `json:"former,omitempty"`
	Successor *storedTable `json:"successor,omitempty"`
	Copied    bool         `json:"copied,omitempty"`
}

type storedColumn struct {
	Name       string     `json:"name"`
	ID         ColumnID   `json:"id"`
	Kind       ColumnKind `json:"kind"`
	Type       storedType `json:"type"`
	Descending bool       `json:"descending,omitempty"`
	DroppedAt  int64      `json:"droppedAt,omitempty"`

	Declared *Declaration `json:"declared,omitempty"`
	Fill     []byte       `json:"fill,omitzero"`
}

type storedOptions struct {
	DefaultTTL int32                        `json:"defaultTtl"`
	GCGrace    int32                        `json:"gcGrace"`
	Scalars    map[string]string            `json:"scalars,omitempty"`
	Maps       map[string]map[string]string `json:"maps,omitempty"`
}

type storedIndex struct {
	Name            string            `json:"name"`
	Column          ColumnID          `json:"column"`
	Target          IndexTarget       `json:"target"`
	StorageAttached bool              `json:"storageAttached,omitempty"`
	Options         map[string]string `json:"options,omitempty"`
	FoldCase        bool              `json:"foldCase,omitempty"`
	Normalize       bool              `json:"normalize,omitempty"`
	FoldASCII       bool              `json:"foldAscii,omitempty"`
	Space           kv.Space          `json:"space"`
	State           State             `json:"state"`

	Kind   IndexKind   `json:"kind,omitempty"`
	Parts  []IndexPart `json:"parts,omitempty"`
	Claims kv.Space    `json:"claims,omitempty"`
}

type storedView struct {
	AllColumns bool   `json:"allColumns,omitempty"`
	Where      string `json:"where"`
	State      State  `json:"state"`
}

// Encode returns the stored form, which is the same for equal definitions.
func (d Definition) Encode() []byte {
	stored := storedDefinition{Version: storedVersion}
	var used typeWriter
	if d.Table != nil {
		stored.Table = storeTable(d.Table, &used)
	} else {
		stored.Keyspace = &storedKeyspace{d.Keyspace.Replication, d.Keyspace.DurableWrites}
		for _, t := range Sorted(d.Keyspace.Types) {
			used.store(t)
		}
	}
	stored.Types = used.list
	encoded, err := json.Marshal(stored)
	if err != nil {
		panic(err) // the structs hold nothing that JSON cannot
	}
	return encoded
}

func storeTable(t *Table, used *typeWriter) *storedTable {
	s := &storedTable{
		Name: t.Name, ID: hex.EncodeToString(t.ID[:]), Rows: t.Rows, Tombstones: t.Tombstones,
		NextColumnID: t.NextColumnID, Options: storedOptions(t.Options), Compact: t.Compact,
		Declared: t.Declared, HiddenKey: t.HiddenKey, Sequence: t.Sequence, Retention: t.Retention, Former: t.Former, Copied: t.Copied,
	}
	if t.Successor != nil {
		s.Successor = storeTable(t.Successor, used)
	}
	for _, c := range t.Columns {
		s.Columns = append(s.Columns, storedColumn{
			Name: c.Name, ID: c.ID, Kind: c.Kind, Type: used.store(c.Type), Descending: c.Descending, Declared: c.Declared, Fill: c.Fill,
		})
	}
	for _, c := range t.Dropped {
		s.Dropped = append(s.Dropped, storedColumn{Name: c.Name, ID: c.ID, Kind: c.Kind, Type: used.store(c.Type), DroppedAt: c.DroppedAt})
	}
	for _, x := range t.Indexes {
		s.Indexes = append(s.Indexes, storedIndex{
			Name: x.Name, Column: x.Column, Target: x.Target, StorageAttached: x.StorageAttached, Options: x.Options,
			FoldCase: x.Folding.Case, Normalize: x.Folding.Normalize, FoldASCII: x.Folding.ASCII, Space: x.Space, State: x.State,
			Kind: x.Kind, Parts: x.Parts, Claims: x.Claims,
		})
	}
	for _, view := range t.Views {
		s.Views = append(s.Views, storeTable(view, used))
	}
	if t.View != nil {
		s.View = &storedView{t.View.AllColumns, t.View.Where, t.View.State}
	}
	return s
}

// Decode reads a stored definition of the named keyspace. It leaves [View.Admits] to the caller.
func Decode(keyspace string, encoded []byte) (Definition, error) {
	var stored storedDefinition
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&stored)
	switch {
	case stored.Version > storedVersion:
		return Definition{}, fmt.Errorf("the definition has version %d, from a newer Stele: this one reads up to %d", stored.Version, storedVersion)
	case err != nil:
		return Definition{}, fmt.Errorf("%w: %w", errDamaged, err)
	}
	r := reader{keyspace: keyspace, users: map[string]*types.Type{}}
	r.require(stored.Version == storedVersion)
	r.userTypes(stored.Types)
	var d Definition
	switch {
	case stored.Table != nil:
		d.Table = r.table(stored.Table, nil)
	case r.require(stored.Keyspace != nil):
		d.Keyspace = &Keyspace{Name: keyspace, Replication: stored.Keyspace.Replication, DurableWrites: stored.Keyspace.DurableWrites, Types: r.users}
	}
	if r.damaged {
		return Definition{}, errDamaged
	}
	return d, nil
}

// reader turns the stored form into definitions, and notes anything that is wrong with it.
type reader struct {
	keyspace string
	users    map[string]*types.Type
	damaged  bool
}

func (r *reader) require(holds bool) bool {
	r.damaged = r.damaged || !holds
	return holds
}

func (r *reader) table(s *storedTable, base *Table) *Table {
	t := &Table{
		Keyspace: r.keyspace, Name: s.Name, Rows: s.Rows, Tombstones: s.Tombstones,
		NextColumnID: s.NextColumnID, Options: Options(s.Options), Compact: s.Compact,
		Declared: s.Declared, HiddenKey: s.HiddenKey, Numbered: s.Sequence != 0, Sequence: s.Sequence, Retention: s.Retention, Former: s.Former,
		Copied: s.Copied,
	}
	if s.Successor != nil {
		t.Successor = r.table(s.Successor, nil)
	}
	id, err := hex.DecodeString(s.ID)
	r.require(err == nil && len(id) == copy(t.ID[:], id) && s.Rows >= kv.FirstDataSpace)
	var columns []*Column
	for _, c := range s.Columns {
		if r.require(c.Kind <= Regular && (c.Declared == nil || c.Declared.Form <= JSON)) {
			columns = append(columns, &Column{
				Name: c.Name, ID: c.ID, Kind: c.Kind, Type: r.typ(c.Type), Descending: c.Descending, Declared: c.Declared, Fill: c.Fill,
			})
		}
	}
	t.SetColumns(columns)
	r.require(len(t.PartitionKey) > 0)
	for _, c := range s.Dropped {
		t.Dropped = append(t.Dropped, DroppedColumn{Name: c.Name, ID: c.ID, Kind: c.Kind, Type: r.typ(c.Type), DroppedAt: c.DroppedAt})
	}
	for _, x := range s.Indexes {
		r.require(t.ColumnByID(x.Column) != nil && x.Target <= Entries && x.State <= Readable && x.Space >= kv.FirstDataSpace)
		r.require(x.Kind <= NGram && (x.Kind == CQLIndex) == (len(x.Parts) == 0))
		for _, part := range x.Parts {
			r.require(t.ColumnByID(part.Column) != nil)
		}
		t.Indexes = append(t.Indexes, &Index{
			Name: x.Name, Column: x.Column, Target: x.Target, StorageAttached: x.StorageAttached, Options: x.Options,
			Folding: Folding{Case: x.FoldCase, Normalize: x.Normalize, ASCII: x.FoldASCII}, Space: x.Space, State: x.State,
			Kind: x.Kind, Parts: x.Parts, Unique: x.Claims != 0, Claims: x.Claims,
		})
	}
	if rules := s.Retention; rules != nil {
		for _, rule := range append([]LapsedRule{{Column: rules.Column}}, rules.Lapsed...) {
			r.require(rule.Column == nil || t.ColumnByID(*rule.Column) != nil)
		}
	}
	for _, view := range s.Views {
		if r.require(view != nil) {
			t.Views = append(t.Views, r.table(view, t))
		}
	}
	if base == nil {
		r.require(s.View == nil && s.Tombstones >= kv.FirstDataSpace)
	} else if r.require(s.View != nil && s.View.State <= Readable) {
		t.View = &View{Base: base.Name, Of: base, AllColumns: s.View.AllColumns, Where: s.View.Where, State: s.View.State}
	}
	return t
}
