package object

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/steledb/stele/internal/frame"
)

// Write is a client's put, delete, or update of a data type.
type Write struct {
	// Context is what the client had read, if anything.
	Context Clock
	// Content is what a put stores.
	Content Content
	// Delete leaves a tombstone. With no context it replaces all that the replica has.
	Delete bool
	// Kind, if set, makes this an update of that data type by Steps.
	Kind  Kind
	Steps []Step

	// IfAbsent fails with [ErrExists] if the key has a value.
	IfAbsent bool
	// IfUnchanged fails with [ErrNotFound] or [ErrModified] unless the key has a value, and Seen is its clock.
	IfUnchanged bool
	Seen        Clock
}

// NeedsRead reports whether the write depends on what is stored, so that a ring should first merge the states
// of a read quorum into the replica that applies it.
func (w *Write) NeedsRead() bool {
	return w.IfAbsent || w.IfUnchanged ||
		len(w.Context) == 0 && (w.Delete || slices.ContainsFunc(w.Steps, func(s Step) bool { return s.Action == Remove }))
}

// Apply returns the state after a client's write, made at a time in microseconds since 1970. The state must have
// every earlier write of the actor.
func (s State) Apply(w *Write, props *Props, actor Actor, now int64) (State, error) {
	switch {
	case slices.ContainsFunc(w.Context, func(d Dot) bool { return d.Counter > maxClaimed && !s.Clock.covers(d) }):
		return State{}, ErrBadContext
	case w.IfAbsent && s.shows(props):
		return State{}, ErrExists
	case w.IfUnchanged && !s.shows(props):
		return State{}, ErrNotFound
	case w.IfUnchanged && !slices.Equal(w.Seen, s.Clock):
		return State{}, ErrModified
	case w.Delete && len(w.Context) == 0 && !s.Live():
		return s, nil
	}
	// A counter follows the time, so that one which a crash or a restore took back is not given out again.
	dot := Dot{actor, max(s.Clock.counter(actor)+1, w.Context.counter(actor)+1, uint64(max(now, 0)))}
	apply := s.put
	if w.Kind != 0 {
		apply = s.update
	}
	next, err := apply(w, props, dot, now)
	if err != nil {
		return State{}, err
	} else if len(next.Clock) > max(MaxActors, len(s.Clock)+1) {
		return State{}, fmt.Errorf("%w: it would give the object more than %d actors", ErrBadContext, MaxActors)
	}
	return next, nil
}

func (s State) put(w *Write, props *Props, dot Dot, now int64) (State, error) {
	content, seen, flags := w.Content, w.Context, byte(0)
	if w.Delete {
		content, flags = Content{}, flagDeleted
	} else if props.Datatype != 0 {
		return State{}, invalid("the bucket holds the data type %s, which takes updates and no plain values", props.Datatype)
	}
	var err error
	if content.Indexes, err = normalIndexes(content.Indexes); err != nil {
		return State{}, err
	}
	if !props.keepsSiblings() {
		flags |= flagSole
	}
	// A delete of what was read leaves a later write alone, siblings or not.
	if w.Delete && len(seen) == 0 || !w.Delete && flags&flagSole != 0 {
		seen = seen.Join(s.Clock)
	}
	next := Merge(s, State{Clock: seen})
	before, _ := s.split()
	if w.Delete && flags&flagSole != 0 && next.Live() {
		if next.isLater(before, seen) {
			return next, nil
		}
		next.facts = nil
	}
	value := content.append(append(stamp(now, before, len(content.Value)+len(content.Type)+16), flags))
	next.Clock, next.facts = next.Clock.Join(Clock{dot}), append(next.facts, fact{dot: dot, value: value})
	if w.Delete { // one tombstone says all that several would, so a delete never meets the limit
		next.facts = slices.DeleteFunc(next.facts, func(f fact) bool { return len(f.path) == 0 && f.deleted() && f.dot != dot })
	}
	slices.SortFunc(next.facts, fact.compare)
	if after, _ := next.split(); len(after) > MaxSiblings && !w.Delete {
		return State{}, fmt.Errorf("%w: the limit is %d, so read it and write it back with its context", ErrTooManySiblings, MaxSiblings)
	}
	return next, nil
}

// isLater reports whether what a delete leaves of some siblings is later than what its client read. If not, it is a value
// that had been overwritten on a replica which never saw it, and must not come back.
func (s State) isLater(before []fact, seen Clock) bool {
	left, data := s.split()
	if len(data) > 0 {
		return true
	}
	last := newest(left)
	return last.dot == newest(before).dot && !slices.ContainsFunc(seen, func(d Dot) bool { return d.Counter > uint64(last.written()) })
}

// Bytes returns the form in which a write is sent to another node.
func (w *Write) Bytes() []byte {
	var flags byte
	for i, set := range [...]bool{w.Delete, w.IfAbsent, w.IfUnchanged} {
		if set {
			flags |= 1 << i
		}
	}
	dst := append(make([]byte, 0, len(w.Content.Value)+128), flags, byte(w.Kind))
	dst = appendCount(w.Content.append(w.Seen.append(w.Context.append(dst))), w.Steps)
	for _, s := range w.Steps {
		dst = frame.Bytes(append(dst, byte(s.Action)), s.Path)
		dst = frame.Bytes(binary.AppendUvarint(dst, uint64(s.Amount)), s.Value)
	}
	return dst
}

// ParseWrite decodes what [Write.Bytes] returned. The write keeps b.
func ParseWrite(b []byte) (*Write, error) {
	d := decode(b)
	flags := d.Byte()
	w := &Write{Delete: flags&1 != 0, IfAbsent: flags&2 != 0, IfUnchanged: flags&4 != 0}
	w.Kind, w.Context, w.Seen, w.Content = Kind(d.Byte()), d.clock(), d.clock(), d.content()
	for n := d.Count(); len(w.Steps) < n && !d.Failed(); {
		w.Steps = append(w.Steps, Step{Action: Action(d.Byte()), Path: d.Bytes(), Amount: int64(d.Uvarint()), Value: d.Bytes()})
	}
	if !d.Done() {
		return nil, invalid("a forwarded write is damaged")
	}
	return w, nil
}
