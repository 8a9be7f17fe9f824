package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"time"

	"github.com/steledb/stele/bench/archivebench"
	"github.com/steledb/stele/bench/harness"
	"github.com/steledb/stele/bench/mongobench"
	"github.com/steledb/stele/internal/transfer/client"
)

const (
	archiveRecords = 10_000_000
	// archiveRate is four billion records a day.
	archiveRate = 46_300
)

// peerTimes are mongod's.
type peerTimes struct{ load, group time.Duration }

// runArchive runs one server after the other, since what either does after a load this large would slow its rival.
func (b *bench) runArchive(ctx context.Context) error {
	data := archivebench.NewDataset(cmp.Or(b.documents, archiveRecords))
	var peer peerTimes
	if b.mongod != "" {
		if err := b.with(ctx, mongobench.Mongod(b.mongod), func(mongod *harness.Server) error { return peer.measure(ctx, data, mongod) }); err != nil {
			return err
		}
	}
	sqlPort, err := harness.FreePort()
	if err != nil {
		return err
	}
	program := b.steleProgram("mongo", cacheBytes, "--port", fmt.Sprint("sql=", sqlPort))
	return b.with(ctx, program, func(stele *harness.Server) error {
		host, port, _ := net.SplitHostPort(stele.Addr)
		importer := exec.CommandContext(ctx, b.stele, "import", "-", "--into", archivebench.Table, "--host", host, "--port", port)
		took, err := data.Import(importer, stele, func(m archivebench.Memory) { fmt.Println("Stele:", m) })
		if err != nil {
			return err
		}
		rate := float64(data.Records) / took.Seconds()
		fmt.Printf("stele import took %v: %.0f records a second, %.2f times %d%s.\n",
			rounded(took), rate, rate/archiveRate, archiveRate, beside(took, peer.load, "mongoimport"))
		db, err := (&client.Server{Host: host, Ports: map[string]int{"sql": sqlPort}}).SQL(ctx)
		if err != nil {
			return err
		}
		err = errors.Join(queryArchive(ctx, data, stele, db, peer), db.Close())
		peak, peakErr := stele.PeakBytes()
		fmt.Printf("With the queries and the indexes, Stele peaked at %d MB.\n", peak/1e6)
		return errors.Join(err, peakErr)
	})
}

func (p *peerTimes) measure(ctx context.Context, data *archivebench.Dataset, mongod *harness.Server) (err error) {
	importer := exec.CommandContext(ctx, "mongoimport", "--host", mongod.Addr, "--db", archivebench.Database,
		"--collection", archivebench.Collection, "--numInsertionWorkers", "2")
	if p.load, err = data.Import(importer, mongod, func(m archivebench.Memory) { fmt.Println("mongod:", m) }); err != nil {
		return err
	}
	fmt.Printf("mongoimport took %v: %.0f records a second.\n", rounded(p.load), float64(data.Records)/p.load.Seconds())
	if err := mongod.Settle(); err != nil {
		return err
	}
	if p.group, err = data.GroupPipeline(ctx, mongod.Addr); err == nil {
		fmt.Printf("mongod's $group took %v.\n", rounded(p.group))
	}
	return err
}

// queryArchive goes on after a failure, since the load is too long to repeat for each.
func queryArchive(ctx context.Context, data *archivebench.Dataset, stele *harness.Server, db *sql.DB, peer peerTimes) (failures error) {
	passed := func(err error) bool {
		if failures = errors.Join(failures, err); err != nil {
			fmt.Println("Failed:", err)
		}
		return err == nil
	}
	passed(stele.Settle())
	began := time.Now()
	if _, err := db.ExecContext(ctx, "SHOW COLUMNS FROM "+archivebench.Table); passed(err) {
		fmt.Printf("Finding the collection's columns took %v.\n", rounded(time.Since(began)))
	}
	if took, err := data.GroupBy(ctx, db); passed(err) {
		fmt.Printf("GROUP BY took %v%s.\n", rounded(took), beside(took, peer.group, "$group"))
	}
	scans := make([]time.Duration, len(data.Searches))
	for i, search := range data.Searches {
		if took, err := search.Once(ctx, db); passed(err) {
			scans[i] = took
			fmt.Printf("%s by scan took %v.\n", search.Name, rounded(took))
		}
	}
	for i, search := range data.Searches {
		began := time.Now()
		if _, err := db.ExecContext(ctx, search.Index); !passed(err) {
			continue
		}
		fmt.Printf("%s took %v.\n", search.Index, rounded(time.Since(began)))
		passed(stele.Settle())
		if median, longest, err := search.Each(ctx, db); passed(err) {
			fmt.Printf("%s by index took %v (at most %v)%s.\n", search.Name, rounded(median), rounded(longest), beside(median, scans[i], "a scan"))
		}
	}
	return failures
}

func rounded(d time.Duration) time.Duration {
	if d > time.Second {
		return d.Round(10 * time.Millisecond)
	}
	return d.Round(10 * time.Microsecond)
}

func beside(took, other time.Duration, name string) string {
	if other == 0 {
		return ""
	}
	return fmt.Sprintf(", %.2f times as fast as %s", other.Seconds()/took.Seconds(), name)
}
