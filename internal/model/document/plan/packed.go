package plan

import (
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/model/document/match"
	"github.com/steledb/stele/internal/postings"
	"github.com/steledb/stele/internal/text"
)

// packedScan yields the records that a packed index offers for some terms, which may not have them.
type packedScan struct {
	*execution
	index *index.Index
	// searches has one for each token that is left.
	searches []*postings.Search
	waiting  [][]byte
	item     item
	returned int64
}

func (x *execution) scanPacked(ix *index.Index, q postings.Query) *packedScan {
	s := &packedScan{execution: x, index: ix}
	x.indexNames = append(x.indexNames, ix.Name)
	if x.collection.Sharding == nil {
		s.searches = append(s.searches, postings.Index{Space: ix.Space, Token: x.collection.Token}.Search(q, nil, nil))
	}
	for _, bucket := range x.buckets {
		s.searches = append(s.searches, postings.Index{Space: ix.Space, Token: x.collection.Sharding.Token(bucket)}.Search(q, nil, nil))
	}
	return s
}

func (s *packedScan) run(yield func(*item) bool) (done bool, err error) {
	for len(s.searches) > 0 {
		if err := s.charge(keyCost); err != nil {
			return false, err
		}
		if len(s.waiting) == 0 {
			if s.waiting, err = s.searches[0].Next(s.env.Context, s.reader); err != nil {
				return false, s.failure(err)
			}
			if len(s.waiting) == 0 {
				s.searches = s.searches[1:]
				continue
			}
		}
		s.item, s.waiting = item{Row: Row{Record: s.waiting[0]}}, s.waiting[1:]
		if s.returned++; !yield(&s.item) {
			return false, nil
		}
	}
	return true, nil
}

func (s *packedScan) describe() *description {
	return &description{
		name: "POSTINGS_SCAN", returned: s.returned, keys: s.returned,
		fields: []any{"keyPattern", s.index.Key, "indexName", s.index.Name}, counts: []any{"keysExamined", s.returned},
	}
}

// gramCandidates lists the n-gram indexes that can narrow a regular expression of the filter.
func (p *planner) gramCandidates() (list []candidate) {
	for ix := range p.indexes {
		var grams []uint64
		for i := 0; ix.Kind == index.NGram && i < len(p.filter.nodes); i++ {
			if n := p.filter.nodes[i]; n.Op == match.Regex && n.Path == ix.Fields[0].Path {
				grams = append(grams, index.RegexGrams(n.Value.Regex())...)
			}
		}
		if len(grams) > 0 {
			list = append(list, candidate{label: ix.Name, promise: 4, build: func(x *execution) stage {
				return p.fetchFrom(x, x.scanPacked(ix, postings.Query{Terms: grams}))
			}})
		}
	}
	return list
}

// scorePacked is a [textScan] for a packed index, which has no scores: it works each out from the document.
func (s *textSearch) scorePacked(x *execution) stage {
	var scorer text.Scorer
	ix := s.prefix.index
	return &fetch{execution: x, input: x.scanPacked(ix, index.TextQuery(s.Terms)), check: func(it *item) (found bool, err error) {
		scorer.Reset()
		err = ix.Prose().Each(it.Doc, scorer.Add)
		sum := 0.0
		for _, score := range scorer.Scores() {
			if _, wanted := slices.BinarySearch(s.Terms, score.Term); wanted {
				sum, found = sum+score.Value, true
			}
		}
		x.env.Meta.TextScore = bson.Double(sum)
		return found, err
	}}
}

// Holds reports whether an ordered index has every document that a query picks.
func Holds(c *Collection, ix *index.Index, q Query) bool {
	p := planner{execution: &execution{collection: c, query: &q}, filter: analyze(q.Filter.Root)}
	return p.fieldAccess(ix, p.filter)[0].isComplete(p.filter)
}
