package cell

import (
	"container/list"
	"math"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	// ScannerTimeout is how long a scanner may stand idle.
	ScannerTimeout = 10 * time.Minute
	// maxScannerBytes bounds the weight of all the open scanners, of which each has scannerBytes at least.
	maxScannerBytes = 128 << 20
	scannerBytes    = 2 << 10
)

// scanners are those that clients know by number. Idle ones are let go whenever any is used.
type scanners struct {
	mu     sync.Mutex
	byID   map[int32]*list.Element
	byUse  list.List // of *openScanner, the longest idle first
	weight int
}

type openScanner struct {
	*Scanner
	id     int32
	note   any
	weight int
	used   time.Time
}

func (s *scanners) remove(place *list.Element) {
	open := s.byUse.Remove(place).(*openScanner)
	delete(s.byID, open.id)
	s.weight -= open.weight
}

// lockScanners returns them locked, without those that have expired.
func (e *Engine) lockScanners() (s *scanners, now time.Time) {
	s, now = &e.scanners, e.now()
	s.mu.Lock()
	for first := s.byUse.Front(); first != nil && now.Sub(first.Value.(*openScanner).used) >= ScannerTimeout; first = s.byUse.Front() {
		s.remove(first)
	}
	return s, now
}

// KeepScanner gives a scanner a number that is good on this node until it is closed or stands idle.
// The number is random, so that one from before a restart is unlikely to name another's scanner.
// Its filter has so much text, and patterns of so much memory. The note is handed back with it.
func (e *Engine) KeepScanner(scanner *Scanner, filterBytes, patternBytes int, note any) (int32, error) {
	const growth = 8 // from the bytes that describe a scanner to its memory
	open := &openScanner{Scanner: scanner, note: note, weight: scannerBytes + patternBytes + growth*(filterBytes+scanner.namedBytes)}
	s, now := e.lockScanners()
	defer s.mu.Unlock()
	if s.weight+open.weight > maxScannerBytes {
		return 0, failure(ErrTooLarge, "%d scanners are open, and there is no room for this one", len(s.byID))
	}
	for open.id == 0 || s.byID[open.id] != nil {
		open.id = rand.Int32N(math.MaxInt32)
	}
	if s.byID == nil {
		s.byID = map[int32]*list.Element{}
	}
	open.used, s.byID[open.id] = now, s.byUse.PushBack(open)
	s.weight += open.weight
	return open.id, nil
}

// Scanner returns what [Engine.KeepScanner] was given.
func (e *Engine) Scanner(id int32) (scanner *Scanner, note any, err error) {
	s, now := e.lockScanners()
	defer s.mu.Unlock()
	place := s.byID[id]
	if place == nil {
		return nil, nil, ErrNoScanner
	}
	open := place.Value.(*openScanner)
	open.used = now
	s.byUse.MoveToBack(place)
	return open.Scanner, open.note, nil
}

// CloseScanner forgets a scanner's number.
func (e *Engine) CloseScanner(id int32) error {
	s, _ := e.lockScanners()
	defer s.mu.Unlock()
	place := s.byID[id]
	if place == nil {
		return ErrNoScanner
	}
	s.remove(place)
	return nil
}
