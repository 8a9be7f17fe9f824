package rows

import (
	"errors"
	"sync"
	"testing"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
)

const racers = 6

var rounds = scaled(150, 20)

// race runs rounds of work on several goroutines, which are spread over two nodes.
func (f *fixture) race(work func(node *Store, racer, round int)) {
	nodes := []*Store{f.Store, f.newNode()}
	var group sync.WaitGroup
	for racer := range racers {
		group.Go(func() {
			for round := range rounds {
				work(nodes[racer%2], racer, round)
			}
		})
	}
	group.Wait()
}

func (f *fixture) increment(p int) Mutation {
	return Mutation{Partition: num(p), Timestamp: 1, Ops: []Op{{Column: f.table.Column("n"), Kind: Increment, Number: 1}}}
}

func counterTable() *schema.Table {
	return newTable("p:p r:n", map[string]*types.Type{"n": types.Counter})
}

func TestCountersLoseNothing(t *testing.T) {
	f := newFixture(t, counterTable())
	f.race(func(node *Store, racer, _ int) {
		// Opposite orders would deadlock if locks were taken as the mutations come.
		check(f.tryOn(node, f.increment(racer/2%2), f.increment(1-racer/2%2)))
	})
	f.expect("counters", f.column(whole(f.table), "n", 0), []int{racers * rounds, racers * rounds})
}

func TestUnknownOutcomeIsNotRetried(t *testing.T) {
	f := newFixture(t, counterTable())
	f.kv.atCommit(1, func(batch *kv.Batch) error {
		must(f.kv.Store.Commit(f.ctx, batch))
		return kv.ErrUnknownOutcome
	})
	f.expect("reported", errors.Is(f.tryOn(f.Store, f.increment(1)), kv.ErrUnknownOutcome), true)
	f.expect("counter", f.column(whole(f.table), "n", 0), []int{1})
}

// The clock stands still, so each write wins only by taking a timestamp after those that it read.
func TestConditionsAreSerial(t *testing.T) {
	f := newFixture(t, newTable("p:p c:c s:s r:v", nil))
	static := f.table.Column("s")
	f.race(func(node *Store, racer, _ int) {
		ops := []Op{{Column: static}, {Column: f.table.Column("v"), Value: num(0)}}
		write := Write{Mutations: []Mutation{{Table: f.table, Partition: num(1), Clustering: nums(racer), Ops: ops}}}
		write.If = func(g *Guard) (bool, error) {
			row, err := g.Row(f.table, num(1), nil)
			if ops[0].Value = num(1); row != nil {
				ops[0].Value = num(int(types.Int64(row.Value(static))) + 1)
			}
			return true, err
		}
		must(node.Write(f.ctx, &write))
	})
	f.expect("increments", f.column(f.partition(1), "s", 1), []int{racers * rounds})
}

func TestReaderSeesWholeCommits(t *testing.T) {
	f := newFixture(t, newTable("p:p c:c s:s r:v", nil))
	f.race(func(node *Store, racer, round int) {
		if n := round*racers + racer + 1; racer < 2 {
			first, second := f.insert(1, 1, n, int64(n)), f.insert(1, 3, n, int64(n))
			first.Ops = append(first.Ops, Op{Column: f.table.Column("s"), Value: num(n)})
			check(f.tryOn(node, Mutation{Kind: DeletePartition, Partition: num(1), Timestamp: int64(n - 1)}, first, second))
			return
		}
		q := f.partition(1)
		q.Slices = []Slice{{End: Bound{Values: nums(2)}}, {Bound{Values: nums(3)}, Bound{Values: nums(3)}}}
		seen := map[string]int{}
		check(node.Read(f.ctx, &q, func(row *Row) (Step, error) {
			seen[string(row.Value(f.table.Column("v")))]++
			seen[string(row.Value(f.table.Column("s")))]++
			return NextRow, nil
		}))
		for _, count := range seen {
			f.expect("cells of one commit", count, 4)
		}
	})
}

func TestRangeDeleteMeetsAnotherNodesInsert(t *testing.T) {
	for _, deleteFirst := range []bool{false, true} {
		f := newFixture(t, withView(newTable(simple, nil), "p:v c:p c:c", schema.Readable))
		slow, fast := f.insert(1, 5, 5, 10), Mutation{Kind: DeleteRange, Partition: num(1), Timestamp: 20}
		if deleteFirst {
			slow, fast = fast, slow
		}
		f.kv.atCommit(1, func(*kv.Batch) error { return f.tryOn(f.newNode(), fast) })
		f.write(slow)
		f.expect("rows", f.keysIn(f.table.Rows), 0)
		f.expect("rows of the view", f.keysIn(f.table.Views[0].Rows), 0)
	}
}

func TestBuildUnderWrites(t *testing.T) {
	f := newFixture(t, newTable(simple, nil))
	for p := range 4 {
		f.fill(p, scaled(1000, 300))
	}
	f.race(func(node *Store, racer, round int) {
		if racer == 0 && round == 0 {
			f.redefine(func(table *schema.Table) *schema.Table {
				return withView(withIndex(table, "v", schema.Whole, schema.DeleteOnly), "p:v c:p c:c", schema.DeleteOnly)
			})
			check(node.Build(f.ctx, "k", "t"))
		}
		for i := range 5 {
			m := f.insert(racer%4, (round*37+i*211)%scaled(1100, 330), racer, int64(11+round))
			if i == 0 {
				m.Kind, m.Ops = DeleteRow, nil
			}
			check(f.tryOn(node, m))
		}
	})
	f.expect("rows of the view", f.count(whole(f.table.Views[0])), f.count(whole(f.table)))
	_, state := firstUnfinished(f.table)
	f.expect("state", state, schema.Readable)
}
