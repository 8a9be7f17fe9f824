package record

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"testing"
)

func FuzzDecode(f *testing.F) {
	row := Row{Clustering: [][]byte{{1}, {}}, Cells: []Cell{
		{Slot: DeletionSlot, State: Deleted, Timestamp: -5, Expires: 7},
		{Slot: 4, State: Expiring, Path: []byte{}, Value: []byte("v"), Timestamp: 1 << 62, Expires: 9},
	}}
	f.Add(row.Append(nil))
	f.Add((&Header{Deleted: 3, Ranges: true, Until: 4}).Append(nil))
	f.Add(Ranges{{Start: []byte{1}, End: []byte{2}, Timestamp: 3, Made: 4}}.Append(nil))
	f.Fuzz(func(t *testing.T, stored []byte) {
		var row, rowAgain Row
		if row.Decode(stored) == nil && (rowAgain.Decode(row.Append(nil)) != nil || !reflect.DeepEqual(row, rowAgain)) {
			t.Errorf("%+v came back as %+v", row, rowAgain)
		}
		var header, headerAgain Header
		if header.Decode(stored) == nil && (headerAgain.Decode(header.Append(nil)) != nil || header != headerAgain) {
			t.Errorf("%+v came back as %+v", header, headerAgain)
		}
		if ranges, err := DecodeRanges(stored); err == nil {
			if again, err := DecodeRanges(ranges.Append(nil)); err != nil || !reflect.DeepEqual(ranges, again) {
				t.Errorf("%+v came back as %+v", ranges, again)
			}
		}
	})
}

func TestUnknownFlagsAreRefused(t *testing.T) {
	_, rangeErr := DecodeRange(nil, []byte{1, 0, 0, 0})
	for i, err := range []error{new(Row).Decode([]byte{2}), new(Row).Decode([]byte{0, 1, 0x20, 0}), new(Header).Decode([]byte{8, 0}), rangeErr} {
		if !errors.Is(err, ErrNewer) {
			t.Errorf("case %d: %v", i, err)
		}
	}
}

func TestFlattenKeepsTheNewestDeletionOfEachKey(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var ranges []Range
		for range 1 + random.IntN(8) {
			start := byte(random.IntN(12))
			ranges = append(ranges, Range{Start: []byte{start}, End: []byte{start + 1 + byte(random.IntN(6))}, Timestamp: random.Int64N(4)})
		}
		flat := Flatten(ranges)
		for key := range byte(20) {
			want := int64(Never)
			for _, r := range ranges {
				if r.Start[0] <= key && key < r.End[0] {
					want = max(want, r.Timestamp)
				}
			}
			if got := flat.Covering([]byte{key}); got != want {
				t.Fatalf("%v became %v: key %d is deleted at %d, not %d", ranges, flat, key, got, want)
			}
		}
	}
}
