package kv

// Expecter is a [Store] that reads a few keys sooner if it hears of them all first.
type Expecter interface {
	// Expect is a hint: it changes no result, and never waits for a disk or a network.
	Expect(keys []Key)
}
