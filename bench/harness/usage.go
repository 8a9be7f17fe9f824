package harness

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	// clockTick is the unit of the CPU times in /proc.
	clockTick = 10 * time.Millisecond
	// A server has settled when it spends at most one tick in a settleStep.
	settleStep    = 200 * time.Millisecond
	settleTimeout = 15 * time.Second
)

// ResidentBytes returns the server's resident memory.
func (s *Server) ResidentBytes() (int64, error) { return s.memory("VmRSS:") }

// PeakBytes returns the most resident memory that the server has had.
func (s *Server) PeakBytes() (int64, error) { return s.memory("VmHWM:") }

// PeakBytesOf is [Server.PeakBytes] for another process.
func PeakBytesOf(pid int) (int64, error) { return (&Server{Name: "a client", pid: pid}).PeakBytes() }

// procFields returns the words that follow a marker in one of the server's files in /proc.
func (s *Server) procFields(file, marker string, count int) ([]string, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", s.pid, file))
	_, rest, _ := strings.Cut(string(text), marker)
	if fields := strings.Fields(rest); len(fields) >= count {
		return fields, nil
	}
	return nil, errors.Join(fmt.Errorf("cannot measure %s through Linux's /proc", s.Name), err)
}

func (s *Server) procNumber(file, marker string) (int64, error) {
	fields, err := s.procFields(file, marker, 1)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(fields[0], 10, 64)
}

func (s *Server) memory(field string) (int64, error) {
	kibibytes, err := s.procNumber("status", field)
	return kibibytes << 10, err
}

func (s *Server) cpu() (time.Duration, error) {
	const first, end = 11, 15 // from the end of the command's name: its own times, and those of children that have ended
	fields, err := s.procFields("stat", ") ", end)
	if err != nil {
		return 0, err
	}
	var used time.Duration
	for _, field := range fields[first:end] {
		ticks, fieldErr := strconv.Atoi(field)
		used, err = used+time.Duration(ticks)*clockTick, errors.Join(err, fieldErr)
	}
	for _, other := range s.others {
		theirs, otherErr := other.cpu()
		used, err = used+theirs, errors.Join(err, otherErr)
	}
	return used, err
}

// Settle waits a while for background work to end.
func (s *Server) Settle() error {
	_, err := s.settle()
	return err
}

// settle waits for background work to end, and returns the CPU time that the server has used.
func (s *Server) settle() (time.Duration, error) {
	const manyBytes = 256 << 10
	written, err := s.procNumber("io", "write_bytes:")
	if err != nil {
		return 0, err
	} else if written-s.written > manyBytes {
		time.Sleep(s.program.Lull)
	}
	used, err := s.cpu()
	for deadline := time.Now().Add(settleTimeout); err == nil; {
		before := used
		time.Sleep(settleStep)
		if used, err = s.cpu(); used-before <= clockTick {
			break
		} else if time.Now().After(deadline) {
			fmt.Fprintf(os.Stderr, "bench: %s is still busy %v after a round, which may slow the next\n", s.Name, settleTimeout)
			break
		}
	}
	if err == nil {
		s.written, err = s.procNumber("io", "write_bytes:")
	}
	return used, err
}
