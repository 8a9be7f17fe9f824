package advisor

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/usage"
)

const (
	hotKeysOfEach = 10
	maxHotKeys    = 100
)

// ErrNoTarget means that a target does not exist, or that the caller may not read it.
var ErrNoTarget = errors.New("no such target")

// HotKey is a key that has lately had many reads, or many writes.
type HotKey struct {
	Target string `json:"target"`
	Key    string `json:"key"`
	// Kind is "read" or "write".
	Kind     string `json:"kind"`
	Requests int64  `json:"requests"`
	// Share is of the target's requests of that kind, from 0 to 1.
	Share float64 `json:"share"`
}

// HotKeys returns the hottest keys of a target, or of all if that is empty. The list is never nil.
func (a *Advisor) HotKeys(ctx context.Context, caller auth.Caller, target string) ([]HotKey, error) {
	subjects, err := a.readable(ctx, caller, target)
	if err != nil {
		return nil, err
	}
	keys := []HotKey{}
	for _, s := range subjects {
		reads, writes := a.usage.Find(s.ID).Heat()
		for kind, heat := range map[string]usage.Heat{"read": reads, "write": writes} {
			heat.Keys = slices.DeleteFunc(heat.Keys, usage.KeyCount.IsChance)
			for _, k := range heat.Keys[:min(len(heat.Keys), hotKeysOfEach)] {
				keys = append(keys, HotKey{s.Target, s.Describe(k.Key, k.Cut), kind, k.Count, float64(k.Count) / float64(heat.Requests)})
			}
		}
	}
	slices.SortFunc(keys, func(a, b HotKey) int {
		return cmp.Or(cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.Target, b.Target), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Kind, b.Kind))
	})
	return keys[:min(len(keys), maxHotKeys)], nil
}

// SizeReport says how a target's data is spread over its keys.
type SizeReport struct {
	Target string `json:"target"`
	Unit   string `json:"unit"`
	// Complete is false while the keys are still being counted, and if there are too many to count.
	Complete bool  `json:"complete"`
	Keys     int64 `json:"keys"`
	Bytes    int64 `json:"bytes"`
	// Histogram runs from the first bucket that has a key to the last. Each is twice as wide as the one before.
	Histogram []Bucket  `json:"histogram"`
	Largest   []KeySize `json:"largest"`
}

// Bucket counts the keys that hold at least From bytes and less than Below.
type Bucket struct {
	From  uint64 `json:"from"`
	Below uint64 `json:"below"`
	Keys  int64  `json:"keys"`
}

// KeySize is what one key holds.
type KeySize struct {
	Key   string `json:"key"`
	Bytes int64  `json:"bytes"`
	Items int64  `json:"items"`
}

// Sizes reports on a target, or on all if that is empty, from the one with the most bytes. The list is never nil.
func (a *Advisor) Sizes(ctx context.Context, caller auth.Caller, target string) ([]SizeReport, error) {
	subjects, err := a.readable(ctx, caller, target)
	if err != nil {
		return nil, err
	}
	reports := []SizeReport{}
	for _, s := range subjects {
		if s.Walk == nil {
			continue
		}
		e := a.evidence(s)
		a.ask(s, true)
		report := SizeReport{s.Target, s.Unit, e.Complete, e.Sizes.Keys, e.Sizes.Bytes, buckets(e.Sizes.Histogram[:]), []KeySize{}}
		for _, size := range e.Sizes.Largest[:min(len(e.Sizes.Largest), usage.LargestKept)] {
			report.Largest = append(report.Largest, KeySize{s.Describe(size.Key, false), size.Bytes, size.Items})
		}
		reports = append(reports, report)
	}
	slices.SortFunc(reports, func(a, b SizeReport) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Target, b.Target))
	})
	return reports, nil
}

func buckets(histogram []int64) []Bucket {
	all, used := []Bucket{}, 0
	for i, keys := range histogram {
		if keys > 0 || used > 0 {
			all = append(all, Bucket{uint64(1) << i >> 1, 1 << i, keys})
		}
		if keys > 0 {
			used = len(all)
		}
	}
	return all[:used]
}

func (a *Advisor) readable(ctx context.Context, caller auth.Caller, target string) ([]Subject, error) {
	subjects, err := a.subjects(ctx)
	subjects = slices.DeleteFunc(subjects, func(s Subject) bool {
		return target != "" && s.Target != target || !caller.Allows(auth.Read, s.Name)
	})
	if err == nil && target != "" && len(subjects) == 0 {
		err = ErrNoTarget
	}
	return subjects, err
}
