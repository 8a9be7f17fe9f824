package collections

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/usage"
)

const (
	// A shard key has too few values if there are fewer than fewValues among at least manyDocuments.
	fewValues, manyDocuments = 10, 1000
	// maxHeldValues bounds the values of one bucket that a walk is still adding to.
	maxHeldValues = 4096
)

// shardKeys is the subject whose keys are the values of the collection's shard key.
func (c *collection) shardKeys(id usage.ID) advisor.Subject {
	s := advisor.Subject{ID: id, Target: c.Target, Name: c.Name, Unit: "shard key value", KeyText: keyText, Walk: c.walkShardKeys}
	s.Judge = func(e advisor.Evidence) []advisor.Finding {
		findings := s.HotKeyFindings(e, func(string, bool) string { return c.widerKeyFix() })
		evidence, skewed := s.SkewedKeys(e)
		if !skewed && e.Complete && e.Sizes.Keys < fewValues && e.Sizes.Items >= manyDocuments {
			largest := e.Sizes.Largest[0]
			evidence, skewed = fmt.Sprintf("%s documents have only %d values of the shard key. "+
				"%s holds %s of the %s, and a value is never split between shards.",
				advisor.Count(e.Sizes.Items), e.Sizes.Keys, s.Describe(largest.Key, false),
				advisor.Percent(largest.Bytes, e.Sizes.Bytes), advisor.Bytes(e.Sizes.Bytes)), true
		}
		if skewed {
			findings = append(findings, advisor.Finding{
				Rule: "skewed-partitions", Severity: advisor.Warning, Evidence: evidence, Fix: c.widerKeyFix(),
			})
		}
		return findings
	}
	return s
}

// walkShardKeys adds up the documents of each value, which all lie in one bucket. Of a bucket with very many
// values it lets the lighter half go early, so those may be counted twice.
func (c *collection) walkShardKeys(ctx context.Context, pause advisor.Pause, visit func(usage.Size) bool) error {
	var bucket kv.Token
	var key []byte
	held, wanted := map[string]*usage.Size{}, true
	release := func(keep int) {
		sizes := slices.SortedFunc(maps.Values(held), func(a, b *usage.Size) int { return cmp.Compare(b.Bytes, a.Bytes) })
		for _, size := range sizes[keep:] {
			delete(held, string(size.Key))
			wanted = wanted && visit(*size)
		}
	}
	_, err := c.each(ctx, pause, func(token kv.Token, doc bson.Doc) bool {
		if token != bucket {
			bucket = token
			release(0)
		} else if len(held) == maxHeldValues {
			release(maxHeldValues / 2)
		}
		key = document.AppendUsageKey(key[:0], c.ShardValue(doc))
		key = key[:min(len(key), usage.MaxKeyBytes)]
		size := held[string(key)]
		if size == nil {
			size = &usage.Size{Key: slices.Clone(key)}
			held[string(key)] = size
		}
		size.Bytes, size.Items = size.Bytes+int64(len(doc)), size.Items+1
		return wanted
	})
	release(0)
	return err
}

func (c *collection) widerKeyFix() string {
	key, name := bson.NewBuilder(nil), c.newName("_wide")
	for path := range c.ShardKey().All() {
		key.Add(path, bson.Int32(1))
	}
	key.Add("_id", bson.Int32(1))
	return fmt.Sprintf(`// Copy the documents to a collection with a wider shard key. A query must have all of the key to read one shard,
// so in place of _id use a field with many values that queries know, if there is one.
sh.shardCollection(%s, %s)
%s.aggregate([{"$merge": {"into": %s}}])
// Then create its indexes, point the application at it, and drop this one.`,
		quote(c.Namespace().DB+"."+name), object(key.Doc()), c.self(), quote(name))
}
