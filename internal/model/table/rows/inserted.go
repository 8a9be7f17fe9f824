package rows

import "github.com/steledb/stele/internal/model/table/rows/record"

// Inserted reports whether the row has the live marker of an INSERT, and so would exist with no cells.
func (r *Row) Inserted() bool { return len(r.cells) > 0 && r.cells[0].Slot == record.MarkerSlot }
