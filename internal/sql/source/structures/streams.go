package structures

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/sieve"
)

const (
	streamID = iota + 1
	streamField
	streamValue
	streamTime
	streamSequence

	idIndex, timeIndex = "id", "milliseconds"
)

// streams has no unique index, since Redis lets an entry repeat a field.
var streams = shape{
	kind: structure.StreamKind,
	definition: source.Definition{
		Columns: []source.Column{
			sieve.TextColumn("key"), {Name: "id"}, sieve.TextColumn("field"), sieve.TextColumn("value"),
			{Name: "milliseconds", Kind: source.Uint, Derived: true},
			{Name: "sequence", Kind: source.Uint, Derived: true},
		},
		Indexes: []source.Index{
			{Name: idIndex, Kind: source.Hashed, Columns: []string{"key", "id"}},
			{Name: timeIndex, Columns: []string{"key", "milliseconds", "sequence"}, Hashed: 1},
		},
	},
	identity: 3,
	plan:     planStream,
	insert:   addField,
	update: func(_ *structure.Tx, key structure.Key, old, updated source.Row) error {
		s := key.Stream()
		entry, fields, at := findField(s, old)
		if at < 0 {
			return errExpired
		}
		fields[at+1] = sieve.Bytes(updated, streamValue)
		s.SetFields(entry, fields)
		return nil
	},
	remove: func(tx *structure.Tx, key structure.Key, old source.Row) {
		s := key.Stream()
		if entry, fields, at := findField(s, old); at >= 0 && len(fields) > 2 {
			s.SetFields(entry, slices.Delete(fields, at, at+2))
		} else if at >= 0 {
			s.Delete(entry.ID)
			notify(tx, structure.EventStream, "xdel", key)
		}
	},
}

// parseID takes only an id as Redis writes it, so that equal ids are equal strings.
func parseID(text string) (id structure.StreamID, ok bool) {
	time, sequence, _ := strings.Cut(text, "-")
	id.Time, _ = strconv.ParseUint(time, 10, 64)
	id.Sequence, _ = strconv.ParseUint(sequence, 10, 64)
	return id, string(id.Format(nil)) == text
}

func planStream(s *sieve.Sieve) (read reader, order []source.Order, index string) {
	reverse := s.Descends(streamTime) && !s.Single(streamTime) || s.Single(streamTime) && s.Descends(streamSequence)
	var ranges [][2]structure.StreamID
	if s.Bounds[streamID].Listed {
		index = idIndex
		for _, text := range s.Strings(streamID) {
			if id, ok := parseID(text); ok {
				ranges = append(ranges, [2]structure.StreamID{id, id})
			}
		}
		if slices.SortFunc(ranges, func(a, b [2]structure.StreamID) int { return a[0].Compare(b[0]) }); reverse {
			slices.Reverse(ranges)
		}
	} else {
		if s.Bounds[streamTime].Narrowed() || !s.Follows() {
			index = timeIndex
		}
		for _, in := range sieve.Intervals[uint64](&s.Bounds[streamTime], 0, math.MaxUint64, reverse) {
			first, last := sieve.Ends(in)
			ranges = append(ranges, [2]structure.StreamID{{Time: first}, {Time: last, Sequence: math.MaxUint64}})
		}
	}
	return func(feed *sieve.Feed, key structure.Key) bool {
		stream := key.Stream()
		for _, r := range ranges {
			for entry := range stream.Range(r[0], r[1], reverse) {
				if !sendEntry(feed, entry) {
					return false
				}
			}
		}
		return true
	}, []source.Order{{Column: streamTime, Descending: reverse}, {Column: streamSequence, Descending: reverse}}, index
}

func sendEntry(feed *sieve.Feed, entry structure.Entry) bool {
	var id [41]byte
	var room [16][]byte
	feed.SetText(streamID, entry.ID.Format(id[:0]))
	feed.Row[streamTime], feed.Row[streamSequence] = entry.ID.Time, entry.ID.Sequence
	for fields := entry.AppendFields(room[:0]); len(fields) > 0; fields = fields[2:] {
		feed.SetText(streamField, fields[0])
		if feed.SetText(streamValue, fields[1]); !feed.Send() {
			return false
		}
	}
	return true
}

// findField returns the place of a row's name among its entry's names and values, or -1.
func findField(s *structure.Stream, row source.Row) (entry structure.Entry, fields [][]byte, at int) {
	id, _ := parseID(row[streamID].(string))
	entry, _ = s.Get(id)
	fields = entry.AppendFields(nil)
	for at = 0; at < len(fields); at += 2 {
		if string(fields[at]) == row[streamField] && string(fields[at+1]) == row[streamValue] {
			return entry, fields, at
		}
	}
	return entry, fields, -1
}

// addField adds a field to the entry that has the row's id, or else adds an entry.
func addField(tx *structure.Tx, key structure.Key, row source.Row) error {
	s, field := key.Stream(), [][]byte{sieve.Bytes(row, streamField), sieve.Bytes(row, streamValue)}
	last := s.Marks().LastID
	id := structure.StreamID{Time: uint64(tx.Now())}
	if text, given := row[streamID].(string); given && text != "*" {
		var ok bool
		if id, ok = parseID(text); !ok {
			return fmt.Errorf("%w: a stream's id is written like 1700000000000-0, not %.100q", source.ErrBadValue, text)
		}
	} else if !last.Less(id) {
		id, _ = last.Next()
	}
	if entry, found := s.Get(id); found {
		fields := entry.AppendFields(nil)
		for at := 0; at < len(fields); at += 2 {
			if string(fields[at]) == row[streamField] {
				return sieve.Duplicate(3, row[keyColumn], row[streamID], row[streamField], string(fields[at+1]), id.Time, id.Sequence)
			}
		}
		s.SetFields(entry, append(fields, field...))
		return nil
	}
	if !last.Less(id) {
		return fmt.Errorf("%w: a new entry's id must be above %s", source.ErrBadValue, last.Format(nil))
	}
	s.Add(id, field, structure.DefaultBlockEntries)
	notify(tx, structure.EventStream, "xadd", key)
	return nil
}
