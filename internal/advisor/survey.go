package advisor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/steledb/stele/internal/upkeep"
	"github.com/steledb/stele/internal/usage"
)

const (
	roundPeriod = time.Second
	// maxScans bounds the walks that are under way, and likewise the measures.
	maxScans = 32
	// A walk ends with the key that takes it past either of these.
	maxWalkKeys  = 2_000_000
	maxWalkBytes = 2 << 30
	// A key is measured at once if it is among the grownKeys that took the most bytes in a round, and it has
	// taken grownBytes and one grownShare of its size.
	grownKeys, grownBytes, grownShare = 4, 4 << 10, 16
	// The largest keys are checked after any write, if they hold this much. Walks keep up with the others.
	watchedBytes, watchedItems = 100_000, 1000
	// Data also changes by expiry and on other nodes. What is shown is looked at again once it is this old.
	doubtAfter = 5 * time.Second
	retryAfter = 10 * time.Second
)

// How many times its last duration passes before a job is done again.
const (
	// routineSpacing is after a write.
	routineSpacing = 200
	// askedSpacing is after a write, if someone has since asked for advice.
	askedSpacing = 20
	// doubtSpacing is with no write, if someone has been shown the result.
	doubtSpacing = 1000
)

// survey is what is known of a subject's stored data, and what is yet to be looked at. It is under the
// advisor's lock.
type survey struct {
	sizes    usage.Sizes
	complete bool
	// skewed is what the last walk found. Later measures see only a few keys, so they can refute it but not show it.
	skewed bool
	// rewritten means that the last walk found far fewer items than there had been writes.
	rewritten bool

	// The jobs count all keys, measure those that have grown, and check the largest.
	walk, grow, check scan
	// written is what the subject has taken since its last walk began, and grown what some keys have since
	// they were measured.
	written usage.Changes
	grown   map[string]int64
}

// scan is the state of a job that is done again and again.
type scan struct {
	wanted, asked, running, failed bool
	ended                          time.Time
	took                           time.Duration
}

func (s *scan) rested(spacing int) bool {
	return !s.running && time.Since(s.ended) >= s.took*time.Duration(spacing) &&
		(!s.failed || time.Since(s.ended) >= max(retryAfter, s.took*routineSpacing))
}

func (s *scan) due() bool {
	return s.wanted && (s.rested(routineSpacing) || s.asked && s.rested(askedSpacing))
}

// Run keeps the sizes of stored data up to date until ctx ends.
func (a *Advisor) Run(ctx context.Context) {
	var scans sync.WaitGroup
	defer scans.Wait()
	pace := &pacer{busy: a.usage.Busy, turn: make(chan struct{}, 1)}
	planning := upkeep.NewJob(a.log.Warn, "the advisor could not list the data")
	for ctx.Err() == nil {
		var jobs []job
		var waiting bool
		err := planning.Run(ctx, func(ctx context.Context) (err error) {
			jobs, waiting, err = a.plan(ctx, false)
			return err
		})
		if err != nil {
			_ = upkeep.Sleep(ctx, retryAfter) // the loop sees an end
			continue
		}
		for _, j := range jobs {
			scans.Go(func() {
				took, err := pace.run(ctx, func(pause Pause) error { return a.do(ctx, j, pause) })
				if a.finish(j, took, err); err != nil && ctx.Err() == nil {
					a.log.Debug("the advisor could not measure stored data", "target", j.target, "error", err)
				}
			})
		}
		if upkeep.Sleep(ctx, roundPeriod) == nil && len(jobs) == 0 && !waiting {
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

// do turns a panic into an error. Damaged data would otherwise end the server at each start.
func (a *Advisor) do(ctx context.Context, j job, pause Pause) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			a.log.Error("the advisor panicked", "target", j.target, "cause", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return j.run(ctx, pause)
}

func (a *Advisor) finish(j job, took time.Duration, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	*j.state = scan{wanted: j.state.wanted || err != nil, asked: j.state.asked, ended: time.Now(), took: took, failed: err != nil}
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
		measure := func(state *scan, keys [][]byte) {
			if state.wanted, state.asked = false, false; s.Measure != nil && len(keys) > 0 {
				state.running, measures = true, measures+1
				jobs = append(jobs, job{s.Target, state, func(ctx context.Context, p Pause) error { return a.measure(ctx, p, s, v, keys) }})
			}
		}
		if v.grow.wanted && v.grow.rested(0) && (atOnce || measures < maxScans) {
			measure(&v.grow, v.takeGrown())
		}
		if v.check.wanted && v.check.rested(0) && (atOnce || v.check.due() && measures < maxScans) {
			measure(&v.check, v.watched())
		}
		urgent := v.written.Wholesale || v.walk.asked && v.muchChanged()
		if v.walk.wanted && v.walk.rested(0) && (atOnce || (urgent || v.walk.rested(routineSpacing)) && walks < maxScans) {
			v.walk.wanted, v.walk.asked, v.walk.running, v.written, walks = false, false, true, usage.Changes{}, walks+1
			jobs = append(jobs, job{s.Target, &v.walk, func(ctx context.Context, p Pause) error { return a.walk(ctx, p, s, v) }})
		}
		waiting = waiting || slices.ContainsFunc([]scan{v.walk, v.grow, v.check}, func(s scan) bool { return s.wanted || s.running })
	}
	return jobs, waiting, nil
}

// enrol keeps a survey for each subject and no other, and counts the jobs that are under way.
func (a *Advisor) enrol(subjects []Subject) (walks, measures int) {
	present := make(map[usage.ID]bool, len(subjects))
	for _, s := range subjects {
		if present[s.ID] = true; a.surveys[s.ID] == nil {
			a.surveys[s.ID] = &survey{walk: scan{wanted: true}, grown: map[string]int64{}}
		}
		v := a.surveys[s.ID]
		if v.walk.running {
			walks++
		}
		if v.grow.running || v.check.running {
			measures++
		}
	}
	maps.DeleteFunc(a.surveys, func(id usage.ID, _ *survey) bool { return !present[id] })
	return walks, measures
}

func (v *survey) note(c usage.Changes) {
	v.walk.wanted, v.grow.wanted, v.check.wanted = true, true, true
	v.written = usage.Changes{Writes: v.written.Writes + c.Writes, Bytes: v.written.Bytes + c.Bytes, Wholesale: v.written.Wholesale || c.Wholesale}
	for _, k := range c.Keys[:min(len(c.Keys), grownKeys)] {
		if _, known := v.grown[string(k.Key)]; !k.Cut && (known || len(v.grown) < 4*usage.LargestKept) {
			v.grown[string(k.Key)] += k.Count
		}
	}
}

// muchChanged reports whether the writes since the last walk come to a quarter of what it read.
func (v *survey) muchChanged() bool {
	return 4*v.written.Bytes >= v.sizes.Bytes || 4*v.written.Writes >= max(v.sizes.Items, v.sizes.Keys)
}

// takeGrown returns the keys that have taken enough to be worth their measure. The largest go on adding up.
func (v *survey) takeGrown() (keys [][]byte) {
	var atMost int64 // of a key that is not among them
	if len(v.sizes.Largest) >= usage.LargestKept {
		atMost = v.sizes.Largest[usage.LargestKept-1].Bytes
	}
	for key, bytes := range v.grown {
		size, i := atMost, slices.IndexFunc(v.sizes.Largest, func(size usage.Size) bool { return string(size.Key) == key })
		if i >= 0 {
			size = v.sizes.Largest[i].Bytes
		}
		enough := bytes >= max(grownBytes, size/grownShare)
		if enough {
			keys = append(keys, []byte(key))
		}
		if enough || i < 0 {
			delete(v.grown, key)
		}
	}
	return keys
}

func (v *survey) watched() (keys [][]byte) {
	for _, size := range v.sizes.Largest {
		if size.Bytes >= watchedBytes || size.Items >= watchedItems {
			keys = append(keys, size.Key)
		}
	}
	return keys
}

// ask hurries what is yet to be done for a subject. If its sizes are being shown, and are old, it has them
// looked at again.
func (a *Advisor) ask(s Subject, shown bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	wake := s.Walk != nil
	if v := a.surveys[s.ID]; v != nil {
		for _, state := range []*scan{&v.walk, &v.check} {
			state.wanted = state.wanted || shown && time.Since(state.ended) >= doubtAfter && state.rested(doubtSpacing)
			state.asked = state.wanted
		}
		wake = v.walk.wanted || v.check.wanted
	}
	if wake {
		a.asked.Raise()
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
	now, writes := began, a.usage.Find(s.ID).Totals().Writes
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
	v.rewritten = writes >= briskRequests && writes >= 2*sizes.Items
	return nil
}
