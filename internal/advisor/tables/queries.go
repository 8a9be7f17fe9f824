package tables

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/traffic"
	"github.com/steledb/stele/internal/usage"
)

const (
	// A query is of note if each run examines fewestRows, and notableWaste times what it returns.
	fewestRows, notableWaste = 20, 4
	seriousWaste             = 10
	// It is critical if each run examines criticalRows, and criticalWaste times what it returns.
	criticalRows, criticalWaste = 100_000, 1000
	// Across partitions, it is of note if a filter drops one row in droppedShare.
	droppedShare = 5
	// A query that returns all it reads is of note if that is a whole table of scannedRows. No schema shows that
	// it has been mended, so it is reported for scatteredLasts after its last run.
	scannedRows, scatteredLasts = 100, time.Minute
	// A table is mostly read against its order if this share of its ranges are.
	mostly = 0.6
)

// tally is a shape with all its pages and parts.
type tally struct {
	traffic.Shape
	runs, examined, returned int64
	last                     time.Time
}

// tallies returns the recent shapes that would still run as they did.
func (d design) tallies(e advisor.Evidence) (all []tally) {
	for _, recorded := range e.Usage.Shapes() {
		s := recorded.Detail.(traffic.Shape)
		if !d.stillRuns(&s, recorded, e) {
			continue
		}
		if s.Resumed {
			s.Resumed, recorded.Runs = false, 0
		}
		i := slices.IndexFunc(all, func(t tally) bool { return t.Shape == s })
		if i < 0 {
			i, all = len(all), append(all, tally{Shape: s})
		}
		all[i] = tally{s, all[i].runs + recorded.Runs, all[i].examined + recorded.Examined, all[i].returned + recorded.Returned, all[i].last}
		if recorded.Last.After(all[i].last) {
			all[i].last = recorded.Last
		}
	}
	return all
}

func (d design) stillRuns(s *traffic.Shape, recorded usage.Shape, e advisor.Evidence) bool {
	aids, building := s.AidsIn(d.Table)
	return e.Now.Sub(recorded.Last) < advisor.RecentRuns && aids == s.Aids && !building &&
		!slices.ContainsFunc(s.Terms(), func(t traffic.Term) bool { return d.ColumnByID(t.Column) == nil })
}

func (d design) judgeQueries(e advisor.Evidence, seen variety) (found []advisor.Finding) {
	tallies := d.tallies(e)
	for _, t := range tallies {
		f, ok := d.wasteful(t, seen)
		if !ok && e.Now.Sub(t.last) < scatteredLasts {
			f, ok = d.scattered(t)
		}
		if ok && !slices.ContainsFunc(found, func(other advisor.Finding) bool { return other.Fix == f.Fix }) {
			found = append(found, f)
		}
	}
	if reversed, all, inSQL := d.reversals(tallies); reversed >= advisor.FrequentRuns && float64(reversed) >= mostly*float64(all) {
		found = append(found, d.againstOrder(fmt.Sprintf("%s of about %s recent reads", advisor.Percent(reversed, all), advisor.Count(all)), inSQL))
	}
	return found
}

func (d design) wasteful(t tally, seen variety) (f advisor.Finding, found bool) {
	if !t.Filters || t.runs < advisor.FrequentRuns {
		return f, false
	}
	examined, waste := t.examined/t.runs, t.examined/max(t.returned, t.runs)
	filtersAcross := t.Spans && !t.SQL && droppedShare*(t.examined-t.returned) >= t.examined
	switch {
	case examined < fewestRows || waste < notableWaste && !filtersAcross:
		return f, false
	case examined >= criticalRows && waste >= criticalWaste:
		f.Severity = advisor.Critical
	case waste >= seriousWaste:
		f.Severity = advisor.Warning
	default:
		f.Severity = advisor.Info
	}
	f.Evidence = fmt.Sprintf("%s ran about %s times. Each run examined %s %s to return %s.", d.queryText(&t.Shape, d.Name),
		advisor.Count(t.runs), counted(examined, "row"), reach(&t.Shape), advisor.Count((t.returned+t.runs/2)/t.runs))
	if t.SQL {
		f.Rule, f.Language, f.Fix = "missing-index", sqlLanguage, d.indexFor(&t.Shape)
	} else {
		f.Rule, f.Fix = "multi-partition-query", d.aidFor(&t.Shape, seen)
	}
	return f, f.Fix != ""
}

// scattered reports a CQL query that filters nothing out, but reads many partitions.
func (d design) scattered(t tally) (f advisor.Finding, found bool) {
	if !t.Scattered || t.runs < advisor.FrequentRuns || t.Spans && t.examined/t.runs < scannedRows {
		return f, false
	}
	f = advisor.Finding{Rule: "multi-partition-query", Severity: advisor.Info, Fix: listFix()}
	read := fmt.Sprint(traffic.ManyPartitions, " or more partitions, one after another")
	if t.Spans {
		read, f.Fix = counted(t.examined/t.runs, "row")+" across partitions", d.scanFix()
	}
	f.Evidence = fmt.Sprintf("%s ran about %s times. Each run read %s.", d.queryText(&t.Shape, d.Name), advisor.Count(t.runs), read)
	return f, true
}

func (d design) scanFix() string {
	return strings.TrimSpace(comment("Name the partition, by " + cql.list(d.PartitionKey) + ". A job that needs every row can read ranges of token()."))
}

func listFix() string {
	return strings.TrimSpace(comment("If the list can be long, send a query for each partition, all at once."))
}

func reach(s *traffic.Shape) string {
	if s.Spans {
		return "across partitions"
	}
	return "of a partition"
}

// reversals counts the reads of ranges within partitions, and those of them that went against the clustering order.
func (d design) reversals(tallies []tally) (reversed, all int64, inSQL bool) {
	var bySQL int64
	for _, t := range tallies {
		if t.Spans || len(without(d.Clustering, d.columns(&t.Shape, traffic.Equal, traffic.Among))) == 0 {
			continue
		}
		if all += t.runs; t.Reverse {
			if reversed += t.runs; t.SQL {
				bySQL += t.runs
			}
		}
	}
	return reversed, all, 2*bySQL > reversed
}

// againstOrder takes the words for the reads that are at fault.
func (d design) againstOrder(reads string, inSQL bool) advisor.Finding {
	reversed := make([]*schema.Column, len(d.Clustering))
	for i, column := range d.Clustering {
		reversed[i] = directed(column, !column.Descending)
	}
	f := advisor.Finding{Rule: "clustering-order", Severity: advisor.Warning}
	f.Evidence = advisor.Printable(fmt.Sprintf("%s of a range ask for %s, and the rows lie in the order %s.", reads, cql.ordered(reversed), cql.ordered(d.Clustering)))
	order := "CLUSTERING ORDER BY (" + cql.ordered(reversed) + ")"
	switch {
	case inSQL && len(d.PartitionKey) == 1 && d.View == nil && len(d.Views)+len(d.Static) == 0 && !d.HasCounters() && !d.Compact:
		f.Language = sqlLanguage
		f.Fix = comment("Each clause copies the table. Stop its writers first.") + fmt.Sprintf("ALTER TABLE %s DROP PRIMARY KEY, ADD PRIMARY KEY (%s, %s);",
			sql.in(d.Keyspace, d.Name), sql.list(d.PartitionKey), sql.ordered(reversed))
	case d.HasCounters():
		f.Fix = comment("A table of counters can have no view. Move the rows to a table WITH " + order + ".")
	default:
		name, statement := d.view(d.PartitionKey, reversed, "reversed")
		f.Fix = comment("Read from "+cql.in(d.Keyspace, name)+". If the table is yet to be filled, give it that order instead.") + statement
	}
	return f
}
