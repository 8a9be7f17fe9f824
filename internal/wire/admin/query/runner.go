package query

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/steledb/stele/internal/auth"
)

// The limits on scripts.
const (
	MaxScriptBytes = 1 << 20
	maxStatements  = 200

	defaultSeconds, maxSeconds = 30, 3600
	// maxOpen counts those of a node that run or have unread pages, and maxOpenEach those of one user.
	maxOpen, maxOpenEach = 32, 8
	// KeepTime is how long pages wait to be read.
	KeepTime = 10 * time.Minute
)

// What a [Runner] refuses.
var (
	ErrInvalid = errors.New("invalid request")
	ErrBusy    = fmt.Errorf("too many queries are running: the limit is %d for a user and %d for a node", maxOpenEach, maxOpen)
	ErrGone    = errors.New("the rest of the result is no longer kept: run the query again")
)

var errCancelled = errors.New("the script was cancelled")

// Request is a script to run.
type Request struct {
	Language string `json:"language"`
	Database string `json:"database"`
	Text     string `json:"text"`
	// Explain asks for plans in place of results.
	Explain bool `json:"explain"`
	// Seconds limits the time that it runs.
	Seconds float64 `json:"seconds"`
}

// Runner runs scripts. It is safe for concurrent use.
type Runner struct {
	languages map[string]Language
	log       *slog.Logger
	running   sync.WaitGroup

	mu sync.Mutex
	// open has the most lately read last.
	open   []*entry
	closed bool
}

// entry is a script as its runner sees it.
type entry struct {
	*script
	// grants are those that the caller had at the start.
	grants []auth.Grant
	// expiry is nil while a request waits for a page.
	expiry *time.Timer
}

// NewRunner returns a runner of languages, by their names.
func NewRunner(languages map[string]Language, log *slog.Logger) *Runner {
	return &Runner{languages: languages, log: log}
}

// Start runs a script, and returns its first page. If ctx ends before that, so does the script.
func (r *Runner) Start(ctx context.Context, client Client, asked Request) (*Page, error) {
	language := r.languages[asked.Language]
	switch {
	case language == nil:
		return nil, fmt.Errorf("%w: this build of Stele has no language %.40q", ErrInvalid, asked.Language)
	case len(asked.Text) > MaxScriptBytes:
		return nil, fmt.Errorf("%w: a script has at most %d MiB", ErrInvalid, MaxScriptBytes>>20)
	case asked.Seconds < 0 || asked.Seconds > maxSeconds:
		return nil, fmt.Errorf("%w: seconds is at most %d", ErrInvalid, maxSeconds)
	}
	asked.Text = strings.TrimPrefix(asked.Text, "\ufeff")
	user, _ := client.Caller.User(client.Caller.Name()) // there is none while logins are off
	e := &entry{grants: user.Grants, script: &script{
		id: rand.Text(), language: language, client: client, pages: make(chan *Page, aheadPages+1), room: semaphore.NewWeighted(aheadBytes),
	}}
	e.ctx, e.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	limit := time.Duration(cmp.Or(asked.Seconds, defaultSeconds) * float64(time.Second))
	if err := r.admit(e, func() { e.run(asked, limit, r.log) }); err != nil {
		e.cancel(err)
		return nil, err
	}
	return r.await(ctx, e)
}

// admit makes room by dropping the result that has been unread for longest.
func (r *Runner) admit(e *entry, run func()) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	rivals := slices.DeleteFunc(slices.Clone(r.open), func(other *entry) bool { return other.client.Caller != e.client.Caller })
	if len(rivals) < maxOpenEach {
		if rivals = nil; len(r.open) >= maxOpen {
			rivals = r.open
		}
	}
	if i := slices.IndexFunc(rivals, func(other *entry) bool { return other.expiry != nil }); i >= 0 {
		r.drop(rivals[i])
	} else if len(rivals) > 0 || r.closed {
		return ErrBusy
	}
	r.open = append(r.open, e)
	r.running.Go(run)
	return nil
}

// Next returns another page of one of the caller's scripts. A caller that has lost a grant gets no more.
func (r *Runner) Next(ctx context.Context, caller auth.Caller, id string) (*Page, error) {
	r.mu.Lock()
	e := r.find(caller, id)
	if e != nil && slices.ContainsFunc(e.grants, func(g auth.Grant) bool { return !caller.Allows(g.Level, g.On) }) {
		r.drop(e)
		e = nil
	}
	if e == nil || e.expiry == nil || !e.expiry.Stop() {
		r.mu.Unlock()
		return nil, ErrGone
	}
	e.expiry = nil
	r.mu.Unlock()
	return r.await(ctx, e)
}

func (r *Runner) await(ctx context.Context, e *entry) (page *Page, _ error) {
	select {
	case page = <-e.pages:
	case <-ctx.Done():
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if page == nil || page.Next == "" {
		if r.drop(e); page == nil {
			return nil, ctx.Err()
		}
		return page, nil
	}
	e.room.Release(page.weight())
	if i := slices.Index(r.open, e); i >= 0 {
		r.open = append(slices.Delete(r.open, i, i+1), e)
		e.expiry = time.AfterFunc(KeepTime, func() { r.Cancel(e.client.Caller, e.id) })
	}
	return page, nil
}

// Cancel ends one of the caller's scripts, if it is still open.
func (r *Runner) Cancel(caller auth.Caller, id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.find(caller, id); e != nil {
		r.drop(e)
	}
}

func (r *Runner) find(caller auth.Caller, id string) *entry {
	for _, e := range r.open {
		if e.id == id && e.client.Caller == caller {
			return e
		}
	}
	return nil
}

func (r *Runner) drop(e *entry) {
	if e.cancel(errCancelled); e.expiry != nil {
		e.expiry.Stop()
	}
	r.open = slices.DeleteFunc(r.open, func(other *entry) bool { return other == e })
}

// Close ends every script.
func (r *Runner) Close() {
	r.mu.Lock()
	for r.closed = true; len(r.open) > 0; {
		r.drop(r.open[0])
	}
	r.mu.Unlock()
	r.running.Wait()
}
