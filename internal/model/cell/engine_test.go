package cell

import (
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
)

func fails(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func TestAnUnusedStoreStaysEmpty(t *testing.T) {
	f := new(fixture)
	f.open(t, storetest.Open(t))
	must(t, f.upkeep(f.ctx, 0))
	names, err := f.Namespaces(f.ctx)
	must(t, err)
	equal(t, "namespaces", fmt.Sprint(names), "[default hbase]")
	empty, err := catalog.IsEmpty(f.ctx, f.store)
	must(t, err)
	equal(t, "the catalog is empty", empty, true)
}

func TestWritesWithinOneMillisecondKeepTheirOrder(t *testing.T) {
	f := newFixture(t) // its clock stands still
	for i := range 3 {
		f.write("r", put("a:q", "v", Latest))
		equal(t, "after a put", f.get("r"), fmt.Sprintf("r/a:q@%d=v", i))
		f.write("r", Change{Kind: DeleteRow, Timestamp: Latest})
		equal(t, "after a delete", f.get("r"), "")
	}
	both := Mutation{Row: []byte("s"), Changes: []Change{put("a:q", "v", Latest), erase("a", Latest)}}
	must(t, f.Write(f.ctx, "t", []Mutation{both}))
	equal(t, "a put with a delete", f.get("s"), "")
	both.DeletesFirst = true
	must(t, f.Write(f.ctx, "t", []Mutation{both}))
	equal(t, "a put after a delete", f.get("s"), "s/a:q@2=v")
	for range 100 {
		_, err := f.Increment(f.ctx, "t", []byte("n"), []Operand{{column("a:n"), Counter(1)}})
		must(t, err)
	}
	equal(t, "a counter does not outrun the clock", f.get("n"), "n/a:n@0="+string(Counter(100)))
}

func TestUpkeepGivesSpaceBack(t *testing.T) {
	f := newFixture(t)
	after := func(d time.Duration) int {
		must(t, f.upkeep(f.ctx, 0))
		f.advance(d)
		must(t, f.upkeep(f.ctx, 0))
		return f.storedKeys()
	}
	f.fill("wide", sweepPageKeys+100)
	f.write("wide", erase("a", Latest))
	f.write("r", put("ttl:q", "v", Latest), put("b:q", "old", 1), put("b:q", "new", 2))
	f.advance(time.Minute)
	equal(t, "at the end of its TTL", f.get("r", "ttl"), "r/ttl:q@0=v")
	f.advance(time.Millisecond)
	equal(t, "past its TTL", f.get("r", "ttl"), "")
	equal(t, "keys once the TTL's sweep has run", after(time.Minute), 2)
	f.write("wide", put("a:late", "v", 5))
	equal(t, "a put under the marker", f.get("wide"), "")
	equal(t, "keys once the marker is old", after(markerGrace), 1)
	f.write("wide", put("a:late", "v", 5))
	equal(t, "a put with no marker", f.get("wide"), "wide/a:late@5=v")

	for i := range 3 {
		f.write("r", put("b:q", strings.Repeat("v", minSweptBytes/2), int64(10+i)))
	}
	equal(t, "keys after many overwrites", after(0), 2)
}

func TestASweepKeepsAMarkerWhoseCellsItCouldNotDelete(t *testing.T) {
	f, faulty := newFaultyFixture(t)
	f.fill("wide", sweepPageKeys+100)
	f.write("wide", erase("a", 5))
	faulty.Next(func(commit func() error) error {
		f.write("wide", put("a:00007", "again", 1))
		return commit()
	})
	must(t, f.sweep(f.ctx, f.table(), true, 0, 0))
	equal(t, "the deleted row", f.get("wide"), "")
	must(t, f.sweep(f.ctx, f.table(), true, 0, 0))
	equal(t, "keys after another sweep", f.storedKeys(), 0)
}

func TestASweepSparesAFamilyThatIsNewerThanItsLease(t *testing.T) {
	f := newFixture(t)
	held, err := f.lease(f.ctx, "t")
	must(t, err)
	altered := make(chan error)
	go func() {
		altered <- f.AlterTable(f.ctx, "t", func(s Schema) Schema {
			return Schema{Families: append([]Family{{Name: "c", Versions: 1}}, s.Families...)}
		})
	}()
	for f.table() == held.Value {
		time.Sleep(time.Millisecond)
	}
	f.write("r", put("c:q", "v", 1))
	_, err = (&sweep{engine: f.Engine, rest: kv.Whole(held.Value.cells)}).cells(f.ctx, held)
	held.Release()
	must(t, errors.Join(err, <-altered))
	equal(t, "the row", f.get("r"), "r/c:q@1=v")
}

func TestDroppedDataStaysGone(t *testing.T) {
	f := newFixture(t)
	f.write("r", put("a:q", "v", 1), put("b:q", "v", 1))
	must(t, f.AlterTable(f.ctx, "t", func(s Schema) Schema { return Schema{Families: s.Families[1:]} }))
	must(t, f.AlterTable(f.ctx, "t", func(Schema) Schema { return testSchema }))
	equal(t, "a family that is made again", f.get("r"), "r/b:q@1=v")
	must(t, f.Compact(f.ctx, "t", false))
	equal(t, "keys", f.storedKeys(), 1)

	scanner, err := f.NewScanner(f.ctx, "t", &Scan{})
	must(t, err)
	fails(t, f.DeleteTable(f.ctx, "t", false), ErrEnabled)
	must(t, f.DeleteTable(f.ctx, "default:t", true))
	must(t, f.CreateTable(f.ctx, "t", testSchema))
	equal(t, "a table that is made again", f.get("r"), "")
	fails(t, scanner.Next(f.ctx, Limits{}, new(Result)), ErrNoTable)
	orphans, err := f.catalog.Orphans(f.ctx)
	must(t, err)
	equal(t, "spaces with no owner", len(orphans), 0)
}

func TestAWrongMutationFailsItsWholeBatch(t *testing.T) {
	f := newFixture(t)
	row, long := []byte("r"), make([]byte, MaxValueBytes+1)
	for want, mutations := range map[error][]Mutation{
		ErrNoFamily: {{Row: row, Changes: []Change{put("c:q", "", 1)}}},
		ErrTooLarge: {{Row: long[:MaxRowKeyBytes], Changes: slices.Repeat([]Change{put("a:q", "", 1)}, 3000)}},
		ErrInvalid: {
			{}, {Row: long[:MaxRowKeyBytes+1]}, {Row: row, Changes: []Change{put("a", "", 1)}}, {Row: row, Changes: []Change{put("a:", "", -1)}},
			{Row: row, Changes: []Change{{Put, column("a:"), long, 1}}}, {Row: row, Changes: []Change{{Put, Column{[]byte("a"), long}, nil, 1}}},
		},
	} {
		for _, m := range mutations {
			fails(t, f.Write(f.ctx, "t", []Mutation{{Row: []byte("good"), Changes: []Change{put("a:q", "v", 1)}}, m}), want)
		}
	}
	large := Mutation{Row: long[:MaxRowKeyBytes], Changes: slices.Repeat([]Change{put("a:q", "", 1)}, 1000)}
	fails(t, f.Write(f.ctx, "t", slices.Repeat([]Mutation{large}, 20)), ErrTooLarge)
	equal(t, "keys", f.storedKeys(), 0)
	longest := strings.Repeat("k", MaxRowKeyBytes)
	f.write(longest, put("a:2", "v", 1), put("a:1", "v", 1))
	equal(t, "the longest key", strings.ReplaceAll(f.get(longest), longest, "k"), "k/a:1@1=v k/a:2@1=v")
}

func TestScannersExpireAndAreBounded(t *testing.T) {
	f := newFixture(t)
	scanner, err := f.NewScanner(f.ctx, "t", &Scan{})
	must(t, err)
	used, _ := f.KeepScanner(scanner, 0, 0, nil)
	idle, err := f.KeepScanner(scanner, maxScannerBytes/10, 0, nil)
	must(t, err)
	_, err = f.KeepScanner(scanner, 0, maxScannerBytes/2, nil)
	fails(t, err, ErrTooLarge)
	for range 2 {
		f.advance(ScannerTimeout / 2)
		_, _, err = f.Scanner(used)
		must(t, err)
	}
	fails(t, f.CloseScanner(idle), ErrNoScanner)
	must(t, f.CloseScanner(used))
	equal(t, "the weight that is left", f.scanners.weight, 0)
}

func TestAScannerThatFailedDoesNotAskForARetry(t *testing.T) {
	f := newFixture(t)
	f.write("r", put("a:q", "v", 1))
	scanner, err := f.NewScanner(f.ctx, "t", &Scan{})
	must(t, err)
	f.cost.failure = kv.ErrRetryable
	for range 2 {
		err := scanner.Next(f.ctx, Limits{}, new(Result))
		fails(t, err, ErrScanLost)
		equal(t, "it is retryable", errors.Is(err, kv.ErrRetryable), false)
		f.cost.failure = nil
	}
}

type fourShards struct{ kv.Store }

func (fourShards) ShardStarts() []kv.Token {
	return []kv.Token{0, 0x40 << 56, 0x8001 << 48, 0xc0 << 56}
}

func TestRegionsAreShards(t *testing.T) {
	f := new(fixture)
	f.open(t, storetest.Wrapped(t, func(store kv.Store) kv.Store { return fourShards{store} }))
	must(t, f.CreateTable(f.ctx, "t", testSchema))
	var bounds string
	for _, region := range f.Regions(f.table()) {
		bounds += fmt.Sprintf("[%x,%x)", region.Start, region.End)
	}
	equal(t, "regions", bounds, "[,40)[40,8001)[8001,c0)[c0,)")
	rows := []Mutation{{Row: []byte("\x40")}, {Row: []byte("\x80\x00\xff")}, {Row: []byte("\x80\x01")}}
	equal(t, "rows in the first commit", f.table().nextCommit(rows, kv.ShardStarts(f.store)), 2)
}

func TestDocumentedFormat(t *testing.T) {
	page, err := os.ReadFile("../../../docs/format/cells.md")
	must(t, err)
	f := newFixture(t)
	f.write("ann", put("b:age", "41", 7), erase("b", 5), erase("a:x", 6))
	var stored []string
	for pair, err := range f.store.Scan(f.ctx, kv.Whole(f.table().cells)) {
		must(t, err)
		stored = append(stored, fmt.Sprintf("%016x%x=%x", pair.Key.Token, pair.Key.Bytes, pair.Value))
	}
	var documented []string
	for _, match := range regexp.MustCompile(`(?m)^key +([0-9a-f ]+)\nvalue +([0-9a-f ]+)$`).FindAllStringSubmatch(string(page), -1) {
		documented = append(documented, strings.ReplaceAll(match[1]+"="+match[2], " ", ""))
	}
	equal(t, "keys and values", strings.Join(stored, "\n"), strings.Join(documented, "\n"))

	definition := strings.Join(strings.Fields(regexp.MustCompile("(?s)```json(.*?)```").FindStringSubmatch(string(page))[1]), "")
	decoded, err := codec{}.Decode(splitName("t"), []byte(definition))
	must(t, err)
	equal(t, "the definition, decoded", hex.EncodeToString(decoded.prefixes[1].encoded), "620002")
	ours := *f.table()
	ours.cells, ours.guards = decoded.cells, decoded.guards
	equal(t, "the definition", string(codec{}.Encode(&ours)), definition)
	if _, err := (codec{}).Decode(splitName("t"), []byte(`{"version":2}`)); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Errorf("a newer definition gives %v", err)
	}
}
