//go:build gms_pure_go

package sql

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/planbuilder"

	"github.com/steledb/stele/internal/sql/source"
)

// maxShapes is how many tables' shapes are remembered.
const maxShapes = 4096

// declaredColumn is the stored form of [source.Column.Declared]. Its strings are SQL.
type declaredColumn struct {
	Type          string `json:"type,omitempty"`
	Default       string `json:"default,omitempty"`
	OnUpdate      string `json:"onUpdate,omitempty"`
	AutoIncrement bool   `json:"autoIncrement,omitempty"`
	Comment       string `json:"comment,omitempty"`
}

// declaredTable is the stored form of [source.Definition.Declared].
type declaredTable struct {
	Checks        []declaredCheck `json:"checks,omitempty"`
	AutoIncrement uint64          `json:"autoIncrement,omitempty"`
	Comment       string          `json:"comment,omitempty"`
}

type declaredCheck struct {
	Name       string `json:"name"`
	Expression string `json:"expression"`
	Enforced   bool   `json:"enforced"`
}

func encodeDeclared[T declaredColumn | declaredTable](declared T) string {
	text, _ := json.Marshal(declared) // these types cannot fail
	return string(text)
}

func decodeDeclared(text string, into any) error {
	if text == "" {
		return nil
	}
	return json.Unmarshal([]byte(text), into)
}

// shape is what SQL makes of a definition. It never changes.
type shape struct {
	definition *source.Definition
	declared   declaredTable
	// columns are those that SQL shows.
	columns []column
	places  map[string]int
	key     []int
}

type column struct {
	source.Column
	declared declaredColumn
	typ      gms.Type
	// read turns the source's value into the engine's. It is nil if they are the same.
	read func(source.Value) any
}

// place returns -1 if there is no such column.
func (s *shape) place(name string) int {
	if i, ok := s.places[strings.ToLower(name)]; ok {
		return i
	}
	return -1
}

func newShape(ctx *gms.Context, definition *source.Definition) (*shape, error) {
	s := &shape{definition: definition, places: map[string]int{}}
	if err := decodeDeclared(definition.Declared, &s.declared); err != nil {
		return nil, err
	}
	for i, c := range definition.Columns {
		if c.Hidden {
			break
		}
		shown, err := newColumn(ctx, c)
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", c.Name, err)
		}
		s.columns, s.places[strings.ToLower(c.Name)] = append(s.columns, shown), i
	}
	for _, index := range definition.Indexes {
		if index.Name == source.PrimaryIndex {
			s.key = s.placesOf(index)
		}
	}
	return s, nil
}

// placesOf returns nil if SQL does not show all the columns of an index.
func (s *shape) placesOf(index source.Index) []int {
	places := make([]int, len(index.Columns))
	for i, name := range index.Columns {
		places[i] = s.place(name)
	}
	if len(places) == 0 || slices.Contains(places, -1) {
		return nil
	}
	return places
}

func newColumn(ctx *gms.Context, from source.Column) (c column, err error) {
	c.Column, c.typ = from, typeOfKind(from)
	if err := decodeDeclared(from.Declared, &c.declared); err != nil {
		return c, err
	}
	if c.declared.Type != "" {
		if c.typ, err = planbuilder.ParseColumnTypeString(ctx, c.declared.Type); err != nil {
			return c, err
		}
		if c.typ, err = withDefaultCollation(c.typ); err != nil {
			return c, err
		}
	}
	c.read = valueReader(c.Kind, c.typ)
	return c, nil
}

// shapes remembers the last shape of each table, since parsing declarations costs more than a short query.
type shapes struct {
	mu     sync.Mutex
	byName map[[2]string]*shape
}

func (c *shapes) of(ctx *gms.Context, database, name string, definition *source.Definition) (*shape, error) {
	key := [2]string{database, name}
	c.mu.Lock()
	s := c.byName[key]
	c.mu.Unlock()
	if s != nil && s.definition == definition {
		return s, nil
	}
	s, err := newShape(ctx, definition)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byName == nil || len(c.byName) >= maxShapes {
		c.byName = map[[2]string]*shape{}
	}
	c.byName[key] = s
	return s, nil
}
