package document

import (
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/match"
	"github.com/steledb/stele/internal/model/document/order"
	"github.com/steledb/stele/internal/model/document/plan"
	"github.com/steledb/stele/internal/model/document/project"
)

// Query picks documents, for a read or a write. Its zero value picks them all.
type Query struct {
	Filter, Sort, Projection, Collation bson.Doc
	// Hint is an index's name or key pattern.
	Hint     bson.Value
	Min, Max bson.Doc
	// A Limit of 0 is none.
	Skip, Limit int64

	ReturnKey, ShowRecordID bool
	// NoDisk makes a large sort fail rather than spill.
	NoDisk bool
	// Tailable keeps the cursor open at the end of a capped collection.
	Tailable bool

	useHidden bool
}

// pointID returns the _id that q asks for, if that is all it asks and all that c needs.
// Such a query needs neither a compiled filter nor a plan.
func (q *Query) pointID(c *collection) (bson.Value, bool) {
	fields := q.Filter.Fields()
	name, id := fields.Next()
	if _, second := fields.Next(); name != "_id" || !second.IsMissing() || c == nil || !c.findsByID() {
		return id, false
	}
	switch id.Type {
	case bson.TypeArray, bson.TypeRegex, bson.TypeUndefined, bson.TypeNull:
		return id, false
	case bson.TypeDoc:
		if first, _ := id.Doc().First(); strings.HasPrefix(first, "$") {
			return id, false
		}
	}
	plain := q.Sort.IsEmpty() && q.Collation.IsEmpty() && q.Hint.IsMissing() && q.Min == nil && q.Max == nil &&
		q.Skip == 0 && !q.ReturnKey && !q.ShowRecordID && !q.Tailable
	return id, plain
}

// compile checks q and readies it for the planner. C may be nil.
func (op *Op) compile(c *collection, q *Query) (p plan.Query, err error) {
	p = plan.Query{
		Hint: q.Hint, Min: q.Min, Max: q.Max, Skip: q.Skip, Limit: q.Limit, ReturnKey: q.ReturnKey,
		ShowRecordID: q.ShowRecordID, AllowDisk: !q.NoDisk, Tailable: q.Tailable, Spill: op.engine.spill,
		UseHidden: q.useHidden, Remote: op.engine.isShared(),
	}
	if p.Collation, err = op.useCollation(c, q.Collation); err != nil {
		return p, err
	}
	if p.Filter, err = match.Compile(q.Filter, &op.Env); err != nil {
		return p, err
	}
	if !q.Projection.IsEmpty() {
		if p.Projection, err = project.CompileFind(q.Projection, p.Filter, &op.Env); err != nil {
			return p, err
		}
	}
	if natural := q.Sort.Get("$natural"); !natural.IsMissing() {
		direction, _ := natural.ExactInt()
		if q.Sort.Len() > 1 || direction != 1 && direction != -1 {
			return p, errcode.New(errcode.BadValue, "$natural sort must stand alone and be 1 or -1, not %s", q.Sort)
		}
		p.Natural = int(direction)
	} else if !q.Sort.IsEmpty() {
		p.Sort, err = order.Compile(q.Sort, &op.Env)
	}
	return p, err
}

// plan chooses how to run a compiled query on c, which may be nil.
func (op *Op) plan(c *collection, q plan.Query) (*plan.Plan, error) {
	p, err := plan.New(op.readerOf(c), op.plannable(c), q, &op.Env)
	if err != nil || c == nil {
		return p, err
	}
	for _, name := range p.IndexNames() {
		if name == idIndexName {
			c.idUsage.ops.Add(1)
		} else if ix := c.indexNamed(name); ix != nil {
			op.engine.noteIndexRead(c, ix)
		}
	}
	return p, nil
}

func (c *collection) indexNamed(name string) *indexDef {
	for i := range c.indexes {
		if c.indexes[i].Name == name {
			return &c.indexes[i]
		}
	}
	return nil
}

// checkNotDropped fails if the collection or an index that p reads is gone, since its keys
// may have been reclaimed under the reader.
func (op *Op) checkNotDropped(c *collection, p *plan.Plan) error {
	if c == nil || op.readAt != 0 {
		return nil
	}
	now := op.engine.current(c.ns)
	if now == c {
		return nil
	}
	if !c.is(now) {
		return errcode.New(errcode.QueryPlanKilled, "collection dropped or renamed: %s", c.ns)
	}
	for _, name := range p.IndexNames() {
		if ix := c.indexNamed(name); ix != nil && now.indexIn(ix.Space) == nil {
			return errcode.New(errcode.QueryPlanKilled, "query plan killed :: index '%s' dropped", name)
		}
	}
	return nil
}
