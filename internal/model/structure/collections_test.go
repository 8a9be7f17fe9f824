package structure

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

var subject = []byte("k")

func numbered(n int) []byte { return fmt.Append(nil, "m", n) }

// steps runs transactions of a few steps each, so that a step meets both buffered and stored parts.
func (b *bed) steps(count int, step func(*Tx, *rand.Rand)) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := 0; i < count && !b.t.Failed(); i++ {
		b.do(func(tx *Tx) {
			for range 1 + random.IntN(4) {
				step(tx, random)
			}
		})
	}
}

func randomRange(random *rand.Rand, length int) (from, to int64) {
	a, b := random.Int64N(int64(length)+1), random.Int64N(int64(length)+1)
	return min(a, b), max(a, b)
}

func TestListAgreesWithASlice(t *testing.T) {
	var want [][]byte
	newBed(t).steps(150, func(tx *Tx, random *rand.Rand) {
		l, _ := tx.List(subject)
		switch from, to := randomRange(random, len(want)); random.IntN(8) {
		case 0:
			l.Trim(from, to)
			want = want[from:to]
		case 1:
			var gone []int64
			for index := to - 1; index >= from; index -= 1 + random.Int64N(40) {
				gone, want = append(gone, index), slices.Delete(want, int(index), int(index+1))
			}
			slices.Reverse(gone)
			l.Remove(gone)
		case 2, 3:
			element := numbered(random.Int())
			l.Insert(from, nil)
			l.Set(from, element)
			want = slices.Insert(want, int(from), element)
		default:
			for range random.IntN(100) {
				at, element := random.Int64N(2)*l.Len(), numbered(random.Int())
				l.Insert(at, element)
				want = slices.Insert(want, int(at), element)
			}
		}
		if got := l.collect(0, l.Len()); !slices.EqualFunc(got, want, bytes.Equal) || l.Exists() != (len(want) > 0) {
			t.Fatalf("the list has %d elements, and they are not the %d wanted", len(got), len(want))
		}
	})
}

func TestSortedSetRanksAgreeWithASortedSlice(t *testing.T) {
	scores, tallest := map[string]float64{}, byte(0)
	newBed(t).steps(24, func(tx *Tx, random *rand.Rand) {
		z, _ := tx.SortedSet(subject)
		for range 600 {
			member, score := numbered(random.IntN(30_000)), float64(random.IntN(500))
			z.Put(member, score)
			scores[string(member)] = score
		}
		want := slices.SortedFunc(maps.Keys(scores), func(a, b string) int { return cmp.Or(cmp.Compare(scores[a], scores[b]), cmp.Compare(a, b)) })
		if tallest = max(tallest, z.body[0]); tallest > 0 && random.IntN(4) == 0 {
			from, to := randomRange(random, len(want))
			z.RemoveRange(from, to)
			for _, member := range want[from:to] {
				delete(scores, member)
			}
			want = slices.Delete(want, int(from), int(to))
		}
		for range 4 {
			from, reverse := random.IntN(len(want)), random.IntN(2) == 0
			expected := slices.Clone(want[from:min(from+5, len(want))])
			if reverse {
				slices.Reverse(expected)
			}
			var got []string
			for member := range z.Range(int64(from), int64(from+len(expected)), reverse) {
				got = append(got, string(member))
			}
			if rank := z.Rank([]byte(want[from]), scores[want[from]]); rank != int64(from) || !slices.Equal(got, expected) {
				t.Fatalf("at %d of %d the rank is %d and the members are %v, want %v", from, len(want), rank, got, expected)
			}
		}
	})
	if tallest == 0 {
		t.Error("the tree never grew a second level")
	}
}

func TestEmptyingASortedSetLeavesNoNode(t *testing.T) {
	const members = 8000
	b := newBed(t)
	b.do(func(tx *Tx) {
		z, _ := tx.SortedSet(subject)
		for n := range members {
			z.Put(numbered(n), float64(n))
		}
	})
	b.do(func(tx *Tx) {
		z, _ := tx.SortedSet(subject)
		for i, n := range rand.New(rand.NewPCG(1, 2)).Perm(members) {
			if !z.Remove(numbered(n)) || z.Len() != int64(members-1-i) {
				t.Fatalf("member %d was not removed", n)
			}
		}
	})
}

func TestStringAgreesWithASlice(t *testing.T) {
	var want []byte
	newBed(t).steps(60, func(tx *Tx, random *rand.Rand) {
		s, _ := tx.String(subject)
		data := bytes.Repeat(numbered(random.IntN(100)), 1+random.IntN(3000))
		if offset := random.IntN(min(2*len(want)+1, 100_000)); random.IntN(20) > 0 {
			s.WriteAt(int64(offset), data)
			want = append(want, make([]byte, max(offset+len(data)-len(want), 0))...)
			copy(want[offset:], data)
		} else {
			s.Set(data)
			want = data
		}
		if from, to := randomRange(random, len(want)); !bytes.Equal(s.Bytes(), want) || !bytes.Equal(s.Slice(from, to), want[from:to]) {
			t.Fatalf("the string of %d bytes differs", len(want))
		}
	})
}

// collections add a member to each kind.
var collections = map[Kind]func(tx *Tx, n int){
	ListKind:      func(tx *Tx, n int) { l, _ := tx.List(subject); l.Insert(0, numbered(n)) },
	SetKind:       func(tx *Tx, n int) { s, _ := tx.Set(subject); s.Add(numbered(n)) },
	HashKind:      func(tx *Tx, n int) { h, _ := tx.Hash(subject); h.Set(numbered(n), Field{}) },
	SortedSetKind: func(tx *Tx, n int) { z, _ := tx.SortedSet(subject); z.Put(numbered(n), float64(n%1000)) },
	StringKind:    func(tx *Tx, n int) { s, _ := tx.String(subject); s.WriteAt(int64(n)*50, []byte{1}) },
}

func TestCostDoesNotGrowWithSize(t *testing.T) {
	const members, few = 10_000, 10
	b := newBed(t)
	for kind, add := range collections {
		b.do(func(tx *Tx) {
			for n := range members {
				add(tx, n)
			}
		})
		moved := []byte("moved")
		for what, change := range map[string]func(*Tx){
			"adding":   func(tx *Tx) { add(tx, members) },
			"expiring": func(tx *Tx) { tx.Key(subject).SetExpireAt(startMillis + 1) },
			"renaming": func(tx *Tx) { tx.Key(subject).MoveTo(tx.Key(moved)); tx.Key(moved).MoveTo(tx.Key(subject)) },
		} {
			if keys := b.do(change); keys > few {
				t.Errorf("%s in a large %s touches %d keys", what, kind, keys)
			}
		}
		if kind == SortedSetKind {
			keys := b.do(func(tx *Tx) { z, _ := tx.SortedSet(subject); z.Collect(z.Range(members/2, members/2+1, false)) })
			if keys > maxRunEntries+few {
				t.Errorf("finding a rank touches %d keys", keys)
			}
		}
		if keys := b.do(func(tx *Tx) { tx.Key(subject).Delete() }); keys > few {
			t.Errorf("deleting a large %s touches %d keys", kind, keys)
		}
	}
}

func TestAQueueIsPoppedWithoutAScan(t *testing.T) {
	b := newBed(t)
	turn := func(tx *Tx) {
		l, _ := tx.List(subject)
		if l.Insert(l.Len(), subject); l.Len() > 2*maxSmallMembers {
			l.At(0)
			l.Trim(1, l.Len())
		}
	}
	b.do(func(tx *Tx) {
		for range 10_000 {
			turn(tx)
		}
	})
	if keys := b.do(turn); keys != 5 {
		t.Errorf("a push and a pop touch %d keys, want the root and the head read, and three written", keys)
	}
}

func TestScanAndSampleReachEveryMember(t *testing.T) {
	const members = 600
	b := newBed(t)
	b.do(func(tx *Tx) {
		for n := range members {
			collections[SetKind](tx, n)
			tx.Key(numbered(n)).SetString(nil, 0)
		}
	})
	b.do(func(tx *Tx) {
		s, _ := tx.Set(subject)
		for what, step := range map[string]func(uint64, func([]byte)) uint64{
			"members": func(cursor uint64, see func([]byte)) uint64 {
				return s.Scan(cursor, 50, func(member []byte) bool { see(member); return true })
			},
			"keys": func(cursor uint64, see func([]byte)) uint64 {
				return tx.Scan(cursor, 50, func(name []byte, kind Kind) {
					if kind == StringKind {
						see(name)
					}
				})
			},
		} {
			seen, visits := map[string]bool{}, 0
			see := func(name []byte) { seen[string(name)], visits = true, visits+1 }
			for cursor := step(0, see); cursor != 0; {
				cursor = step(cursor, see)
			}
			if len(seen) != members || visits != members {
				t.Errorf("a scan of %s makes %d visits to %d", what, visits, len(seen))
			}
		}
		for _, count := range []int64{10, 300} {
			distinct := map[string]bool{}
			for _, p := range s.Sample(count, true) {
				distinct[string(p.Member)] = s.Has(p.Member)
			}
			if int64(len(distinct)) != count || slices.Contains(slices.Collect(maps.Values(distinct)), false) {
				t.Errorf("a sample of %d is %v", count, distinct)
			}
		}
	})
}
