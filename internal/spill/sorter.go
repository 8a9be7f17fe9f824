package spill

import "bytes"

// pruneSlack is how many records past twice its limit a sorter gathers before it drops the losers.
const pruneSlack = 64

// Sorter orders records by key, keeping equal keys in the order they came.
// Call Add for every record, then Next, and Close in any case.
type Sorter struct {
	grant  Grant
	limit  int64
	memory arena
	cutoff []byte // if not nil, a limit's worth of records sort no later than this key
	disk   *runFile
	spills int

	reading  bool
	returned int64
	merger   *merger
}

// NewSorter starts a sort that keeps only the first limit records, or all if limit is 0.
func (p *Pool) NewSorter(limit int64, allowDisk bool) *Sorter {
	return &Sorter{grant: p.NewGrant(allowDisk), limit: limit}
}

// Admits reports whether a record with this key could still be among those kept, so that a
// caller can skip making its value.
func (s *Sorter) Admits(key []byte) bool {
	return s.cutoff == nil || bytes.Compare(key, s.cutoff) < 0
}

// Add copies a record in.
func (s *Sorter) Add(key, value []byte) error {
	if !s.Admits(key) {
		return nil
	}
	chunk, entries := s.memory.growth(headerBytes + len(key) + len(value))
	need := int64(chunk + entries*entryBytes)
	if need > 0 && !s.grant.Grow(need) {
		if err := s.makeRoom(need); err != nil {
			return err
		}
	}
	s.memory.add(key, value)
	if s.limit > 0 && int64(len(s.memory.entries)-pruneSlack)/2 >= s.limit {
		s.prune()
	}
	if s.grant.held != s.memory.bytes {
		s.grant.Set(s.memory.bytes)
	}
	return nil
}

func (s *Sorter) makeRoom(need int64) error {
	if s.grant.allowDisk {
		return s.spill()
	}
	if s.limit > 0 && int64(len(s.memory.entries)) > s.limit {
		s.prune()
	}
	if s.memory.bytes+need > MaxMemoryBytes {
		return ErrMemory
	}
	return nil
}

// sorted sorts the records in memory and returns those within the limit.
func (s *Sorter) sorted() []entry {
	s.memory.sort()
	entries := s.memory.entries
	if s.limit > 0 && int64(len(entries)) >= s.limit {
		entries = entries[:s.limit]
		if key, _ := s.memory.record(entries[s.limit-1]); s.Admits(key) {
			s.cutoff = append([]byte{}, key...)
		}
	}
	return entries
}

func (s *Sorter) prune() {
	var kept arena
	for _, e := range s.sorted() {
		kept.add(s.memory.record(e))
	}
	s.memory = kept
}

func (s *Sorter) spill() (err error) {
	if s.disk == nil {
		if s.disk, err = newRunFile(s.grant.pool); err != nil {
			return err
		}
	}
	for _, e := range s.sorted() {
		s.disk.write(s.memory.record(e))
	}
	s.memory.reset()
	s.spills++
	return s.disk.endRun()
}

// Next returns the next record in order. Its bytes last until the next call.
func (s *Sorter) Next() (key, value []byte, ok bool, err error) {
	if !s.reading {
		if err := s.finish(); err != nil {
			return nil, nil, false, err
		}
		s.reading = true
	}
	at := s.returned
	if s.limit > 0 && at >= s.limit {
		return nil, nil, false, nil
	}
	s.returned++
	if s.merger != nil {
		return s.merger.next()
	}
	if at >= int64(len(s.memory.entries)) {
		return nil, nil, false, nil
	}
	key, value = s.memory.record(s.memory.entries[at])
	return key, value, true, nil
}

func (s *Sorter) finish() (err error) {
	if s.disk == nil {
		s.memory.sort()
		return nil
	}
	if err := s.spill(); err != nil {
		return err
	}
	s.memory = arena{}
	s.grant.Set(int64(min(len(s.disk.runs), maxFanIn)) * bufferBytes)
	s.merger, err = s.disk.mergeAll()
	return err
}

// Spills returns how many runs have been written to disk.
func (s *Sorter) Spills() int { return s.spills }

// Close gives back the sorter's memory and disk. It may be called more than once.
func (s *Sorter) Close() {
	if s.disk != nil {
		_ = s.disk.file.Close() // nothing in it is wanted
	}
	s.memory, s.disk, s.merger = arena{}, nil, nil
	s.grant.Set(0)
}
