package cell

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
)

// DefaultNamespace is that of a table whose name gives none. It and SystemNamespace always exist.
const (
	DefaultNamespace = "default"
	SystemNamespace  = "hbase"
)

const (
	formatVersion = 1

	maxNameBytes       = 255
	maxFamilyBytes     = 127
	maxDefinitionBytes = 1 << 20
)

// Family is a column family.
type Family struct {
	Name string `json:"name"`
	// Versions is how many versions a column keeps.
	Versions int `json:"versions"`
	// TTL is how many seconds a cell lasts from its timestamp, or 0 for ever.
	TTL int64 `json:"ttl,omitempty"`
	// Settings are HBase's hints about storage. They are kept, and change nothing.
	Settings map[string]string `json:"settings,omitempty"`
}

// Schema is what a user says of a table.
type Schema struct {
	// Families are in the order of their names, once the table exists.
	Families []Family
	ReadOnly bool
	Settings map[string]string
}

// Table is one version of a table's definition, and never changes. The catalog keeps a namespace as
// a Table with settings alone.
type Table struct {
	Name string
	Schema
	Disabled bool
	// Created is in milliseconds.
	Created int64

	cells, guards kv.Space
	// A family that is dropped and made again has a new number, so that its old cells stay gone.
	numbers    []uint64
	lastNumber uint64
	prefixes   []familyPrefix
	activity   *activity
}

// family returns the place of a family among the table's.
func (t *Table) family(name []byte) (int, error) {
	at, found := slices.BinarySearchFunc(t.prefixes, name, func(p familyPrefix, name []byte) int { return bytes.Compare(p.name, name) })
	if !found {
		return 0, failure(ErrNoFamily, "%.300q in table %s", name, t.Name)
	}
	return at, nil
}

// withSchema returns the next version of a definition.
func (t Table) withSchema(schema Schema) (*Table, error) {
	schema.Families = slices.SortedFunc(slices.Values(schema.Families), func(a, b Family) int { return strings.Compare(a.Name, b.Name) })
	if count := len(schema.Families); count == 0 || count > MaxFamilies {
		return nil, failure(ErrInvalid, "a table has from 1 to %d column families", MaxFamilies)
	}
	numbers := make([]uint64, len(schema.Families))
	for i, f := range schema.Families {
		if err := f.validate(); err != nil {
			return nil, err
		} else if i > 0 && f.Name == schema.Families[i-1].Name {
			return nil, failure(ErrInvalid, "column family %q is given twice", f.Name)
		}
		if at, err := t.family([]byte(f.Name)); err == nil {
			numbers[i] = t.numbers[at]
		} else {
			t.lastNumber++
			numbers[i] = t.lastNumber
		}
	}
	t.Schema, t.numbers = schema, numbers
	t.makePrefixes()
	return &t, t.checkSize()
}

func (t *Table) makePrefixes() {
	t.prefixes = make([]familyPrefix, len(t.Families))
	for i, f := range t.Families {
		t.prefixes[i] = newFamilyPrefix(f.Name, t.numbers[i])
	}
}

func (t *Table) checkSize() error {
	if len(codec{}.Encode(t)) > maxDefinitionBytes {
		return failure(ErrTooLarge, "a definition takes at most %d bytes", maxDefinitionBytes)
	}
	return nil
}

var (
	namespacePattern = regexp.MustCompile(`^[\pL\p{Nd}_]+$`)
	tablePattern     = regexp.MustCompile(`^[\pL\p{Nd}_][\pL\p{Nd}_.-]*$`)
	familyPattern    = regexp.MustCompile(`^[^.:/\\\p{Cc}\x{FFFD}][^:/\\\p{Cc}\x{FFFD}]*$`)
)

func (f *Family) validate() error {
	switch {
	case len(f.Name) > maxFamilyBytes || !familyPattern.MatchString(f.Name):
		return failure(ErrInvalid, "column family %.300q: a name is up to %d bytes of text, with no colon, slash, "+
			"control character or leading period", f.Name, maxFamilyBytes)
	case f.Versions < 1:
		return failure(ErrInvalid, "column family %q: maximum versions must be positive", f.Name)
	case f.TTL < 0 || f.TTL > MaxTTL:
		return failure(ErrInvalid, "column family %q: the TTL must be from 1 to %d seconds", f.Name, MaxTTL)
	}
	return nil
}

func checkName(what, name string, pattern *regexp.Regexp) error {
	if len(name) > maxNameBytes || !pattern.MatchString(name) {
		return failure(ErrInvalid, "illegal %s name %.300q: it has up to %d bytes of letters, digits and underscores, "+
			"and a table's may go on with periods and hyphens", what, name, maxNameBytes)
	}
	return nil
}

func splitName(table string) catalog.Name {
	if namespace, name, found := strings.Cut(table, ":"); found {
		return catalog.Name{Database: namespace, Object: name}
	}
	return catalog.Name{Database: DefaultNamespace, Object: table}
}

func joinName(name catalog.Name) string {
	if name.Database == DefaultNamespace {
		return name.Object
	}
	return name.Database + ":" + name.Object
}

type storedFamily struct {
	Number uint64 `json:"number"`
	Family
}

type storedTable struct {
	Version    int               `json:"version"`
	Cells      kv.Space          `json:"cells,omitempty"`
	Guards     kv.Space          `json:"guards,omitempty"`
	Created    int64             `json:"created,omitempty"`
	Disabled   bool              `json:"disabled,omitempty"`
	ReadOnly   bool              `json:"readOnly,omitempty"`
	Families   []storedFamily    `json:"families,omitempty"`
	LastNumber uint64            `json:"lastNumber,omitempty"`
	Settings   map[string]string `json:"settings,omitempty"`
}

// codec stores definitions in the catalog. A namespace's own has no object name.
type codec struct{}

func (codec) Encode(t *Table) []byte {
	stored := storedTable{formatVersion, t.cells, t.guards, t.Created, t.Disabled, t.ReadOnly, nil, t.lastNumber, t.Settings}
	for i, f := range t.Families {
		stored.Families = append(stored.Families, storedFamily{t.numbers[i], f})
	}
	encoded, _ := json.Marshal(stored) // these types cannot fail
	return encoded
}

func (codec) Decode(name catalog.Name, encoded []byte) (*Table, error) {
	var s storedTable
	if err := json.Unmarshal(encoded, &s); s.Version > formatVersion {
		return nil, fmt.Errorf("the definition of %s is from a newer Stele", joinName(name))
	} else if err != nil {
		return nil, fmt.Errorf("the definition of %s is damaged: %w", joinName(name), err)
	}
	t := &Table{
		Name: joinName(name), Schema: Schema{ReadOnly: s.ReadOnly, Settings: s.Settings}, Disabled: s.Disabled, Created: s.Created,
		cells: s.Cells, guards: s.Guards, lastNumber: s.LastNumber, activity: new(activity),
	}
	for _, f := range s.Families {
		t.Families, t.numbers = append(t.Families, f.Family), append(t.numbers, f.Number)
	}
	t.makePrefixes()
	return t, nil
}

func (codec) Spaces(t *Table) []kv.Space {
	if t.cells == 0 {
		return nil
	}
	return []kv.Space{t.cells, t.guards}
}
