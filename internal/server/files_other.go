//go:build !unix

package server

import "math"

func fileLimit() uint64 { return math.MaxUint64 }
