package shard

import (
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/match"
)

// maxTargetValues bounds the values of the key that are hashed for one filter.
const maxTargetValues = 4096

// Target returns, in order, the buckets in which a document can pass a filter. Collated says that
// the filter compares strings by a collation. The caller must not change the result.
func (k *Key) Target(filter *match.Filter, collated bool) []Bucket {
	if filter == nil {
		return k.Buckets
	}
	tests := []*match.Node{filter.Root}
	if filter.Root.Op == match.And {
		tests = filter.Root.Children
	}
	keys := [][]byte{nil}
	for _, path := range k.Paths {
		values := allowed(tests, path, collated)
		if len(values) == 0 || len(keys)*len(values) > maxTargetValues {
			return k.Buckets
		}
		var longer [][]byte
		for _, key := range keys {
			for _, v := range values {
				longer = append(longer, appendField(slices.Clip(key), v))
			}
		}
		keys = longer
	}
	buckets := make([]Bucket, len(keys))
	for i, key := range keys {
		buckets[i] = k.BucketOfValue(key)
	}
	slices.Sort(buckets)
	return slices.Compact(buckets)
}

// allowed returns the values that one of the tests holds a path to, or nil if none does.
func allowed(tests []*match.Node, path string, collated bool) []bson.Value {
	matchesOthers := func(v bson.Value) bool {
		return v.Type == bson.TypeRegex || collated && (v.IsText() || v.IsContainer())
	}
	for _, n := range tests {
		switch {
		case n.Path != path:
		case n.Op == match.Eq && !matchesOthers(n.Value):
			return []bson.Value{n.Value}
		case n.Op == match.In && !slices.ContainsFunc(n.Values, matchesOthers):
			return n.Values
		}
	}
	return nil
}
