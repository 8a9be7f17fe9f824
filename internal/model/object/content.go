package object

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/steledb/stele/internal/frame"
)

// Content is one value of an object, with its metadata.
type Content struct {
	Value                   []byte
	Type, Charset, Encoding string
	Meta                    []Pair
	// Indexes pairs names that end in _bin or _int with terms.
	Indexes []Pair
	Links   []Link
}

// Pair is a name and a value.
type Pair struct{ Name, Value string }

// Link points to another object.
type Link struct{ Bucket, Key, Tag string }

// Sibling is one of the concurrent values of an object.
type Sibling struct {
	Content
	Modified time.Time
	// Deleted means that a delete is concurrent with the others.
	Deleted bool
	dot     Dot
}

// AppendVTag appends the name that tells this value from every other of its key.
func (s *Sibling) AppendVTag(dst []byte) []byte {
	var b [16]byte
	binary.BigEndian.PutUint64(b[:], uint64(s.dot.Actor))
	binary.BigEndian.PutUint64(b[8:], s.dot.Counter)
	return strconv.AppendUint(dst, xxhash.Sum64(b[:]), 36)
}

// VTag is [Sibling.AppendVTag] as a string.
func (s *Sibling) VTag() string { return string(s.AppendVTag(nil)) }

// Object is a key as a client reads it.
type Object struct {
	// Clock is set for a tombstone too.
	Clock Clock
	// Siblings is empty if the key has no value. The oldest is first.
	Siblings []Sibling
}

// The flags of a sibling.
const (
	flagDeleted = 1 << iota
	// flagSole marks a write to a bucket that keeps no siblings. It hides those that are older.
	flagSole
)

func (f fact) deleted() bool { return f.value[8]&flagDeleted != 0 }

// visible returns the siblings that a client sees. Hiding the others, where a merge could have dropped them, keeps
// merges associative.
func visible(siblings []fact, allowMult bool) []fact {
	if len(siblings) > 1 {
		if last := newest(siblings); !allowMult || last.value[8]&flagSole != 0 {
			return []fact{last}
		}
	}
	return siblings
}

// Object returns what a client reads. A data type appears as one value, in JSON.
func (s State) Object(props *Props) Object {
	o := Object{Clock: s.Clock}
	siblings, data := s.split()
	live := false
	for _, f := range visible(siblings, props.keepsSiblings()) {
		if len(data) == 0 || !f.deleted() {
			o.Siblings, live = append(o.Siblings, f.sibling()), live || !f.deleted()
		}
	}
	if len(data) > 0 {
		last, value := newest(data), s.Value(Kind(data[0].path[0]))
		content := Content{Value: value.AppendJSON(nil), Type: "application/riak_" + value.Kind.String()}
		o.Siblings = append(o.Siblings, Sibling{Content: content, Modified: time.UnixMicro(last.written()), dot: last.dot})
	} else if !live {
		o.Siblings = nil
	}
	slices.SortStableFunc(o.Siblings, func(a, b Sibling) int { return a.Modified.Compare(b.Modified) })
	return o
}

func (f fact) sibling() Sibling {
	d := decode(f.value[9:])
	return Sibling{Content: d.content(), Modified: time.UnixMicro(f.written()), Deleted: f.deleted(), dot: f.dot}
}

func (c *Content) append(dst []byte) []byte {
	for _, pairs := range [...][]Pair{c.Indexes, c.Meta} {
		dst = appendCount(dst, pairs)
		for _, p := range pairs {
			dst = frame.Bytes(frame.Bytes(dst, p.Name), p.Value)
		}
	}
	dst = appendCount(dst, c.Links)
	for _, l := range c.Links {
		dst = frame.Bytes(frame.Bytes(frame.Bytes(dst, l.Bucket), l.Key), l.Tag)
	}
	return frame.Bytes(frame.Bytes(frame.Bytes(frame.Bytes(dst, c.Type), c.Charset), c.Encoding), c.Value)
}

func (d *decoder) pairs() (pairs []Pair) {
	for n := d.Count(); len(pairs) < n && !d.Failed(); {
		pairs = append(pairs, Pair{d.Text(), d.Text()})
	}
	return pairs
}

func (d *decoder) content() Content {
	c := Content{Indexes: d.pairs(), Meta: d.pairs()}
	for n := d.Count(); len(c.Links) < n && !d.Failed(); {
		c.Links = append(c.Links, Link{d.Text(), d.Text(), d.Text()})
	}
	c.Type, c.Charset, c.Encoding, c.Value = d.Text(), d.Text(), d.Text(), d.Bytes()
	return c
}

func soundSibling(value []byte) bool {
	d := decode(value)
	d.Take(9)
	for _, parts := range [...]int{2, 2, 3} {
		for range parts * d.Count() {
			d.Bytes()
		}
	}
	for range 4 {
		d.Bytes()
	}
	return d.Done()
}

// normalIndexes returns the index entries of a write as they are kept: checked, in order, and each once.
func normalIndexes(given []Pair) ([]Pair, error) {
	pairs := slices.Clone(given)
	for i := range pairs {
		p := &pairs[i]
		name, numeric, err := indexName(p.Name)
		if err != nil {
			return nil, err
		}
		if p.Name = name; len(p.Value) > MaxNameBytes {
			return nil, invalid("a term of %s has more than %d bytes", name, MaxNameBytes)
		} else if numeric {
			if p.Value, err = normalInteger(name, p.Value); err != nil {
				return nil, err
			}
		}
	}
	slices.SortFunc(pairs, func(a, b Pair) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Value, b.Value)) })
	return slices.Compact(pairs), nil
}

// Fetch reads an object.
func Fetch(ctx context.Context, store Store, id ID, quorums Quorums) (Object, error) {
	props, err := store.Props(ctx, id.Bucket)
	if err != nil {
		return Object{}, err
	}
	state, err := store.Get(ctx, id, quorums)
	return state.Object(props), err
}
