package backup

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const maxRecords = 50

// Record describes a backup that the server has sent, or is sending.
type Record struct {
	// Time is when it began, in milliseconds since 1970.
	Time    int64   `json:"time"`
	Seconds float64 `json:"seconds"`
	Client  string  `json:"client"`
	User    string  `json:"user"`
	// Bytes is the size of the store's files, and SentBytes that of the archive, which leaves out what the client had.
	Bytes     int64  `json:"bytes"`
	SentBytes int64  `json:"sentBytes"`
	Running   bool   `json:"running"`
	Error     string `json:"error,omitempty"`
}

type history struct {
	// LastSent is when the last whole one was begun, in seconds since 1970, or 0.
	LastSent atomic.Int64
	Failures atomic.Int64

	mu      sync.Mutex
	records []*Record
}

// History returns the latest backups since the server started, newest first.
func (h *history) History() []Record {
	h.mu.Lock()
	defer h.mu.Unlock()
	all := []Record{}
	for _, r := range slices.Backward(h.records) {
		all = append(all, *r)
	}
	return all
}

func (h *history) begin(shown Record) (finish func(Record, error)) {
	began := time.Now()
	shown.Time, shown.Running = began.UnixMilli(), true
	h.mu.Lock()
	defer h.mu.Unlock()
	h.records = append(h.records[max(0, len(h.records)+1-maxRecords):], &shown)
	return func(done Record, err error) {
		if done.Time, done.Seconds = began.UnixMilli(), time.Since(began).Seconds(); err != nil {
			done.Error = err.Error()
			h.Failures.Add(1)
		} else {
			h.LastSent.Store(began.Unix())
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		shown = done
	}
}
