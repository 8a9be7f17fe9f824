package kv_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/pebblekv"
)

// counter is a member that counts its writes, and logs the calls that end it.
type counter struct {
	name    string
	writes  int
	refusal error
	log     *[]string
}

func (c *counter) Mark() func() {
	writes := c.writes
	return func() { c.writes = writes }
}

func (c *counter) Prepare(context.Context) error {
	*c.log = append(*c.log, "prepare "+c.name)
	return c.refusal
}

func (c *counter) Finish(_ kv.Time, err error) {
	*c.log = append(*c.log, fmt.Sprint("finish ", c.name, " ", c.writes, " ", err))
}

func TestJoint(t *testing.T) {
	refused := errors.New("refused")
	for name, c := range map[string]struct {
		refusal      error
		commit       bool
		stored, told []string
	}{
		"commits what was not undone": {nil, true, []string{"b1", "a3"}, []string{"prepare a", "prepare b", "finish b 1 <nil>", "finish a 1 <nil>"}},
		"a member refuses":            {refused, true, nil, []string{"prepare a", "finish b 1 refused", "finish a 1 refused"}},
		"rolls back":                  {nil, false, nil, []string{"finish b 1 " + kv.ErrRolledBack.Error(), "finish a 1 " + kv.ErrRolledBack.Error()}},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			store, err := pebblekv.Open(pebblekv.Options{})
			check(t, err)
			defer func() { check(t, store.Close()) }()
			joint, err := kv.BeginJoint(ctx, store)
			check(t, err)
			var told, stored []string
			write := func(member string, n byte) {
				joint.Member(member, func() kv.Member { return &counter{name: member, refusal: c.refusal, log: &told} }).(*counter).writes++
				var batch kv.Batch
				batch.Set(kv.Key{Space: kv.FirstDataSpace, Bytes: []byte{n}}, fmt.Append(nil, member, n))
				check(t, joint.Stage(ctx, &batch))
			}
			write("b", 1)
			undo := joint.Mark()
			for range 2 {
				write("b", 1)
				write("a", 2)
				undo()
			}
			write("a", 3)
			if c.commit {
				if _, err := joint.Commit(ctx); !errors.Is(err, c.refusal) {
					t.Errorf("commit: %v", err)
				}
			}
			joint.Close()
			for pair, err := range store.Scan(ctx, kv.Whole(kv.FirstDataSpace)) {
				check(t, err)
				stored = append(stored, string(pair.Value))
			}
			if !slices.Equal(stored, c.stored) || !slices.Equal(told, c.told) {
				t.Errorf("stored %q and told %q", stored, told)
			}
		})
	}
}
