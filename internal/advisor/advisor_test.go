package advisor

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/usage"
)

// shelf is a model of one subject, whose every page of keys takes a millisecond to read.
type shelf struct {
	id       usage.ID
	recorder *usage.Recorder
	mu       sync.Mutex
	sizes    map[string]int64
	// These count the calls.
	lists, pages atomic.Int64
	// These make a walk panic, and a listing.
	broken, unlisted atomic.Bool
}

const pageKeys = 100

func (s *shelf) put(key string, bytes int64) {
	s.mu.Lock()
	s.sizes[key] = bytes
	s.mu.Unlock()
	t := s.recorder.Target(s.id)
	t.Write(t.SampleWrite(int(bytes)), []byte(key), int(bytes))
}

func (s *shelf) page() map[string]int64 {
	s.pages.Add(1)
	time.Sleep(time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sizes
}

func (s *shelf) list(context.Context) ([]Subject, error) {
	if s.lists.Add(1); s.unlisted.Swap(false) {
		panic("a damaged definition")
	}
	return []Subject{{
		ID: s.id, Target: fmt.Sprint("db.t", s.id), Unit: "key", KeyText: func(key []byte) string { return string(key) },
		Walk: func(_ context.Context, pause Pause, visit func(usage.Size) bool) error {
			if s.broken.Load() {
				panic("damaged data")
			}
			s.mu.Lock()
			sizes, n := maps.Clone(s.sizes), 0
			s.mu.Unlock()
			for key, bytes := range sizes {
				if visit(usage.Size{Key: []byte(key), Bytes: bytes, Items: 1}); n%pageKeys == 0 {
					s.page()
					if err := pause(); err != nil {
						return err
					}
				}
				n++
			}
			return nil
		},
		Measure: func(_ context.Context, _ Pause, key []byte) (usage.Size, error) {
			sizes := s.page()
			s.mu.Lock()
			defer s.mu.Unlock()
			return usage.Size{Bytes: sizes[string(key)]}, nil
		},
		Judge: func(e Evidence) []Finding {
			if len(e.Sizes.Largest) > 0 && e.Sizes.Largest[0].Bytes > LargeBytes {
				return []Finding{{Rule: "large", Severity: Warning}}
			}
			return nil
		},
	}}, nil
}

// running starts an advisor over shelves of so many keys, on the bubble's clock.
func running(t *testing.T, keys ...int) (*Advisor, []*shelf) {
	recorder := usage.New(nil)
	var shelves []*shelf
	var models []Model
	for i, count := range keys {
		s := &shelf{id: usage.ID(i), recorder: recorder, sizes: map[string]int64{}}
		for n := range count {
			s.sizes[fmt.Sprint(n)] = 10_000
		}
		shelves, models = append(shelves, s), append(models, s.list)
	}
	a := New(recorder, slog.New(slog.DiscardHandler), models...)
	var group sync.WaitGroup
	group.Go(func() { a.Run(t.Context()) })
	t.Cleanup(group.Wait)
	return a, shelves
}

func wantFindings(t *testing.T, a *Advisor, after time.Duration, want int) {
	t.Helper()
	time.Sleep(after)
	if found, err := a.Findings(t.Context(), auth.Caller{}); err != nil || len(found) != want {
		t.Fatalf("got %+v and %v, want %d findings", found, err, want)
	}
}

func TestAnIdleServerDoesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, shelves := running(t, 1000)
		time.Sleep(time.Minute)
		s := shelves[0]
		lists := s.lists.Load()
		if time.Sleep(24 * time.Hour); s.lists.Load() != lists || s.pages.Load() != 1000/pageKeys {
			t.Errorf("it listed %d more times, and read %d pages in all", s.lists.Load()-lists, s.pages.Load())
		}
	})
}

func TestASmallChangeToALargeTargetIsSeenAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, shelves := running(t, 100_000)
		s := shelves[0]
		wantFindings(t, a, 10*time.Second, 0)
		pages := s.pages.Load()
		s.put("7", 2*LargeBytes)
		wantFindings(t, a, 2*time.Second, 1)
		s.put("7", 0)
		wantFindings(t, a, 2*time.Second, 0)
		if read := s.pages.Load() - pages; read > 6 {
			t.Errorf("that took %d pages", read)
		}
	})
}

func TestSteadyWritesCostAHundredthOfTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, shelves := running(t, 10_000)
		s := shelves[0]
		for n := range usage.LargestKept {
			s.put(fmt.Sprint(n), CriticalBytes)
		}
		time.Sleep(time.Minute)
		pages := s.pages.Load()
		for n := range 3000 { // which add to the large keys, and in all come to many times the target's keys
			target := s.recorder.Target(s.id)
			for range 10 {
				target.Write(target.SampleWrite(100), fmt.Append(nil, n%usage.LargestKept), 100)
			}
			time.Sleep(100 * time.Millisecond)
		}
		if read := s.pages.Load() - pages; read > 3100 || read < 1000 {
			t.Errorf("it read for %d ms of 300,000", read)
		}
	})
}

func TestALongWalkHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, shelves := running(t, 150_000, 10)
		time.Sleep(time.Second / 2)
		shelves[1].put("7", 2*LargeBytes)
		wantFindings(t, a, time.Second, 1)
		if pages := shelves[0].pages.Load(); pages < 250 || pages > 310 {
			t.Errorf("the long walk has read %d pages, where a fifth of the time allows 300", pages)
		}
	})
}

func TestScansYieldToTraffic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, shelves := running(t, 100_000)
		s := shelves[0]
		for range 100 {
			for range 3000 {
				s.recorder.Target(s.id).SampleRead(1)
			}
			time.Sleep(30 * time.Millisecond)
		}
		if pages := s.pages.Load(); pages > 60 {
			t.Errorf("it read for %d ms of 3,000", pages)
		}
	})
}

func TestDataThatChangesUnseenIsCheckedWhenShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, shelves := running(t, 10)
		s := shelves[0]
		s.put("7", 2*LargeBytes)
		wantFindings(t, a, 2*time.Second, 1)
		time.Sleep(time.Minute)
		s.mu.Lock()
		delete(s.sizes, "7") // as by expiry
		s.mu.Unlock()
		wantFindings(t, a, time.Hour, 1)
		wantFindings(t, a, time.Second, 0)
	})
}

func TestAFailedWalkIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, shelves := running(t, 3)
		s := shelves[0]
		time.Sleep(time.Minute)
		s.broken.Store(true)
		s.put("new", 600)
		time.Sleep(time.Minute)
		s.broken.Store(false)
		time.Sleep(time.Minute)
		reports, err := a.Sizes(t.Context(), auth.Caller{}, "db.t0")
		want := []Bucket{{512, 1024, 1}, {1024, 2048, 0}, {2048, 4096, 0}, {4096, 8192, 0}, {8192, 16384, 3}}
		if err != nil || !reports[0].Complete || reports[0].Bytes != 30_600 || !reflect.DeepEqual(reports[0].Histogram, want) {
			t.Errorf("got %+v and %v", reports, err)
		}
	})
}

func TestTheAdvisorOutlivesAPanicInListing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, shelves := running(t, 10)
		s := shelves[0]
		wantFindings(t, a, time.Minute, 0)
		s.unlisted.Store(true)
		s.put("7", 2*LargeBytes)
		wantFindings(t, a, retryAfter+time.Minute, 1)
	})
}

func TestDominant(t *testing.T) {
	for _, test := range []struct {
		counts      []int64
		total, keys int64
		want        int
	}{
		{[]int64{900, 1}, 1000, 100, 1},
		{[]int64{200, 200, 200, 1}, 1000, 100, 3},
		{[]int64{150, 150, 150, 150}, 1000, 100, 0},
		{[]int64{1000}, 1000, 1, 1},
		{[]int64{900, 50, 50}, 1000, 3, 1},
		{[]int64{600, 400}, 1000, 2, 0},
		{[]int64{170, 170, 170}, 1000, 10, 0},
		{[]int64{450, 1, 1}, 1000, 100, 1},
		{[]int64{350, 50, 50}, 1000, 100, 0},
		{nil, 0, 0, 0},
	} {
		if got, _ := dominant(test.counts, test.total, test.keys, hotShare); got != test.want {
			t.Errorf("%+v gives %d", test, got)
		}
	}
}

func TestTexts(t *testing.T) {
	for _, test := range [][2]string{
		{Bytes(999), "999 bytes"}, {Bytes(999_960), "1.0 MB"}, {Bytes(1 << 62), "4.6 EB"}, {Count(100), "100"}, {Count(1_234_567), "1,234,567"},
		{Percent(0, 0), "0%"}, {Percent(2, 3), "67%"}, {Printable("é\n\x1b[2J\u2028\u202e'\xff"), `é\n\x1b[2J\u2028\u202e'` + "\uFFFD"},
	} {
		if test[0] != test[1] {
			t.Errorf("got %q, want %q", test[0], test[1])
		}
	}
}
