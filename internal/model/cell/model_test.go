package cell

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

type version struct {
	row, family, qualifier string
	timestamp              int64
}

// reference keeps every put and every delete, and works out what a read returns in the plainest way.
type reference struct {
	puts    map[version]string
	deletes []Mutation
}

func (r *reference) isMasked(v version) bool {
	return slices.ContainsFunc(r.deletes, func(m Mutation) bool {
		c := m.Changes[0]
		covers := c.Kind == DeleteRow || string(c.Family) == v.family && (c.Qualifier == nil || string(c.Qualifier) == v.qualifier)
		return string(m.Row) == v.row && covers && (v.timestamp == c.Timestamp || v.timestamp < c.Timestamp && c.Kind != DeleteVersion)
	})
}

func (r *reference) read(scan Scan) (found []version) {
	direction, seen := 1, map[version]int{}
	if scan.Reverse {
		direction = -1
	}
	for _, v := range slices.SortedFunc(maps.Keys(r.puts), func(a, b version) int {
		return cmp.Or(direction*cmp.Compare(a.row, b.row), cmp.Compare(a.family, b.family), cmp.Compare(a.qualifier, b.qualifier),
			cmp.Compare(b.timestamp, a.timestamp))
	}) {
		started := len(scan.Start) == 0 || direction*cmp.Compare(v.row, string(scan.Start)) >= 0
		key := version{v.row, v.family, v.qualifier, 0}
		if started && !r.isMasked(v) && v.timestamp >= scan.Times.From && v.timestamp < scan.Times.Before {
			if seen[key]++; seen[key] <= min(scan.Versions, map[string]int{"a": 3, "b": 1}[v.family]) {
				found = append(found, v)
			}
		}
	}
	return found
}

func TestReadsAgreeWithAPlainModel(t *testing.T) {
	f, random, r := newFixture(t), rand.New(rand.NewPCG(1, 7)), reference{puts: map[version]string{}}
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	rows := []string{"\x00", "r", "r\x00", "r\x00\x00", "12345678", "123456789", "\x80", "\xff\xff\xff\xff\xff\xff\xff\xff\xff"}
	f.fill("r", 2*maxTurnedKeys) // too wide for a reverse scan to turn round
	for i := range 2 * maxTurnedKeys {
		r.puts[version{"r", "a", fmt.Sprintf("%05d", i), 1}] = "v"
	}
	everything := Scan{Query: Query{Versions: 3, Times: &Times{0, Latest}}}
	for step := range 500 {
		v := version{pick(rows...), pick("a", "a", "b"), pick("", "\x00", "q", "q\xff"), int64(random.IntN(30))}
		m := Mutation{Row: []byte(v.row), Changes: []Change{put(v.family+":"+v.qualifier, fmt.Sprint(step), v.timestamp)}}
		switch c := &m.Changes[0]; random.IntN(30) {
		case 0:
			c.Kind = Delete
		case 1, 2:
			c.Kind = DeleteVersion
		case 3:
			c.Kind, c.Qualifier = Kind(1+random.IntN(2)), nil
			if v.row == "r" && step < 400 {
				continue
			}
		default:
			r.puts[v] = fmt.Sprint(step)
		}
		if must(t, f.Write(f.ctx, "t", []Mutation{m})); m.Changes[0].Kind != Put {
			r.deletes = append(r.deletes, m)
		}
		if step%100 == 99 {
			major, left := step%200 == 199, r.read(everything)
			must(t, f.Compact(f.ctx, "t", major))
			maps.DeleteFunc(r.puts, func(v version, _ string) bool { return !slices.Contains(left, v) })
			if major {
				r.deletes = nil
				equal(t, "keys after a major compaction", f.storedKeys(), len(left))
			}
		}
		if step%10 != 0 {
			continue
		}
		scan := Scan{
			Query: Query{Versions: 1 + random.IntN(4), Times: &Times{int64(random.IntN(3)), int64(10 + random.IntN(30))}},
			Start: []byte(pick("", pick(rows...))), Reverse: random.IntN(2) == 0,
		}
		limits := []Limits{{}, {Rows: 1}, {Cells: 37}, {Rows: 3}}[step/10%4]
		if limits.Rows == 3 {
			scan.Batch = 1 + random.IntN(40)
		}
		var want []string
		for _, v := range r.read(scan) {
			want = append(want, fmt.Sprintf("%s/%s:%s@%d=%s", v.row, v.family, v.qualifier, v.timestamp, r.puts[v]))
		}
		if got := f.scan(scan, "", limits); !slices.Equal(got, want) {
			t.Fatalf("step %d, %+v, %+v:\n got %q\nwant %q", step, scan, limits, strings.Join(got, " "), strings.Join(want, " "))
		}
	}
}
