package redis

import (
	"bytes"
	"iter"
	"math"
	"strconv"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

type streamID = structure.StreamID

const (
	errStreamID replyError = "ERR Invalid stream ID specified as stream command argument"
	// maxStreamIDBytes is Redis's limit, which only leading zeros and spaces can reach.
	maxStreamIDBytes = 127
)

// parseIDPart reads half of an id as C's strtoull does, to which Redis hands what is not a plain integer.
func parseIDPart(text []byte) (uint64, bool) {
	if n, ok := resp.ParseInt(text); ok {
		return uint64(n), n >= 0
	}
	text = bytes.TrimLeft(text, " \t\n\v\f\r")
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	if !negative {
		digits = bytes.TrimPrefix(text, []byte("+"))
	}
	n, err := strconv.ParseUint(string(digits), 10, 64)
	if negative {
		n = -n
	}
	return n, err == nil
}

// parseStreamID gives an id that is only a time the sequence number missing.
func parseStreamID(arg []byte, missing uint64) (streamID, error) {
	time, sequence, whole := bytes.Cut(arg, []byte("-"))
	id, ok := streamID{Sequence: missing}, false
	if id.Time, ok = parseIDPart(time); ok && whole {
		id.Sequence, ok = parseIDPart(sequence)
	}
	if !ok || len(arg) > maxStreamIDBytes {
		return streamID{}, errStreamID
	}
	return id, nil
}

func parseStreamIDs(args [][]byte) (ids []streamID, err error) {
	ids = make([]streamID, len(args))
	for i := 0; i < len(args) && err == nil; i++ {
		ids[i], err = parseStreamID(args[i], 0)
	}
	return ids, err
}

// parseIDOrEnd also takes - and + for the lowest and highest ids.
func parseIDOrEnd(arg []byte, missing uint64) (streamID, error) {
	switch string(arg) {
	case "-":
		return streamID{}, nil
	case "+":
		return structure.MaxStreamID, nil
	}
	return parseStreamID(arg, missing)
}

// parseFirstID reads the start of a range, which a parenthesis leaves out of it.
func parseFirstID(arg []byte) (streamID, error) {
	return parseIDBound(arg, 0, streamID.Next, "ERR invalid start ID for the interval")
}

func parseIDBound(arg []byte, missing uint64, inward func(streamID) (streamID, bool), beyond replyError) (streamID, error) {
	if len(arg) < 2 || arg[0] != '(' {
		return parseIDOrEnd(arg, missing)
	}
	id, err := parseStreamID(arg[1:], missing)
	if err != nil {
		return id, err
	}
	id, ok := inward(id)
	if !ok {
		return id, beyond
	}
	return id, nil
}

func parseIDRange(firstArg, lastArg []byte) (first, last streamID, err error) {
	if first, err = parseFirstID(firstArg); err == nil {
		last, err = parseIDBound(lastArg, math.MaxUint64, streamID.Previous, "ERR invalid end ID for the interval")
	}
	return first, last, err
}

func (c *call) streamID(id streamID) {
	var text [2*20 + 1]byte
	c.out.Bulk(id.Format(text[:0]))
}

func (c *call) entry(e structure.Entry) {
	var room [16][]byte
	c.out.Array(2)
	c.streamID(e.ID)
	c.out.Bulks(e.AppendFields(room[:0]))
}

// entries replies with up to count entries, or all if it is 0, and returns how many there were.
func (c *call) entries(all iter.Seq[structure.Entry], count int64) (n int, err error) {
	mark := c.out.Mark()
	for e := range all {
		if c.entry(e); isTooLarge(len(c.out.Bytes)) {
			return 0, errReplyTooLarge
		}
		if n++; int64(n) == count {
			break
		}
	}
	c.out.Close(mark, resp.Array, n)
	return n, nil
}
