package query

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"golang.org/x/sync/semaphore"
)

// A script waits for its reader at either of these. Most results are smaller, and so hold nothing while they are read.
const aheadBytes, aheadPages = 2 << 20, 64

// script is one that runs, or whose pages wait to be read.
type script struct {
	id       string
	language Language
	client   Client
	ctx      context.Context
	cancel   context.CancelCauseFunc

	// pages is closed after the last, which takes no room.
	pages chan *Page
	room  *semaphore.Weighted

	// These belong to the script's goroutine.
	page  *Page
	clock *clock
}

func (p *Page) weight() int64 { return min(max(p.bytes, aheadBytes/aheadPages), aheadBytes) }

func (s *script) addResult(statement string) *Result {
	r := &Result{Statement: shortened(statement, 512), Rows: [][]Cell{}}
	s.page.Results = append(s.page.Results, r)
	return r
}

// turnPage hands the page over, once there is room for it.
func (s *script) turnPage() error {
	defer s.clock.pause()()
	patience := s.language.Patience()
	defer time.AfterFunc(patience, func() {
		s.cancel(fmt.Errorf("the rest of the result was let go, after %.0f seconds unread: run the query again", patience.Seconds()))
	}).Stop()
	if err := s.room.Acquire(s.ctx, s.page.weight()); err != nil {
		return err
	}
	s.page.Next = s.id
	s.pages <- s.page
	s.page = new(Page)
	return nil
}

func (s *script) run(asked Request, limit time.Duration, log *slog.Logger) {
	s.page, s.clock = &Page{Results: []*Result{}}, startClock(limit, func() {
		s.cancel(fmt.Errorf("the script was stopped at its time limit of %v", limit))
	})
	defer func() {
		if cause := recover(); cause != nil {
			log.Error("a query panicked", "language", asked.Language, "panic", cause, "stack", string(debug.Stack()))
			s.addResult("").Error = "internal error: see the server's log"
		}
		s.clock.timer.Stop()
		s.pages <- s.page
		close(s.pages)
	}()
	if err := s.runStatements(asked); err != nil {
		s.addResult("").Error = s.describe(err)
	}
}

// runStatements returns only an error that is no statement's.
func (s *script) runStatements(asked Request) error {
	statements, err := s.language.Split(asked.Text)
	if err != nil {
		return err
	} else if len(statements) > maxStatements {
		return fmt.Errorf("a script has at most %d statements, and this has %d", maxStatements, len(statements))
	}
	ctx, disconnect := context.WithCancel(s.ctx)
	defer disconnect()
	session, err := s.language.Connect(ctx, s.client, asked.Database)
	if err != nil {
		return err
	}
	defer session.Close()
	defer disconnect()
	do := session.Run
	if asked.Explain {
		do = session.Explain
	}
	var out *Output
	for i, statement := range statements {
		out = &Output{script: s, result: s.addResult(statement), isLast: i == len(statements)-1, began: s.clock.elapsed()}
		if err = ctx.Err(); err == nil {
			err = do(statement, out)
		}
		if out.stamp(); err != nil && (!out.result.Cut || ctx.Err() != nil) {
			out.result.Error = s.describe(err)
			break
		}
	}
	var unfinished bool
	if s.page.Database, unfinished = session.State(); unfinished {
		out.Warn("The transaction was rolled back, since the script did not end it. Each run has a session of its own.")
	}
	return nil
}

// describe gives the reason for a failure that may be only a cancellation.
func (s *script) describe(err error) string {
	if cause := context.Cause(s.ctx); cause != nil && !errors.Is(err, cause) {
		return brief(fmt.Sprintf("%v (%v)", cause, err))
	}
	return brief(err.Error())
}

// clock counts the time that a script runs, and not that which it waits for its reader.
type clock struct {
	began time.Time
	limit time.Duration
	timer *time.Timer
}

func startClock(limit time.Duration, expire func()) *clock {
	return &clock{time.Now(), limit, time.AfterFunc(limit, expire)}
}

func (c *clock) elapsed() time.Duration { return time.Since(c.began) }

func (c *clock) pause() (resume func()) {
	c.timer.Stop()
	used := c.elapsed()
	return func() {
		c.began = time.Now().Add(-used)
		c.timer.Reset(c.limit - used)
	}
}
