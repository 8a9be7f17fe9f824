package advisor

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/steledb/stele/internal/usage"
)

const (
	roundPeriod = time.Second
	// maxScans bounds the walks that are under way, and likewise the measures.
	maxScans = 32
	// A walk ends with the key that takes it past either of these.
	maxWalkKeys  = 2_000_000
	maxWalkBytes = 2 << 30
	// A target that has changed a little is walked again after this many times what its last walk took.
	rewalkAfter = 100
	// A key is measured if it is among the few that took the most bytes in a round, and took this many.
	grownKeys, grownBytes = 4, 4 << 10
	// The largest keys are measured again after any write, if they hold this much. Walks keep up with the others.
	watchedBytes, watchedItems = 100_000, 1000
	// Data also changes by expiry and on other nodes. What is shown is checked once it is this old.
	doubtAfter = 5 * time.Second
	retryAfter = 10 * time.Second
)

// survey is what is known of a subject's stored data, and what is yet to be looked at. It is under the
// advisor's lock.
type survey struct {
	sizes    usage.Sizes
	complete bool
	// skewed is what the last walk found. Later measures see only a few keys, so they can refute it but not show it.
	skewed bool

	walk, measure scan
	// written is what the subject has taken since its last walk began.
	written usage.Changes
	grown   [][]byte
}

// scan is the state of a job that is done again and again.
type scan struct {
	wanted, running bool
	ended           time.Time
	took            time.Duration
	failed          bool
}

// ready reports whether the job should start, given how many times its last duration must pass between runs.
func (s *scan) ready(spacing time.Duration) bool {
	return s.wanted && !s.running && time.Since(s.ended) >= s.took*spacing && (!s.failed || time.Since(s.ended) >= retryAfter)
}

// Run keeps the sizes of stored data up to date until ctx ends.
func (a *Advisor) Run(ctx context.Context) {
	var scans sync.WaitGroup
	defer scans.Wait()
	pace := &pacer{busy: a.usage.Busy, turn: make(chan struct{}, 1)}
	for ctx.Err() == nil {
		jobs, waiting, err := a.plan(ctx, false)
		if err != nil && ctx.Err() == nil {
			a.log.Warn("the advisor could not list the data", "error", err)
			sleep(ctx, retryAfter)
			continue
		}
		for _, j := range jobs {
			scans.Go(func() {
				took, err := pace.run(ctx, func(pause Pause) error { return j.run(ctx, pause) })
				if a.finish(j, took, err); err != nil && ctx.Err() == nil {
					a.log.Debug("the advisor could not measure stored data", "target", j.target, "error", err)
				}
			})
		}
		sleep(ctx, roundPeriod)
		if len(jobs) == 0 && !waiting {
			select {
			case <-a.usage.Written():
			case <-a.asked:
			case <-ctx.Done():
			}
		}
	}
}

// Survey does at once, and without rests, all that [Advisor.Run] would do in time.
func (a *Advisor) Survey(ctx context.Context) error {
	jobs, _, err := a.plan(ctx, true)
	for _, j := range jobs {
		began, failure := time.Now(), j.run(ctx, ctx.Err)
		a.finish(j, time.Since(began), failure)
		err = errors.Join(err, failure)
	}
	return err
}

type job struct {
	target string
	state  *scan
	run    func(context.Context, Pause) error
}

func (a *Advisor) finish(j job, took time.Duration, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	*j.state = scan{wanted: j.state.wanted || err != nil, ended: time.Now(), took: took, failed: err != nil}
}

// plan returns the jobs to start, and whether any others are under way or put off.
func (a *Advisor) plan(ctx context.Context, atOnce bool) (jobs []job, waiting bool, _ error) {
	subjects, err := a.subjects(ctx)
	if err != nil {
		return nil, false, err
	}
	subjects = slices.DeleteFunc(subjects, func(s Subject) bool { return s.Walk == nil })
	a.mu.Lock()
	defer a.mu.Unlock()
	walks, measures := a.enrol(subjects)
	// Those that have waited longest go first.
	slices.SortStableFunc(subjects, func(x, y Subject) int { return a.surveys[x.ID].walk.ended.Compare(a.surveys[y.ID].walk.ended) })
	for _, s := range subjects {
		v := a.surveys[s.ID]
		if changes, changed := a.usage.Find(s.ID).TakeChanges(); changed {
			v.note(changes)
		}
		spacing := time.Duration(rewalkAfter)
		if atOnce || v.muchChanged() {
			spacing = 0
		}
		if v.measure.ready(0) && (atOnce || measures < maxScans) {
			keys := v.suspects()
			if v.measure.wanted, v.grown = false, nil; s.Measure != nil && len(keys) > 0 {
				v.measure.running, measures = true, measures+1
				jobs = append(jobs, job{s.Target, &v.measure, func(ctx context.Context, p Pause) error { return a.measure(ctx, p, s, v, keys) }})
			}
		}
		if v.walk.ready(spacing) && (atOnce || walks < maxScans) {
			v.walk.wanted, v.walk.running, v.written, walks = false, true, usage.Changes{}, walks+1
			jobs = append(jobs, job{s.Target, &v.walk, func(ctx context.Context, p Pause) error { return a.walk(ctx, p, s, v) }})
		}
		waiting = waiting || v.walk.wanted || v.walk.running || v.measure.wanted || v.measure.running
	}
	return jobs, waiting, nil
}

// enrol keeps a survey for each subject and no other, and counts the jobs that are under way.
func (a *Advisor) enrol(subjects []Subject) (walks, measures int) {
	present := make(map[usage.ID]bool, len(subjects))
	for _, s := range subjects {
		present[s.ID] = true
		switch v := a.surveys[s.ID]; {
		case v == nil:
			a.surveys[s.ID] = &survey{walk: scan{wanted: true}}
		case v.walk.running && v.measure.running:
			walks, measures = walks+1, measures+1
		case v.walk.running:
			walks++
		case v.measure.running:
			measures++
		}
	}
	maps.DeleteFunc(a.surveys, func(id usage.ID, _ *survey) bool { return !present[id] })
	return walks, measures
}

func (v *survey) note(c usage.Changes) {
	v.walk.wanted, v.measure.wanted = true, true
	v.written = usage.Changes{Writes: v.written.Writes + c.Writes, Bytes: v.written.Bytes + c.Bytes, Wholesale: v.written.Wholesale || c.Wholesale}
	for _, k := range c.Keys[:min(len(c.Keys), grownKeys)] {
		if !k.Cut && k.Count >= grownBytes && len(v.grown) < usage.LargestKept && !hasKey(v.grown, k.Key) {
			v.grown = append(v.grown, k.Key)
		}
	}
}

// muchChanged reports whether the writes since the last walk come to a quarter of what it read.
func (v *survey) muchChanged() bool {
	return v.written.Wholesale || 4*v.written.Bytes >= v.sizes.Bytes || 4*v.written.Writes >= max(v.sizes.Items, v.sizes.Keys)
}

// suspects returns the keys to measure: those that grew, and those that may have shrunk.
func (v *survey) suspects() [][]byte {
	keys := v.grown
	for _, size := range v.sizes.Largest {
		if (size.Bytes >= watchedBytes || size.Items >= watchedItems) && !hasKey(keys, size.Key) {
			keys = append(keys, size.Key)
		}
	}
	return keys
}

func hasKey(keys [][]byte, key []byte) bool {
	return slices.ContainsFunc(keys, func(k []byte) bool { return bytes.Equal(k, key) })
}

// doubt has a subject's sizes checked if they are old, since someone is relying on them.
func (a *Advisor) doubt(s Subject) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if v := a.surveys[s.ID]; v != nil {
		if v.walk.running || time.Since(v.walk.ended) < max(doubtAfter, 10*rewalkAfter*v.walk.took) {
			if v.measure.running || time.Since(v.measure.ended) < max(doubtAfter, rewalkAfter*v.measure.took) {
				return
			}
			v.measure.wanted = true
		} else {
			v.walk.wanted = true
		}
	}
	select {
	case a.asked <- struct{}{}:
	default:
	}
}

func (a *Advisor) measure(ctx context.Context, pause Pause, s Subject, v *survey, keys [][]byte) error {
	for _, key := range keys {
		size, err := s.Measure(ctx, pause, key)
		if err != nil {
			return err
		}
		size.Key, size.Latest = key, a.usage.Now()
		a.mu.Lock()
		v.sizes.Revise(size)
		a.mu.Unlock()
		if err := pause(); err != nil {
			return err
		}
	}
	return nil
}

func (a *Advisor) walk(ctx context.Context, pause Pause, s Subject, v *survey) error {
	var sizes usage.Sizes
	began, complete := a.usage.Now(), true
	now := began
	err := s.Walk(ctx, func() error {
		a.mu.Lock()
		for _, size := range sizes.Largest { // a large key need not wait for the end of a long walk
			if size.Latest.Equal(now) && size.Bytes >= LargeBytes {
				v.sizes.Revise(size)
			}
		}
		a.mu.Unlock()
		err := pause()
		now = a.usage.Now()
		return err
	}, func(size usage.Size) bool {
		size.Latest = now
		sizes.Add(size)
		complete = sizes.Keys < maxWalkKeys && sizes.Bytes < maxWalkBytes
		return complete
	})
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !complete {
		began = time.Time{} // what it did not reach stands
	}
	few, _ := skew(&sizes)
	sizes.Succeed(&v.sizes, began)
	v.sizes, v.complete, v.skewed = sizes, complete, complete && few > 0
	return nil
}
