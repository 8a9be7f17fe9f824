package modify

import (
	"maps"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/restrict"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
)

func (c *compiler) insert(s *Statement, tree *syntax.Insert) error {
	if err := c.start(s, tree.Table, tree.Using); err != nil {
		return err
	}
	if tree.IfNotExists {
		s.existence = mustNotExist
	}
	table := s.table
	switch {
	case s.counts():
		return cqlerr.Invalid("INSERT statements are not allowed on counter tables, use UPDATE instead")
	case tree.JSON != nil:
		text, err := term.Compile(c.scope, tree.JSON, term.Receiver{Name: "[json]", Type: types.Text})
		s.json, s.setsStatic = &jsonRow{text, tree.DefaultUnset}, len(table.Static) > 0
		return err
	case len(tree.Columns) != len(tree.Values):
		return cqlerr.Invalid("Unmatched column names/values")
	case len(slices.Compact(slices.Sorted(slices.Values(tree.Columns)))) < len(tree.Columns):
		return cqlerr.Invalid("The column names contains duplicates")
	}
	s.key = make([]term.Term, len(table.PartitionKey)+len(table.Clustering))
	for i, name := range tree.Columns {
		column, err := s.column(name)
		if err != nil {
			return err
		}
		value, err := term.Compile(c.scope, tree.Values[i], receiverOf(column))
		if err != nil {
			return err
		}
		if column.InPrimaryKey() {
			s.key[column.Ordinal] = value
		} else {
			s.addOperation(operation{column: column, kind: rows.Set, value: value})
		}
	}
	if err := s.checkCompactInsert(); err != nil {
		return err
	}
	return s.checkKey()
}

// checkKey wants a whole primary key, or for static columns a partition key alone.
func (s *Statement) checkKey() error {
	missing := func(columns []*schema.Column) (names []string) {
		for _, column := range columns {
			if column.Ordinal < len(s.key) && s.key[column.Ordinal] == nil {
				names = append(names, column.Name)
			}
		}
		return names
	}
	if names := missing(s.table.PartitionKey); names != nil {
		return cqlerr.Invalid("Some partition key parts are missing: %s", strings.Join(names, ", "))
	}
	partitionKey := s.key[:len(s.table.PartitionKey)]
	if names := missing(s.table.Clustering); len(names) == len(s.table.Clustering) && s.setsStatic && !s.setsRegular {
		s.key = partitionKey
	} else if names != nil {
		return cqlerr.Invalid("Some clustering keys are missing: %s", strings.Join(names, ", "))
	}
	for _, t := range partitionKey {
		s.keyMarkers = append(s.keyMarkers, term.MarkerIndex(t))
	}
	return nil
}

func errNullKey(column *schema.Column) error {
	return cqlerr.Invalid("Invalid null value in condition for column %s", column.Name)
}

func (x *execution) addInsert(s *Statement, m rows.Mutation) (err error) {
	first := len(x.values)
	if s.json != nil {
		m.Ops, err = x.bindJSON(s.table, s.json)
	} else if err = x.bindKey(s); err == nil {
		m.Ops, err = x.bindOperations(s)
	}
	if err != nil {
		return err
	}
	key, n := x.values[first:], len(s.table.PartitionKey)
	if m.Partition, m.Clustering, m.Marker = key[0], key[n:], s.namesRows(); n > 1 {
		start := len(x.bytes)
		x.bytes = types.AppendPartitionKey(x.bytes, key[:n])
		m.Partition = slices.Clip(x.bytes[start:])
	}
	if err := restrict.CheckPartitionKey(m.Partition); err != nil {
		return err
	}
	return x.addMutation(s, m)
}

// bindKey appends the values of the key to x.values.
func (x *execution) bindKey(s *Statement) error {
	for i, t := range s.key {
		v, err := t.Eval(&x.env)
		if err != nil {
			return err
		}
		if v == nil {
			return errNullKey(s.table.Columns[i])
		}
		x.values = append(x.values, v)
	}
	return nil
}

// jsonRow is the clause of INSERT JSON.
type jsonRow struct {
	text term.Term
	// keepOmitted is DEFAULT UNSET. Without it, a column that the object omits is set to null.
	keepOmitted bool
}

func (j *jsonRow) decode(env *term.Env, table *schema.Table) (map[string]any, error) {
	text, err := j.text.Eval(env)
	if err != nil {
		return nil, err
	}
	var decoded any
	if text != nil {
		if decoded, err = types.DecodeJSON(text); err != nil {
			return nil, cqlerr.Invalid("Could not decode JSON string as a map: %v. (String was: %.200s)", err, text)
		}
	}
	if decoded == nil {
		return nil, cqlerr.Invalid("Got null for INSERT JSON values")
	}
	object, ok := decoded.(map[string]any)
	if !ok {
		return nil, cqlerr.Invalid("Could not decode JSON string as a map: it is not an object. (String was: %.200s)", text)
	}
	byColumn := make(map[string]any, len(object))
	// Of two spellings of a name, the one that is not in lower case wins, as in Cassandra.
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(object))) {
		name := types.JSONName(key)
		if table.Column(name) == nil {
			return nil, cqlerr.Invalid("JSON values map contains unrecognized column: %.200s", name)
		}
		byColumn[name] = object[key]
	}
	return byColumn, nil
}

// bindJSON appends the values of the key to x.values, and returns the ops for the other columns.
func (x *execution) bindJSON(table *schema.Table, j *jsonRow) ([]rows.Op, error) {
	object, err := j.decode(&x.env, table)
	if err != nil {
		return nil, err
	}
	first := len(x.ops)
	for _, column := range table.Columns {
		value, given := object[column.Name]
		v, err := column.Type.FromJSON(value)
		switch unset := !given && j.keepOmitted; {
		case err != nil:
			return nil, cqlerr.Invalid("Error decoding JSON value for %s: %v", column.Name, err)
		case !column.InPrimaryKey():
			if !unset {
				x.ops = append(x.ops, rows.Op{Column: column, Kind: rows.Set, Value: v})
			}
		case unset:
			return nil, cqlerr.Invalid("Invalid unset value for column %s", column.Name)
		case v == nil:
			return nil, errNullKey(column)
		default:
			x.values = append(x.values, v)
		}
	}
	return slices.Clip(x.ops[first:]), nil
}
