package vitesskv

import "sync"

// lane gathers the requests that arrive while earlier ones are under way. It adds no delay: with a
// worker free, a request goes at once and alone.
type lane[T any] struct {
	width int
	// split divides the waiting requests into those to serve together, at least one, and the rest.
	split func(waiting []T) (group, rest []T)
	serve func(group []T)
	spawn func(func())

	mu      sync.Mutex
	waiting []T
	workers int
}

func (l *lane[T]) submit(request T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting = append(l.waiting, request); l.workers < l.width {
		l.workers++
		l.spawn(l.work)
	}
}

func (l *lane[T]) work() {
	for group := l.next(); group != nil; group = l.next() {
		l.serve(group)
	}
}

func (l *lane[T]) next() (group []T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) == 0 {
		l.waiting = nil
		l.workers--
		return nil
	}
	group, l.waiting = l.split(l.waiting)
	return group
}
