package usage

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"slices"
	"time"
)

const (
	// MaxKeyBytes is how much of a key is kept.
	MaxKeyBytes = 256
	sketchKeys  = 32

	// Heat is that of two windows. One closes once it has lasted minWindow and has enough samples to judge by.
	minWindow     = 4 * time.Second
	windowSamples = 1000
	// HeatLasts is how long a window stays open at most, and how long traffic that has ended is remembered.
	HeatLasts = 5 * time.Minute
)

// KeyCount is a key and the least that it is known to have had.
type KeyCount struct {
	Key []byte
	// Cut means that Key is only the first [MaxKeyBytes].
	Cut   bool
	Count int64
	// In a [Heat], Last is when the key was last sampled, and Since counts the requests that have followed.
	Last  time.Time
	Since int64
	// Samples is how many times the key was seen. Each may stand for many requests.
	Samples int64
}

// IsChance reports whether the count rests on one sample that stands for many, and so says nothing of its key.
func (k KeyCount) IsChance() bool { return k.Samples == 1 && k.Count > 1 }

// sketch finds the heaviest keys by the Space-Saving algorithm: a new key takes over the lightest counter.
type sketch struct{ counters []counter }

type counter struct {
	hash             uint64
	count, inherited int64
	samples          int64
	key              []byte
	cut              bool
	// A flow notes when it last sampled the key, and its own count of requests then.
	last time.Time
	mark int64
}

func hashOf(key []byte) uint64 { return maphash.Bytes(seed, key) }

func (s *sketch) add(hash uint64, key []byte, weight int64) *counter {
	lightest := 0
	for i := range s.counters {
		c := &s.counters[i]
		if c.hash == hash {
			c.count, c.samples = c.count+weight, c.samples+1
			return c
		}
		if c.count < s.counters[lightest].count {
			lightest = i
		}
	}
	if len(s.counters) < sketchKeys {
		lightest = len(s.counters)
		s.counters = slices.Grow(s.counters, 1)[:lightest+1] // which keeps a key's buffer from before a reset
		s.counters[lightest].count = 0
	}
	c := &s.counters[lightest]
	c.hash, c.count, c.inherited, c.samples = hash, c.count+weight, c.count, 1
	c.key, c.cut = append(c.key[:0], key[:min(len(key), MaxKeyBytes)]...), len(key) > MaxKeyBytes
	return c
}

func (s *sketch) reset() { s.counters = s.counters[:0] }

// merged returns copies of the sketches' keys, the heaviest first. The sketches come in the order of time, and
// mark is their flow's count of requests.
func merged(mark int64, sketches ...*sketch) (keys []KeyCount) {
	var hashes []uint64
	for _, s := range sketches {
		for _, c := range s.counters {
			i := slices.Index(hashes, c.hash)
			if i < 0 {
				i, hashes, keys = len(keys), append(hashes, c.hash), append(keys, KeyCount{Key: bytes.Clone(c.key), Cut: c.cut})
			}
			keys[i].Count += c.count - c.inherited
			keys[i].Samples += c.samples
			keys[i].Last, keys[i].Since = c.last, mark-c.mark
		}
	}
	slices.SortFunc(keys, func(a, b KeyCount) int { return cmp.Or(cmp.Compare(b.Count, a.Count), bytes.Compare(a.Key, b.Key)) })
	return keys
}

// flow is a target's reads, or its writes.
type flow struct {
	sampler
	total, keyed      int64 // all requests, and those that named a key
	last              time.Time
	current, previous window
}

type window struct {
	sketch
	start             time.Time
	samples, requests int64
}

func (w *window) restart(now time.Time) {
	w.reset()
	w.start, w.samples, w.requests = now, 0, 0
}

// turn closes the current window if it is due, before a sample.
func (f *flow) turn(now time.Time) {
	switch age := now.Sub(f.current.start); {
	case now.Sub(f.last) >= HeatLasts:
		f.previous.restart(now)
		f.current.restart(now)
	case age >= HeatLasts || age >= minWindow && f.current.samples >= windowSamples:
		f.previous, f.current = f.current, f.previous
		f.current.restart(now)
	}
	f.last = now
}

func (f *flow) add(hash uint64, key []byte, w Weight) {
	f.current.samples++
	f.current.requests += int64(w)
	f.keyed += int64(w)
	c := f.current.add(hash, key, int64(w))
	c.last, c.mark = f.last, f.keyed
}

// Heat is the latest reads, or writes, that named a key.
type Heat struct {
	From, To time.Time
	Requests int64
	// Keys are the hottest, and the first the hottest of all.
	Keys []KeyCount
}

func (f *flow) heat(now time.Time) Heat {
	if now.Sub(f.last) >= HeatLasts {
		return Heat{}
	}
	return Heat{f.previous.start, f.last, f.previous.requests + f.current.requests, merged(f.keyed, &f.previous.sketch, &f.current.sketch)}
}

// Heat returns the keys that have lately been read and written most.
func (t *Target) Heat() (reads, writes Heat) {
	if t == nil {
		return Heat{}, Heat{}
	}
	now := t.recorder.now()
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.reads.heat(now), t.writes.heat(now)
}
