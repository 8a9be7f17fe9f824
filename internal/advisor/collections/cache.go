package collections

import (
	"cmp"
	"context"
	"fmt"
	"math/bits"
	"slices"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/index"
)

// A scale weighs each of the first documents, and then one in weighedOneIn.
const weighedFirst, weighedOneIn = 256, 17

// scale works out the size of indexes from the documents of a walk. That is the size that a cache must hold, which
// the store's own estimate, after compression, can be far below.
type scale struct {
	indexes []*index.Index
	bytes   map[kv.Space]int64
	docs    int
	entries index.Entries
	record  []byte
}

func (c *collection) newScale() *scale {
	if c.model.cacheBytes == 0 {
		return &scale{}
	}
	return &scale{indexes: c.Indexes(), bytes: map[kv.Space]int64{}}
}

func (s *scale) add(doc bson.Doc) {
	weight := int64(1)
	if s.docs++; s.docs > weighedFirst {
		weight = weighedOneIn
	}
	if len(s.indexes) == 0 || int64(s.docs)%weight != 0 {
		return
	}
	s.record = bson.AppendKey(s.record[:0], doc.Get("_id"), nil)
	for _, ix := range s.indexes {
		if !ix.Packed && ix.Entries(doc, s.record, &s.entries) == nil {
			for _, entry := range s.entries.List {
				s.bytes[ix.Space] += weight * int64(len(entry.Key)+len(entry.Value))
			}
		}
	}
}

// keepWeights asks the store for what the scale has not seen all of.
func (c *collection) keepWeights(ctx context.Context, s *scale, sawAll bool) error {
	for _, ix := range s.indexes {
		if ix.Packed || !sawAll {
			stored, err := c.StoredBytes(ctx, ix)
			if err != nil {
				return err
			}
			s.bytes[ix.Space] = max(s.bytes[ix.Space], stored)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.indexBytes = s.bytes
	return nil
}

type weighed struct {
	*index.Index
	bytes int64
}

// weights returns the present indexes, the largest first.
func (c *collection) weights() (list []weighed, total int64) {
	c.mu.Lock()
	bytes := c.indexBytes
	c.mu.Unlock()
	for _, ix := range c.Indexes() {
		list, total = append(list, weighed{ix, bytes[ix.Space]}), total+bytes[ix.Space]
	}
	slices.SortStableFunc(list, func(a, b weighed) int { return cmp.Compare(b.bytes, a.bytes) })
	return list, total
}

func (l *listing) weighIndexes() (heaviest *collection, total int64) {
	var most int64
	for _, c := range l.collections {
		_, bytes := c.weights()
		if total += bytes; bytes > most {
			heaviest, most = c, bytes
		}
	}
	return heaviest, total
}

// indexesExceedCache is about the whole server, and is reported for the collection whose indexes are largest.
func (c *collection) indexesExceedCache() []advisor.Finding {
	heaviest, total := c.all.heaviest()
	if heaviest != c || total <= c.model.cacheBytes {
		return nil
	}
	list, own := c.weights()
	// Half of the budget holds blocks.
	wantedMiB := 1 << bits.Len64(uint64(2*total)>>20)
	fix := fmt.Sprintf("// Restart with a cache that holds them: stele serve --cache %dMiB", wantedMiB)
	list = slices.DeleteFunc(list, func(ix weighed) bool { return c.isNeeded(ix.Index) })
	if len(list) > 0 {
		fix += "\n// Or drop the largest that queries can do without:"
	}
	const shown = 3
	for _, ix := range list[:min(len(list), shown)] {
		fix += fmt.Sprintf("\n//   %s.dropIndex(%s) // %s", c.self(), quote(ix.Name), advisor.Bytes(ix.bytes))
	}
	return []advisor.Finding{{
		Rule: "indexes-exceed-cache", Severity: advisor.Warning, Fix: fix,
		Evidence: fmt.Sprintf("The indexes of all collections take about %s, and this one's %s. The cache is %s.",
			advisor.Bytes(total), advisor.Bytes(own), advisor.Bytes(c.model.cacheBytes)),
	}}
}
