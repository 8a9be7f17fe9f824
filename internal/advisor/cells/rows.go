package cells

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/usage"
)

const (
	// A row is wide with more than wideColumns, or with more than manyColumns once it is large.
	manyColumns, wideColumns, criticalColumns = 100, 10_000, 1_000_000

	// A row is in sequence if it lies beyond a run of those before it. The run ends some way back, since
	// several writers overtake one another.
	sequenceRun, sequenceSlack = 32, 8
	// Keys are sequential if this share of at least so many sampled rows are, in a table with so many writes.
	sequentialShare, sequentialSamples, sequentialWrites = 0.8, 80, 400
	// Half of the latest must be too, so that a fix shows soon.
	sequenceLatest = 24
	sequenceLasts  = time.Hour
)

func (t *table) wideRow(size usage.Size) (_ advisor.Finding, found bool) {
	if size.Items <= wideColumns && (size.Items <= manyColumns || size.Bytes <= advisor.LargeBytes) {
		return advisor.Finding{}, false
	}
	return advisor.Finding{
		Rule: "wide-row", Severity: advisor.CriticalIf(size.Items > criticalColumns || size.Bytes > advisor.CriticalBytes),
		Evidence: fmt.Sprintf("The row %s has %s columns, of %s in all. A row is never split between shards, and a get reads all of it.",
			t.Describe(size.Key, false), advisor.Count(size.Items), advisor.Bytes(size.Bytes)),
		Fix: fmt.Sprintf(`# Put the pair in the key: one row for each column, named ROW|QUALIFIER. Then delete the wide row.
%s
# What was a get becomes a scan, which can be paged:
#   scan 'TABLE', {ROWPREFIXFILTER => 'ROW|'}`, t.create("_tall")),
	}, true
}

func (t *table) largeRow(size usage.Size) (_ advisor.Finding, found bool) {
	if size.Bytes <= advisor.LargeBytes {
		return advisor.Finding{}, false
	}
	const bucketBytes = advisor.LargeBytes / 10
	return advisor.Finding{
		Rule: "large-partition", Severity: advisor.CriticalIf(size.Bytes > advisor.CriticalBytes),
		Evidence: fmt.Sprintf("The row %s holds %s in %s columns, counting every version that is kept.",
			t.Describe(size.Key, false), advisor.Bytes(size.Bytes), advisor.Count(size.Items)),
		Fix: fmt.Sprintf(`# Bucket the key, as ROW|BUCKET. The bucket is a period of time, or a hash of the qualifier modulo %d.
# Copy the row's cells to their buckets, and then delete it.
%s`, size.Bytes/bucketBytes+1, t.create("_bucketed")),
	}, true
}

// asCounters orders keys that end in a number with no padding, so that row9 comes before row10.
func asCounters(a, b []byte) int { return cmp.Or(cmp.Compare(len(a), len(b)), bytes.Compare(a, b)) }

// inSequence counts the rows that lie beyond those before them, to one side. The first few have too few before them.
func inSequence(rows [][]byte, side int) (found, judged int64) {
	for i := sequenceRun + sequenceSlack; i < len(rows); i++ {
		run := rows[i-sequenceRun-sequenceSlack : i-sequenceSlack]
		isBeyond := func(compare func(a, b []byte) int) bool {
			return !slices.ContainsFunc(run, func(earlier []byte) bool { return compare(rows[i], earlier) != side })
		}
		if judged++; isBeyond(bytes.Compare) || isBeyond(asCounters) {
			found++
		}
	}
	return found, judged
}

func (t *table) sequentialKeys(e advisor.Evidence) []advisor.Finding {
	rows, last := t.def.Trail()
	if len(rows) < sequentialSamples || e.Usage.Totals().Writes < sequentialWrites || e.Now.Sub(last) > sequenceLasts || e.Emptied() {
		return nil
	}
	side, where := 1, "after"
	found, judged := inSequence(rows, side)
	if falling, _ := inSequence(rows, -1); falling > found {
		side, where, found = -1, "before", falling
	}
	lately, _ := inSequence(rows[len(rows)-sequenceRun-sequenceSlack-sequenceLatest:], side)
	if float64(found) < sequentialShare*float64(judged) || 2*lately < sequenceLatest {
		return nil
	}
	return []advisor.Finding{{
		Rule: "sequential-row-key", Severity: advisor.Warning,
		Evidence: fmt.Sprintf("%s of the latest %d sampled puts came %s those that preceded them, from %s to %s. "+
			"So one shard takes all the writes.",
			advisor.Percent(found, judged), judged, where, t.Describe(rows[0], false), t.Describe(rows[len(rows)-1], false)),
		Fix: fmt.Sprintf(`# Put a salt before each key: the first hex digit of its hash, as in Digest::MD5.hexdigest(key)[0] + '-' + key.
# A get works the salt out again. A scan of a range becomes 16, one for each salt.
%s`, t.create("_salted")),
	}}
}
