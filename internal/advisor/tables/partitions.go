package tables

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/usage"
)

const (
	day  = 24 * time.Hour
	year = 365.25 * 24 * 60 * 60 // in seconds
	// A partition that takes longer than soonYears to become critical is only of note, and past everYears not even that.
	soonYears, everYears = 5, 1000
)

func (d design) judgePartitions(s advisor.Subject, e advisor.Evidence) (found []advisor.Finding) {
	var largest usage.Size
	if len(e.Sizes.Largest) > 0 {
		largest = e.Sizes.Largest[0]
	}
	// A view with its base's partitions has its base's faults.
	sameID := func(a, b *schema.Column) bool { return a.ID == b.ID }
	if largest.Bytes > advisor.LargeBytes && (d.View == nil || !slices.EqualFunc(d.PartitionKey, d.Base().PartitionKey, sameID)) {
		found = append(found, d.large(s, e))
	}
	if f, ok := d.unbounded(s, e); ok {
		found = append(found, f)
	}
	if evidence, ok := s.SkewedKeys(e); ok && d.View == nil {
		found = append(found, advisor.Finding{Rule: "skewed-partitions", Severity: advisor.Warning, Evidence: evidence, Fix: d.rekey(d.spread(largest))})
	}
	if hot, ok := s.HotKeys(e); ok {
		found = append(found, advisor.Finding{Rule: "hot-key", Severity: hot.Severity, Evidence: hot.Evidence, Fix: d.rekey(d.cool(hot.Writes))})
	}
	for i := 0; i < len(found) && d.madeInSQL(); i++ {
		found[i].Language = sqlLanguage
	}
	return found
}

func (d design) large(s advisor.Subject, e advisor.Evidence) advisor.Finding {
	size := e.Sizes.Largest[0]
	f := advisor.Finding{Rule: "large-partition", Severity: advisor.Warning}
	if size.Bytes > advisor.CriticalBytes {
		f.Severity = advisor.Critical
	}
	f.Evidence = fmt.Sprintf("The partition %s holds %s in %s.", s.Describe(size.Key, false), advisor.Bytes(size.Bytes), counted(size.Items, "row"))
	others := slices.IndexFunc(e.Sizes.Largest, func(other usage.Size) bool { return other.Bytes <= advisor.LargeBytes }) - 1
	if others < 0 {
		others = len(e.Sizes.Largest) - 1
	}
	if others > 0 {
		f.Evidence += fmt.Sprintf(" At least %d more hold over %s.", others, advisor.Bytes(advisor.LargeBytes))
	}
	b := d.spread(size)
	if line, ok := size.Detail.(series); ok && line.last > line.first && d.endless() {
		b = d.byTime(float64(size.Bytes)/line.seconds(), b)
	}
	f.Fix = d.rekey(b)
	return f
}

// unbounded reports on the partition that will be the first to become critical.
func (d design) unbounded(s advisor.Subject, e advisor.Evidence) (f advisor.Finding, found bool) {
	if !d.endless() {
		return f, false
	}
	soonest := everYears * year
	for _, size := range e.Sizes.Largest {
		line, ok := size.Detail.(series)
		if !ok || !line.growsSteadily(e.Now) || d.isDated(size.Key) {
			continue
		}
		rate := float64(size.Bytes) / line.seconds()
		left := float64(advisor.CriticalBytes-size.Bytes) / rate
		if left >= soonest {
			continue
		}
		soonest, found = left, true
		outlook := "It has passed 100 MB."
		if left > 0 {
			outlook = "At that rate it reaches 100 MB on " + time.Unix(e.Now.Unix()+int64(left), 0).UTC().Format(time.DateOnly) + "."
		}
		f = advisor.Finding{Rule: "unbounded-partition", Severity: advisor.Warning}
		if left > soonYears*year {
			f.Severity = advisor.Info
		}
		f.Evidence = fmt.Sprintf("The partition %s holds %s in %s with no TTL, and gains %s a day along %s. %s",
			s.Describe(size.Key, false), advisor.Bytes(size.Bytes), counted(size.Items, "row"),
			advisor.Bytes(int64(math.Min(rate*day.Seconds(), 1e18))), advisor.Printable(cqlName(clockOf(d.Table).Name)), outlook)
		f.Fix = comment("One partition gains rows for ever. "+outlook) + d.rekey(d.byTime(rate, d.spread(size)))
	}
	return f, found
}
