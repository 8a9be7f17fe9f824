//go:build !amd64 && !arm64

package pebblekv

import "unsafe"

func prefetch(unsafe.Pointer) {}
