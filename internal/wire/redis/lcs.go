package redis

import (
	"slices"

	"github.com/steledb/stele/internal/wire/redis/resp"
)

// maxLCSCells bounds the table, at four bytes a cell.
const maxLCSCells = 2 * resp.MaxArgumentBytes

// match is a stretch that two strings share, by where it starts in each.
type match struct{ a, b, length int }

func lcs(c *call) error {
	first, firstErr := c.tx.String(c.args[1])
	second, secondErr := c.tx.String(c.args[2])
	if firstErr != nil || secondErr != nil {
		return replyError("ERR The specified keys must contain string values")
	}
	var given [3]bool
	var shortest int64
	for args := c.args[3:]; len(args) > 0; args = args[1:] {
		if option := which(args[0], "idx", "len", "withmatchlen"); option >= 0 {
			given[option] = true
			continue
		}
		if !is(args[0], "minmatchlen") || len(args) < 2 {
			return errSyntax
		}
		var err error
		if shortest, err = parseInt(args[1]); err != nil {
			return err
		}
		args = args[1:]
	}
	indexes, lengthOnly, withLengths := given[0], given[1], given[2]
	if indexes && lengthOnly {
		return replyError("ERR If you want both the length and indexes, please just use IDX.")
	}
	if (first.Len()+1)*(second.Len()+1) > maxLCSCells {
		return replyError("ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len")
	}
	a := first.Bytes()
	matches := commonStretches(a, second.Bytes())
	var common []byte
	for _, m := range slices.Backward(matches) {
		common = append(common, a[m.a:][:m.length]...)
	}
	switch {
	case lengthOnly:
		c.out.Int(int64(len(common)))
	case indexes:
		c.out.Map(2)
		c.out.Text("matches")
		c.writeMatches(slices.DeleteFunc(matches, func(m match) bool { return int64(m.length) < shortest }), withLengths)
		c.out.Text("len")
		c.out.Int(int64(len(common)))
	default:
		c.out.Bulk(common)
	}
	return nil
}

func (c *call) writeMatches(matches []match, withLengths bool) {
	c.out.Array(len(matches))
	for _, m := range matches {
		mark, items := c.out.Mark(), 2
		for _, start := range []int{m.a, m.b} {
			c.out.Array(2)
			c.out.Int(int64(start))
			c.out.Int(int64(start + m.length - 1))
		}
		if withLengths {
			items++
			c.out.Int(int64(m.length))
		}
		c.out.Close(mark, resp.Array, items)
	}
}

// commonStretches returns a longest common subsequence, from its end backwards.
func commonStretches(a, b []byte) (matches []match) {
	width := len(b) + 1
	longest := make([]uint32, (len(a)+1)*width)
	for i := range a {
		above, row := longest[i*width:], longest[(i+1)*width:]
		for j := range b {
			if row[j+1] = max(row[j], above[j+1]); a[i] == b[j] {
				row[j+1] = above[j] + 1
			}
		}
	}
	for i, j := len(a), len(b); i > 0 && j > 0; {
		switch last := len(matches) - 1; {
		case a[i-1] != b[j-1] && longest[(i-1)*width+j] > longest[i*width+j-1]:
			i--
		case a[i-1] != b[j-1]:
			j--
		case last >= 0 && matches[last].a == i && matches[last].b == j:
			i, j = i-1, j-1
			matches[last] = match{i, j, matches[last].length + 1}
		default:
			i, j = i-1, j-1
			matches = append(matches, match{i, j, 1})
		}
	}
	return matches
}
