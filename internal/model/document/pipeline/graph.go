package pipeline

import (
	"cmp"
	"math"

	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/expr"
)

type graphLookup struct {
	start                       expr.Expr
	connectFrom, as, depthField string
	maxDepth                    int64
}

func compileGraphLookup(c *compiler, s *stage) error {
	spec, err := s.object(errcode.FailedToParse)
	if err != nil {
		return err
	}
	from, start, restrict := spec.Get("from"), spec.Get("startWith"), spec.Get("restrictSearchWithMatch")
	as, connectFrom, connectTo, depth := spec.Get("as"), spec.Get("connectFromField"), spec.Get("connectToField"), spec.Get("depthField")
	if !isString(from) {
		return errcode.New(errcode.FailedToParse, "$graphLookup needs a 'from' option that is a string")
	}
	if err := cmp.Or(
		s.expect("maxDepth", 40100, "a number", bson.Value.IsNumber),
		s.expect("maxDepth", 40101, "at least 0", func(v bson.Value) bool { return v.AsInt() >= 0 }),
		s.expect("maxDepth", 40102, "an integer", isInteger),
		s.expect("restrictSearchWithMatch", 40185, "an object", isObject),
		s.expect("as", 40103, "a string", isString), s.expect("depthField", 40103, "a string", isString),
		s.expect("connectFromField", 40103, "a string", isString), s.expect("connectToField", 40103, "a string", isString),
		s.only(40104, "from", "startWith", "connectFromField", "connectToField", "as", "maxDepth", "depthField", "restrictSearchWithMatch"),
	); err != nil {
		return err
	}
	if start.IsMissing() || as.Text() == "" || connectFrom.Text() == "" || connectTo.Text() == "" {
		return errcode.New(40105, "$graphLookup requires 'from', 'as', 'startWith', 'connectFromField', and 'connectToField' to be specified.")
	}
	g := &graphLookup{connectFrom: connectFrom.Text(), as: as.Text(), depthField: depth.Text(), maxDepth: math.MaxInt64}
	if v := spec.Get("maxDepth"); !v.IsMissing() {
		g.maxDepth = v.AsInt()
	}
	if g.start, err = c.expression(s, start); err != nil {
		return err
	}
	if _, err := c.compileFilter(restrict.Doc(), 0); err != nil {
		return err
	}
	foreign, err := c.compileForeign(s, from, bson.Missing)
	if err != nil {
		return err
	}
	if len(foreign.stages) > 0 {
		foreign = foreign.asCollection(foreign.stages)
	}
	s.reads.addPath(g.as)
	s.keeps = keepsAllBut(g.as)
	s.open = func(in Stream) Stream {
		search := &graphSearch{graphLookup: g, joiner: joiner{compiler: &foreign.compiler, path: connectTo.Text(), filter: restrict.Doc()}}
		return &joining{mapped{Stream: in, env: c.Env, apply: search.apply}, &search.joiner}
	}
	return checkPaths(as, connectFrom, connectTo, depth)
}

// graphSearch is a breadth-first search, with one query for each level.
type graphSearch struct {
	*graphLookup
	joiner joiner
	// visited holds the keys of the _ids found, and followed those of the values searched for.
	visited, followed map[string]bool
	frontier, edges   []bson.Value
	depth             int64
	found             bson.Builder
	key               []byte
	node, out         bson.Doc
}

func (g *graphSearch) apply(doc bson.Doc) (bson.Doc, error) {
	start, err := g.start.Eval(doc)
	if err != nil {
		return nil, err
	}
	meta := g.joiner.Env.Meta
	g.visited, g.followed, g.frontier = map[string]bool{}, map[string]bool{}, nil
	g.found = bson.NewBuilder(g.found.Buf[:0])
	g.follow(start, "")
	for g.depth = 0; len(g.frontier) > 0 && g.depth <= g.maxDepth; g.depth++ {
		level, err := g.joiner.find(g.frontier)
		if err != nil {
			return nil, err
		}
		g.frontier = nil
		err = Drain(level, g.visit)
		if level.Close(); err != nil {
			return nil, err
		}
	}
	g.joiner.Env.Meta = meta
	g.out = setField(g.out, doc, g.as, bson.Array(g.found.Doc()))
	return g.out, nil
}

// isNew adds v to a set, and reports whether it was not there.
func (g *graphSearch) isNew(set map[string]bool, v bson.Value, c bson.Collator) bool {
	if g.key = bson.AppendKey(g.key[:0], v, c); set[string(g.key)] {
		return false
	}
	set[string(g.key)] = true
	return true
}

func (g *graphSearch) follow(from bson.Value, path string) {
	g.edges = appendAtPath(g.edges[:0], from, path)
	for _, edge := range g.edges {
		if g.isNew(g.followed, edge, g.joiner.Env.Collator) {
			g.frontier = append(g.frontier, edge.Clone())
		}
	}
}

func (g *graphSearch) visit(node bson.Doc) error {
	id := node.Get("_id")
	if id.IsMissing() {
		return errcode.New(40271, "Documents in the '%s' namespace must contain an _id for de-duplication in $graphLookup", g.joiner.ns)
	}
	// A query for null also finds documents that lack the field, but no edge leads to those.
	if g.edges = appendAtPath(g.edges[:0], bson.Document(node), g.joiner.path); len(g.edges) == 0 {
		return nil
	}
	if !g.isNew(g.visited, id, nil) {
		return nil
	}
	g.follow(bson.Document(node), g.connectFrom)
	if g.depthField != "" {
		g.node = setField(g.node, node, g.depthField, bson.Int64(g.depth))
		node = g.node
	}
	if g.found.Len()+len(node) > maxGatheredBytes {
		return errcode.New(40099, "$graphLookup reached maximum memory consumption")
	} else if headroom.Short(g.found.Len()) {
		return headroom.ErrShort
	}
	g.found.Push(len(g.visited)-1, bson.Document(node))
	return g.joiner.Env.Step()
}
