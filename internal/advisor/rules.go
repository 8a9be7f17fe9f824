package advisor

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/steledb/stele/internal/usage"
)

// The thresholds that the models' rules share.
const (
	// LargeBytes and CriticalBytes are the sizes that a partition or a row should stay within.
	LargeBytes    = 10_000_000
	CriticalBytes = 100_000_000
	// FrequentRuns is how often a query must have run to count as frequent.
	FrequentRuns = 50
	// RecentRuns is how lately it must last have run.
	RecentRuns = time.Hour

	fewKeys     = 3
	manyKeys    = 10
	hotRequests = 1000
	hotLasts    = time.Minute
	// Counts of requests are estimates, so the hottest key is given a margin below a half.
	hotShare, skewedShare = 0.4, 0.5
	skewedBytes           = 100_000
	timesTheirShare       = 4
	unusedAfterReads      = 100
	unusedAfterTotal      = 1000
	unusedForSure         = 7 * 24 * time.Hour
)

// dominant returns how many of the first few counts, which fall, it takes to make most of the total, where
// that is far more than their due among so many keys. The first alone need only pass the share that is given.
// It returns 0 if the total is better spread.
func dominant(counts []int64, total, keys int64, share float64) (n int, sum int64) {
	for i, count := range counts[:min(len(counts), fewKeys)] {
		if sum += count; 2*sum > total || i == 0 && float64(sum) > share*float64(total) {
			if keys < manyKeys || float64(sum)/float64(i+1) < timesTheirShare*float64(total)/float64(keys) {
				break
			}
			return i + 1, sum
		}
	}
	return 0, 0
}

// Hot is the grounds for the rule hot-key.
type Hot struct {
	Keys []usage.KeyCount
	// Writes tells whether it is the writes that they take, or the reads.
	Writes   bool
	Evidence string
}

// HotKeys reports whether a few of a subject's many keys take most of its writes, or else most of its reads.
func (s Subject) HotKeys(e Evidence) (_ Hot, found bool) {
	if all := s.allHot(e); len(all) > 0 {
		return all[0], true
	}
	return Hot{}, false
}

// allHot has the writes first, and the reads only if their hottest key is another.
func (s Subject) allHot(e Evidence) (all []Hot) {
	reads, writes := e.Usage.Heat()
	for i, heat := range []usage.Heat{writes, reads} {
		counts := make([]int64, len(heat.Keys))
		for k, key := range heat.Keys {
			counts[k] = key.Count
		}
		n, sum := dominant(counts, heat.Requests, max(e.Sizes.Keys, int64(len(reads.Keys)), int64(len(writes.Keys))), hotShare)
		if n == 0 || heat.Requests < hotRequests || e.Now.Sub(heat.To) >= hotLasts ||
			len(all) > 0 && bytes.Equal(all[0].Keys[0].Key, heat.Keys[0].Key) {
			continue
		}
		names := make([]string, n)
		for k, key := range heat.Keys[:n] {
			names[k] = s.Describe(key.Key, key.Cut)
		}
		all = append(all, Hot{heat.Keys[:n], i == 0, fmt.Sprintf("%s took %s of about %s recent %s.",
			s.list(names), Percent(sum, heat.Requests), Count(heat.Requests), []string{"writes", "reads"}[i])})
	}
	return all
}

// SkewedKeys gives the evidence for the rule skewed-partitions, if a few of many keys hold most of the data.
func (s Subject) SkewedKeys(e Evidence) (evidence string, found bool) {
	n, sum := skew(&e.Sizes)
	if n == 0 || sum < skewedBytes || !e.walkedSkewed {
		return "", false
	}
	names := make([]string, n)
	for i, size := range e.Sizes.Largest[:n] {
		names[i] = s.Describe(size.Key, false)
	}
	return fmt.Sprintf("%s held %s of the %s in %s %ss.",
		s.list(names), Percent(sum, e.Sizes.Bytes), Bytes(e.Sizes.Bytes), Count(e.Sizes.Keys), s.Unit), true
}

func skew(sizes *usage.Sizes) (n int, sum int64) {
	counts := make([]int64, len(sizes.Largest))
	for i, size := range sizes.Largest {
		counts[i] = size.Bytes
	}
	return dominant(counts, sizes.Bytes, sizes.Keys, skewedShare)
}

func (s Subject) list(names []string) string {
	if len(names) == 1 {
		return fmt.Sprintf("The %s %s", s.Unit, names[0])
	}
	return fmt.Sprintf("The %ss %s and %s", s.Unit, strings.Join(names[:len(names)-1], ", "), names[len(names)-1])
}

// Describe writes a key on one line, shortened if it is long or was cut.
func (s Subject) Describe(key []byte, cut bool) string {
	const maxRunes = 200
	text := []rune(Printable(s.KeyText(key)))
	if cut || len(text) > maxRunes {
		return string(text[:min(len(text), maxRunes)]) + "…"
	}
	return string(text)
}

// Unread gives the grounds for the rule unused-index, if a subject has been in use and no query has read the
// index. The evidence goes on from the index's name. It takes a week to be more than [Info], since some
// queries are rare.
func (e Evidence) Unread(index uint64) (_ Severity, evidence string, found bool) {
	read, during := e.Usage.IndexUse(index)
	if read || during.Reads < unusedAfterReads && during.Reads+during.Writes < unusedAfterTotal {
		return "", "", false
	}
	severity := Info
	if e.Now.Sub(during.Since) >= unusedForSure {
		severity = Warning
	}
	return severity, fmt.Sprintf("has not been read on this node since %s, through about %s reads and %s writes.",
		during.Since.UTC().Format("2006-01-02 15:04 UTC"), Count(during.Reads), Count(during.Writes)), true
}
