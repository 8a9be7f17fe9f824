package document

import (
	"context"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/model/document/match"
	"github.com/steledb/stele/internal/model/document/pipeline"
	"github.com/steledb/stele/internal/model/document/plan"
	"github.com/steledb/stele/internal/usage"
)

const (
	// A run of a query is wasteful if it examines WastefulDocs or more, and WastefulRatio for each that it uses.
	WastefulDocs, WastefulRatio = 250, 100
	// A join without an index reads its collection once for all of its input, so less waste is worth an index.
	wastefulJoinRatio = 10

	// What a [Waste] keeps is bounded by these.
	maxWastePathBytes, maxWasteFilterBytes, maxWasteTextBytes = 2 << 10, 1 << 10, 300
)

// Waste is the detail of a shape whose runs were wasteful. It describes the first of them.
type Waste struct {
	plan.Effort
	// Text is the query without its values.
	Text string
	// Ways hold values, which are for trying an index out and must not be shown. Long ones are left out.
	Ways      [][]plan.Wanted
	Collation bson.Doc
	// Scanned means that it used no index, and Joined that it is a $lookup's search of the collection.
	Scanned, Joined bool
	// Indexes are those that it might have used. With any other, the runs say nothing of what it now costs.
	Indexes []kv.Space
}

// IsSelective reports whether the filter alone leaves few enough documents, whatever the sort and the limit.
func (w *Waste) IsSelective() bool { return w.Examined >= WastefulRatio*w.Matched }

// Concerns reports whether the query might use an index.
func (w *Waste) Concerns(ix *index.Index) bool {
	first := ix.Fields[0]
	return !ix.Hidden && (first.Kind == index.Wildcard || slices.ContainsFunc(slices.Concat(w.Ways...), func(wanted plan.Wanted) bool {
		return slices.ContainsFunc(wanted.Fields, func(f plan.WantedField) bool { return f.Path == first.Path })
	}))
}

func isWasteful(e plan.Effort, ratio int64) bool {
	return e.Examined >= WastefulDocs && e.Examined >= ratio*e.Used
}

// noteWaste records a wasteful run that some index might help. Whole is false if q's filter leaves out some tests.
func (c *collection) noteWaste(t *usage.Target, weight usage.Weight, q *plan.Query, waste Waste, whole bool) {
	if waste.Ways = plan.Wants(q); len(waste.Ways) == 0 {
		return
	}
	shape := binary.BigEndian.AppendUint64(append([]byte(nil), q.Collation.Spec()...), plan.FilterShape(q.Filter))
	pathBytes, filterBytes := 0, 0
	for _, way := range waste.Ways {
		for i := range way {
			way[i].Whole = way[i].Whole && whole
			for _, f := range way[i].Fields {
				shape, pathBytes = append(append(shape, f.Path...), 0, f.Flip()), pathBytes+len(f.Path)
				for _, filter := range f.Filters {
					filterBytes += len(filter)
				}
			}
			shape = appendFlag(shape, way[i].Whole)
		}
	}
	if pathBytes > maxWastePathBytes {
		return
	}
	for _, ix := range c.readable.Indexes {
		if waste.Concerns(ix) {
			waste.Indexes, shape = append(waste.Indexes, ix.Space), binary.BigEndian.AppendUint64(shape, uint64(ix.Space))
		}
	}
	shape = appendFlag(appendFlag(shape, waste.Joined), q.Sort == nil || waste.IsSelective())
	key := binary.BigEndian.AppendUint64([]byte("waste"), xxhash.Sum64(shape))
	t.Query(weight, key, int(waste.Examined), int(waste.Used), func() any {
		if waste.Text, waste.Collation = textOf(q), q.Collation.Spec().Clone(); filterBytes > maxWasteFilterBytes {
			waste.forgetValues()
		}
		return &waste
	})
}

func appendFlag(dst []byte, flag bool) []byte {
	if flag {
		return append(dst, 1)
	}
	return append(dst, 0)
}

func (w *Waste) forgetValues() {
	for _, wanted := range slices.Concat(w.Ways...) {
		for i := range wanted.Fields {
			wanted.Fields[i].Filters = nil
		}
	}
}

// textOf writes a query's filter and sort, with "?" for each value.
func textOf(q *plan.Query) string {
	var text strings.Builder
	if writeFilter(&text, q.Filter.Source); q.Sort != nil {
		text.WriteString(" sorted by {")
		for i, f := range q.Sort.Fields {
			if i > 0 {
				text.WriteString(", ")
			}
			if text.WriteString(clipped(f.Path) + ": "); f.Descending {
				text.WriteByte('-')
			}
			text.WriteByte('1')
		}
		text.WriteByte('}')
	}
	return clipped(text.String())
}

func clipped(text string) string {
	if len(text) > maxWasteTextBytes {
		return strings.ToValidUTF8(text[:maxWasteTextBytes], "") + "…"
	}
	return text
}

func writeFilter(text *strings.Builder, filter bson.Doc) {
	text.WriteByte('{')
	separator := ""
	for name, v := range filter.All() {
		if text.Len() > maxWasteTextBytes {
			break
		}
		text.WriteString(separator + clipped(name) + ": ")
		switch first, _ := docOf(v).First(); {
		case name == "$and" || name == "$or" || name == "$nor":
			text.WriteByte('[')
			for position, clause := range docOf(v).All() {
				if position != "0" {
					text.WriteString(", ")
				}
				if writeFilter(text, docOf(clause)); text.Len() > maxWasteTextBytes {
					break
				}
			}
			text.WriteByte(']')
		case name == "$elemMatch" || strings.HasPrefix(first, "$") && (name == "$not" || !strings.HasPrefix(name, "$")):
			writeFilter(text, docOf(v))
		default:
			text.WriteByte('?')
		}
		separator = ", "
	}
	text.WriteByte('}')
}

// Joined implements [pipeline.Store].
func (a *aggregator) Joined(ns pipeline.Namespace, join pipeline.JoinEffort) {
	e, used := a.op.engine, max(join.Sought, join.Found)
	c, effort := e.current(Namespace(ns)), plan.Effort{Examined: join.Loaded, Matched: used, Used: used}
	if c == nil || e.usage == nil || !isWasteful(effort, wastefulJoinRatio) {
		return
	}
	if filter, err := match.Compile(bson.D(join.Path, 0), &a.op.Env); err == nil {
		q := &plan.Query{Filter: filter, Collation: a.collation}
		c.noteWaste(e.usage.Target(c.usageID()), 1, q, Waste{Effort: effort, Scanned: true, Joined: true}, true)
	}
}

// Sample counts a read whose caller chose its own way. If that was wasteful, describe gives the query that it
// amounted to, and whether the filter has all of its tests.
func (h Handle) Sample(ctx context.Context, effort plan.Effort, scanned bool, describe func() (q *Query, whole bool)) {
	t := h.engine.usage.Target(h.c.usageID())
	if w := t.SampleRead(int(effort.Examined)); w > 0 && isWasteful(effort, WastefulRatio) {
		q, whole := describe()
		if compiled, err := h.engine.NewOp(ctx).compile(h.c, q); err == nil {
			h.c.noteWaste(t, w, &compiled, Waste{Effort: effort, Scanned: scanned}, whole)
		}
	}
}
