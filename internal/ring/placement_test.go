package ring

import (
	"fmt"
	"slices"
	"testing"

	"github.com/steledb/stele/internal/frame"
)

func membersIn(sites, count int) (all []member) {
	for i := range count {
		all = append(all, member{name: fmt.Sprintf("10.0.0.%d:7946", i+1), site: fmt.Sprint(i % sites), state: Active})
	}
	return all
}

func TestCopiesSpreadEvenlyAndMoveOnlyToANewMember(t *testing.T) {
	const partitions, copies = 1024, 3
	for sites := 1; sites <= 3; sites++ {
		for count := 4; count <= 12; count++ {
			members := membersIn(sites, count)
			before, after := newLayout(partitions, members[:count-1], nil), newLayout(partitions, members, nil)
			shares := map[string]int{}
			for p := range partitions {
				inSites := map[string]bool{}
				for _, name := range after.owners(p, copies) {
					shares[name]++
					inSites[members[slices.IndexFunc(members, func(m member) bool { return m.name == name })].site] = true
					if name != members[count-1].name && !slices.Contains(before.owners(p, copies), name) {
						t.Fatalf("with %d members in %d sites, partition %d moves to %s, which is not new", count, sites, p, name)
					}
				}
				if len(inSites) != sites {
					t.Fatalf("partition %d lies in %d of %d sites", p, len(inSites), sites)
				}
			}
			for name, share := range shares {
				if even := partitions * copies / count; count%sites == 0 && (share < even*4/5 || share > even*6/5) {
					t.Errorf("of %d members in %d sites, %s has %d partitions, and not about %d", count, sites, name, share, even)
				}
			}
		}
	}
}

// Nodes of different versions must agree on these.
func TestPlacementAndRecordAreStable(t *testing.T) {
	const placed = "[[10.0.0.2:7946 10.0.0.3:7946 10.0.0.4:7946 10.0.0.1:7946] [10.0.0.1:7946 10.0.0.4:7946 10.0.0.3:7946 10.0.0.2:7946]]"
	if got := fmt.Sprint(newLayout(2, membersIn(2, 4), nil).ranked, fingerprint(7, []byte("state"))); got != placed+" 2119732804091638147" {
		t.Errorf("placement has changed: %s", got)
	}
	record := saved{"a", 2, roster{1, []member{{"a", "s", Leaving, 3, 2, 4}}}}
	const stored = "01016100000000000000020000000000000001010161017303000000000000000300000000000000020000000000000004"
	if parsed, err := parseSaved(record.bytes()); fmt.Sprintf("%x", record.bytes()) != stored || err != nil || parsed.members[0] != record.members[0] {
		t.Errorf("the record has changed: %x, %v", record.bytes(), err)
	}
}

func FuzzSaved(f *testing.F) {
	f.Add(saved{"10.0.0.1:7946", 1, roster{2, membersIn(2, 3)}}.bytes())
	f.Fuzz(func(t *testing.T, b []byte) {
		if s, err := parseSaved(b); err == nil {
			in := frame.Read(s.append(nil))
			if again := readRoster(&in); !slices.Equal(again.members, s.members) {
				t.Errorf("%v reads back as %v", s, again)
			}
			s.place(4)
		}
	})
}
