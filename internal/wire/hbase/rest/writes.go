package rest

import (
	"bytes"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/cell"
)

func (r *request) put() error {
	spec, err := r.rowSpec(r.rest)
	if err != nil {
		return err
	}
	mutations, err := r.readMutations(&spec)
	if err != nil {
		return err
	}
	check := strings.ToLower(r.query.Get("check"))
	if check == "" {
		return r.engine.Write(r.Context(), r.name, mutations)
	} else if len(mutations) != 1 || len(mutations[0].Changes) == 0 {
		return badRequest("check=%.100s takes one row, with at least one cell", check)
	}
	switch m := mutations[0]; check {
	case "put":
		return r.checkAndPut(m)
	case "delete":
		return r.checkAndDelete(m)
	case "append":
		return r.combine(m, r.engine.Append)
	case "increment":
		return r.increment(m)
	}
	return badRequest("Invalid check value '%.100s'", check)
}

// readMutations takes from the path the key of a row that has none, and the columns of cells that have none.
func (r *request) readMutations(spec *rowSpec) (mutations []cell.Mutation, err error) {
	body, format, err := r.readBody()
	var set cellSet
	if err == nil && format == rawFormat {
		set, err = r.rawCell(spec, body)
	} else if err == nil {
		err = decode(format, body, &set)
	}
	if err != nil {
		return nil, err
	}
	for _, row := range set.Rows {
		m, spare := cell.Mutation{Row: row.Key, Changes: make([]cell.Change, len(row.Cells))}, spec.columns
		if m.Row == nil {
			m.Row = spec.row
		}
		for i, c := range row.Cells {
			m.Changes[i] = cell.Change{Column: cell.ParseColumn(c.Column), Value: c.Value, Timestamp: int64(valueOr(c.Timestamp, cell.Latest))}
			if c.Column == nil && len(spare) == 0 {
				return nil, badRequest("Column found to be null.")
			} else if c.Column == nil {
				m.Changes[i].Column, spare = spare[0], spare[1:]
			}
		}
		mutations = append(mutations, m)
	}
	return mutations, nil
}

func valueOr[T any](given *T, otherwise T) T {
	if given == nil {
		return otherwise
	}
	return *given
}

// rawCell returns the set that a raw body stands for. Headers take the place of the path's parts.
func (r *request) rawCell(spec *rowSpec, value []byte) (set cellSet, err error) {
	if text := r.Header.Get("X-Timestamp"); text != "" {
		if spec.timestamp, err = strconv.ParseInt(text, 10, 64); err != nil {
			return set, badRequest("X-Timestamp must be a whole number")
		}
	}
	row := rowModel{Cells: []cellModel{{Value: value, Timestamp: new(number(spec.timestamp))}}}
	for name, into := range map[string]*blob{"X-Row": &row.Key, "X-Column": &row.Cells[0].Column} {
		if text := r.Header.Get(name); text != "" && r.Header.Get("Encoding")+r.query.Get("e") == "" {
			*into = blob(text)
		} else if text != "" {
			if *into, err = fromBase64(text); err != nil {
				return set, badRequest("%s: %v", name, err)
			}
		}
	}
	return cellSet{Rows: []rowModel{row}}, nil
}

// checkAndPut has the cell to check last, and one of those before it must be of the same column.
func (r *request) checkAndPut(m cell.Mutation) error {
	checked := m.Changes[len(m.Changes)-1]
	m.Changes = m.Changes[:len(m.Changes)-1]
	if !slices.ContainsFunc(m.Changes, func(c cell.Change) bool {
		return bytes.Equal(c.Family, checked.Family) && bytes.Equal(c.Qualifier, checked.Qualifier)
	}) {
		return badRequest("The column to put and check do not match.")
	}
	return r.checkAndWrite(checked, m)
}

// checkAndDelete has the cell to check last. Alone, its column is deleted. Otherwise the cells before
// it name families, or single versions.
func (r *request) checkAndDelete(m cell.Mutation) error {
	checked := m.Changes[len(m.Changes)-1]
	m.Changes = m.Changes[:len(m.Changes)-1]
	for i := range m.Changes {
		if m.Changes[i].Kind = cell.DeleteVersion; m.Changes[i].Qualifier == nil {
			m.Changes[i].Kind = cell.Delete
		}
	}
	if len(m.Changes) == 0 {
		m.Changes = []cell.Change{{Kind: cell.Delete, Column: checked.Column, Timestamp: cell.Latest}}
	}
	return r.checkAndWrite(checked, m)
}

func (r *request) checkAndWrite(checked cell.Change, m cell.Mutation) error {
	matched, err := r.engine.CheckAndWrite(r.Context(), r.name, checked.Column, checked.Value, m)
	if !matched {
		r.status = http.StatusNotModified
	}
	return err
}

// increment has its steps in decimal.
func (r *request) increment(m cell.Mutation) error {
	for i := range m.Changes {
		step, err := strconv.ParseInt(string(m.Changes[i].Value), 10, 64)
		if err != nil {
			return badRequest("the step %.100q is not a whole number in decimal", m.Changes[i].Value)
		}
		m.Changes[i].Value = cell.Counter(step)
	}
	return r.combine(m, r.engine.Increment)
}

func (r *request) combine(m cell.Mutation, apply func(context.Context, string, []byte, []cell.Operand) ([]cell.Change, error)) error {
	operands := make([]cell.Operand, len(m.Changes))
	for i, c := range m.Changes {
		operands[i] = cell.Operand{Column: c.Column, Value: c.Value}
	}
	puts, err := apply(r.Context(), r.name, m.Row, operands)
	if p := (parameters{Values: r.query}); err == nil && p.flag("rr", false) {
		w := newCellWriter(r.format)
		w.add(m.Row, len(puts), func(i int) cell.Cell {
			return cell.Cell{Name: slices.Concat(puts[i].Family, []byte(":"), puts[i].Qualifier), Value: puts[i].Value, Timestamp: puts[i].Timestamp}
		})
		r.body = w.close()
	}
	return err
}

func (r *request) delete() error {
	spec, err := r.rowSpec(r.rest)
	if err != nil {
		return err
	} else if !spec.isOneRow() || spec.times != nil && *spec.times != (cell.Times{Before: spec.timestamp}) {
		return badRequest("a delete takes one row and one timestamp, and not ranges of them")
	}
	m := cell.Mutation{Row: spec.row}
	for _, column := range spec.columns {
		m.Changes = append(m.Changes, cell.Change{Kind: cell.Delete, Column: column, Timestamp: spec.timestamp})
	}
	if len(m.Changes) == 0 {
		m.Changes = []cell.Change{{Kind: cell.DeleteRow, Timestamp: spec.timestamp}}
	}
	return r.engine.Write(r.Context(), r.name, []cell.Mutation{m})
}
