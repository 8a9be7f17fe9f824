package restrict

import "github.com/steledb/stele/internal/model/table/schema"

// Sliced returns the clustering columns that choose runs of rows.
func (w *Where) Sliced() []*schema.Column { return restricted(w.sliced) }

// Filtered returns the columns that are tested on each row that is read.
func (w *Where) Filtered() []*schema.Column { return restricted(w.filtered) }

func restricted(list []*restriction) (columns []*schema.Column) {
	for _, r := range list {
		columns = append(columns, r.columns...)
	}
	return columns
}
