package pebblekv

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/steledb/stele/internal/kv"
)

const faultKeys = 60

func faultValue(i int) string {
	noise := make([]byte, 20+i%2*500) // every other one lies in a blob file
	_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(noise)
	return string(noise)
}

// filled returns a folder with tables, blobs and a log, as a clean stop or a crash leaves it.
func filled(t *testing.T, clean bool) *vfs.MemFS {
	disk := vfs.NewCrashableMem()
	s := must(Open(Options{FS: disk, CacheBytes: 4 << 20}))
	for i := range faultKeys {
		put(t, s, i, faultValue(i))
		if check(s.Sync(t.Context())); i%20 == 9 {
			check(s.db.Flush())
		}
	}
	put(t, s, faultKeys, "the last sync cannot be told from a torn one")
	check(s.Sync(t.Context()))
	crashed := disk.CrashClone(vfs.CrashCloneCfg{})
	if check(s.Close()); clean {
		return disk
	}
	return crashed
}

func rewrite(disk vfs.FS, path string, change func([]byte) []byte) {
	content := change(must(readFile(disk, path)))
	file := must(disk.Create(path, vfs.WriteCategoryUnspecified))
	must(file.Write(content))
	check(file.Close())
}

// readBack returns the first error, and fails the test if a value is wrong.
func readBack(t *testing.T, options Options, what string) (first error) {
	s, err := Open(options)
	if err != nil {
		return err
	}
	defer func() { check(s.Close()) }()
	for i := 0; i < faultKeys && first == nil; i++ { // Pebble spends long on each bad block, in search of a flipped bit
		item, err := s.Get(t.Context(), testKey(i))
		if first = err; err == nil && string(item.Value) != faultValue(i) {
			t.Fatalf("%s: key %d is served with %d wrong bytes", what, i, len(item.Value))
		}
	}
	if options.ReadOnly {
		return errors.Join(s.Verify(t.Context())...)
	}
	return first
}

func TestDamageIsNamedAndNeverServed(t *testing.T) {
	for _, clean := range []bool{true, false} {
		whole, named := filled(t, clean), map[string]int{}
		for _, name := range must(whole.List("data")) {
			path := whole.PathJoin("data", name)
			kind := strings.Trim(name, "0123456789-.")
			size := int(must(whole.Stat(path)).Size())
			if !slices.Contains([]string{"sst", "blob", "log", "MANIFEST"}, kind) || size == 0 {
				continue
			}
			places := []int{size / 3, 0, size - 1 - size/8, size - 1}
			if testing.Short() {
				places = places[:1]
			}
			for _, at := range places {
				what := fmt.Sprintf("clean %t, byte %d of %s", clean, at, name)
				disk := whole.CrashClone(vfs.CrashCloneCfg{})
				rewrite(disk, path, func(b []byte) []byte { b[at] ^= 0x10; return b })
				checked := readBack(t, Options{FS: disk, ReadOnly: true, CacheBytes: 4 << 20}, what)
				served := readBack(t, Options{FS: disk, CacheBytes: 4 << 20}, what)
				for _, err := range []error{checked, served} {
					if err != nil && (!errors.Is(err, kv.ErrDamaged) || !strings.Contains(err.Error(), name)) {
						t.Errorf("%s: %v", what, err)
					}
				}
				if checked != nil {
					named[kind]++
				} else if served != nil || isTable(name) && clean {
					t.Errorf("%s passes the check, and serving gives %v", what, served)
				}
			}
		}
		if named["sst"] == 0 || named["blob"] == 0 || named["MANIFEST"] == 0 || named["log"] == 0 && !clean {
			t.Errorf("clean %t: damage was found only in %v", clean, named)
		}
	}
}

func TestMissingAndShortFilesAreNamed(t *testing.T) {
	remove := func(disk vfs.FS, path string) { check(disk.Remove(path)) }
	halve := func(disk vfs.FS, path string) { rewrite(disk, path, func(b []byte) []byte { return b[:len(b)/2] }) }
	for _, c := range []struct {
		clean bool
		part  string
		harm  func(vfs.FS, string)
	}{
		{true, "MANIFEST-", halve}, {true, "MANIFEST-", remove}, {true, manifestMarker, remove},
		{false, ".log", remove}, {true, ".sst", remove}, {true, ".sst", halve}, {true, ".blob", remove}, {true, ".blob", halve},
	} {
		disk := filled(t, c.clean)
		for _, name := range must(disk.List("data")) {
			if strings.HasPrefix(name, c.part) || strings.HasSuffix(name, c.part) {
				c.harm(disk, disk.PathJoin("data", name))
			}
		}
		if err := readBack(t, Options{FS: disk, ReadOnly: true}, c.part); !strings.Contains(fmt.Sprint(err), c.part) {
			t.Errorf("%s: %v", c.part, err)
		}
	}
}

func TestAMissingLogIsNamedThoughOlderOnesRemain(t *testing.T) {
	disk := filled(t, false)
	last := must(takeInventory(disk, "data")).lastLog
	check(disk.Remove(disk.PathJoin("data", last)))
	if must(takeInventory(disk, "data")).lastLog == "" {
		t.Fatal("no log is kept for reuse")
	}
	for _, readOnly := range []bool{true, false} {
		if err := readBack(t, Options{FS: disk, ReadOnly: readOnly}, last); !errors.Is(err, kv.ErrDamaged) || !strings.Contains(err.Error(), last) {
			t.Errorf("without %s: %v", last, err)
		}
	}
}

func TestADamagedBlobFileIsNotRewritten(t *testing.T) {
	disk := filled(t, true)
	for _, name := range must(disk.List("data")) {
		if strings.HasSuffix(name, ".blob") {
			rewrite(disk, disk.PathJoin("data", name), func(b []byte) []byte { b[0] ^= 3; return b })
		}
	}
	s := open(t, Options{FS: disk, blobAge: time.Nanosecond})
	var batch kv.Batch
	for i := 1; i < faultKeys; i += 4 {
		batch.Delete(testKey(i))
	}
	must(s.Commit(t.Context(), &batch))
	lower, upper := bounds(kv.Whole(100))
	check(s.db.Compact(t.Context(), lower, upper, false))
	for deadline := time.Now().Add(time.Minute); !s.keepsBlobs.Load(); time.Sleep(10 * time.Millisecond) {
		if check(s.flush(t.Context())); time.Now().After(deadline) {
			t.Fatal("no rewrite began")
		}
	}
}

func TestABlobFileThatACompactionRemovesDuringOpeningIsNoDamage(t *testing.T) {
	disk := filled(t, true)
	var s *Store
	var armed atomic.Bool
	s = open(t, Options{FS: errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind != errorfs.OpStat || !strings.HasSuffix(op.Path, ".blob") || !armed.Swap(false) {
			return nil
		}
		check(s.Reclaim(t.Context(), kv.Whole(100)))
		lower, upper := bounds(kv.Whole(100))
		check(s.db.Compact(t.Context(), lower, upper, false))
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
			if _, err := disk.Stat(op.Path); err != nil {
				return nil
			}
		}
		return errors.New("the compaction kept the file")
	}))})
	armed.Store(true)
	if err := s.requireBlobs(); err != nil || armed.Load() {
		t.Errorf("got %v, and the compaction is still to come: %t", err, armed.Load())
	}
}

func TestBlobFilesAreListedWhileCompactionsReplaceThem(t *testing.T) {
	s := open(t, Options{FS: filled(t, true)})
	done := make(chan struct{})
	go func() {
		defer close(done)
		lower, upper := bounds(kv.Whole(100))
		for i := range 30 {
			put(t, s, i, faultValue(i))
			check(s.db.Compact(t.Context(), lower, upper, false))
		}
	}()
	defer func() { <-done }()
	for {
		if len(s.blobPaths()) == 0 {
			t.Fatal("no blob file is listed")
		}
		select {
		case <-done:
			return
		default:
		}
	}
}

func TestACrashAtAnyStepOfOpeningOrClosingIsNoDamage(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, clean := range []bool{true, false} {
		disk := filled(t, clean).CrashClone(vfs.CrashCloneCfg{})
		var mu sync.Mutex
		var crashed []*vfs.MemFS
		check(must(Open(Options{FS: errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			mu.Lock()
			defer mu.Unlock()
			if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
				crashed = append(crashed, disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * random.IntN(3), RNG: random}))
			}
			return nil
		}))})).Close())
		for i, disk := range crashed {
			what := fmt.Sprintf("clean %t, step %d", clean, i)
			if err := readBack(t, Options{FS: disk, CacheBytes: 4 << 20}, what); err != nil {
				t.Errorf("%s: %v", what, err)
			}
		}
	}
}

func TestReadOnlyChangesNothing(t *testing.T) {
	disk := filled(t, false)
	check(must(disk.Lock("data/LOCK")).Close())
	before := disk.String()
	if err := readBack(t, Options{FS: disk, ReadOnly: true}, "a crashed folder"); err != nil || disk.String() != before {
		t.Errorf("%v, and\n%s\nbecame\n%s", err, before, disk)
	}
	if _, err := Open(Options{FS: disk, Dir: "absent", ReadOnly: true}); err == nil || disk.String() != before {
		t.Errorf("a missing folder gives %v", err)
	}
}

func TestAShortDiskTakesOnlyWhatFreesSpace(t *testing.T) {
	const reserve = 100 << 20
	disk := vfs.NewMem()
	s := open(t, Options{FS: disk, ReserveBytes: reserve})
	commit := func(free uint64, batch kv.Batch) error {
		disk.TestingSetDiskUsage(vfs.DiskUsage{AvailBytes: free, TotalBytes: 1 << 30})
		s.room.credit.Store(0)
		_, err := s.Commit(t.Context(), &batch)
		return err
	}
	set := []kv.Write{{Key: testKey(1), Value: []byte("x")}}
	for i, c := range []struct {
		free  uint64
		batch kv.Batch
		want  error
	}{
		{reserve + 1<<20, kv.Batch{Writes: set}, nil},
		{reserve + 1<<20, kv.Batch{Writes: []kv.Write{{Key: testKey(1), Value: make([]byte, 2<<20)}}}, kv.ErrNoSpace},
		{reserve, kv.Batch{Writes: set}, kv.ErrNoSpace},
		{reserve, kv.Batch{Writes: set, Frees: true}, nil},
		{reserve, kv.Batch{Writes: []kv.Write{{Key: testKey(1), Delete: true}, {Key: kv.Key{Space: kv.FirstSpace}}}}, nil},
		{reserve + 1<<20, kv.Batch{Writes: set}, kv.ErrNoSpace},
		{2 * reserve, kv.Batch{Writes: set}, nil},
	} {
		if err := commit(c.free, c.batch); !errors.Is(err, c.want) {
			t.Errorf("commit %d gives %v, want %v", i, err, c.want)
		}
	}
}

func FuzzJournal(f *testing.F) {
	disk := vfs.NewMem()
	check(must(Open(Options{FS: disk})).Close())
	for _, name := range must(disk.List("data")) {
		f.Add(must(readFile(disk, disk.PathJoin("data", name))), uint32(2))
	}
	f.Fuzz(func(t *testing.T, journal []byte, number uint32) {
		firstUnflushedLog(journal) // which must return
		if at := max(manifestDamage(journal), logDamage(journal, number)); at >= len(journal) {
			t.Errorf("damage at byte %d of %d", at, len(journal))
		}
	})
}
