package query

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steledb/stele/internal/auth"
)

// toy is a language whose statements are words.
type toy struct {
	made, open *atomic.Int64
	ctx        context.Context
}

func (toy) Split(script string) ([]string, error) { return strings.Fields(script), nil }
func (toy) Patience() time.Duration               { return time.Minute }
func (toy) State() (string, bool)                 { return "", false }
func (toy) Explain(string, *Output) error         { return nil }
func (l toy) Close()                              { l.open.Add(-1) }

func (l toy) Connect(ctx context.Context, _ Client, _ string) (Session, error) {
	l.open.Add(1)
	l.ctx = ctx
	return l, nil
}

func (l toy) Run(word string, out *Output) error {
	const size = 10 << 10
	switch word {
	case "panic":
		panic("a bug")
	case "hang":
		<-l.ctx.Done()
		return l.ctx.Err()
	case "wide":
		cells := make([]Cell, 100_000)
		for i := range cells {
			cells[i] = Cell{Name: "f", Kind: Text, Text: strings.Repeat("x", 100)}
		}
		return out.Row(cells...)
	}
	for {
		l.made.Add(size)
		if err := out.Row(Words(strings.Repeat("x", size))); err != nil {
			return err
		}
	}
}

func inBubble(t *testing.T, test func(t *testing.T, r *Runner, l toy, start func(string) *Page)) {
	synctest.Test(t, func(t *testing.T) {
		l := toy{made: new(atomic.Int64), open: new(atomic.Int64)}
		r := NewRunner(map[string]Language{"toy": l}, slog.New(slog.DiscardHandler))
		test(t, r, l, func(text string) *Page {
			page, err := r.Start(t.Context(), Client{}, Request{Language: "toy", Text: text})
			if err != nil {
				t.Error(err)
			}
			return page
		})
		if r.Close(); l.open.Load() != 0 {
			t.Error("a session outlived its runner")
		}
	})
}

func TestAnEndlessResultWaitsAndIsLetGo(t *testing.T) {
	inBubble(t, func(t *testing.T, r *Runner, l toy, start func(string) *Page) {
		page := start("endless")
		time.Sleep(50 * time.Second) // which is past the time limit
		if made := l.made.Load(); made > aheadBytes+3*pageBytes || l.open.Load() != 1 {
			t.Fatalf("it made %d bytes unread, in %d sessions", made, l.open.Load())
		}
		if time.Sleep(20 * time.Second); l.open.Load() != 0 {
			t.Fatal("it outlasted its language's patience")
		}
		pages := 0
		for ; page.Next != ""; pages++ {
			page, _ = r.Next(t.Context(), auth.Caller{}, page.Next)
		}
		if failure := page.Results[0].Error; pages < 7 || !strings.Contains(failure, "60 seconds unread") {
			t.Errorf("%d more pages came, and then %q", pages, failure)
		}
		page = start("endless")
		time.Sleep(KeepTime + time.Second)
		if _, err := r.Next(t.Context(), auth.Caller{}, page.Next); !errors.Is(err, ErrGone) {
			t.Errorf("an old result gives %v", err)
		}
	})
}

func TestOpenScriptsAreBounded(t *testing.T) {
	inBubble(t, func(t *testing.T, r *Runner, l toy, start func(string) *Page) {
		oldest := start("endless")
		for range maxOpenEach {
			go start("hang")
		}
		synctest.Wait()
		if _, err := r.Next(t.Context(), auth.Caller{}, oldest.Next); !errors.Is(err, ErrGone) || l.open.Load() != maxOpenEach {
			t.Errorf("with %d sessions, the unread result gives %v", l.open.Load(), err)
		}
		if _, err := r.Start(t.Context(), Client{}, Request{Language: "toy"}); !errors.Is(err, ErrBusy) {
			t.Errorf("one more gives %v", err)
		}
		time.Sleep(time.Minute)
		if results := start("panic").Results; !strings.Contains(results[len(results)-1].Error, "internal error") {
			t.Errorf("a panic gives %v", results)
		}
		if row := start("wide").Results[0].Rows[0]; len(row) > 20_000 || !strings.HasSuffix(row[len(row)-1].Text, "more fields") {
			t.Errorf("a wide document has %d cells, and ends with %v", len(row), row[len(row)-1])
		}
	})
}
