package rows

import (
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/schema"
)

// checkForms refuses the values that SQL could not read as the types that it declared.
func checkForms(m *Mutation) error {
	values := appendPartitionValues(nil, m.Table, m.Partition)
	values = append(values, m.Clustering[:min(len(m.Clustering), len(m.Table.Clustering))]...)
	for i, value := range values {
		if column := m.Table.Columns[i]; !column.Admits(value) {
			return errForm(column, value)
		}
	}
	for _, op := range m.Ops {
		if op.Kind == Set && !op.Column.Admits(op.Value) {
			return errForm(op.Column, op.Value)
		}
	}
	return nil
}

func errForm(column *schema.Column, value []byte) error {
	if column.Form() == schema.JSON {
		return cqlerr.Invalid("Column %s was declared as JSON in SQL, and %.100s is not JSON", column.Name, column.Type.Literal(value))
	}
	return cqlerr.Invalid("Column %s was declared in SQL as an unsigned integer of %d bits, and %.100s is out of its range",
		column.Name, column.Declared.Bits, column.Type.Literal(value))
}
