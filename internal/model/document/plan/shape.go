package plan

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/steledb/stele/internal/model/document/match"
)

// shape hashes what the query asks, leaving out the values that it asks about and the order of
// its clauses. It is the same in every process.
func (p *planner) shape() uint64 {
	text := binary.BigEndian.AppendUint64(make([]byte, 0, 256), shapeOfAll(p.filter.nodes))
	text = append(append(text, p.sortPattern()...), p.query.Collation.Spec()...)
	if paths, ok := p.query.neededPaths(); ok {
		text = append(text, 0)
		for _, path := range paths {
			text = append(append(text, path...), 0)
		}
	}
	return xxhash.Sum64(text)
}

// FilterShape hashes a filter as [planner.shape] does.
func FilterShape(f *match.Filter) uint64 { return shapeOfAll(conjuncts(f.Root)) }

// cacheKey tells apart queries of one shape by whether they have a limit, which favours other plans.
func (p *planner) cacheKey() uint64 {
	if p.query.Limit > 0 {
		return ^p.shape()
	}
	return p.shape()
}

func shapeOfAll(nodes []*match.Node) (sum uint64) {
	for _, n := range nodes {
		op := n.Op
		if op == match.In && len(n.Values) == 1 {
			op = match.Eq // one value needs no merge to give a sort
		}
		text := binary.BigEndian.AppendUint64(make([]byte, 0, 64), shapeOfAll(n.Children))
		sum += xxhash.Sum64(append(append(text, byte(op)), n.Path...))
	}
	return sum
}
