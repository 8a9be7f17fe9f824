package tables

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/sql/source"
)

var benchRows = flag.Int("rows", 20_000, "rows in the table that BenchmarkRead reads")

// records makes rows of about 1 KB, whose titles are 100 bytes of words from a vocabulary of 50,000.
type records struct {
	random *rand.Rand
	words  []string
	filler string
}

func newRecords() *records {
	r := &records{random: rand.New(rand.NewPCG(1, 1))}
	for range 50_000 {
		word := make([]byte, 4+r.random.IntN(6))
		for i := range word {
			word[i] = byte('a' + r.random.IntN(26))
		}
		r.words = append(r.words, string(word))
	}
	r.filler = strings.Join(r.words, " ")
	return r
}

func (r *records) insert(f *fixture, first, count int) {
	for ; count > 0; first, count = first+1000, count-1000 {
		f.load("t", min(count, 1000), func(i int) source.Row {
			var title []byte
			for len(title) < 100 {
				title = append(append(title, pick(r.random, r.words)...), ' ')
			}
			return source.Row{first + i, (first + i) / 2, string(title), r.filler[r.random.IntN(len(r.filler)-900):][:900]}
		})
	}
}

func BenchmarkInsert(b *testing.B) {
	for name, indexes := range map[string][]source.Index{"keyed": {primary("id")}, "hidden key": nil} {
		b.Run(name, func(b *testing.B) {
			f, r := newFixture(b), newRecords()
			f.create("t", "id n title body", indexes...)
			b.ReportAllocs()
			b.ResetTimer()
			r.insert(f, 0, b.N)
			b.StopTimer()
		})
	}
}

func BenchmarkRead(b *testing.B) {
	f, r := newFixture(b), newRecords()
	f.create("t", "id n title body", primary("id"))
	r.insert(f, 0, *benchRows)
	title := f.find("t", equals(0, 7))[0][2].(string)
	run := func(name string, request source.Request) {
		b.Run(name, func(b *testing.B) {
			w := f.table("t")
			request.Columns = []int{0, 1}
			snapshot, err := f.store.Snapshot(f.ctx)
			must(b, err)
			defer snapshot.Close()
			b.ReportAllocs()
			for b.Loop() {
				if f.count(w, snapshot, &request) == 0 {
					b.Fatal("no row was found")
				}
			}
		})
	}
	part := source.Request{Filters: []source.Filter{like(2, "%"+title[20:32]+"%")}}
	run("scan", source.Request{})
	run("scan for a part", part)
	run("key", source.Request{Filters: []source.Filter{equals(0, 7)}})
	for _, x := range []source.Index{{Name: "title"}, {Name: "words", Kind: source.FullText}, {Name: "grams", Kind: source.NGram}} {
		x.Columns = []string{"title"}
		f.alter("t", source.AddIndex{Index: x})
	}
	run("exact", source.Request{Filters: []source.Filter{equals(2, title)}})
	run("word", source.Request{Match: match(strings.Fields(title)[1])})
	run("part", part)
}

func (f *fixture) count(w writer, from kv.Reader, request *source.Request) (count int) {
	scan, err := w.Plan(f.ctx, request)
	for i := 0; err == nil && i < len(scan.Parts); i++ {
		err = scan.Parts[i](f.ctx, from, func(source.Row) bool {
			count++
			return true
		})
	}
	if err != nil {
		f.t.Fatal(fmt.Errorf("%+v: %w", request, err))
	}
	return count
}

func TestAScanAllocatesOnlyForTheRowsThatPass(t *testing.T) {
	f := newFixture(t)
	if f.connect != nil {
		t.Skip("a store over the network allocates for each row")
	}
	f.create("t", "id n title body", primary("id"))
	newRecords().insert(f, 0, 2000)
	w, request := f.table("t"), &source.Request{Columns: []int{0, 3}, Filters: []source.Filter{equals(1, 5)}}
	scan := func() { f.want(f.count(w, f.store, request), 2) }
	// The count is the whole process's, so background work can only add to it.
	n := testing.AllocsPerRun(1, scan)
	for range 20 {
		n = min(n, testing.AllocsPerRun(1, scan))
	}
	if n > 200 {
		t.Errorf("a scan of 2000 rows made %v allocations", n)
	}
}
