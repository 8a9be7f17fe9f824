package collections

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/collation"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/model/document/plan"
	"github.com/steledb/stele/internal/usage"
)

// A query is critical once its runs examine this many documents each.
const criticalExamined = 1_000_000

// proposal is an index that a query lacks.
type proposal struct {
	plan.Wanted
	*index.Index
}

// need is a frequent, wasteful query and the indexes that would help it.
type need struct {
	usage.Shape
	waste     *document.Waste
	proposals []proposal
	// others counts the further queries that the same indexes would help.
	others int
}

func (c *collection) missingIndexes(ctx context.Context, e advisor.Evidence, shapes []usage.Shape) (findings []advisor.Finding) {
	indexes := c.Indexes()
	var needs []need
	for _, s := range shapes {
		waste := frequentWaste(e, s)
		if waste == nil || slices.ContainsFunc(indexes, func(ix *index.Index) bool { return isNewTo(waste, ix) }) {
			continue
		}
		proposals := slices.DeleteFunc(slices.Clone(c.tried(ctx, e, waste)), func(p proposal) bool {
			return slices.ContainsFunc(indexes, func(ix *index.Index) bool { return !ix.Hidden && p.isServedBy(ix) })
		})
		if len(proposals) > 0 {
			needs = append(needs, need{Shape: s, waste: waste, proposals: proposals})
		}
	}
	if c.forgetTrials(e); len(needs) == 0 || c.hasShrunk(ctx, e) {
		return nil
	}
	for _, n := range fold(needs) {
		findings = append(findings, c.missingIndex(n, indexes))
	}
	return findings
}

// frequentWaste returns nil for any other shape.
func frequentWaste(e advisor.Evidence, s usage.Shape) *document.Waste {
	if waste, ok := s.Detail.(*document.Waste); ok && s.Runs >= advisor.FrequentRuns && e.Now.Sub(s.Last) < advisor.RecentRuns {
		return waste
	}
	return nil
}

// isNewTo reports whether a query, if there is one, might use an index that its runs did not have.
func isNewTo(waste *document.Waste, ix *index.Index) bool {
	return waste != nil && waste.Concerns(ix) && !slices.Contains(waste.Indexes, ix.Space)
}

// hasShrunk reports whether too few documents are left for a query to be wasteful. It checks what the sizes say,
// since they lag behind a load.
func (c *collection) hasShrunk(ctx context.Context, e advisor.Evidence) bool {
	if e.Sizes.Keys >= document.WastefulDocs {
		return false
	}
	docs := 0
	ended, err := c.each(ctx, ctx.Err, func(kv.Token, bson.Doc) bool {
		docs++
		return docs < document.WastefulDocs
	})
	return ended && err == nil
}

// fold leaves out the needs that another's indexes would meet, since those would make theirs redundant.
func fold(needs []need) (kept []need) {
	slices.SortStableFunc(needs, func(a, b need) int {
		return cmp.Compare(len(b.proposals[0].Wanted.Fields), len(a.proposals[0].Wanted.Fields))
	})
	for _, n := range needs {
		at := slices.IndexFunc(kept, func(other need) bool {
			return !slices.ContainsFunc(n.proposals, func(p proposal) bool {
				return !slices.ContainsFunc(other.proposals, func(q proposal) bool { return p.isServedBy(q.Index) })
			})
		})
		if at < 0 {
			kept = append(kept, n)
		} else {
			kept[at].others++
		}
	}
	slices.SortStableFunc(kept, func(a, b need) int { return cmp.Compare(b.Examined, a.Examined) })
	return kept
}

// isServedBy reports whether an index is as good as p: it starts with the equalities in any order, then has the
// sort, and then the ranges in any order.
func (p proposal) isServedBy(ix *index.Index) bool {
	if ix.Partial != nil || ix.Sparse && !p.Wanted.Sparse || !collation.Equal(ix.Collation, p.Collation) ||
		len(ix.Fields) < len(p.Wanted.Fields) {
		return false
	}
	for start, wanted := 0, p.Wanted.Fields; start < len(wanted); {
		role := max(wanted[start].Role, plan.List)
		var group []index.Field
		for _, f := range wanted[start:] {
			if max(f.Role, plan.List) == role {
				group = append(group, f.Field)
			}
		}
		have := ix.Fields[start : start+len(group)]
		lacks := func(f index.Field) bool {
			return !slices.ContainsFunc(have, func(g index.Field) bool { return g.Path == f.Path && g.Kind == f.Kind })
		}
		if start += len(group); role == plan.Sort && !follows(have, group) || slices.ContainsFunc(group, lacks) {
			return false
		}
	}
	return true
}

func (c *collection) missingIndex(n need, indexes []*index.Index) advisor.Finding {
	subject := "The query"
	if n.waste.Joined {
		subject = "A $lookup by"
	}
	evidence := fmt.Sprintf("%s %s ran %s times, and on average examined %s documents or keys to return %s.",
		subject, advisor.Printable(n.waste.Text), advisor.Count(n.Runs), advisor.Count(n.Examined/n.Runs), advisor.Count((n.Returned+n.Runs/2)/n.Runs))
	if n.others > 0 {
		evidence += fmt.Sprintf(" The same fix serves %d more of the frequent queries.", n.others)
	}
	var fix []string
	for _, p := range n.proposals {
		if at := slices.IndexFunc(indexes, p.isServedBy); at >= 0 {
			fix = append(fix, fmt.Sprintf("%s.unhideIndex(%s)", c.self(), quote(indexes[at].Name)))
		} else if statement := c.createIndex(p, indexes); !slices.Contains(fix, statement) {
			fix = append(fix, statement)
		}
	}
	return advisor.Finding{
		Rule: "missing-index", Severity: advisor.CriticalIf(n.Examined/n.Runs >= criticalExamined),
		Evidence: evidence, Fix: strings.Join(fix, "\n"),
	}
}

// createIndex names the index only if the name that mongosh would give it is taken.
func (c *collection) createIndex(p proposal, indexes []*index.Index) string {
	var parts []string
	for path, v := range p.Key.All() {
		parts = append(parts, path, strings.Trim(v.String(), `"`))
	}
	usual := strings.Join(parts, "_")
	name, options := usual, bson.NewBuilder(nil)
	for n := 2; slices.ContainsFunc(indexes, func(ix *index.Index) bool { return ix.Name == name }); n++ {
		name = fmt.Sprint(usual, "_", n)
	}
	if name != usual || needsMap(p.Key) {
		options.Add("name", bson.String(name))
	}
	if p.Wanted.Sparse {
		options.Add("sparse", bson.Bool(true))
	}
	if !collation.Equal(p.Collation, c.Collation()) {
		options.Add("collation", bson.Document(specOf(p.Collation.Spec())))
	}
	arguments, given := object(p.Key), options.Doc()
	if needsMap(p.Key) { // which mongosh's createIndex takes for an empty object
		return fmt.Sprintf(`db.getSiblingDB(%s).runCommand({"createIndexes": %s, "indexes": [{"key": %s, %s]})`,
			quote(c.Namespace().DB), quote(c.Namespace().Collection), arguments, strings.TrimPrefix(object(given), "{"))
	}
	if !given.IsEmpty() {
		arguments += ", " + object(given)
	}
	return fmt.Sprintf("%s.createIndex(%s)", c.self(), arguments)
}

// specOf gives a name to the collation that has no specification.
func specOf(collation bson.Doc) bson.Doc {
	if collation.IsEmpty() {
		return bson.D("locale", "simple")
	}
	return collation
}
