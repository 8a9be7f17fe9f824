package upkeep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAJobOutlivesPanicsAndRepeatsAFailureOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		var round int
		var logged []int
		job := NewJob(func(message string, args ...any) {
			if text := fmt.Sprint(args...); message != "no luck" || strings.Contains(text, "a bug") != (round == 1) {
				t.Errorf("round %d logs %s: %s", round, message, text)
			}
			logged = append(logged, round)
		}, "no luck")
		job.Every(ctx, time.Second, func(context.Context) error {
			switch round++; round {
			case 1:
				panic("a bug")
			case 70, 79:
				return nil
			case 80:
				stop()
			}
			return errors.New("away")
		})
		if want := []int{1, 61, 71}; !slices.Equal(logged, want) || round != 80 {
			t.Errorf("of %d rounds, %v were logged, want %v", round, logged, want)
		}
	})
}

func TestWaitsEndWithTheirContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		signal := NewSignal()
		signal.Raise()
		signal.Raise()
		got := []error{Sleep(ctx, time.Second), signal.Await(ctx), signal.Await(ctx), Sleep(ctx, time.Second)}
		if want := []error{nil, nil, context.DeadlineExceeded, context.DeadlineExceeded}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
