package rows

import (
	"context"
	"math"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
)

const (
	microsPerSecond = 1_000_000
	// uuidEpochMicros is when the time of a version 1 UUID is 0.
	uuidEpochMicros = -12_219_292_800 * microsPerSecond
	// sweepsPerKeep bounds the outdated rows that wait for a sweep to an eighth of those that are kept.
	sweepsPerKeep = 8
)

// isOutdated reports whether the table's retention hides the row at a second. Its cells are the live ones.
func (v *rowValues) isOutdated(now int64) bool {
	retention := v.table.Retention
	if retention == nil || len(v.cells) == 0 {
		return false
	}
	if retention.Keep > 0 && v.timeBy(retention.Column) < now*microsPerSecond-retention.Keep {
		return true
	}
	for _, rule := range retention.Lapsed {
		if v.timeBy(rule.Column) < rule.Cutoff && v.timeBy(nil) <= rule.At {
			return true
		}
	}
	return false
}

// timeBy returns the row's time in microseconds: that in a column, or with none, that of its last write.
// A null is later than any time.
func (v *rowValues) timeBy(id *schema.ColumnID) int64 {
	if id == nil {
		latest := int64(record.Never)
		for i := range v.cells {
			latest = max(latest, v.cells[i].Timestamp)
		}
		return latest
	}
	return TimeOf(v.table.ColumnByID(*id), v.of(*id))
}

// TimeOf returns, in microseconds, the value of a column that [schema.Column.HoldsTime]. A null is [math.MaxInt64].
func TimeOf(column *schema.Column, value []byte) int64 {
	var millis int64
	switch t := column.Type; {
	case len(value) == 0:
		return math.MaxInt64
	case t == types.TimeUUID:
		return types.UUIDTicks(value)/10 + uuidEpochMicros
	case t == types.Date:
		millis = (int64(types.Days(value))+1)*types.MillisPerDay - 1 // a day is kept while any of it is
	case t == types.Timestamp:
		millis = types.Int64(value)
	default:
		return types.Int64(value)
	}
	return min(max(millis, math.MinInt64/1000), math.MaxInt64/1000) * 1000
}

// isOutdated reports whether retention hides a row that has these cells.
func (w *writer) isOutdated(table *schema.Table, key kv.Key, row *record.Row, cells []Cell) bool {
	if table.Retention == nil || isStatic(key) {
		return false
	}
	v, now := w.values.stored(table, key, row), w.clock.Unix()
	v.live = append(v.live[:0], cells...)
	v.cells = liveCells(table, v.live, record.Never, now)
	return v.isOutdated(now)
}

// isOutdated reports whether retention hides the row that is being read. A view may lack the cells
// that decide it, so its row is judged by the base's.
func (r *reader) isOutdated(suffix []byte) (bool, error) {
	v := r.values.with(r.table, r.prefix, suffix, &r.current, r.row.cells)
	base := r.table.Base()
	if base == r.table {
		return v.isOutdated(r.q.Now), nil
	}
	var values [][]byte
	for _, column := range base.Columns[:len(base.PartitionKey)+len(base.Clustering)] {
		values = append(values, v.of(column.ID))
	}
	partition := types.AppendPartitionKey(nil, values[:len(base.PartitionKey)])
	key := kv.Key{Space: base.Rows, Token: tokenOf(partition)}
	key.Bytes = appendSuffix(appendPrefix(nil, partition), base, values[len(base.PartitionKey):])
	item, err := r.from.Get(r.ctx, key)
	if err != nil || !item.Exists() {
		return true, err
	}
	if err := r.base.Decode(item.Value); err != nil {
		return true, err
	}
	return !v.stored(base, key, &r.base).visibleAt(record.Never, r.q.Now), nil
}

// nextRetentionSweep returns a second that is the same for all who ask in one period, so that notes do not multiply.
func nextRetentionSweep(retention *schema.Retention, now int64) int64 {
	period := max(retention.Keep/microsPerSecond/sweepsPerKeep, slackSeconds)
	return (now/period + 1) * period
}

// scheduleRetention has a bucket swept again, if its table has a retention.
func (s *Store) scheduleRetention(ctx context.Context, table *schema.Table, bucket kv.Token) error {
	if table.Retention == nil || table.Retention.Keep == 0 {
		return nil
	}
	var batch kv.Batch
	batch.Set(note{nextRetentionSweep(table.Retention, s.now().Unix()), table.Rows, sweepRows, bucket}.key(), appendName(nil, table))
	_, err := s.kv.Commit(ctx, &batch)
	return err
}
