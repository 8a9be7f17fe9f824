package ring

import (
	"maps"
	"slices"
	"sync"
)

const (
	maxHintBytes = 16 << 20
	// hintOverhead is about what a map adds to a key.
	hintOverhead = 48
)

// hints has the keys whose writes each owner has missed. They only make its return quick: the writes are durable in the
// replicas, where the trees find them after a restart, or once there are too many to note.
type hints struct {
	mu    sync.Mutex
	keys  map[string]map[string]struct{}
	bytes int
	// taken counts those that are being delivered.
	taken int
}

func (h *hints) add(name string, key []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, noted := h.keys[name][string(key)]; noted || h.bytes >= maxHintBytes {
		return
	}
	if h.keys == nil {
		h.keys = map[string]map[string]struct{}{}
	}
	if h.keys[name] == nil {
		h.keys[name] = map[string]struct{}{}
	}
	h.keys[name][string(key)] = struct{}{}
	h.bytes += len(key) + hintOverhead
}

func (h *hints) count() (total int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, keys := range h.keys {
		total += len(keys)
	}
	return total + h.taken
}

func (h *hints) names() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Sorted(maps.Keys(h.keys))
}

// deliver gives a member's hints to send, in order, and keeps those that it returns.
func (h *hints) deliver(name string, send func(keys [][]byte) (left [][]byte)) {
	h.mu.Lock()
	keys := h.keys[name]
	delete(h.keys, name)
	for key := range keys {
		h.bytes -= len(key) + hintOverhead
	}
	h.taken = len(keys)
	h.mu.Unlock()
	var list [][]byte
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		list = append(list, []byte(key))
	}
	for _, key := range send(list) {
		h.add(name, key)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.taken = 0
}
