package item

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
)

// Name is what the catalog, and SQL, call the items.
var Name = catalog.Name{Database: "memcached", Object: "items"}

// generation is the items that have been written since the last flush.
type generation struct {
	Space kv.Space `json:"space"`
	// FlushAt, if set, is when it ends.
	FlushAt Instant `json:"flushAt,omitempty"`
	// CalmUntil is a time before which no writer may make an item expire without first setting it to zero.
	CalmUntil Instant `json:"calmUntil,omitempty"`
	// Checked means that no item from earlier writers expires before CalmUntil either.
	Checked bool `json:"checked,omitempty"`
}

func (g generation) over(now Instant) bool { return g.FlushAt != 0 && g.FlushAt <= now }

type codec struct{}

func (codec) Encode(g generation) []byte {
	encoded, _ := json.Marshal(g) // numbers cannot fail
	return encoded
}

func (codec) Decode(_ catalog.Name, stored []byte) (g generation, err error) {
	decoder := json.NewDecoder(bytes.NewReader(stored))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&g); err != nil || g.Space < kv.FirstDataSpace {
		return g, fmt.Errorf("the definition of memcached's items is damaged, or was written by a newer Stele: %q", stored)
	}
	return g, nil
}

func (codec) Spaces(g generation) []kv.Space { return []kv.Space{g.Space} }

// change edits the generation, whose space is zero if there is none or its flush is due. One that
// is left so is dropped.
func (e *Engine) change(ctx context.Context, edit func(*generation) error) error {
	defer e.changed.Raise()
	_, err := e.catalog.Change(ctx, func(definitions *catalog.Edit[generation]) error {
		old, _ := definitions.Get(Name)
		g := old
		if g.over(e.now()) {
			g = generation{}
		}
		switch err := edit(&g); {
		case err != nil || g == old:
			return err
		case g.Space == 0:
			definitions.Delete(Name)
		default:
			definitions.Put(Name, g)
		}
		return nil
	})
	return err
}

// begin makes g a new generation if it is none.
func (e *Engine) begin(ctx context.Context, g *generation) (err error) {
	if g.Space == 0 {
		*g = generation{CalmUntil: endOfTime, Checked: true}
		g.Space, err = e.catalog.NewSpace(ctx)
	}
	return err
}

// current returns the generation, whose space is zero if there is none. It takes no lease: the keys
// vanish only after a flush, when a miss is the right answer.
func (e *Engine) current(ctx context.Context, now Instant) (generation, error) {
	for {
		if err := e.node.AwaitLease(ctx); err != nil {
			return generation{}, err
		}
		entry := e.catalog.Get(Name)
		if entry == nil {
			return generation{}, nil
		}
		if !entry.Value.over(now) {
			return entry.Value, nil
		}
		// Whoever first finds a flush due makes it, so it holds for nodes whose clocks are behind too.
		err := e.change(ctx, func(g *generation) error {
			if g.over(now) {
				*g = generation{}
			}
			return nil
		})
		if err != nil {
			return generation{}, err
		}
	}
}

// Flush removes every item, at once or after a delay, and cancels any flush that is still to come.
// It is not synced.
func (e *Engine) Flush(ctx context.Context, delay Exptime) error {
	defer e.options.Usage.Target(UsageID).Overhaul()
	now := e.now()
	return e.change(ctx, func(g *generation) error {
		at := delay.From(now)
		if at <= now {
			*g = generation{}
			return nil
		}
		err := e.begin(ctx, g)
		g.FlushAt = at
		return err
	})
}
