package meter

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/steledb/stele/internal/auth"
)

var anyone auth.Caller

func newMeter(threshold time.Duration) (*Meter, *bytes.Buffer) {
	lines := new(bytes.Buffer)
	return New("p", NewSlowLog(threshold, slog.New(slog.NewTextHandler(lines, nil)))), lines
}

func TestCountsAreExact(t *testing.T) {
	m, _ := newMeter(0)
	var clients sync.WaitGroup
	for range 2 * stripes {
		clients.Go(func() {
			tally := m.Tally()
			for i := range 1000 {
				tally.Record(anyone, time.Millisecond+time.Duration(i%2), i%10 == 0, nil)
			}
		})
	}
	clients.Wait()
	c := m.Counts()
	if c.Requests != 128_000 || c.Failures != 12_800 || c.Buckets[7] != 64_000 || c.Buckets[8] != 64_000 || c.Slow != 0 {
		t.Errorf("counted %+v", c)
	}
	if c.Seconds < 127.9 || c.Seconds > 128.1 {
		t.Errorf("the times add up to %v seconds, want 128", c.Seconds)
	}
}

func TestQuantiles(t *testing.T) {
	m, _ := newMeter(0)
	m.Tally().Record(anyone, time.Second, true, nil)
	before := m.Counts()
	for took, times := range map[time.Duration]int{70 * time.Microsecond: 90, 7 * time.Millisecond: 8, time.Hour: 2} {
		for range times {
			m.Tally().Record(anyone, took, false, nil)
		}
	}
	c := m.Counts().Since(before)
	for share, want := range map[float64]time.Duration{0.45: 75 * time.Microsecond, 0.94: 7500 * time.Microsecond, 0.99: 10 * time.Second} {
		if got := c.Quantile(share); (got-want).Abs() > 10 || c.Failures != 0 {
			t.Errorf("the quantile %v is %v, want %v, with %d failures", share, got, want, c.Failures)
		}
	}
}

func TestRecordingAllocatesNothing(t *testing.T) {
	m, _ := newMeter(time.Hour)
	p := Pipeline{Tally: m.Tally()}
	allocations := testing.AllocsPerRun(100, func() {
		local := auth.Items
		m.Tally().Record(anyone, time.Microsecond, true, func() (string, []auth.Name) { return "", []auth.Name{local} })
		p.Add("get", 1)
		p.Add("set", 2)
		p.End(anyone, func() []auth.Name { return []auth.Name{local} })
	})
	if size := unsafe.Sizeof(Tally{}); allocations > 0 || size%128 != 0 {
		t.Errorf("%v allocations, and a tally of %d bytes", allocations, size)
	}
}

func TestPipelineSharesOneTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := newMeter(time.Second)
		p, items := Pipeline{Tally: m.Tally()}, func() []auth.Name { return []auth.Name{auth.Items} }
		p.Begin() // for input that has no whole request
		p.End(anyone, items)
		time.Sleep(time.Hour)
		for _, name := range strings.Fields("get set get") {
			p.Add(name, 1)
			time.Sleep(time.Second)
		}
		p.Add("mget", 50)
		p.Failures++
		p.End(anyone, items)
		time.Sleep(time.Hour)
		p.Failures++ // of a request that had blocked
		p.End(anyone, items)
		c, slow := m.Counts(), m.log.Queries(anyone)
		if c.Requests != 4 || c.Failures != 2 || int(c.Seconds+0.5) != 12 || c.Slow != 1 {
			t.Errorf("counted %+v", c)
		}
		if len(slow) != 1 || slow[0].Shape != "2 × get ?, set ?, mget (50 arguments)" || slow[0].Target != "memcached.items" || !slow[0].Failed {
			t.Errorf("logged %+v", slow)
		}
	})
}

func TestSlowLogIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, lines := newMeter(time.Second)
		m.Tally().Record(anyone, time.Second-1, false, nil)
		described, long := 0, "\xff\n"+strings.Repeat("é", 10_000)
		for range 7 {
			for range 1000 {
				m.Tally().Record(anyone, time.Second, false, func() (string, []auth.Name) {
					described++
					return long, []auth.Name{{Database: "d", Table: long}}
				})
			}
			time.Sleep(time.Second)
		}
		kept := m.log.Queries(anyone)
		if m.Counts().Slow != 7000 || described != 700 || len(kept) != 500 || kept[0].ID != 700 || kept[499].ID != 201 {
			t.Fatalf("counted %d, described %d and kept %d", m.Counts().Slow, described, len(kept))
		}
		if q := kept[0]; len(q.Shape) > MaxShapeBytes || len(q.Target) > MaxShapeBytes || !utf8.ValidString(q.Shape+q.Target) {
			t.Errorf("kept %+v", q)
		}
		if text := lines.String(); strings.Count(text, "\n") != 35 || strings.Count(text, "omitted=995") != 6 {
			t.Errorf("the log is %s", text)
		}
	})
}

func statementOf(tokens string) string {
	var s Statement
	for token := range strings.FieldsSeq(tokens) {
		if !s.Add(token) {
			break
		}
	}
	return s.String()
}

func TestStatementShapes(t *testing.T) {
	for tokens, want := range map[string]string{
		"SELECT COUNT ( * ) , a . b FROM t WHERE c IN ( ? , ? , ? ) LIMIT ?": "SELECT COUNT(*), a.b FROM t WHERE c IN (?, …) LIMIT ?",
		"VALUES ( ? , ? ) , ( ? , ? ) , ( ? , ? ) , ( ? , now ( ) )":         "VALUES (?, …), …, (?, now())",
		"SET a = ? , b = ? , m = { ? : ? } , l = [ ? , ? ]":                  "SET a = ?, b = ?, m = {?: ?}, l = [?, …]",
		"SELECT f ( a ) , g ( a ) , f ( a ) , ff ( a ) , ( a )":              "SELECT f(a), g(a), f(a), ff(a), (a)",
		"SELECT a = ? , ? , b": "SELECT a = ?, …, b",
		") ?":                  ") ?",
		"VALUES " + strings.Repeat("( ? ) , ", maxTokens) + "( the end is not read )": "VALUES (?), …",
	} {
		if got := statementOf(tokens); got != want {
			t.Errorf("%.80s\n got %s\nwant %s", tokens, got, want)
		}
	}
}

func FuzzStatement(f *testing.F) {
	f.Add("( ( ? , ? ) , ( ? ) ) , ( ? ) , ( ? ) ) ? , …")
	f.Add(fmt.Sprint(make([]int, MaxShapeBytes)))
	f.Fuzz(func(t *testing.T, tokens string) {
		if got := statementOf(tokens); len(got) > 3*len(tokens)+len(More)+1 {
			t.Errorf("%q grows to %q", tokens, got)
		}
	})
}

// BenchmarkPipeline gives the cost of measuring a pipeline of so many requests.
func BenchmarkPipeline(b *testing.B) {
	for _, depth := range []int{1, 16} {
		b.Run(fmt.Sprint(depth), func(b *testing.B) {
			m, _ := newMeter(time.Hour)
			for p := (&Pipeline{Tally: m.Tally()}); b.Loop(); p.End(anyone, nil) {
				for range depth {
					p.Add("get", 1)
				}
			}
		})
	}
}
