package rdb

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// show writes a value on one line, with the members that have no order sorted.
func show(value Value) string {
	var words []string
	short := func(b []byte) string {
		if len(b) > 20 && bytes.Count(b, b[:1]) == len(b) {
			return fmt.Sprintf("%c*%d", b[0], len(b))
		}
		return string(b)
	}
	all := func(items [][]byte) (words []string) {
		for _, item := range items {
			words = append(words, short(item))
		}
		return words
	}
	switch v := value.(type) {
	case String:
		return short(v)
	case List:
		return strings.Join(all(v), " ")
	case Set:
		words = all(v)
	case SortedSet:
		for _, m := range v {
			words = append(words, fmt.Sprintf("%s=%v", short(m.Name), m.Score))
		}
	case Hash:
		for _, f := range v {
			words = append(words, fmt.Sprintf("%s=%s@%d", f.Name, short(f.Value), f.ExpiresAt))
		}
	case *Stream:
		text := fmt.Sprint(v.LastID, v.MaxDeletedID, v.EntriesAdded)
		for _, e := range v.Entries {
			text += fmt.Sprint(" ", e.ID, all(e.Fields))
		}
		for _, g := range v.Groups {
			text += fmt.Sprintf(" %s%v%d%v", g.Name, g.LastID, g.EntriesRead, g.Pending)
			for _, c := range g.Consumers {
				text += " " + string(c.Name)
			}
		}
		return text
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

// recorded returns lines of a server's version, the payload that it gave, and what the key held.
func recorded(t testing.TB) (lines [][]string) {
	data, err := os.ReadFile("testdata/payloads.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		payload, err := hex.DecodeString(fields[1])
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, []string{fields[0], string(payload), fields[2]})
	}
	return lines
}

func TestPayloadsOfRedis(t *testing.T) {
	for _, line := range recorded(t) {
		value, err := Decode([]byte(line[1]))
		if got := show(value); err != nil || got != line[2] {
			t.Errorf("Redis %s, type %d: %v\n got %s\nwant %s", line[0], line[1][0], err, got, line[2])
		}
	}
}

func sealed(body string) []byte { return seal([]byte(body), 0, redis5) }

func TestBadPayloads(t *testing.T) {
	flipped := sealed("\x00\x01a")
	flipped[2]++
	for name, c := range map[string]struct {
		payload []byte
		want    error
	}{
		"short":             {[]byte("abc"), ErrFooter},
		"checksum":          {flipped, ErrFooter},
		"newer version":     {seal([]byte("\x00\x01a"), 0, redis88+1), ErrFooter},
		"empty":             {sealed(""), ErrMalformed},
		"module":            {sealed("\x07\x00"), ErrUnsupported},
		"huge string":       {sealed("\x00\x81\xff\xff\xff\xff\xff\xff\xff\xff"), ErrMalformed},
		"huge count":        {sealed("\x01\x80\xff\xff\xff\xff\x01a"), ErrMalformed},
		"huge expansion":    {sealed("\x00\xc3\x02\x80\x10\x00\x00\x00\x00a"), ErrMalformed},
		"copy before start": {sealed("\x00\xc3\x02\x03\x20\x05"), ErrMalformed},
		"no members":        {sealed("\x02\x00"), ErrMalformed},
		"repeated member":   {sealed("\x02\x02\x01a\x01a"), ErrMalformed},
		"NaN score":         {sealed("\x05\x01\x01a\x00\x00\x00\x00\x00\x00\xf8\x7f"), ErrMalformed},
	} {
		if _, err := Decode(c.payload); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestLibraries(t *testing.T) {
	want := []string{"#!lua name=a\n", "#!lua name=b\n"}
	if got, err := DecodeLibraries(EncodeLibraries(want)); err != nil || !slices.Equal(got, want) {
		t.Errorf("%q, %v", got, err)
	}
}

// FuzzDecode seals its input, so that changes get past the checksum. What decodes must survive a round trip.
func FuzzDecode(f *testing.F) {
	for _, line := range recorded(f) {
		f.Add(line[1][:len(line[1])-footerBytes])
	}
	f.Fuzz(func(t *testing.T, body string) {
		value, err := Decode(sealed(body))
		if err != nil {
			return
		}
		if s, ok := value.(*Stream); ok {
			for i, g := range s.Groups {
				s.Groups[i].Pending = slices.DeleteFunc(g.Pending, func(p Pending) bool { return p.Consumer == Released })
				if len(s.Groups[i].Pending) == 0 {
					s.Groups[i].Pending = nil
				}
			}
		}
		if again, err := Decode(Append([]byte("x"), value)[1:]); err != nil || !reflect.DeepEqual(again, value) {
			t.Errorf("%v\n got %s\nwant %s", err, show(again), show(value))
		}
	})
}
