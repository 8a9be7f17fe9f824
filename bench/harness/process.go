package harness

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	startTimeout = 3 * time.Minute
	stopTimeout  = time.Minute
)

// Program says how to run a server.
type Program struct {
	Name string
	// Configure, if set, writes what the server needs to find in its data folder.
	Configure func(dir string, port int) error
	// Command returns the command line that serves a data folder on a port of 127.0.0.1.
	Command func(dir string, port int) []string
	// Ready returns nil once the server at addr takes requests.
	Ready func(addr string) error
	// Lull is how long after its last write the server starts the work that it has put off, if that is soon.
	Lull time.Duration
}

// Server is a running program.
type Server struct {
	Name, Addr string
	// StartTime is how long it took to become ready, and IdleBytes its resident memory a second later.
	StartTime time.Duration
	IdleBytes int64

	program Program
	line    []string
	pid     int
	dir     string
	stop    context.CancelFunc
	exited  chan struct{}
	// others count toward its CPU time.
	others []*Server
	// written is how many bytes of files it had written when it last settled.
	written int64
	// emptyBytes and loadedBytes are the disk that it took before and after [Server.Load].
	emptyBytes, loadedBytes int64
}

// Together returns what stands for several servers in a round. Its address has all of theirs, parted by commas.
func Together(servers []*Server) *Server {
	all := *servers[0]
	all.others = servers[1:]
	for _, s := range all.others {
		all.Addr += "," + s.Addr
	}
	return &all
}

// The ports that FreePort hands out in turn lie below those that Linux gives to connections and to listeners on port 0.
const firstPort, portCount = 21000, 6000

var (
	portOffset = rand.Uint32N(portCount) // keeps processes apart
	portsTaken atomic.Uint32
)

// FreePort returns a port of 127.0.0.1 that was free a moment ago.
func FreePort() (_ int, err error) {
	for range portCount {
		port := int(firstPort + (portOffset+portsTaken.Add(1))%portCount)
		var listener net.Listener
		if listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, err
}

// Start runs a program on a new folder within parent.
func Start(ctx context.Context, parent string, program Program) (*Server, error) {
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, "server-")
	if err != nil {
		return nil, err
	}
	data := filepath.Join(dir, "data")
	if err = os.Mkdir(data, 0o700); err == nil && program.Configure != nil {
		err = program.Configure(data, port)
	}
	if err != nil {
		return nil, err
	}
	s := &Server{Name: program.Name, Addr: fmt.Sprint("127.0.0.1:", port), program: program, line: program.Command(data, port), dir: dir}
	if err := s.launch(ctx); err != nil {
		return nil, err
	}
	time.Sleep(time.Second)
	if s.IdleBytes, err = s.ResidentBytes(); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *Server) launch(ctx context.Context) error {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, s.line[0], s.line[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = log, log, stopTimeout
	cmd.Env = slices.DeleteFunc(os.Environ(), isSetting)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	began := time.Now()
	if err := errors.Join(cmd.Start(), log.Close()); err != nil {
		stop()
		return err
	}
	s.pid, s.stop, s.exited = cmd.Process.Pid, stop, make(chan struct{})
	go func() {
		_ = cmd.Wait() // an early end shows as a failed request
		close(s.exited)
	}()
	if err := s.await(s.program.Ready); err != nil {
		return errors.Join(s.failed(err), s.Stop())
	}
	s.StartTime = time.Since(began)
	return nil
}

// isSetting reports whether a variable would keep a server from its defaults.
func isSetting(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return name == "GOGC" || name == "GOMEMLIMIT" || strings.HasPrefix(name, "STELE_")
}

// Crash kills the server, and starts it again on the same data.
func (s *Server) Crash(ctx context.Context) error {
	if err := syscall.Kill(s.pid, syscall.SIGKILL); err != nil {
		return err
	}
	<-s.exited
	s.stop()
	return s.launch(ctx)
}

func (s *Server) await(ready func(addr string) error) error {
	deadline := time.After(startTimeout)
	for {
		err := ready(s.Addr)
		if err == nil {
			return nil
		}
		select {
		case <-s.exited:
			return errors.New("it ended before it was ready")
		case <-deadline:
			return err
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// failed adds the server's name and the end of its log to an error.
func (s *Server) failed(err error) error {
	const tailBytes = 1500
	log, readErr := os.ReadFile(filepath.Join(s.dir, "log"))
	return errors.Join(fmt.Errorf("%s: %w\nits log ends:\n%s", s.Name, err, log[max(0, len(log)-tailBytes):]), readErr)
}

// Stop ends the server and deletes its data.
func (s *Server) Stop() error {
	s.stop()
	<-s.exited
	return os.RemoveAll(s.dir)
}
