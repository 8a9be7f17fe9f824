package server

import (
	"github.com/steledb/stele/internal/ring/ringstore"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/cells"
	"github.com/steledb/stele/internal/sql/source/collections"
	"github.com/steledb/stele/internal/sql/source/items"
	"github.com/steledb/stele/internal/sql/source/objects"
	"github.com/steledb/stele/internal/sql/source/structures"
	"github.com/steledb/stele/internal/sql/source/tables"
)

// sources shows every model as tables.
func (s *Server) sources() []source.Source {
	itemSource := items.New(s.items)
	if s.ring != nil {
		itemSource = items.OnRing(ringstore.Items{Store: s.ring})
	}
	return []source.Source{
		collections.New(s.documents),
		structures.New(s.structures),
		cells.New(s.cells),
		itemSource,
		objects.New(s.riak, s.objects),
		tables.New(s.tables), // last, since it has every other name
	}
}
