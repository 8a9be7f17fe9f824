package pipeline

import (
	"math"
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
)

// optimize moves stages that drop documents as early as they can go without changing the result,
// and tells each sort how many documents are wanted of it.
func (p *Pipeline) optimize() {
	written := p.stages
	p.stages = make([]*stage, 0, len(written))
	for _, s := range written {
		p.place(s)
	}
	for i, s := range p.stages {
		if s.name == "$sort" {
			s.count = 0
			if skip, limit, _ := leadingRange(p.stages[i+1:]); limit > 0 && skip < math.MaxInt64-limit {
				s.count = skip + limit
			}
		}
	}
}

// place adds a stage after the others, or as far before as it can go. Of a filter that is
// stopped, some clauses may still go on.
func (p *Pipeline) place(s *stage) {
	at := len(p.stages)
	// Nothing is gained by passing the filters that the pipeline starts with.
	leading := slices.IndexFunc(p.stages, func(s *stage) bool { return s.filter == nil })
	for ; leading >= 0 && at > leading; at-- {
		if s.mayPrecede(p.stages[at-1]) {
			continue
		}
		early, late := p.split(s, p.stages[at-1])
		if early == nil {
			break
		}
		p.stages, s = slices.Insert(p.stages, at, late), early
	}
	p.stages = slices.Insert(p.stages, at, s)
}

// maxSplitBytes bounds the filters that are compiled again to be split.
const maxSplitBytes = 1 << 20

// split divides a $match into the clauses that may precede a stage and the rest, or returns nil.
// An $expr stays, since it might fail on a document that the rest would drop.
func (p *Pipeline) split(s, before *stage) (early, late *stage) {
	if s.filter == nil || s.spec.Size() > maxSplitBytes || before.keeps == nil && before.filter == nil {
		return nil, nil
	}
	defer p.restoreScope(p.Env.Variables)
	p.Env.Variables = p.scope
	compile := func(filter bson.Doc) *stage {
		part := &stage{name: s.name, spec: bson.Document(filter), traits: s.traits}
		if compileMatch(&p.compiler, part) != nil {
			return nil // the operation was stopped, which running it will show
		}
		return part
	}
	var ahead, behind []bson.Doc
	for _, clause := range appendClauses(nil, s.spec.Doc()) {
		if part := compile(clause); part != nil && !part.mayFail() && part.mayPrecede(before) {
			ahead = append(ahead, clause)
		} else {
			behind = append(behind, clause)
		}
	}
	if len(ahead) == 0 || len(behind) == 0 {
		return nil, nil
	}
	if early, late = compile(conjunction(ahead...)), compile(conjunction(behind...)); late == nil {
		return nil, nil
	}
	return early, late
}

// appendClauses appends filters of one field each that together ask what filter does.
func appendClauses(list []bson.Doc, filter bson.Doc) []bson.Doc {
	for name, v := range filter.All() {
		if name != "$and" {
			list = append(list, bson.D(name, v))
			continue
		}
		for _, inner := range v.Doc().All() {
			list = appendClauses(list, inner.Doc())
		}
	}
	return list
}

func (s *stage) mayFail() bool {
	return mentions(s.spec, func(name string, _ bson.Value) bool { return name == "$expr" })
}

func (s *stage) mayPrecede(before *stage) bool {
	switch s.name {
	case "$limit", "$skip":
		return before.traits&reshapes != 0
	case "$match":
		if s.reads.whole || before.keeps == nil && (before.filter == nil || s.mayFail()) || mentions(s.spec, isVolatile) {
			return false
		}
		return before.filter != nil || !slices.ContainsFunc(s.reads.names, func(field string) bool { return !before.keeps(field) })
	}
	return false
}

// leadingRange folds the first n stages, which are $skip and $limit, into one of each.
func leadingRange(stages []*stage) (skip, limit int64, n int) {
	for _, s := range stages {
		switch {
		case s.name == "$limit" && (limit == 0 || s.count < limit):
			limit = s.count
		case s.name == "$limit":
		case s.name == "$skip" && (limit == 0 || s.count < limit) && s.count < math.MaxInt64-skip:
			skip, limit = skip+s.count, max(0, limit-s.count)
		default:
			return skip, limit, n
		}
		n++
	}
	return skip, limit, n
}

// pushDown moves the leading stages into the query, so that indexes can serve them.
func (p *Pipeline) pushDown() {
	var filters []bson.Doc
	for ; len(p.stages) > 0 && p.stages[0].filter != nil; p.stages = p.stages[1:] {
		filters = append(filters, p.stages[0].spec.Doc())
	}
	p.query.Filter = conjunction(filters...)
	if len(p.stages) > 0 && p.stages[0].name == "$sort" {
		p.query.Sort, p.stages = p.stages[0].spec.Doc(), p.stages[1:]
	}
	var n int
	p.query.Skip, p.query.Limit, n = leadingRange(p.stages)
	p.stages = p.stages[n:]
	for _, s := range p.stages {
		if s.leads = true; s.traits&reshapes == 0 && s.filter == nil && s.name != "$sort" {
			break
		}
	}
	if reads := readsOf(p.stages); !reads.whole {
		p.query.Partial, p.query.Fields = true, reads.names
	}
}

// readsOf returns the fields of their input that the result of stages depends on.
func readsOf(stages []*stage) (reads fieldSet) {
	for _, s := range stages {
		if reads.add(s.reads.names, s.reads.whole); s.hides {
			return reads
		}
	}
	return fieldSet{whole: true}
}

// conjunction returns a filter that passes what all of filters pass.
func conjunction(filters ...bson.Doc) bson.Doc {
	switch filters = slices.DeleteFunc(filters, bson.Doc.IsEmpty); len(filters) {
	case 0:
		return nil
	case 1:
		return filters[0]
	}
	return bson.D("$and", filters)
}
