package riak

import (
	"fmt"

	"github.com/steledb/stele/internal/model/object"
)

// Update gathers the steps of an update to a data type. Each has its whole path, so their size is bounded as they come.
type Update struct {
	object.Write
	size int
}

// Add adds a step.
func (u *Update) Add(step object.Step) error {
	if u.size += len(step.Path) + len(step.Value); u.size > object.MaxObjectBytes || len(u.Steps) == MaxElements {
		return fmt.Errorf("%w: an update has at most %d operations, in %d MiB", object.ErrTooLarge, MaxElements, object.MaxObjectBytes>>20)
	} else if step.Path.Kind() == 0 {
		return Invalid("an operation is for the wrong data type, or nests maps more than %d deep", object.MaxDepth)
	}
	u.Steps = append(u.Steps, step)
	return nil
}

// Increment returns the write that adds to a counter.
func Increment(amount int64) *object.Write {
	step := object.Step{Action: object.Increment, Path: object.Root(object.Counter), Amount: amount}
	return &object.Write{Kind: object.Counter, Steps: []object.Step{step}}
}
