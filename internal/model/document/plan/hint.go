package plan

import (
	"bytes"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/index"
)

var errUselessHint = errcode.New(errcode.NoQueryExecutionPlans, "the hinted index cannot answer this query")

// readHint sets p.hinted. It returns 1 or -1 if the query must read the collection in its own
// order, forward or backward, and 0 if not.
func (p *planner) readHint() (natural int, err error) {
	q := p.query
	natural = q.Natural
	hint := q.Hint
	if hint.Type == bson.TypeDoc {
		if name, direction := hint.Doc().First(); name == "$natural" {
			if d := direction.AsDouble(); !direction.IsNumber() || d != 1 && d != -1 || hint.Doc().Len() > 1 {
				return 0, errcode.New(errcode.BadValue, "$natural hint must be {$natural: 1} or {$natural: -1}")
			}
			if natural != 0 && natural != int(direction.AsInt()) {
				return 0, errcode.New(errcode.BadValue, "$natural hint must be in the same direction as $natural sort order")
			}
			natural, hint = int(direction.AsInt()), bson.Missing
		} else if direction.IsMissing() {
			hint = bson.Missing
		}
	}
	switch ranged := !q.Min.IsEmpty() || !q.Max.IsEmpty(); {
	case ranged && q.Tailable:
		return 0, errcode.Unsupported("min or max on a tailable cursor")
	case ranged && hint.IsMissing():
		return 0, errcode.New(51173, "min and max need a hint that says which index to use")
	case hint.IsMissing() && q.Tailable:
		return 1, nil
	case hint.IsMissing():
		return natural, nil
	case natural != 0:
		return 0, errcode.New(errcode.BadValue, "index hint not allowed with $natural sort order")
	}
	if p.hinted, err = p.findHinted(hint); q.Tailable {
		return 1, err
	}
	return 0, err
}

func (p *planner) findHinted(hint bson.Value) (*index.Index, error) {
	var found *index.Index
	for ix := range p.indexes {
		named := hint.Type == bson.TypeString && hint.Text() == ix.Name
		if !named && bson.Compare(hint, bson.Document(ix.Key), nil) != 0 {
			continue
		}
		if found != nil {
			return nil, errcode.New(errcode.IndexNotFound,
				"the hint matches both %s and %s: hint by index name", found.Name, ix.Name)
		}
		found = ix
	}
	if found == nil {
		return nil, errcode.New(errcode.BadValue, "hint provided does not correspond to an existing index")
	}
	return found, nil
}

// rangeAccess reads the hinted index from the query's min to its max.
func (p *planner) rangeAccess() (*access, error) {
	if p.hinted.Packed {
		return nil, errUselessHint
	}
	a := p.newAccess(p.hinted)
	for _, f := range a.index.Fields {
		a.addColumn(f, conjunction{})
	}
	var err error
	if a.min, err = a.keyOf(p.query.Min); err != nil {
		return nil, err
	}
	if a.max, err = a.keyOf(p.query.Max); err != nil {
		return nil, err
	}
	if a.max != nil && bytes.Compare(a.min, a.max) >= 0 {
		return nil, errcode.New(51175, "min must come before max in the hinted index")
	}
	return a, nil
}

// keyOf encodes a min or a max, which may be empty.
func (a *access) keyOf(bound bson.Doc) (key []byte, err error) {
	if bound.IsEmpty() {
		return nil, nil
	}
	fits := bound.Len() == len(a.columns) && (a.index.Kind == index.Ordered || a.index.Kind == index.Hashed)
	fields := bound.Fields()
	for _, c := range a.columns {
		name, v := fields.Next()
		if !fits || name != c.Path || a.foreign && holdsText(v) {
			return nil, errcode.New(51174, "the hinted index does not fit the min or max %s", bound)
		}
		start := len(key)
		if key = bson.AppendKey(key, v, a.index.Collation.Collator()); c.Descending {
			keyenc.Invert(key[start:])
		}
	}
	return key, nil
}
