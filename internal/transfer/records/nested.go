package records

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/transfer/rows"
)

// node is a field of a Parquet schema. A row is put together from its columns by their definition and repetition levels.
type node struct {
	name     string
	children []*node
	leaf
	// Its leaves are the columns from first to before end.
	first, end int
	// A value that has this node has at least this definition level. One that repeats it has this repetition level.
	definition, repetition int
	repeated               bool
	// A wrapper stands for its one child, as the groups around a list's elements do.
	wrapper, isMap bool
}

func (r *parquetReader) plan(f parquet.Field, definition, repetition, depth int) (*node, error) {
	if depth > bson.MaxStoredDepth || strings.Contains(f.Name(), "\x00") {
		return nil, fmt.Errorf("the Parquet field %q nests too deep, or has a zero byte in its name", f.Name())
	}
	n := &node{name: f.Name(), first: len(r.values), definition: definition, repetition: repetition, repeated: f.Repeated()}
	if !f.Required() {
		n.definition++
	}
	if n.repeated {
		n.repetition++
	}
	if f.Leaf() {
		n.leaf, r.values = r.leafOf(n.name, f.Type(), depth == 1 && !n.repeated), append(r.values, nil)
	}
	for _, child := range f.Fields() {
		planned, err := r.plan(child, n.definition, n.repetition, depth+1)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, planned)
	}
	if n.end = len(r.values); n.end == n.first {
		return nil, fmt.Errorf("the Parquet group %q has no fields", n.name)
	}
	if logical := f.Type().LogicalType(); logical != nil && len(n.children) == 1 && n.children[0].repeated {
		switch inner := n.children[0]; logical.Value.(type) {
		case *format.ListType:
			// Old writers repeat the element itself, and give it one of these names if it is a group of one field.
			n.wrapper, inner.wrapper = true, len(inner.children) == 1 && inner.name != "array" && inner.name != n.name+"_tuple"
		case *format.MapType:
			n.wrapper, inner.isMap = true, len(inner.children) == 2 && inner.children[0].column.Kind == rows.Text
		}
	}
	return n, nil
}

// absent reports whether the next values lack a node, and if so uses them.
func (r *parquetReader) absent(n *node) bool {
	if r.values[n.first][0].DefinitionLevel() >= n.definition {
		return false
	}
	for column := n.first; column < n.end; column++ {
		r.values[column] = r.values[column][1:]
	}
	return true
}

// field adds a node under a name, with all its repetitions.
func (r *parquetReader) field(n *node, name string) (err error) {
	if !n.repeated {
		if r.absent(n) {
			r.builder.Add(name, bson.Null)
			return nil
		}
		return r.value(n, name)
	}
	container := bson.TypeArray
	if n.isMap {
		container = bson.TypeDoc
	}
	mark := r.builder.Open(name, container)
	for i, more := 0, !r.absent(n); more && err == nil; i++ {
		if n.isMap {
			err = r.entry(n)
		} else {
			err = r.value(n, strconv.Itoa(i))
		}
		more = len(r.values[n.first]) > 0 && r.values[n.first][0].RepetitionLevel() == n.repetition
	}
	r.builder.Close(mark)
	return err
}

func (r *parquetReader) entry(n *node) error {
	key, err := r.leafValue(n.children[0])
	if err != nil {
		return err
	}
	if strings.Contains(key.Text(), "\x00") {
		return errors.New("a map's key has a zero byte")
	}
	return r.field(n.children[1], key.Text())
}

func (r *parquetReader) leafValue(n *node) (bson.Value, error) {
	v := r.values[n.first][0]
	r.values[n.first] = r.values[n.first][1:]
	return n.read(v)
}

// value adds one occurrence of a node that is present.
func (r *parquetReader) value(n *node, name string) error {
	if n.children == nil {
		v, err := r.leafValue(n)
		r.builder.Add(name, v)
		return err
	}
	if n.wrapper {
		return r.field(n.children[0], name)
	}
	mark := r.builder.OpenDoc(name)
	for _, child := range n.children {
		if err := r.field(child, child.name); err != nil {
			return err
		}
	}
	r.builder.Close(mark)
	return nil
}
