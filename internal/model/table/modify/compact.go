package modify

import (
	"slices"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/term"
)

// checkCompactInsert applies the rules of COMPACT STORAGE to an INSERT's columns: it must set a value if the
// table has one, and may leave out the last clustering columns.
func (s *Statement) checkCompactInsert() error {
	table := s.table
	if !table.Compact {
		return nil
	}
	clustering := s.key[len(table.PartitionKey):]
	if given := slices.Index(clustering, nil); given >= 0 {
		if later := slices.IndexFunc(clustering[given:], func(t term.Term) bool { return t != nil }); later >= 0 {
			return cqlerr.Invalid(`PRIMARY KEY column "%s" cannot be restricted as preceding column "%s" is not restricted`,
				table.Clustering[given+later].Name, table.Clustering[given].Name)
		}
		if given > 0 {
			s.key = s.key[:len(table.PartitionKey)+given]
		}
	}
	if len(table.Regular) > 0 && !s.setsRegular {
		return cqlerr.Invalid("Column %s is mandatory for this COMPACT STORAGE table", table.Regular[0].Name)
	}
	return nil
}

// fitCompact makes a mutation one of a table WITH COMPACT STORAGE.
func fitCompact(m *rows.Mutation) error {
	columns := m.Table.Clustering
	// A row lasts only as long as its values, unless the table has no column for one.
	m.Marker = m.Marker && len(m.Table.Regular) == 0
	switch given := len(m.Clustering); {
	case given == 1 && len(columns) == 1 && len(m.Clustering[0]) == 0:
		return cqlerr.Invalid("Invalid empty or null value for column %s", columns[0].Name)
	case given > 0 && given < len(columns):
		m.Clustering = append(slices.Clip(m.Clustering), make([][]byte, len(columns)-given)...)
	}
	return nil
}
