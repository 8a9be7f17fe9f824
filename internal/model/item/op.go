package item

import (
	"bytes"
	"slices"
	"strconv"
)

// Kind says what an [Op] does.
type Kind uint8

// The kinds of operation.
const (
	Get Kind = iota
	Set
	Add
	Replace
	Append
	Prepend
	Delete
	Increment
	Decrement
	// refresh stores what this node knows of an item's use.
	refresh
)

// Status is how an [Op] ended.
type Status uint8

// The statuses. Only OK changes anything.
const (
	OK Status = iota
	NotFound
	// NotStored means that the key's presence or absence was wrong for the kind, or that the value would be too long.
	NotStored
	// Changed means that the item's CAS is not the one given.
	Changed
	NotNumeric
)

// Op is one operation on one key.
type Op struct {
	Key, Value []byte
	// CAS is what the item's must be, if Compare is set.
	CAS uint64
	// Exptime is that of a new value, or with Touch the new one of an item that is there.
	Exptime Exptime
	// VivifyExptime is that of an item that Vivify makes.
	VivifyExptime Exptime
	// Recache makes a Claim win an item that has less than this to live.
	Recache Exptime
	// Initial is the number that Vivify gives a counter.
	Delta, Initial uint64
	Flags          uint32
	Kind           Kind

	Compare, Touch bool
	// Vivify makes an item if a Get, Increment or Decrement finds none.
	Vivify bool
	// Invalidate makes a Delete mark the item as stale, and a Set with an older CAS store a stale one.
	Invalidate bool
	// Claim makes a Get win an item that needs renewing, unless another has won it.
	Claim bool
	// RecacheTouched applies Recache to the lifetime that Touch gives, in place of the item's.
	RecacheTouched bool
	// Peek keeps a Get from counting as a use.
	Peek bool
	// WantCAS asks for the CAS of the result. Without it, writes of one key can share a commit.
	WantCAS bool

	Result
}

// Result is what an [Op] did.
type Result struct {
	// Before is the item that it found, and After the one that it left if the status is OK. A plain
	// Set does not look. Their values must not be changed, and may point into those of the operations.
	Before, After Item
	// Number is a counter's new value.
	Number uint64
	// At is when it ran.
	At     Instant
	Status Status
	// Created means that Vivify made the item, and Won that this client should renew it.
	Created, Won bool
	// Unsynced means that the result must not be told before a Sync.
	Unsynced bool
}

// Writes reports whether op is a write whatever it finds. A Get can still write to vivify or to claim.
func (op *Op) Writes() bool { return op.Kind != Get || op.Touch }

// blind reports whether op leaves the same item whatever it finds.
func (op *Op) blind() bool { return op.Kind == Set && !op.Compare }

// Effect is what an [Op] asks of the place where its item is kept.
type Effect uint8

// The effects.
const (
	Keep Effect = iota
	// Put stores [Result.After]. If its CAS is zero, it needs a new one.
	Put
	Remove
)

// Run works out op's result from what its key holds, which is nil for nothing. It touches no store.
func (op *Op) Run(found *Item, now Instant) Effect {
	op.Result = Result{At: now}
	if found != nil && (found.expired(now) || op.blind()) {
		found = nil
	}
	if found != nil {
		op.Before, op.After = *found, *found
	}
	switch exists := found != nil; op.Kind {
	case Get:
		return op.get(exists)
	case Delete:
		return op.delete(exists)
	case Increment, Decrement:
		return op.count(exists)
	case Append, Prepend:
		return op.extend(exists)
	case refresh:
		if !exists {
			return op.fail(NotFound)
		}
		op.After.UsedAt, op.After.Fetched = now, true
		return Put
	default:
		return op.store(exists)
	}
}

func (op *Op) fail(status Status) Effect {
	op.Status = status
	return Keep
}

func (op *Op) mismatched() bool { return op.Compare && op.CAS != op.Before.CAS }

func (op *Op) vivify(value []byte) Effect {
	op.After, op.Created = Item{Value: value, ExpiresAt: op.VivifyExptime.From(op.At), UsedAt: op.At}, true
	return Put
}

func (op *Op) touch() {
	if op.Touch {
		op.After.ExpiresAt = op.Exptime.From(op.At)
	}
}

func (op *Op) get(exists bool) Effect {
	switch {
	case exists:
		op.touch()
		op.Won = op.Claim && !op.Before.Claimed && (op.Before.Stale || op.nearsItsEnd())
	case op.Vivify:
		op.vivify(nil)
		op.Before.UsedAt, op.Won = op.At, true
	default:
		return op.fail(NotFound)
	}
	if !op.Peek {
		op.After.UsedAt, op.After.Fetched = op.At, true
	}
	op.After.Claimed = op.After.Claimed || op.Won
	if op.Won || op.After.ExpiresAt != op.Before.ExpiresAt {
		return Put
	}
	return Keep
}

// nearsItsEnd compares whole seconds, as clients are told them.
func (op *Op) nearsItsEnd() bool {
	end := op.Before.ExpiresAt
	if op.RecacheTouched {
		end = op.After.ExpiresAt
	}
	return end != 0 && end+second <= op.Recache.From(op.At)
}

func (op *Op) store(exists bool) Effect {
	op.After = Item{Value: op.Value, Flags: op.Flags, ExpiresAt: op.Exptime.From(op.At), UsedAt: op.At}
	switch {
	case op.Kind == Add && exists, op.Kind == Replace && !exists && !op.Compare:
		return op.fail(NotStored)
	case op.Kind == Add:
	case op.Compare && !exists:
		return op.fail(NotFound)
	case op.Compare && op.Invalidate && op.CAS != 0 && op.CAS < op.Before.CAS:
		op.After.ExpiresAt, op.After.Stale, op.After.Claimed = op.Before.ExpiresAt, true, op.Before.Claimed
	case op.mismatched():
		return op.fail(Changed)
	}
	return Put
}

func (op *Op) extend(exists bool) Effect {
	switch {
	case exists && op.mismatched():
		return op.fail(Changed)
	case !exists || len(op.Before.Value)+len(op.Value) > MaxValueBytes:
		return op.fail(NotStored)
	case op.Kind == Append:
		op.replaceValue(slices.Concat(op.Before.Value, op.Value))
	default:
		op.replaceValue(slices.Concat(op.Value, op.Before.Value))
	}
	return Put
}

func (op *Op) replaceValue(value []byte) {
	op.After = Item{Value: value, Flags: op.Before.Flags, ExpiresAt: op.Before.ExpiresAt, UsedAt: op.At}
}

func (op *Op) delete(exists bool) Effect {
	switch {
	case !exists:
		return op.fail(NotFound)
	case op.mismatched():
		return op.fail(Changed)
	case !op.Invalidate:
		return Remove
	}
	op.touch()
	op.After.CAS, op.After.Stale, op.After.Claimed = 0, true, false
	return Put
}

func (op *Op) count(exists bool) Effect {
	number, numeric := ParseNumber(op.Before.Value)
	switch {
	case !exists && op.Vivify:
		op.Number = op.Initial
		return op.vivify(strconv.AppendUint(nil, op.Initial, 10))
	case !exists:
		return op.fail(NotFound)
	case op.mismatched() && len(op.Before.Value) > 0:
		return op.fail(Changed)
	case !numeric:
		return op.fail(NotNumeric)
	case op.Kind == Increment:
		op.Number = number + op.Delta
	default:
		op.Number = number - min(number, op.Delta)
	}
	// memcached writes a number that fits over the old one, so the item keeps its length and its marks.
	digits := strconv.AppendUint(nil, op.Number, 10)
	if spare := len(op.Before.Value) - len(digits); spare >= 0 {
		op.After.Value, op.After.CAS, op.After.UsedAt = append(digits, bytes.Repeat([]byte{' '}, spare)...), 0, op.At
	} else {
		op.replaceValue(digits)
	}
	op.touch()
	return Put
}

// ParseNumber reads an unsigned number as memcached does: it may have a plus sign and white space
// before it, and anything after it that starts with white space.
func ParseNumber(text []byte) (number uint64, ok bool) {
	isSpace := func(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }
	for len(text) > 0 && isSpace(text[0]) {
		text = text[1:]
	}
	if len(text) > 0 && text[0] == '+' {
		text = text[1:]
	}
	for i, c := range text {
		digit := uint64(c - '0')
		if digit > 9 {
			return number, i > 0 && (c == 0 || isSpace(c))
		}
		if number > (^digit)/10 {
			return 0, false
		}
		number = number*10 + digit
	}
	return number, len(text) > 0
}
