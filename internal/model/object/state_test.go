package object

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func propsOf(t rapid.TB, settings map[string]any) *Props {
	p, err := newProps("t", settings)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func drawSteps(t *rapid.T, kind Kind) (steps []Step) {
	name := rapid.SampledFrom([]string{"a", "b", "\x00"})
	for range rapid.IntRange(1, 3).Draw(t, "steps") {
		path, inner := Root(kind), kind
		for inner == Map && (len(path) == 1 || rapid.Bool().Draw(t, "deeper")) {
			inner = Kind(rapid.IntRange(int(Counter), int(Map)).Draw(t, "kind"))
			path = path.Field(inner, name.Draw(t, "field"))
		}
		step := Step{Path: path, Amount: 1, Value: []byte(name.Draw(t, "value"))}
		switch inner {
		case Counter:
			step.Action = Increment
		case Register:
			step.Action = Assign
		case HLL:
			step.Action = Observe
		case Set, GSet, Flag:
			step.Path = path.Member(name.Draw(t, "member"))
		}
		if (kind == Set || kind == Map) && rapid.Bool().Draw(t, "remove") {
			step.Action = Remove
		}
		steps = append(steps, step)
	}
	return steps
}

// history returns every state that three replicas pass through, as clients write with contexts read from any of them.
func history(t *rapid.T) []State {
	props := propsOf(t, rapid.SampledFrom([]map[string]any{
		{}, {"allow_mult": false}, {"datatype": "counter"}, {"datatype": "set"}, {"datatype": "map"}, {"datatype": "map"},
		{"datatype": "gset"}, {"datatype": "hll", "hll_precision": 4.0},
	}).Draw(t, "props"))
	var replicas [3]State
	states := []State{{}}
	for i := range rapid.IntRange(1, 25).Draw(t, "length") {
		r, earlier := rapid.IntRange(0, 2).Draw(t, "replica"), states[rapid.IntRange(0, len(states)-1).Draw(t, "earlier")]
		w := &Write{Context: earlier.Clock, Content: Content{Value: []byte(strconv.Itoa(i))}}
		switch choice := rapid.IntRange(0, 7).Draw(t, "choice"); {
		case choice < 2:
			replicas[r] = Merge(replicas[r], earlier)
			states = append(states, replicas[r])
			continue
		case choice == 2:
			w.Delete = true
		case props.Datatype != 0:
			w.Kind, w.Steps = props.Datatype, drawSteps(t, props.Datatype)
		}
		w, err := ParseWrite(w.Bytes())
		if err != nil {
			t.Fatal(err)
		}
		next, err := replicas[r].Apply(w, props, Actor(r+1), rapid.Int64Range(0, 9).Draw(t, "now"))
		if err != nil && len(w.Context) > 0 {
			t.Fatal(err)
		} else if err == nil {
			same(t, "a write only moves up the lattice", Merge(replicas[r], next), next)
			replicas[r], states = next, append(states, next)
		}
	}
	return states
}

func same(t *rapid.T, law string, a, b State) {
	if !bytes.Equal(a.Bytes(), b.Bytes()) {
		t.Fatalf("%s:\n%+v\n%+v", law, a, b)
	}
}

func TestMergeIsALattice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		states := history(t)
		for range 30 {
			pick := func() State { return states[rapid.IntRange(0, len(states)-1).Draw(t, "state")] }
			a, b, c := pick(), pick(), pick()
			same(t, "idempotent", Merge(a, a), a)
			same(t, "commutative", Merge(a, b), Merge(b, a))
			same(t, "associative", Merge(Merge(a, b), c), Merge(a, Merge(b, c)))
			parsed, err := ParseState(Merge(a, b).Bytes())
			if err != nil {
				t.Fatal(err)
			}
			same(t, "parsed", parsed, Merge(a, b))
			if found := len(parsed.Object(propsOf(t, nil)).Siblings) > 0; found != parsed.Live() {
				t.Fatalf("found is %v for %+v", found, parsed)
			}
		}
	})
}

func values(o Object) (all []string) {
	for _, s := range o.Siblings {
		all = append(all, string(s.Value))
	}
	slices.Sort(all)
	return all
}

// The siblings are exactly the writes that no client had seen before it wrote.
func TestSiblingsAreTheUnseenWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		props, unseen := propsOf(t, nil), []string(nil)
		var replicas [3]State
		reads := []State{{}}
		for i := range 20 {
			r, read := rapid.IntRange(0, 2).Draw(t, "replica"), reads[rapid.IntRange(0, len(reads)-1).Draw(t, "read")]
			value := fmt.Sprintf("%02d", i)
			next, err := replicas[r].Apply(&Write{Context: read.Clock, Content: Content{Value: []byte(value)}}, props, Actor(r+1), 0)
			if err != nil {
				t.Fatal(err)
			}
			unseen = append(slices.DeleteFunc(unseen, func(v string) bool { return slices.Contains(values(read.Object(props)), v) }), value)
			replicas[r] = Merge(next, replicas[rapid.IntRange(0, 2).Draw(t, "gossip")])
			reads = append(reads, replicas[r])
		}
		if got := values(Merge(replicas[0], Merge(replicas[1], replicas[2])).Object(props)); !slices.Equal(got, unseen) {
			t.Fatalf("the siblings are %v, want %v", got, unseen)
		}
	})
}

func FuzzParseState(f *testing.F) {
	props := propsOf(f, map[string]any{"datatype": "map"})
	w := &Write{Kind: Map, Context: Clock{{9, 9}}, Steps: []Step{
		{Path: Root(Map).Field(Set, "s").Member("m")}, {Action: Remove, Path: Root(Map).Field(Counter, "c")},
	}}
	s, _ := State{}.Apply(w, props, 1, 1)
	plain, _ := State{}.Apply(&Write{Content: Content{Indexes: []Pair{{"a_int", "1"}}}}, propsOf(f, nil), 1, 1)
	for _, seed := range [][]byte{s.Bytes(), plain.Bytes(), w.Bytes(), s.Clock.AppendContext(nil)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		if c, err := ParseContext(b); err == nil && !c.Descends(c) {
			t.Fatalf("%v does not descend from itself", c)
		}
		if w, err := ParseWrite(b); err == nil {
			if next, err := s.Apply(w, props, 1, 1); err == nil {
				b = next.Bytes()
			}
		}
		if parsed, err := ParseState(b); err == nil {
			merged := Merge(parsed, s)
			merged.Object(props)
			merged.entries(ID{})
			if _, err := ParseState(merged.Bytes()); err != nil {
				t.Fatal(err)
			}
		}
	})
}
