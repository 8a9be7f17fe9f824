package tables

import (
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
)

// seriesRows is how many rows it takes to tell a trend.
const seriesRows = 50

var (
	// These find a word in a column's name.
	timeName   = regexp.MustCompile(`(?i:(^|_)(ts|at|time|timestamp|epoch|millis|ms|micros|created|updated)($|_))|[a-z](At|Time)`)
	bucketName = regexp.MustCompile(`(?i)bucket|(^|_)(minute|hour|day|date|week|month|quarter|year|period|window|slot|ymd|yyyy\w*)($|_)`)
	// dateText starts as 2031-04 or 20310425 does.
	dateText = regexp.MustCompile(`^'?(19|20)\d\d(-[01]\d|[01]\d([0-3]\d([0-2]\d)?)?'?$)`)
)

// clockOf returns the first clustering column that holds a time, or nil. A bigint does if its name says so.
func clockOf(t *schema.Table) *schema.Column {
	i := slices.IndexFunc(t.Clustering, func(c *schema.Column) bool {
		return c.HoldsTime() || c.Type == types.Bigint && timeName.MatchString(c.Name)
	})
	if i < 0 {
		return nil
	}
	return t.Clustering[i]
}

// endless reports whether nothing in a table's definition bounds its partitions in time.
func (d design) endless() bool {
	return d.View == nil && clockOf(d.Table) != nil && d.Options.DefaultTTL == 0 && (d.Retention == nil || d.Retention.Keep == 0) &&
		!slices.ContainsFunc(d.PartitionKey, func(c *schema.Column) bool {
			return c.HoldsTime() && c.Type != types.TimeUUID || bucketName.MatchString(c.Name)
		})
}

// isDated reports whether a partition's key has a date, in a text or a number.
func (d design) isDated(key []byte) bool {
	for i, value := range rows.PartitionValues(d.Table, key) {
		if t := d.PartitionKey[i].Type; (t.IsString() || t.IsInteger()) && dateText.MatchString(t.Literal(value)) {
			return true
		}
	}
	return false
}

// series is how a partition's rows lie in time. Times are in microseconds since 1970.
type series struct {
	rows, lasting int64
	first, last   int64
	sum           float64
	written       int64
}

func (s *series) add(clock *schema.Column, row *rows.Row) {
	if clock == nil {
		return
	}
	at := rows.TimeOf(clock, row.Value(clock))
	if !clock.HoldsTime() {
		at = epochMicros(at)
	}
	if at == math.MaxInt64 {
		return
	}
	if s.rows++; s.rows == 1 {
		s.first, s.last = at, at
	}
	lasting, written := row.Lasting()
	if lasting {
		s.lasting++
	}
	s.first, s.last, s.sum, s.written = min(s.first, at), max(s.last, at), s.sum+float64(at), max(s.written, written)
}

// epochMicros reads a number as the seconds, or the finer units, that put it between 2001 and 2096. If none does,
// it is no time.
func epochMicros(n int64) int64 {
	for scale := int64(1); scale <= 1e9; scale *= 1000 {
		if seconds := n / scale; seconds >= 1e9 && seconds < 4e9 {
			return seconds*1e6 + n%scale*1e6/scale
		}
	}
	return math.MaxInt64
}

func (s series) seconds() float64 { return (float64(s.last) - float64(s.first)) / 1e6 }

// growsSteadily reports whether the rows are spread over their span, mostly have no TTL, and are still coming.
func (s series) growsSteadily(now time.Time) bool {
	if s.last <= s.first || 2*s.lasting <= s.rows {
		return false
	}
	middle := (s.sum/float64(s.rows) - float64(s.first)) / 1e6 / s.seconds()
	silence := float64(now.UnixMicro()-s.written) / 1e6
	return middle > 0.15 && middle < 0.85 && silence < max(day.Seconds(), s.seconds()/10)
}
