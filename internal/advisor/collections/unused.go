package collections

import (
	"fmt"
	"slices"
	"time"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/collation"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/usage"
)

const (
	// An unread index is given one part in patienceShare of its collection's age, up to maxPatience. With no
	// reads at all it is given all of that, since a collection is often loaded before it is used.
	patienceShare = 10
	maxPatience   = time.Hour
)

func (c *collection) unusedIndexes(e advisor.Evidence, shapes []usage.Shape) (findings []advisor.Finding) {
	report := func(ix *index.Index, severity advisor.Severity, evidence, advice string) {
		findings = append(findings, advisor.Finding{
			Rule: "unused-index", Severity: severity, Evidence: fmt.Sprintf("The index %s %s", quote(ix.Name), evidence),
			Fix: fmt.Sprintf("%s%s.dropIndex(%s)", advice, c.self(), quote(ix.Name)),
		})
	}
	// No finding may count on an index that another would drop.
	kept, relied := c.Indexes(), map[*index.Index]bool{}
	for _, ix := range slices.Backward(slices.Clone(kept)) {
		at := slices.IndexFunc(kept, func(other *index.Index) bool { return other != ix && covers(other, ix) })
		if at >= 0 && !c.isNeeded(ix) && !relied[ix] {
			report(ix, advisor.Warning, fmt.Sprintf("on %s is covered by %s on %s, which can answer the same queries. Each write keeps both.",
				object(ix.Key), quote(kept[at].Name), object(kept[at].Key)), "")
			relied[kept[at]] = true
			kept = slices.DeleteFunc(kept, func(other *index.Index) bool { return other == ix })
		}
	}
	for _, ix := range kept {
		if c.isNeeded(ix) || relied[ix] || slices.ContainsFunc(shapes, func(s usage.Shape) bool { return isNewTo(frequentWaste(e, s), ix) }) {
			continue
		}
		if severity, evidence, unread := e.Unread(uint64(ix.Space)); unread && c.hadItsChance(e, ix) {
			report(ix, severity, evidence, "// Check that no rare query needs it, on any node. hideIndex lets you try doing without it.\n")
		}
	}
	return findings
}

// isNeeded reports whether an index does more than speed up reads.
func (c *collection) isNeeded(ix *index.Index) bool {
	isShardKey := c.HoldsShardKey(ix) && len(ix.Fields) == c.ShardKey().Len()
	return ix.Unique || ix.TTL || ix.Spec.Get("prepareUnique").Truthy() || isShardKey
}

func (c *collection) hadItsChance(e advisor.Evidence, ix *index.Index) bool {
	_, during := e.Usage.IndexUse(uint64(ix.Space))
	patience := maxPatience
	if during.Reads >= advisor.FrequentRuns {
		patience = min(patience, (during.Since.Sub(c.Born())-time.Second)/patienceShare)
	}
	return e.Now.Sub(during.Since) >= patience
}

// covers reports whether a longer index can do all that a shorter one does for reads.
func covers(long, short *index.Index) bool {
	if long.Kind != index.Ordered || short.Kind != index.Ordered || long.Hidden || len(long.Fields) < len(short.Fields) ||
		long.Sparse != short.Sparse || long.Sparse && len(long.Fields) > len(short.Fields) || !collation.Equal(long.Collation, short.Collation) ||
		!bson.Identical(long.Spec.Get("partialFilterExpression"), short.Spec.Get("partialFilterExpression")) {
		return false
	}
	// An array further on gives the longer one many entries for each document.
	if slices.ContainsFunc(long.Fields[len(short.Fields):], func(f index.Field) bool { return long.ArrayDepth(f.Path) > 0 }) {
		return false
	}
	return follows(long.Fields, short.Fields)
}

// follows reports whether some fields start with others, each in the same direction or each in the opposite.
func follows(fields, start []index.Field) bool {
	for i, f := range start {
		if i == len(fields) || fields[i].Path != f.Path || fields[i].Kind != f.Kind ||
			(fields[i].Descending != f.Descending) != (fields[0].Descending != start[0].Descending) {
			return false
		}
	}
	return true
}
