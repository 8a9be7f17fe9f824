// Package describe answers DESCRIBE.
//   - Its text is Cassandra's, and run in order it makes the same schema again.
//   - The pages of one answer come from one version of the schema, or the next page is refused.
package describe

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/system"
	"github.com/steledb/stele/internal/model/table/types"
)

type statement struct {
	*syntax.Describe
	node system.Node
	// current is the client's keyspace, or empty.
	current  string
	metadata stmt.Metadata
}

// Compile returns the statement for a client whose current keyspace is given, or empty.
func Compile(node system.Node, keyspace string, describe *syntax.Describe) stmt.Statement {
	s := &statement{Describe: describe, node: node, current: keyspace}
	switch {
	case s.Object == syntax.ClusterObject:
		s.addColumns(types.Text, "cluster", "partitioner", "snitch")
		if s.showsRanges() {
			s.addColumns(rangesType, "range_ownership")
		}
	case s.List:
		s.addColumns(types.Text, "keyspace_name", "type", "name")
	default:
		s.addColumns(types.Text, "keyspace_name", "type", "name", "create_statement")
	}
	return s
}

func (s *statement) addColumns(t *types.Type, names ...string) {
	for _, name := range names {
		s.metadata.Columns = append(s.metadata.Columns, stmt.ColumnSpec{Keyspace: "system", Table: "describe", Name: name, Type: t})
	}
}

func (s *statement) Metadata() *stmt.Metadata { return &s.metadata }

func (s *statement) Execute(_ context.Context, options *stmt.Options, result *stmt.Result) error {
	result.StartRows(s.metadata.Columns)
	if s.Object == syntax.ClusterObject {
		s.cluster(result)
		return nil
	}
	snapshot := s.node.Schema()
	version := snapshot.Version()
	start, err := resume(options.PagingState, version[:])
	if err != nil {
		return err
	}
	elements, err := s.elements(snapshot)
	if err != nil {
		return err
	}
	elements = elements[min(start, uint64(len(elements))):]
	if size := options.PageSize; size > 0 && size < len(elements) {
		elements, result.PagingState = elements[:size], binary.BigEndian.AppendUint64(version[:], start+uint64(size))
	}
	for _, e := range elements {
		result.AppendValue([]byte(syntax.Quote(e.keyspace)))
		result.AppendValue([]byte(e.kind))
		result.AppendValue([]byte(syntax.Quote(e.name)))
		if !s.List {
			result.AppendValue([]byte(e.text()))
		}
		result.EndRow()
	}
	return nil
}

// resume returns how many elements the earlier pages had. A paging state is the schema's version and that count.
func resume(state, version []byte) (uint64, error) {
	switch {
	case state == nil:
		return 0, nil
	case len(state) != len(version)+8:
		return 0, cqlerr.Protocol("Invalid value for the paging state")
	case !bytes.HasPrefix(state, version):
		return 0, cqlerr.Invalid("The schema has changed since the previous page of the DESCRIBE statement result.")
	}
	return binary.BigEndian.Uint64(state[len(version):]), nil
}

var rangesType = types.MapOf(types.Text, types.ListOf(types.Text)).Freeze()

func (s *statement) showsRanges() bool {
	return s.current != "" && system.Schema().Keyspaces[s.current] == nil
}

func (s *statement) cluster(result *stmt.Result) {
	values := [][]byte{[]byte(system.ClusterName), []byte(system.Partitioner), []byte("SimpleSnitch")}
	if s.showsRanges() {
		var nodes [][]byte // each answers for the whole ring
		peers, _ := s.node.Peers()
		for _, address := range append(peers, s.node.Address()) {
			nodes = append(nodes, []byte("/"+address.String()))
		}
		owners := rangesType.Elems[1].Join(nodes)
		values = append(values, rangesType.Join([][]byte{[]byte(system.Token), owners}))
	}
	result.AppendRow(values...)
}

// elements returns all that the statement describes.
func (s *statement) elements(snapshot *schema.Snapshot) ([]element, error) {
	l := &listing{internals: s.Internals}
	name, lone := s.Name.Name, s.Object == syntax.AnyObject && s.Name.Keyspace == ""
	switch everywhere := s.Object == syntax.SchemaObject || s.List && (s.current == "" || s.Object == syntax.KeyspaceObject); {
	case everywhere:
		for _, keyspace := range schema.Sorted(snapshot.Keyspaces) {
			if s.List {
				l.list(keyspace, s.Object)
			} else if s.Full || !keyspace.System {
				l.wholeKeyspace(keyspace)
			}
		}
		return l.elements, nil
	case lone && snapshot.Keyspaces[name] != nil:
		l.wholeKeyspace(snapshot.Keyspaces[name])
		return l.elements, nil
	case lone && s.current == "":
		return nil, cqlerr.Invalid("'%s' not found in keyspaces", name)
	}
	keyspaceName := cmp.Or(s.Name.Keyspace, s.current)
	switch keyspace := snapshot.Keyspaces[keyspaceName]; {
	case keyspaceName == "":
		return nil, cqlerr.Invalid("No keyspace specified and no current keyspace")
	case keyspace == nil:
		return nil, cqlerr.Invalid("'%s' not found in keyspaces", keyspaceName)
	case s.List:
		l.list(keyspace, s.Object)
	case s.Only:
		l.keyspace(keyspace)
	case s.Object == syntax.KeyspaceObject:
		l.wholeKeyspace(keyspace)
	default:
		if l.named(keyspace, s.Object, name); l.elements == nil {
			return nil, cqlerr.Invalid(notFound[s.Object], name, keyspaceName)
		}
	}
	return l.elements, nil
}

var notFound = map[syntax.Object]string{
	syntax.AnyObject:       "'%s' not found in keyspace '%s'",
	syntax.TableObject:     "Table '%s' not found in keyspace '%s'",
	syntax.ViewObject:      "Materialized view '%s' not found in '%s'",
	syntax.IndexObject:     "Table for existing index '%s' not found in '%s'",
	syntax.TypeObject:      "User defined type '%s' not found in '%s'",
	syntax.FunctionObject:  "User defined function '%s' not found in '%s'",
	syntax.AggregateObject: "User defined aggregate '%s' not found in '%s'",
}
