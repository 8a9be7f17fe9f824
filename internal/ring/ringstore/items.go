package ringstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/steledb/stele/internal/frame"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/item"
	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/ring"
)

// Items is memcached's items on the ring. A key's first reachable owner runs all of its writes, one at a time, so they
// are atomic for as long as the nodes agree on who that is. Of two writes that did not see each other, the later wins.
type Items struct{ *Store }

var (
	itemBucket = object.Bucket{Type: object.ReservedType, Name: "m"}
	itemNeeds  = ring.Needs{N: usualCopies, R: 2, W: 2, NotFoundOK: true, Sloppy: true, Lenient: true, Ordered: true}
	// lastWins is the properties under which an object shows one value.
	lastWins = new(object.Props)
)

// sweep is an operation that deletes an item only if it is absent anyway.
const sweep item.Kind = 255

func itemKey(key []byte) []byte { return object.ID{Bucket: itemBucket, Key: string(key)}.Bytes() }

// Sync has nothing to wait for, since [Items.Apply] returns only once its writes are durable.
func (Items) Sync(context.Context) error { return nil }

// Apply runs operations, and returns how many have results. Neighbours on different keys run at the same time, so after
// [kv.ErrUnknownOutcome] some of the rest may have been applied.
func (it Items) Apply(ctx context.Context, ops []item.Op) (done int, err error) {
	for i := range ops {
		if len(ops[i].Key) == 0 || len(ops[i].Key) > item.MaxKeyBytes {
			return 0, item.ErrBadKey
		} else if len(ops[i].Value) > item.MaxValueBytes {
			return 0, item.ErrTooLarge
		}
	}
	for done < len(ops) && err == nil {
		var n int
		if err = ctx.Err(); err == nil {
			n, err = it.runTogether(ops[done : done+independent(ops[done:])])
		}
		done += n
	}
	if done > 0 && ops[0].Kind != sweep {
		item.Sample(it.config.Usage, ops[:done])
	}
	return done, err
}

// independent counts the first operations that share no key.
func independent(ops []item.Op) int {
	for end := 1; end < min(len(ops), item.MaxRun); end++ {
		for i := range end {
			if string(ops[i].Key) == string(ops[end].Key) {
				return end
			}
		}
	}
	return min(len(ops), item.MaxRun)
}

func (it Items) runTogether(ops []item.Op) (done int, _ error) {
	if len(ops) == 1 {
		if err := it.run(&ops[0]); err != nil {
			return 0, outcome(ops, []error{err})
		}
		return 1, nil
	}
	clock, errs := it.config.Ring.Clock, make([]error, len(ops))
	ended := clock.NewInbox(len(ops))
	for i := range ops {
		clock.Go(func() {
			defer ended.Put(ring.Reply{})
			defer keepPanic(&errs[i])
			errs[i] = it.run(&ops[i])
		})
	}
	for range ops {
		ended.Take()
	}
	for done < len(ops) && errs[done] == nil {
		done++
	}
	return done, outcome(ops[done:], errs[done:])
}

// outcome returns the error of operations of which the first has failed. Their caller may try them again, unless it is
// told that some may have happened.
func outcome(ops []item.Op, errs []error) error {
	for i, op := range ops {
		if _, unmet := errors.AsType[*ring.QuorumError](errs[i]); (op.Writes() || op.Vivify || op.Claim) && (errs[i] == nil || unmet) {
			return fmt.Errorf("%w: %s", kv.ErrUnknownOutcome, errs[0].Error())
		}
	}
	return cmp.Or(errs...)
}

func (it Items) run(op *item.Op) error {
	key := itemKey(op.Key)
	if !op.Writes() {
		state, err := it.node.Get(key, itemNeeds)
		if err != nil {
			return err
		}
		now := it.now()
		found, err := it.find(state, now)
		if err != nil || op.Run(found, now) == item.Keep {
			return err
		}
	}
	needs := itemNeeds
	needs.Repeatable = op.Kind == item.Set && !op.Compare
	needs.ReadFirst = !needs.Repeatable
	_, result, err := it.node.Write(key, appendOp(nil, op), needs)
	if err != nil {
		return err
	}
	return readResult(result, op)
}

// find returns the item that a state holds, or nil if it has none, or one that has expired or been flushed.
func (it Items) find(state []byte, now item.Instant) (*item.Item, error) {
	parsed, err := object.ParseState(state)
	siblings := parsed.Object(lastWins).Siblings
	if err != nil || len(siblings) == 0 {
		return nil, err
	}
	in := frame.Read(siblings[0].Value)
	found := readItem(&in)
	if in.Err() != nil || found.UsedAt <= it.flushes.Load().cut(now) || found.ExpiresAt != 0 && found.ExpiresAt <= now {
		return nil, in.Err()
	}
	return &found, nil
}

// casBits is the room that a CAS has after its time in milliseconds, for chance to tell two nodes' apart.
const casBits = 19

// apply runs an operation on this replica, whose caller keeps all other writers of the key away.
func (it Items) apply(writer object.Writer, id object.ID, encoded []byte) (state, result []byte, err error) {
	op, err := readOp(encoded)
	if err == nil {
		state, err = it.objects.ReadBytes(it.ctx, id.Bytes())
	}
	now := it.now()
	found, findErr := it.find(state, now)
	if err = cmp.Or(err, findErr); err != nil {
		return nil, nil, err
	}
	effect, write := item.Keep, object.Write{Delete: true}
	if op.Kind != sweep {
		effect = op.Run(found, now)
	} else if found == nil {
		effect = item.Remove
	}
	if effect == item.Put {
		op.After.UsedAt = max(now, it.flushes.Load().cut(now)+1)
		if op.After.CAS == 0 {
			op.After.CAS = max(uint64(now)<<casBits, cmp.Or(found, &op.After).CAS) + 1 + it.config.Ring.Rand()%(1<<(casBits-1))
		}
		write = object.Write{Content: object.Content{Value: appendItem(nil, &op.After, true)}}
	}
	if effect != item.Keep {
		next, err := it.objects.Apply(it.ctx, writer, id, &write)
		if err != nil {
			return nil, nil, err
		}
		state = next.Bytes()
	}
	return state, appendResult(nil, op), nil
}
