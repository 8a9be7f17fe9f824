package object

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
)

// Action is what a [Step] does.
type Action byte

// The actions.
const (
	// Touch makes its path exist. That adds a member, or enables a flag.
	Touch Action = iota
	// Remove takes away a field or a member, as far as the client had seen it.
	Remove
	// Increment adds Amount to a counter.
	Increment
	// Assign gives a register Value.
	Assign
	// Observe adds Value to a HyperLogLog.
	Observe
)

// Step is one part of an update. All the removals of an update come first, so an add wins over a remove.
type Step struct {
	Action Action
	Path   Path
	Amount int64
	Value  []byte
}

// maxPending bounds the removals that wait for writes which a replica has not seen.
const maxPending = 100

func (s Step) check(root Kind) error {
	kind := s.Path.Kind()
	if kind == 0 || Kind(s.Path[0]) != root {
		return invalid("the update does not fit a %s, or nests maps more than %d deep", root, MaxDepth)
	}
	fits := [...]bool{Touch: true, Remove: len(s.Path) > 1 && root != GSet, Increment: kind == Counter, Assign: kind == Register, Observe: kind == HLL}
	if int(s.Action) >= len(fits) || !fits[s.Action] {
		return invalid("a %s does not take that operation", root)
	}
	return nil
}

// CheckKind refuses a data type that a bucket does not hold. A bucket with siblings and no data type takes counters.
func (p *Props) CheckKind(kind Kind) error {
	switch {
	case p.Datatype == 0 && kind != Counter:
		return invalid("the bucket's type has no datatype")
	case p.Datatype == 0 && !p.keepsSiblings():
		return invalid("Counters require bucket property 'allow_mult=true'")
	case p.Datatype != 0 && p.Datatype != kind:
		return invalid("the operation is for a %s, but the bucket holds the data type %s", kind, p.Datatype)
	}
	return nil
}

func (s State) update(w *Write, props *Props, dot Dot, now int64) (State, error) {
	if err := props.CheckKind(w.Kind); err != nil {
		return State{}, err
	}
	for _, step := range w.Steps {
		if err := step.check(w.Kind); err != nil {
			return State{}, err
		}
	}
	// The context is not joined to the clock: that would supersede all that the client saw and this replica has not.
	next := State{Clock: s.Clock.Join(Clock{dot}), facts: slices.Clone(s.facts)}
	removals, err := s.removals(w)
	if err != nil {
		return State{}, err
	}
	if next.settle(removals); len(next.pending) > max(maxPending, len(s.pending)) {
		return State{}, fmt.Errorf("%w: %d removals already wait for writes that this object never had", ErrBadContext, maxPending)
	}
	e := edit{State: next, dot: dot, now: now, precision: props.HLLPrecision, values: map[string][]byte{}}
	e.touch(Root(w.Kind), w.Kind)
	for _, step := range w.Steps {
		if err := e.take(step); err != nil {
			return State{}, err
		}
	}
	return e.finish(), nil
}

// removals returns those that are pending, and the update's own.
func (s State) removals(w *Write) ([]removal, error) {
	r := removal{seen: w.Context}
	if len(r.seen) == 0 {
		r.seen = s.Clock
	}
	for _, step := range w.Steps {
		if step.Action != Remove {
			continue
		}
		r.paths = append(r.paths, step.Path)
		if len(w.Context) > 0 || len(s.at(step.Path)) > 0 {
			continue
		}
		outer, outerKind := 0, Kind(0)
		for prefix, kind := range step.Path.prefixes() {
			if len(prefix) < len(step.Path) {
				outer, outerKind = len(prefix), kind
			}
		}
		if name, _ := step.Path.nameAfter(outer); outerKind != Flag {
			return nil, fmt.Errorf("%w: %q", ErrNotPresent, name)
		}
	}
	if len(r.paths) == 0 {
		return slices.Clone(s.pending), nil
	}
	slices.SortFunc(r.paths, comparePaths)
	return append(slices.Clone(s.pending), r), nil
}

// at returns the facts at exactly a path.
func (s State) at(path Path) []fact {
	i, _ := slices.BinarySearchFunc(s.facts, path, func(f fact, p Path) int { return bytes.Compare(f.path, p) })
	end := i
	for end < len(s.facts) && bytes.Equal(s.facts[end].path, path) {
		end++
	}
	return s.facts[i:end]
}

// edit gathers the facts of one update, by path.
type edit struct {
	State
	dot       Dot
	now       int64
	precision int
	values    map[string][]byte
	size      int
}

// touch starts the update's fact at a path from those that it will replace.
func (e *edit) touch(path Path, kind Kind) {
	if _, begun := e.values[string(path)]; begun {
		return
	}
	var value []byte
	old := e.at(path)
	if kind != member {
		value = stamp(e.now, old, 8)
	}
	switch kind {
	case Counter:
		share := uint64(0)
		if i := slices.IndexFunc(old, func(f fact) bool { return f.dot.Actor == e.dot.Actor }); i >= 0 {
			share = binary.BigEndian.Uint64(old[i].value[8:])
		}
		value = binary.BigEndian.AppendUint64(value, share)
	case Register:
		if len(old) > 0 {
			value = append(value, newest(old).value[8:]...)
		}
	case HLL:
		value = append(value, union(old, e.precision)...)
	}
	e.values[string(path)], e.size = value, e.size+len(path)
}

func (e *edit) take(step Step) error {
	for prefix, kind := range step.Path.prefixes() {
		if step.Action != Remove || len(prefix) < len(step.Path) {
			e.touch(prefix, kind)
		}
	}
	if e.size > MaxObjectBytes {
		return errOverLimit
	}
	switch value := e.values[string(step.Path)]; step.Action {
	case Increment:
		share := int64(binary.BigEndian.Uint64(value[8:]))
		sum, fits := add(share, step.Amount)
		total := sum
		for _, f := range e.at(step.Path) {
			if f.dot.Actor != e.dot.Actor && fits {
				total, fits = add(total, int64(binary.BigEndian.Uint64(f.value[8:])))
			}
		}
		if !fits {
			return invalid("the counter would not fit in 64 bits")
		}
		binary.BigEndian.PutUint64(value[8:], uint64(sum))
	case Assign:
		e.values[string(step.Path)] = append(value[:8], step.Value...)
	case Observe:
		sketch(value[8:]).observe(step.Value)
	}
	return nil
}

func add(a, b int64) (sum int64, fits bool) { return a + b, (a+b > a) == (b > 0) }

// finish replaces tombstones, and the facts at each path that was touched, but for other actors' shares of a counter.
func (e *edit) finish() State {
	e.facts = slices.DeleteFunc(e.facts, func(f fact) bool {
		if len(f.path) == 0 {
			return f.deleted()
		}
		_, touched := e.values[string(f.path)]
		return touched && (f.dot.Actor == e.dot.Actor || f.path.Kind() != Counter)
	})
	for path, value := range e.values {
		e.facts = append(e.facts, fact{Path(path), e.dot, value})
	}
	slices.SortFunc(e.facts, fact.compare)
	return e.State
}
