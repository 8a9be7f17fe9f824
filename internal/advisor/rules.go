package advisor

import (
	"bytes"
	"fmt"
	"slices"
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

	fewKeys  = 3
	manyKeys = 10
	// Among fewer than manyKeys, one key alone must have loneShare.
	loneShare = 0.8
	// It takes hotRequests to tell, or briskRequests that came at briskRate a second. Among few keys it takes both.
	hotRequests, briskRequests, briskRate = 900, 400, 5
	// A key that takes no more requests is hot for hotLasts, or for movedAfter if briskRequests have gone to others.
	hotLasts, movedAfter = time.Minute, 5 * time.Second
	// Counts of requests are estimates, so the hottest key is given a margin below a half.
	hotShare, skewedShare                = 0.4, 0.5
	skewedBytes, skewedItems, skewedKeys = 100_000, 1000, 4
	timesTheirShare                      = 4
	unusedAfterReads                     = 100
	unusedAfterTotal                     = 1000
	unusedForSure                        = 7 * 24 * time.Hour
)

// dominant returns how many of the first few counts, which fall, it takes to make most of the total, where
// that is far more than their due among so many keys. The first alone need only pass the share that is given.
// It returns 0 if the total is better spread.
func dominant(counts []int64, total, keys int64, share float64) (n int, sum int64) {
	if keys < manyKeys {
		if len(counts) > 0 && float64(counts[0]) > loneShare*float64(total) {
			return 1, counts[0]
		}
		return 0, 0
	}
	for i, count := range counts[:min(len(counts), fewKeys)] {
		if sum += count; 2*sum > total || i == 0 && float64(sum) > share*float64(total) {
			if float64(sum)/float64(i+1) < timesTheirShare*float64(total)/float64(keys) {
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
	Writes bool
	// Severity is [Info] if the subject has few keys, since its requests then have little else to go to.
	Severity Severity
	Evidence string
}

// HotKeys reports whether a few of a subject's keys take most of its writes, or else most of its reads.
func (s Subject) HotKeys(e Evidence) (_ Hot, found bool) {
	if all := s.allHot(e); len(all) > 0 {
		return all[0], true
	}
	return Hot{}, false
}

// allHot has the writes first, and the reads only if their hottest key is another.
func (s Subject) allHot(e Evidence) (all []Hot) {
	reads, writes := e.Usage.Heat()
	keys := max(e.Sizes.Keys, int64(len(reads.Keys)), int64(len(writes.Keys)))
	for i, heat := range []usage.Heat{writes, reads} {
		much := heat.Requests >= hotRequests
		brisk := heat.Requests >= briskRequests && float64(heat.Requests) >= briskRate*heat.To.Sub(heat.From).Seconds()
		severity, enough := Warning, much || brisk
		if keys < manyKeys { // the writes that fill a first key are a load
			severity, enough = Info, much && brisk && (i > 0 || e.rewritten)
		}
		counts := make([]int64, len(heat.Keys))
		for k, key := range heat.Keys {
			counts[k] = key.Count
		}
		n, sum := dominant(counts, heat.Requests, keys, hotShare)
		if n == 0 || !enough || hasCooled(heat.Keys[:n], e.Now) ||
			len(all) > 0 && bytes.Equal(all[0].Keys[0].Key, heat.Keys[0].Key) {
			continue
		}
		names := make([]string, n)
		for k, key := range heat.Keys[:n] {
			names[k] = s.Describe(key.Key, key.Cut)
		}
		all = append(all, Hot{heat.Keys[:n], i == 0, severity, fmt.Sprintf("%s took %s of about %s recent %s.",
			s.list(names), Percent(sum, heat.Requests), Count(heat.Requests), []string{"writes", "reads"}[i])})
	}
	return all
}

// hasCooled reports whether the requests for some keys have ended, or gone to other keys.
func hasCooled(keys []usage.KeyCount, now time.Time) bool {
	return !slices.ContainsFunc(keys, func(k usage.KeyCount) bool {
		idle := now.Sub(k.Last)
		return idle < movedAfter || idle < hotLasts && k.Since < briskRequests
	})
}

// SkewedKeys gives the evidence for the rule skewed-partitions, if a few keys hold most of the data.
func (s Subject) SkewedKeys(e Evidence) (evidence string, found bool) {
	n, sum := skew(&e.Sizes)
	names, items := make([]string, n), int64(0)
	for i, size := range e.Sizes.Largest[:n] {
		names[i], items = s.Describe(size.Key, false), items+size.Items
	}
	if sum < skewedBytes && items < skewedItems || e.Sizes.Keys < skewedKeys || !e.walkedSkewed {
		return "", false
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
