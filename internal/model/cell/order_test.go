package cell

import (
	"fmt"
	"testing"
)

func TestAWriteThatFollowsAnUpdateIsNotMaskedByIt(t *testing.T) {
	for name, changes := range map[string][]Change{
		"a column":           {erase("a:q", Latest)},
		"a family":           {erase("a", Latest)},
		"the newest version": {{Kind: DeleteVersion, Column: column("a:q"), Timestamp: Latest}},
	} {
		f := newFixture(t) // its clock stands still
		f.write("r", put("a:q", "old", Latest))
		for range 3 {
			matched, err := f.CheckAndWrite(f.ctx, "t", column("a:none"), nil, Mutation{Row: []byte("r"), Changes: changes})
			must(t, err)
			equal(t, "it matched", matched, true)
		}
		f.write("r", put("a:q", "new", Latest))
		equal(t, "a put after deletes of "+name, f.get("r"), "r/a:q@1=new")
	}
}

func TestANodeKeepsItsOrderAfterACounterFromAFasterClock(t *testing.T) {
	a, b := twoNodes(t)
	b.clock.Add(400)
	for _, f := range []*fixture{b, a} {
		_, err := f.Increment(f.ctx, "t", []byte("r"), []Operand{{column("b:n"), Counter(1)}})
		must(t, err)
	}
	a.write("r", put("b:n", "reset", Latest))
	equal(t, "the counter", a.get("r"), "r/b:n@400=reset")
}

func TestAFarTimestampDoesNotMoveTheClock(t *testing.T) {
	f := newFixture(t)
	const far = startMillis + 2*maxSkewMillis
	f.write("r", put("b:n", "", far))
	_, err := f.Append(f.ctx, "t", []byte("r"), []Operand{{column("b:n"), []byte("v")}})
	must(t, err)
	f.write("r", put("a:q", "v", Latest))
	equal(t, "the row", f.get("r"), fmt.Sprintf("r/a:q@0=v r/b:n@%d=v", far-startMillis))
}
