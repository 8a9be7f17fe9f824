package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"
)

// FootprintHeader heads the rows that [Server.Footprint] returns.
const FootprintHeader = "| Server | Ready in | Idle memory, MB | Peak memory, MB | Disk when empty, MB | When loaded |\n" +
	"|---|--:|--:|--:|--:|--:|"

// Footprint returns a row of what the server has taken of the machine.
func (s *Server) Footprint() (string, error) {
	peak, err := s.PeakBytes()
	return fmt.Sprintf("| %s | %v | %d | %d | %d | %d |",
		s.Name, Short(s.StartTime), s.IdleBytes/1e6, peak/1e6, s.emptyBytes/1e6, s.loadedBytes/1e6), err
}

// Load prepares the workloads, and notes for [Server.Footprint] the space that data and logs take before and after.
// After the rounds it would say less, since the faster server has been given more.
func (s *Server) Load(workloads []Workload) (err error) {
	if s.emptyBytes, err = s.diskBytes(); err != nil {
		return err
	}
	for _, w := range workloads {
		if w.Finite {
			continue
		}
		if err := w.Prepare(s.Addr); err != nil {
			return s.failed(err)
		}
	}
	if err := s.Settle(); err != nil {
		return err
	}
	s.loadedBytes, err = s.diskBytes()
	return err
}

func (s *Server) diskBytes() (bytes int64, _ error) {
	const blockBytes = 512
	err := filepath.WalkDir(filepath.Join(s.dir, "data"), func(path string, _ fs.DirEntry, err error) error {
		var stat syscall.Stat_t
		if err == nil {
			err = syscall.Lstat(path, &stat)
		}
		if bytes += stat.Blocks * blockBytes; errors.Is(err, fs.ErrNotExist) {
			return nil // a compaction has just removed it
		}
		return err
	})
	return bytes, err
}
