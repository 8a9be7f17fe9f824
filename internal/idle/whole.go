package idle

import "context"

type wholeKey struct{}

// WithWhole returns the context for a connection whose owner wants to know when a request has arrived whole.
func WithWhole(ctx context.Context, tell func()) context.Context {
	return context.WithValue(ctx, wholeKey{}, tell)
}

// Whole returns what a protocol calls once it has a whole request, if it goes on reading while that runs.
// Otherwise a client that waits for the server would look like one that has stopped halfway.
func Whole(ctx context.Context) func() {
	if tell, ok := ctx.Value(wholeKey{}).(func()); ok {
		return tell
	}
	return func() {}
}
