package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/steledb/stele/internal/server"
	"github.com/steledb/stele/internal/server/mixedload"
)

var (
	crashCount = flag.Int("crashes", 8, "how many times to cut the power")
	killCount  = flag.Int("kills", 3, "how many times to kill the program")
	seed       = flag.Uint64("seed", 1, "the seed of when each crash comes, and of what it keeps")
)

func inMemory(disk vfs.FS) server.Config {
	config := server.Config{FS: disk, Dir: "data", CacheBytes: server.MinCacheBytes, Ports: map[string]int{}}
	for _, name := range server.Protocols() {
		config.Ports[name] = 0
	}
	return config
}

func startHere(t *testing.T, config server.Config) (*server.Server, map[string]string) {
	t.Helper()
	running, err := server.Start(t.Context(), config)
	check(t, err)
	addresses := map[string]string{}
	for _, endpoint := range running.Endpoints() {
		addresses[endpoint.Protocol] = endpoint.Address
	}
	return running, addresses
}

func requireSound(t *testing.T, config server.Config) {
	t.Helper()
	found, err := server.Check(t.Context(), config, nil)
	if err != nil || len(found.Problems) > 0 || found.Objects < 10 {
		t.Fatalf("the check of %d objects gives %v, %v", found.Objects, found.Problems, err)
	}
}

// powerCut copies what a disk would keep if its power failed just before one of its writes.
type powerCut struct {
	disk *vfs.MemFS
	keep vfs.CrashCloneCfg
	load *mixedload.Load
	left atomic.Int64
	came context.CancelFunc
	// sparesLog counts only the writes of flushes and compactions, which are few beside the log's.
	sparesLog bool

	kept         *vfs.MemFS
	acknowledged mixedload.Record
}

func (p *powerCut) String() string { return "power cut" }

func (p *powerCut) MaybeError(op errorfs.Op) error {
	counts := op.Kind.ReadOrWrite() == errorfs.OpIsWrite && (!p.sparesLog || !strings.HasSuffix(op.Path, ".log"))
	if counts && p.left.Add(-1) == 0 {
		p.acknowledged = p.load.Record()
		p.kept = p.disk.CrashClone(p.keep)
		p.came()
	}
	return nil
}

// One cut in eight comes while the server recovers from the last, and another in a flush or a compaction.
func TestPowerLossLosesNoAcknowledgedWrite(t *testing.T) {
	random, load, disk := rand.New(rand.NewPCG(*seed, 0)), mixedload.New(), vfs.NewCrashableMem()
	running, addresses := startHere(t, inMemory(disk))
	session := load.Connect(t, addresses)
	session.Create(t.Context())
	session.Close()
	check(t, running.Close())
	acknowledged := load.Record()
	for crash := range *crashCount + 1 {
		powered, came := context.WithCancel(t.Context())
		cut := &powerCut{disk: disk, load: load, came: came, sparesLog: crash%8 == 2}
		cut.keep = vfs.CrashCloneCfg{UnsyncedDataPercent: 25 * random.IntN(5), RNG: rand.New(rand.NewPCG(random.Uint64(), 0))}
		if crash%8 == 5 && crash < *crashCount {
			cut.left.Store(1 + random.Int64N(30))
		}
		running, addresses := startHere(t, inMemory(errorfs.Wrap(disk, cut)))
		if cut.left.Swap(0) > 0 || crash%8 != 5 || crash == *crashCount {
			session := load.Connect(t, addresses)
			if err := session.Verify(t.Context(), acknowledged); err != nil {
				t.Fatalf("after crash %d of seed %d: %v", crash, *seed, err)
			}
			writes := int64(500)
			if cut.sparesLog {
				writes = 40
			}
			cut.left.Store(1 + random.Int64N(writes))
			if err := session.RunWhile(t.Context(), func(int) bool { return powered.Err() == nil }); err != nil {
				t.Fatalf("before crash %d of seed %d: %v", crash+1, *seed, err)
			}
			session.Close()
			acknowledged = cut.acknowledged
		}
		<-powered.Done()
		check(t, running.Close())
		if disk = cut.kept; crash < *crashCount {
			requireSound(t, inMemory(disk))
		}
	}
	t.Logf("%d crashes, and steps %v", *crashCount, acknowledged)
}

var printedPort = regexp.MustCompile(`127\.0\.0\.1(?::| | -P |.*--port[ =])(\d+)`)

// serveAll starts the program on free ports, and returns their addresses.
func serveAll(t *testing.T, data string, flags ...string) (*exec.Cmd, map[string]string) {
	t.Helper()
	ports := strings.Join(server.Protocols(), "=0,") + "=0"
	cmd := stele(t, nil, append([]string{"serve", "--data", data, "--port", ports}, flags...)...)
	var log strings.Builder
	cmd.Stderr = &log
	output, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // its context has killed it, if it still ran
	addresses := map[string]string{}
	for lines := bufio.NewScanner(output); addresses["http"] == ""; { // which is the last
		if !lines.Scan() {
			t.Fatal(cmd.Wait(), log.String())
		}
		if port := printedPort.FindStringSubmatch(lines.Text()); port != nil { // a build may lack SQL
			addresses[strings.Fields(lines.Text())[0]] = net.JoinHostPort("127.0.0.1", port[1])
		}
	}
	return cmd, addresses
}

// run returns what a command prints, on both outputs.
func run(t *testing.T, args ...string) (string, error) {
	var output strings.Builder
	root := rootCommand()
	root.SetOut(&output)
	root.SetErr(&output)
	root.SetArgs(args)
	err := root.ExecuteContext(t.Context())
	return output.String(), err
}

func mustRun(t *testing.T, args ...string) string {
	t.Helper()
	output, err := run(t, args...)
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, output)
	}
	return output
}

// underLoad calls do while a load runs, once that has made some steps. If do reports that the server is
// gone, the steps under way are given up. Otherwise they must succeed.
func underLoad(t *testing.T, load *mixedload.Load, session *mixedload.Session, steps int, do func() (gone bool)) {
	var done atomic.Bool
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended, enough := make(chan error, 1), load.Record()["relay"]+steps
	go func() { ended <- session.RunWhile(ctx, func(int) bool { return !done.Load() }) }()
	for deadline := time.Now().Add(time.Minute); load.Record()["relay"] < enough; time.Sleep(time.Millisecond) {
		if len(ended) > 0 || time.Now().After(deadline) {
			stop()
			t.Fatalf("the load stands still: %v", <-ended)
		}
	}
	gone := do()
	if done.Store(true); gone {
		stop()
	}
	if err := <-ended; !gone {
		check(t, err)
	}
}

func TestKillLosesNoAcknowledgedWrite(t *testing.T) {
	random, load, data := rand.New(rand.NewPCG(*seed, 0)), mixedload.New(), t.TempDir()
	for kill := range *killCount + 1 {
		cmd, addresses := serveAll(t, data, "--cache", "16MiB")
		session := load.Connect(t, addresses)
		if kill == 0 {
			session.Create(t.Context())
		}
		if err := session.Verify(t.Context(), load.Record()); err != nil {
			t.Fatalf("after kill %d: %v", kill, err)
		}
		underLoad(t, load, session, 1+random.IntN(60), func() bool {
			check(t, cmd.Process.Kill())
			if err := cmd.Wait(); !strings.Contains(fmt.Sprint(err), "killed") {
				t.Fatalf("the server ended with %v", err)
			}
			return true
		})
		session.Close()
		mustRun(t, "check", "--data", data)
	}
	t.Logf("%d kills, and steps %v", *killCount, load.Record())
}

// The disk keeps nothing from the failed sync on, as one that has dropped its pages would.
func TestAFailedSyncIsNeverAcknowledgedAndStopsTheServer(t *testing.T) {
	syncs := []errorfs.OpKind{errorfs.OpFileSync, errorfs.OpFileSyncData, errorfs.OpFileSyncTo}
	for _, c := range []struct {
		file  string
		kinds []errorfs.OpKind
	}{
		{".log", syncs}, {".log", []errorfs.OpKind{errorfs.OpFileWrite}}, {".log", []errorfs.OpKind{errorfs.OpCreate, errorfs.OpReuseForWrite}}, {".sst", syncs},
	} {
		disk, load := vfs.NewCrashableMem(), mixedload.New()
		var armed atomic.Bool
		running, addresses := startHere(t, inMemory(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if strings.HasSuffix(op.Path, c.file) && slices.Contains(c.kinds, op.Kind) && armed.Load() {
				return syscall.EIO
			}
			return nil
		}))))
		session := load.Connect(t, addresses)
		session.Create(t.Context())
		underLoad(t, load, session, 3, func() bool {
			armed.Store(true)
			<-running.Failed()
			return true
		})
		session.Close()
		if err := running.Close(); !errors.Is(err, syscall.EIO) && !strings.Contains(fmt.Sprint(err), syscall.EIO.Error()) {
			t.Errorf("%v: Close gives %v", c, err)
		}
		if _, err := net.Dial("tcp", addresses["redis"]); err == nil {
			t.Errorf("%v: the port is still open", c)
		}
		running, addresses = startHere(t, inMemory(disk.CrashClone(vfs.CrashCloneCfg{})))
		session = load.Connect(t, addresses)
		check(t, session.Verify(t.Context(), load.Record()))
		session.Close()
		check(t, running.Close())
	}
}
