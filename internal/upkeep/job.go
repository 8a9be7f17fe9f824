// Package upkeep is what background loops are made of: rounds, pauses, and signals to look again.
//   - A panic in a [Job] ends only its round, so the round must give up its locks and leases by defer.
//   - The loops that keep a store's data, and a node's membership, are no jobs. After a panic there, the process
//     could not tell what is durable or current, so it ends.
package upkeep

import (
	"context"
	"time"

	"github.com/steledb/stele/internal/contain"
)

// reportPeriod is how often a job that keeps failing says so.
const reportPeriod = time.Minute

// Job is background work that is done in rounds, by one goroutine at a time.
type Job struct {
	log      func(message string, args ...any)
	failure  string
	reported time.Time // zero unless the last round failed
}

// NewJob returns a job that tells log of a failure, with that message. Log is a method of a logger, such as Warn.
func NewJob(log func(message string, args ...any), failure string) *Job {
	return &Job{log: log, failure: failure}
}

// Run does one round, and returns its error or its panic. It logs the first of a run of failures, and
// then one in each [reportPeriod]. It logs nothing once ctx has ended.
func (j *Job) Run(ctx context.Context, round func(context.Context) error) error {
	err := contain.Panic(func() error { return round(ctx) })
	if err == nil {
		j.reported = time.Time{}
	} else if ctx.Err() == nil && time.Since(j.reported) >= reportPeriod {
		j.reported = time.Now()
		j.log(j.failure, "error", err)
	}
	return err
}

// Every runs a round at the end of each period, until ctx ends.
func (j *Job) Every(ctx context.Context, period time.Duration, round func(context.Context) error) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_ = j.Run(ctx, round) // which logs it
		case <-ctx.Done():
			return
		}
	}
}
