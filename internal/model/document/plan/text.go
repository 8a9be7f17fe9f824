package plan

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/model/document/match"
	"github.com/steledb/stele/internal/model/document/order"
	"github.com/steledb/stele/internal/text"
)

// maxSearchParts bounds the terms and phrases of one text search.
const maxSearchParts = 10000

// textSearch is a $text with the index that answers it.
type textSearch struct {
	*text.Query
	// prefix has the columns that come before the term.
	prefix *access
}

func (p *planner) planText(n *match.Node, natural int) (candidate, error) {
	if natural != 0 || p.hinted != nil {
		return candidate{}, errcode.New(errcode.BadValue, "$text cannot be used with a hint, a $natural sort or a tailable cursor")
	}
	s, err := p.newTextSearch(n.Detail.(*match.TextSearch))
	if err != nil {
		return candidate{}, err
	}
	if !slices.Contains(p.filter.nodes, n) {
		return p.planTextBranch(s, n)
	}
	sort := p.query.Sort
	byScore := sort != nil && len(sort.Fields) == 1 && sort.Fields[0].Meta == order.TextScore
	return candidate{ordered: byScore, build: func(x *execution) stage {
		f := p.fetchAround(x, s.scan(x), n, s.prefix)
		if !s.TermsSuffice() {
			f.check = func(it *item) (bool, error) { return s.matches(it.Doc, true) }
		}
		if paths, ok := x.query.neededPaths(); ok && len(paths) == 0 && len(f.shown) == 0 && f.check == nil && !x.collection.Hides {
			f.covered, f.needsNoFields = true, true
		}
		if byScore {
			f.input = x.sortByScore(f.input, len(f.shown) == 0 && f.check == nil && !x.collection.Hides)
		}
		return f
	}}, nil
}

// sortByScore sorts records before they are fetched, so that those past the limit never are.
func (x *execution) sortByScore(input stage, allPass bool) *sorting {
	s := &sorting{execution: x, input: input, allowDisk: true, appendKey: func(dst []byte, _ *item) ([]byte, error) {
		return binary.BigEndian.AppendUint64(dst, ^math.Float64bits(x.env.Meta.TextScore.Double())), nil
	}}
	if wanted := x.query.wanted(); allPass && wanted > 0 {
		s.limit = max(wanted, wanted+spareRecords)
	}
	return s
}

// spareRecords is how many records past the limit are kept, for those deleted before their fetch.
const spareRecords = 100

// planTextBranch plans a $text that is one branch of an $or, all of whose others need an index too.
func (p *planner) planTextBranch(s *textSearch, n *match.Node) (candidate, error) {
	for _, or := range p.filter.nodes {
		others := slices.DeleteFunc(slices.Clone(or.Children), func(c *match.Node) bool { return slices.Contains(conjuncts(c), n) })
		if or.Op != match.Or || len(others) == len(or.Children) {
			continue
		}
		if branches := p.branches(&match.Node{Op: match.Or, Children: others}, p.filter); branches != nil {
			return candidate{build: func(x *execution) stage {
				u := x.newUnion(branches)
				u.inputs = slices.Insert(u.inputs, 0, s.scan(x))
				f := p.fetchFrom(x, u)
				f.check = func(*item) (bool, error) {
					if u.current > 0 {
						x.env.Meta.TextScore = bson.Double(0)
					}
					return true, nil
				}
				return f
			}}, nil
		}
	}
	return candidate{}, errcode.New(errcode.NoQueryExecutionPlans, "every other branch of an $or with $text needs an index")
}

func (p *planner) newTextSearch(search *match.TextSearch) (*textSearch, error) {
	at := slices.IndexFunc(p.collection.Indexes, func(ix *index.Index) bool { return ix.Kind == index.Text })
	if at < 0 {
		return nil, match.ErrNoTextIndex
	}
	ix := p.collection.Indexes[at]
	a := p.newAccess(ix)
	for i := 0; ix.Fields[i].Kind != index.Text; i++ {
		if a.addColumn(ix.Fields[i], p.filter); !a.isSingle() {
			return nil, errcode.New(errcode.NoQueryExecutionPlans, "the text index needs an equality on '%s'", ix.Fields[i].Path)
		}
	}
	if a.present = true; ix.Hidden || !a.isComplete(p.filter) {
		return nil, errcode.New(errcode.NoQueryExecutionPlans, "the text index is hidden, or lacks documents that the query may match")
	}
	language := search.Language
	if language == nil {
		language = ix.Prose().Language
	}
	s := &textSearch{text.ParseQuery(search.Search, language, search.Sensitivity), a}
	if s.Size() > maxSearchParts {
		return nil, errcode.New(errcode.BadValue, "a text search may have at most %d terms and phrases", maxSearchParts)
	}
	search.Decide = func(doc bson.Doc) (bool, error) { return s.matches(doc, false) }
	return s, nil
}

func (s *textSearch) matches(doc bson.Doc, hasTerm bool) (ok bool, err error) {
	ok = s.Matches(func(yield func(string, *text.Language) bool) {
		more := true
		err = s.prefix.index.Prose().Each(doc, func(str string, l *text.Language, _ float64) { more = more && yield(str, l) })
	}, hasTerm)
	return ok && err == nil, err
}

// textScan merges the entries of a search's terms, and yields each record with its score.
type textScan struct {
	*execution
	search   *textSearch
	scans    []*indexScan
	feeds    feeds
	returned int64
}

func (s *textSearch) scan(x *execution) stage {
	ix := s.prefix.index
	if ix.Packed {
		return s.scorePacked(x)
	}
	t := &textScan{execution: x, search: s}
	for _, term := range s.Terms {
		a := *s.prefix
		a.columns = append(slices.Clip(a.columns), column{ix.Fields[len(a.columns)], intervals{point(bson.String(term), nil)}})
		scan := x.scanIndex(&a, false)
		t.scans = append(t.scans, scan)
		t.feeds.waiting = append(t.feeds.waiting, &feed{
			input: scan, unsorted: ix.Unique,
			rank: func(dst []byte, it *item) []byte { return append(dst, it.Record...) },
		})
	}
	return t
}

func (t *textScan) run(yield func(*item) bool) (bool, error) {
	for {
		if err := t.feeds.refill(); err != nil || t.feeds.Len() == 0 {
			return err == nil, err
		}
		first := t.feeds.take()
		score := index.TextScore(first.detail)
		for t.feeds.Len() > 0 && bytes.Equal(t.feeds.heap[0].head().rank, first.rank) {
			score += index.TextScore(t.feeds.take().detail)
		}
		t.env.Meta.TextScore = bson.Double(score)
		if t.returned++; !yield(&first.item) {
			return false, nil
		}
	}
}

func (t *textScan) describe() *description {
	s := t.search
	strings := func(list []string) bson.Value {
		values := make([]bson.Value, len(list))
		for i, one := range list {
			values[i] = bson.String(one)
		}
		return bson.ArrayOf(values...)
	}
	parsed := bson.D("terms", strings(s.Terms), "negatedTerms", strings(s.NegatedTerms()),
		"phrases", strings(s.Phrases), "negatedPhrases", strings(s.NegatedPhrases))
	return &description{
		name: "TEXT_MATCH", returned: t.returned, inputs: describeAll(t.scans),
		fields: []any{"indexName", s.prefix.index.Name, "parsedTextQuery", parsed},
	}
}
