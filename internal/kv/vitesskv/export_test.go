package vitesskv

var (
	SweepPieces = (*Store).sweepPieces
	TrimFeed    = (*Store).trimFeed
)
