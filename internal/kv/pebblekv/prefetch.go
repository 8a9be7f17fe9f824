//go:build amd64 || arm64

package pebblekv

import "unsafe"

// prefetch starts to load the cache line at an address, and the next. It reads nothing, so it cannot fault or race.
//
//go:noescape
func prefetch(at unsafe.Pointer)
