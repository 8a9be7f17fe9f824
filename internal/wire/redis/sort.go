package redis

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/steledb/stele/internal/model/structure"
)

// A pattern names keys that the scope lacks, and so has the command run again alone.
var sortCommands = []command{
	row("sort", -2, writes, keySpec{first: 1, last: 1, step: 1, find: sortTarget}, sortKey),
	row("sort_ro", -2, reads, oneKey, sortKey),
}

type sortOptions struct {
	descending, alpha, unsorted bool
	offset, count               int64
	by, target                  []byte
	gets                        [][]byte
}

func sortTarget(dst, args [][]byte) [][]byte {
	if o, _ := parseSortOptions(args[2:], true); o.target != nil {
		return append(dst, o.target)
	}
	return dst
}

func parseSortOptions(args [][]byte, mayStore bool) (o sortOptions, err error) {
	o.count = -1
	for used := 0; len(args) > 0 && err == nil; args = args[used:] {
		switch used = min(2, len(args)); {
		case is(args[0], "asc"), is(args[0], "desc"):
			o.descending, used = is(args[0], "desc"), 1
		case is(args[0], "alpha"):
			o.alpha, used = true, 1
		case is(args[0], "limit") && len(args) > 2:
			o.offset, o.count, err = parseInts(args[1:])
			used = 3
		case is(args[0], "store") && used == 2 && mayStore:
			o.target = append([]byte{}, args[1]...)
		case is(args[0], "by") && used == 2:
			o.by, o.unsorted = args[1], o.unsorted || !bytes.Contains(args[1], []byte("*"))
		case is(args[0], "get") && used == 2:
			o.gets = append(o.gets, args[1])
		default:
			err = errSyntax
		}
	}
	return o, err
}

// follow returns the string, or the hash's field, that a pattern names for an element.
func (c *call) follow(pattern, element []byte) ([]byte, bool) {
	if string(pattern) == "#" {
		return element, true
	}
	before, after, found := bytes.Cut(pattern, []byte("*"))
	if !found {
		return nil, false
	}
	if suffix, field, _ := bytes.Cut(after, []byte("->")); len(field) > 0 {
		h, err := c.tx.Hash(slices.Concat(before, element, suffix))
		if err != nil {
			return nil, false
		}
		f, found := h.Get(field)
		return f.Value, found
	}
	s, err := c.tx.String(slices.Concat(before, element, after))
	if err != nil {
		return nil, false
	}
	return s.Bytes(), s.Exists()
}

// sortItem is an element with what it is sorted by.
type sortItem struct {
	element, text []byte
	hasText       bool
	score         float64
}

func (c *call) sortItems(name []byte) (items []sortItem, err error) {
	hoard := c.tx.Hoard()
	add := func(element []byte) { items = append(items, sortItem{element: hoard.Keep(element)}) }
	if l, err := c.tx.List(name); err == nil {
		for _, element := range l.Range(0, l.Len(), false) {
			add(element)
		}
		return items, nil
	}
	members, err := c.openOperand(name)
	if err == nil {
		for member := range members.all {
			add(member)
		}
	}
	return items, err
}

func (c *call) order(items []sortItem, o sortOptions) error {
	hoard := c.tx.Hoard()
	for i := range items {
		item := &items[i]
		if item.text, item.hasText = item.element, true; o.by != nil {
			if item.text, item.hasText = c.follow(o.by, item.element); !hoard.Count(item.text) {
				return structure.ErrHoardFull
			}
		}
		if o.alpha || len(item.text) == 0 {
			continue
		}
		var err error
		if item.score, err = strconv.ParseFloat(cNumber(bytes.TrimLeft(item.text, " \t\r\n")), 64); err != nil || math.IsNaN(item.score) {
			return replyError("ERR One or more scores can't be converted into double")
		}
	}
	slices.SortStableFunc(items, func(a, b sortItem) int {
		if o.descending {
			a, b = b, a
		}
		switch {
		case !o.alpha:
			return cmp.Or(cmp.Compare(a.score, b.score), bytes.Compare(a.element, b.element))
		case a.hasText == b.hasText:
			return bytes.Compare(a.text, b.text)
		case a.hasText:
			return 1
		}
		return -1
	})
	return nil
}

func sortKey(c *call) error {
	o, err := parseSortOptions(c.args[2:], c.cmd.flags&writes != 0)
	if err != nil {
		return err
	}
	items, err := c.sortItems(c.args[1])
	if err != nil {
		return err
	}
	// What is stored must not depend on the order in which a set happens to lie.
	isSet := c.tx.Key(c.args[1]).Kind() == structure.SetKind
	if o.unsorted && isSet && (o.target != nil || c.inScript) {
		o.unsorted, o.alpha, o.by = false, true, nil
	}
	if !o.unsorted {
		if err := c.order(items, o); err != nil {
			return err
		}
	} else if o.descending && !isSet {
		slices.Reverse(items)
	}
	if items = items[min(max(o.offset, 0), int64(len(items))):]; o.count >= 0 {
		items = items[:min(o.count, int64(len(items)))]
	}
	if o.gets == nil {
		o.gets = [][]byte{[]byte("#")}
	}
	if o.target != nil {
		return c.storeSorted(items, o)
	}
	c.out.Array(len(items) * len(o.gets))
	for _, item := range items {
		for _, pattern := range o.gets {
			if c.out.Maybe(c.follow(pattern, item.element)); isTooLarge(len(c.out.Bytes)) {
				return errReplyTooLarge
			}
		}
	}
	return nil
}

func (c *call) storeSorted(items []sortItem, o sortOptions) error {
	var values [][]byte
	hoard := c.tx.Hoard()
	for _, item := range items {
		for _, pattern := range o.gets {
			value, _ := c.follow(pattern, item.element)
			if values = append(values, value); !hoard.Count(value) {
				return structure.ErrHoardFull
			}
		}
	}
	existed := c.tx.Key(o.target).Delete()
	target, _ := c.tx.List(o.target)
	for _, value := range values {
		target.Insert(target.Len(), value)
	}
	return c.store(o.target, existed, target.Len(), structure.EventList, "sortstore")
}
