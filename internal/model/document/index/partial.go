package index

import (
	"bytes"
	"slices"
	"sync"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/collation"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/match"
)

// maxPartialDepth is how deeply MongoDB lets a partial index's filter nest.
const maxPartialDepth = 4

var partialOps = []match.Op{
	match.AlwaysTrue, match.AlwaysFalse, match.And, match.Or, match.Eq, match.Lt, match.Lte, match.Gt, match.Gte,
	match.In, match.Exists, match.Type, match.GeoWithin, match.GeoIntersects,
}

func compilePartial(filter bson.Doc, c *collation.Collation) (*match.Filter, error) {
	return match.CompileWith(filter, &eval.Env{Collator: c.Collator()}, 0)
}

func checkPartial(d *draft) error {
	if !d.has("partialFilterExpression") {
		return nil
	}
	filter, err := compilePartial(d.values["partialFilterExpression"].Doc(), d.collation)
	if err != nil {
		return err
	}
	if d.values["sparse"].Truthy() {
		return cannotCreate(`cannot mix "partialFilterExpression" and "sparse" options`)
	}
	return checkPartialNode(filter.Root, 1)
}

func checkPartialNode(n *match.Node, depth int) error {
	if depth > maxPartialDepth {
		return cannotCreate("partialFilterExpression depth may not exceed %d", maxPartialDepth)
	}
	if !slices.Contains(partialOps, n.Op) {
		return cannotCreate("Expression not supported in partial index: %s", n.Op)
	}
	for _, child := range n.Children {
		if err := checkPartialNode(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (ix *Index) openPartial() error {
	source := object(ix.Spec, "partialFilterExpression")
	if source == nil {
		return nil
	}
	filter, err := compilePartial(source, ix.Collation)
	if err != nil {
		return err
	}
	ix.Partial = filter.Root
	ix.partials = &sync.Pool{New: func() any {
		filter, _ := compilePartial(source, ix.Collation) // it compiled above
		return filter
	}}
	return nil
}

// holds reports whether doc passes the filter of a partial index.
func (ix *Index) holds(doc bson.Doc) (bool, error) {
	if ix.partials == nil {
		return true, nil
	}
	filter := ix.partials.Get().(*match.Filter)
	defer ix.partials.Put(filter)
	return filter.Matches(doc)
}

// partialKey returns bytes that are equal for filters that differ only in how they are written.
func (ix *Index) partialKey() []byte {
	if ix.Partial == nil {
		return nil
	}
	return ix.nodeKey(ix.Partial)
}

func (ix *Index) nodeKey(n *match.Node) []byte {
	key := append(append([]byte{byte(n.Op)}, n.Path...), 0)
	operands := n.Values
	if operands == nil {
		operands = []bson.Value{n.Value}
	}
	key = bson.AppendKey(key, bson.ArrayOf(operands...), ix.Collation.Collator())
	var children [][]byte
	for _, child := range n.Children {
		children = append(children, ix.nodeKey(child))
	}
	slices.SortFunc(children, bytes.Compare)
	return append(append(key, bytes.Join(children, nil)...), 0xFF)
}
