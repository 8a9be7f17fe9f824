package archivebench

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/steledb/stele/bench/harness"
)

// Where the records go.
const (
	Database   = "archive"
	Collection = "records"
	Table      = "mongo_" + Database + "." + Collection
)

// Memory is the most that a server and its importer had been resident in, once some records were sent.
type Memory struct {
	Records          int
	Server, Importer int64
}

func (m Memory) String() string {
	return fmt.Sprintf("After %d records, the server had peaked at %d MB and the importer at %d MB.", m.Records, m.Server/1e6, m.Importer/1e6)
}

// Import pipes the records to an importer, and returns how long it ran. It measures memory after a tenth of them, and after all.
func (d *Dataset) Import(importer *exec.Cmd, server *harness.Server, measured func(Memory)) (time.Duration, error) {
	var output bytes.Buffer
	importer.Stdout, importer.Stderr = &output, &output
	pipe, err := importer.StdinPipe()
	if err != nil {
		return 0, err
	}
	began := time.Now()
	if err := importer.Start(); err != nil {
		return 0, err
	}
	sent := 0
	for _, end := range []int{d.Records / 10, d.Records} {
		if err = Write(pipe, sent, end); err != nil {
			break
		}
		serverPeak, serverErr := server.PeakBytes()
		importerPeak, importerErr := harness.PeakBytesOf(importer.Process.Pid)
		if sent, err = end, errors.Join(serverErr, importerErr); err != nil {
			break
		}
		measured(Memory{sent, serverPeak, importerPeak})
	}
	if err := errors.Join(err, pipe.Close(), importer.Wait()); err != nil {
		return 0, fmt.Errorf("%s: %w\n%s", importer.Path, err, output.Bytes()[max(0, output.Len()-1500):])
	}
	return time.Since(began), nil
}

// Write writes the records from first to before end as JSON Lines.
func Write(w io.Writer, first, end int) error {
	const perWrite = 64
	var r record
	var lines []byte
	for n := first; n < end; {
		for lines = lines[:0]; n < end && len(lines) < perWrite*recordBytes; n++ {
			lines = r.appendLine(lines, n)
		}
		if _, err := w.Write(lines); err != nil {
			return err
		}
	}
	return nil
}

func (d *Dataset) checkGroups(groups map[string]total, err error) error {
	if err == nil && !maps.Equal(groups, d.groups) {
		return fmt.Errorf("the groups are %v, and should be %v", groups, d.groups)
	}
	return err
}

// GroupPipeline times a $group over every record.
func (d *Dataset) GroupPipeline(ctx context.Context, addr string) (_ time.Duration, err error) {
	client, err := mongo.Connect(options.Client().SetHosts([]string{addr}).SetDirect(true))
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, client.Disconnect(ctx)) }()
	if err := client.Ping(ctx, nil); err != nil {
		return 0, err
	}
	began := time.Now()
	cursor, err := client.Database(Database).Collection(Collection).Aggregate(ctx, []bson.M{
		{"$group": bson.M{"_id": "$kind", "count": bson.M{"$sum": 1}, "sum": bson.M{"$sum": "$amount"}}},
	})
	if err != nil {
		return 0, err
	}
	var found []struct {
		Kind       string `bson:"_id"`
		Count, Sum int64
	}
	err = cursor.All(ctx, &found)
	took, groups := time.Since(began), map[string]total{}
	for _, group := range found {
		groups[group.Kind] = total{group.Count, group.Sum}
	}
	return took, d.checkGroups(groups, err)
}

// query times a statement, and hands over each row.
func query(ctx context.Context, db *sql.DB, statement string, row func(*sql.Rows) error) (time.Duration, error) {
	began := time.Now()
	rows, err := db.QueryContext(ctx, statement)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", statement, err)
	}
	for err == nil && rows.Next() {
		err = row(rows)
	}
	return time.Since(began), errors.Join(err, rows.Err(), rows.Close())
}

// GroupBy times a GROUP BY over every record.
func (d *Dataset) GroupBy(ctx context.Context, db *sql.DB) (time.Duration, error) {
	groups := map[string]total{}
	took, err := query(ctx, db, "SELECT kind, COUNT(*), SUM(amount) FROM "+Table+" GROUP BY kind", func(rows *sql.Rows) error {
		var kind string
		var count, sum float64 // a sum may be printed with an exponent
		err := rows.Scan(&kind, &count, &sum)
		groups[kind] = total{int64(count), int64(sum)}
		return err
	})
	return took, d.checkGroups(groups, err)
}

// Once times one lookup, which is enough of a scan.
func (s Search) Once(ctx context.Context, db *sql.DB) (time.Duration, error) {
	return s.lookups[0].run(ctx, db)
}

// Each times every lookup, and returns the median and the longest.
func (s Search) Each(ctx context.Context, db *sql.DB) (median, longest time.Duration, err error) {
	times := make([]time.Duration, len(s.lookups))
	for i, l := range s.lookups {
		if times[i], err = l.run(ctx, db); err != nil {
			return 0, 0, err
		}
	}
	slices.Sort(times)
	return times[len(times)/2], times[len(times)-1], nil
}

func (l lookup) run(ctx context.Context, db *sql.DB) (time.Duration, error) {
	var found total
	took, err := query(ctx, db, "SELECT n FROM "+Table+" WHERE "+l.where, func(rows *sql.Rows) error {
		var n int
		err := rows.Scan(&n)
		found.add(n)
		return err
	})
	if err == nil && found != l.want {
		err = fmt.Errorf("WHERE %s finds %+v, and should find %+v", l.where, found, l.want)
	}
	return took, err
}
