package plan

import "bytes"

// maxHeldBytes bounds the documents that a probation holds back.
const maxHeldBytes = 1 << 20

// probation holds back the first rows of a cached choice until it has done as much as a trial
// asks. If it runs out of budget before that, nothing has been seen of it and another can start.
type probation struct {
	stage
	// rows is how many more are to be held.
	rows int64
	held []item
	done bool
}

func (s *probation) hold() (err error) {
	size := 0
	s.done, err = s.stage.run(func(it *item) bool {
		row := Row{Record: bytes.Clone(it.Record), Version: it.Version, Doc: bytes.Clone(it.Doc)}
		s.held, size = append(s.held, item{Row: row, keyDoc: it.keyDoc}), size+len(it.Doc)
		return int64(len(s.held)) < s.rows && size < maxHeldBytes
	})
	s.rows = 0
	return err
}

func (s *probation) run(yield func(*item) bool) (bool, error) {
	if s.rows > 0 {
		if err := s.hold(); err != nil {
			return false, err
		}
	}
	for len(s.held) > 0 {
		it := &s.held[0]
		if s.held = s.held[1:]; !yield(it) {
			return s.done && len(s.held) == 0, nil
		}
	}
	if s.held = nil; s.done {
		return true, nil
	}
	return s.stage.run(yield)
}
