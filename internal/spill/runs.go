package spill

import (
	"bufio"
	"bytes"
	"container/heap"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

const (
	bufferBytes = 64 << 10
	// maxFanIn bounds how many runs are merged at once, and so the memory of their buffers.
	maxFanIn = 128
)

// runFile holds sorted runs end to end.
type runFile struct {
	file       *tempFile
	writer     *bufio.Writer
	runs       []*io.SectionReader // oldest first
	start, end int64               // of the run being written
}

// createUnlinked makes a file that goes when it is closed.
func createUnlinked(pool *Pool) (*tempFile, error) {
	dir := pool.dir
	if dir != "" {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	file, err := os.CreateTemp(dir, "stele-spill-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &tempFile{File: file, pool: pool}, nil
}

func newRunFile(pool *Pool) (*runFile, error) {
	file, err := createUnlinked(pool)
	if err != nil {
		return nil, fmt.Errorf("spill to disk: %w", err)
	}
	return &runFile{file: file, writer: bufio.NewWriterSize(file, bufferBytes)}, nil
}

// write adds a record to the current run. The writer keeps a failure for endRun to report.
func (f *runFile) write(key, value []byte) {
	n, _ := f.writer.Write(appendRecord(f.writer.AvailableBuffer(), key, value))
	f.end += int64(n)
}

func (f *runFile) endRun() error {
	f.runs = append(f.runs, io.NewSectionReader(f.file, f.start, f.end-f.start))
	f.start = f.end
	if err := f.writer.Flush(); err != nil {
		return fmt.Errorf("spill to disk: %w", err)
	}
	return nil
}

// mergeAll returns a merger of every run, after joining neighbours while there are too many.
func (f *runFile) mergeAll() (*merger, error) {
	for len(f.runs) > maxFanIn {
		runs := f.runs
		f.runs = nil
		for group := range slices.Chunk(runs, maxFanIn) {
			if err := f.join(group); err != nil {
				return nil, err
			}
		}
	}
	return newMerger(f.runs)
}

func (f *runFile) join(runs []*io.SectionReader) error {
	m, err := newMerger(runs)
	if err != nil {
		return err
	}
	for {
		key, value, ok, err := m.next()
		if err != nil {
			return err
		}
		if !ok {
			return f.endRun()
		}
		f.write(key, value)
	}
}

// runReader is at one record of a run.
type runReader struct {
	reader     *bufio.Reader
	age        int
	buf        []byte
	key, value []byte
}

func (r *runReader) advance() (bool, error) {
	r.buf = slices.Grow(r.buf[:0], headerBytes)[:headerBytes]
	_, err := io.ReadFull(r.reader, r.buf)
	if err == io.EOF {
		return false, nil
	}
	if err == nil {
		k, v := recordSizes(r.buf)
		r.buf = slices.Grow(r.buf[:0], k+v)[:k+v]
		r.key, r.value = r.buf[:k:k], r.buf[k:]
		_, err = io.ReadFull(r.reader, r.buf)
	}
	if err != nil {
		return false, fmt.Errorf("read spilled records: %w", err)
	}
	return true, nil
}

// merger is a heap of runs by their current records.
type merger struct {
	runs    []*runReader
	started bool
}

func newMerger(runs []*io.SectionReader) (*merger, error) {
	m := &merger{}
	for age, run := range runs {
		r := &runReader{reader: bufio.NewReaderSize(run, bufferBytes), age: age}
		ok, err := r.advance()
		if err != nil {
			return nil, err
		}
		if ok {
			heap.Push(m, r)
		}
	}
	return m, nil
}

func (m *merger) next() (key, value []byte, ok bool, err error) {
	if m.started && len(m.runs) > 0 {
		switch more, err := m.runs[0].advance(); {
		case err != nil:
			return nil, nil, false, err
		case more:
			heap.Fix(m, 0)
		default:
			heap.Pop(m)
		}
	}
	m.started = true
	if len(m.runs) == 0 {
		return nil, nil, false, nil
	}
	return m.runs[0].key, m.runs[0].value, true, nil
}

func (m *merger) Len() int      { return len(m.runs) }
func (m *merger) Swap(i, j int) { m.runs[i], m.runs[j] = m.runs[j], m.runs[i] }
func (m *merger) Push(r any)    { m.runs = append(m.runs, r.(*runReader)) }

func (m *merger) Pop() any {
	m.runs = m.runs[:len(m.runs)-1]
	return nil
}

func (m *merger) Less(i, j int) bool {
	order := bytes.Compare(m.runs[i].key, m.runs[j].key)
	return order < 0 || order == 0 && m.runs[i].age < m.runs[j].age
}
