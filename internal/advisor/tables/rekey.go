package tables

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
	"github.com/steledb/stele/internal/usage"
)

const (
	// bucketBytes is what a fix aims to leave in a partition.
	bucketBytes = advisor.LargeBytes / 2
	minBuckets  = 16
)

// bucket is a column that widens a partition key.
type bucket struct {
	name, cqlType string
	// use says what the application puts in it, and how it reads.
	use string
	// fill is the SQL that works it out from a row. It is empty if only the application can.
	fill string
}

// byTime returns the longest period in which a partition that gains so many bytes a second stays small.
func (d design) byTime(rate float64, otherwise bucket) bucket {
	clock := clockOf(d.Table)
	for _, period := range []struct {
		name, cqlType, format string
		length                time.Duration
	}{
		{"month", "date", "%Y-%m-01", 31 * day}, {"day", "date", "%Y-%m-%d", day},
		{"hour", "timestamp", "%Y-%m-%d %H:00:00", time.Hour}, {"minute", "timestamp", "%Y-%m-%d %H:%i:00", time.Minute},
	} {
		if clock.Type == types.Date && period.length < day {
			break
		}
		if rate*period.length.Seconds() > bucketBytes {
			continue
		}
		b := bucket{name: period.name, cqlType: period.cqlType}
		b.use = fmt.Sprintf("the start of the %s that %s is in. Read a span of time one %[1]s after another.", period.name, cql(clock.Name))
		if clock.HoldsTime() && clock.Type != types.TimeUUID {
			b.fill = fmt.Sprintf("DATE_FORMAT(%s, '%s')", sql(clock.Name), period.format)
		}
		return b
	}
	return otherwise
}

// spread returns a bucket that parts a partition of that size.
func (d design) spread(size usage.Size) bucket {
	if len(d.Clustering) == 0 || size.Items == 1 || size.Bytes > size.Items*bucketBytes {
		return bucket{name: "part", cqlType: "int", use: "0, 1, 2 and so on, each row taking at most 1 MB of a large value. Read the parts in turn."}
	}
	buckets := max(minBuckets, 1<<bits.Len64(uint64(size.Bytes/bucketBytes)))
	return bucket{
		name: "bucket", cqlType: "int", fill: fmt.Sprintf("CRC32(CONCAT_WS(':', %s)) %% %d", sql.list(d.Clustering), buckets),
		use: fmt.Sprintf("a hash of %s, modulo %d. Read one row from its bucket, and a range from all of them.", cql.list(d.Clustering), buckets),
	}
}

// cool returns a bucket that shares out the reads or the writes of one partition.
func (d design) cool(writes bool) bucket {
	b := bucket{name: "bucket", cqlType: "int"}
	switch {
	case len(d.Clustering) > 0:
		return d.spread(usage.Size{})
	case writes && d.HasCounters():
		b.fill, b.use = "0", fmt.Sprintf("a random number below %d at each write. Read all the buckets, and add them up.", minBuckets)
	case writes:
		b.fill, b.use = "0", fmt.Sprintf("a random number below %d at each write. Read all the buckets, and take the latest.", minBuckets)
	default:
		b.use = fmt.Sprintf("each number below %d, with a copy of the row. Read one copy at random. A cache in the application also does.", minBuckets)
	}
	return b
}

// madeInSQL reports whether SQL declared the table's key.
func (d design) madeInSQL() bool {
	return d.View == nil && !d.HiddenKey && len(d.PartitionKey) == 1 && d.PartitionKey[0].Declared != nil
}

// rekey writes the table that has a bucket in its partition key.
func (d design) rekey(b bucket) string {
	name := freshName(d.hasTable, d.Name, "by", b.name)
	b.name = freshName(d.hasColumn, b.name)
	if d.madeInSQL() {
		return d.rekeySQL(name, b)
	}
	old, next := cql.in(d.Keyspace, d.Name), cql.in(d.Keyspace, name)
	text := comment(fmt.Sprintf("Write to %s, and set %s to %s", next, cql(b.name), b.use))
	if b.fill != "" && d.Keyspace != unnamedKeyspace {
		text += comment("In stele sql, this copies the rows, without their TTLs:", "  "+d.copyText(name, b.name, b.fill))
	}
	text += comment("Once nothing uses " + old + ", remove it.")
	text += "CREATE TABLE " + next + " (\n"
	for _, column := range slices.Insert(slices.Clone(d.Columns), len(d.PartitionKey), nil) {
		switch {
		case column == nil:
			text += fmt.Sprintf("    %s %s,\n", cql(b.name), b.cqlType)
		case column.Kind == schema.Static:
			text += fmt.Sprintf("    %s %s static,\n", cql(column.Name), column.Type)
		default:
			text += fmt.Sprintf("    %s %s,\n", cql(column.Name), column.Type)
		}
	}
	text += "    " + primaryKey(cql.list(d.PartitionKey, cql(b.name)), d.Clustering) + "\n)"
	var options []string
	if len(d.Clustering) > 0 {
		options = append(options, "CLUSTERING ORDER BY ("+cql.ordered(d.Clustering)+")")
	}
	if ttl := d.Base().Options.DefaultTTL; ttl > 0 {
		options = append(options, fmt.Sprint("default_time_to_live = ", ttl))
	}
	if options != nil {
		text += " WITH " + strings.Join(options, " AND ")
	}
	return text + ";"
}

func primaryKey(partition string, clustering []*schema.Column) string {
	return "PRIMARY KEY (" + strings.TrimSuffix("("+partition+"), "+cql.list(clustering), ", ") + ")"
}

// rekeySQL joins the bucket to the key's value, since in SQL the first column alone is the partition key.
func (d design) rekeySQL(name string, b bucket) string {
	old, next, key := sql.in(d.Keyspace, d.Name), sql.in(d.Keyspace, name), sql(d.PartitionKey[0].Name)
	text := comment(fmt.Sprintf("Write to %s, and set %s to %s, a colon, and %s", next, sql(b.name), key, b.use), "Once nothing uses "+old+", remove it.")
	text += fmt.Sprintf("CREATE TABLE %s LIKE %s;\nALTER TABLE %[1]s ADD COLUMN %[3]s VARCHAR(512) NOT NULL;\n", next, old, sql(b.name))
	text += fmt.Sprintf("ALTER TABLE %s DROP PRIMARY KEY, ADD PRIMARY KEY (%s, %s);",
		next, sql(b.name), sql.ordered(slices.Concat(d.PartitionKey, d.Clustering)))
	if b.fill != "" {
		text += "\n" + d.copyText(name, b.name, fmt.Sprintf("CONCAT(%s, ':', %s)", key, b.fill)) + ";"
	}
	return text
}

func (d design) copyText(into, column, fill string) string {
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s",
		sql.in(d.Keyspace, into), sql.list(d.Columns, sql(column)), sql.list(d.Columns, fill), sql.in(d.Keyspace, d.Name))
}
