package auth

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestMoreConnectionsGetNoMoreGuesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slow throttle
		slow.init()
		var mu sync.Mutex
		var clients sync.WaitGroup
		guesses, longest, end := 0, time.Duration(0), time.Now().Add(time.Minute)
		guess := func() bool {
			mu.Lock()
			defer mu.Unlock()
			if time.Now().Before(end) {
				guesses++
			}
			return false
		}
		for i := range 100 {
			clients.Go(func() {
				for from := sourceOf(fmt.Sprintf("127.0.0.%d:1", i), "ada"); time.Now().Before(end); time.Sleep(time.Millisecond) {
					slow.judgeQuickly(t.Context(), from, guess)
					_, _, _ = slow.judge(t.Context(), from, guess)
				}
			})
		}
		// The user's own logins, from the same place, neither fail nor give the guesser more.
		for from := sourceOf("[::1]:1", "ada"); time.Now().Before(end); time.Sleep(time.Millisecond) {
			began := time.Now()
			if right, _, err := slow.judge(t.Context(), from, func() bool { return true }); !right {
				t.Fatal(err)
			}
			longest, began = max(longest, time.Since(began)), time.Now()
			if _, _, _ = slow.judge(t.Context(), sourceOf("192.0.2.1:1", "ada"), func() bool { return true }); time.Since(began) > 0 {
				t.Error("another address was slowed")
			}
		}
		clients.Wait()
		if guesses > 20*60 || longest > maxPenalty+100*failurePause {
			t.Errorf("a minute had %d guesses, and the user waited up to %s", guesses, longest)
		}
	})
}

func TestAPoolsFirstLoginsDoNotQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slow throttle
		slow.init()
		var pool sync.WaitGroup
		from, began := sourceOf("192.0.2.1:1", "ada"), time.Now()
		for range 500 {
			pool.Go(func() {
				slow.judgeQuickly(t.Context(), from, func() bool { return false })
				_, _, _ = slow.judge(t.Context(), from, func() bool { return true })
			})
		}
		if pool.Wait(); time.Since(began) > 3*failurePause {
			t.Errorf("they took %s", time.Since(began))
		}
	})
}

func TestOnlySoManySourcesAreRemembered(t *testing.T) {
	var slow throttle
	slow.init()
	for i := range 2 * maxSources {
		_, _, _ = slow.judge(t.Context(), sourceOf("192.0.2.1:1", fmt.Sprint(i)), func() bool { return false })
	}
	if len(slow.sources) > maxSources {
		t.Errorf("%d are", len(slow.sources))
	}
}
