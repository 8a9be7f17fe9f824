package pipeline

import (
	"math"
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
)

// optimize moves stages that drop documents as early as they can go without changing the result,
// and tells each sort how many documents are wanted of it.
func (p *Pipeline) optimize() {
	for i := range p.stages {
		for at := i; at > 0 && p.stages[at].mayPrecede(p.stages[at-1]); at-- {
			p.stages[at], p.stages[at-1] = p.stages[at-1], p.stages[at]
		}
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

func (s *stage) mayPrecede(before *stage) bool {
	switch s.name {
	case "$limit", "$skip":
		return before.traits&reshapes != 0
	case "$match":
		if s.reads.whole || before.keeps == nil || mentions(s.spec, isVolatile) {
			return false
		}
		return !slices.ContainsFunc(s.reads.names, func(field string) bool { return !before.keeps(field) })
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
