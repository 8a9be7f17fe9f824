package redis

import (
	"bytes"
	"math"
	"slices"

	"github.com/steledb/stele/internal/model/structure"
)

var streamCommands = slices.Concat([]command{
	row("xadd", -5, writes, oneKey, addEntry),
	row("xlen", 2, reads, oneKey, streamLength),
	row("xrange", -4, reads, oneKey, func(c *call) error { return rangeOfStream(c, c.args[2], c.args[3], false) }),
	row("xrevrange", -4, reads, oneKey, func(c *call) error { return rangeOfStream(c, c.args[3], c.args[2], true) }),
	row("xdel", -3, writes, oneKey, deleteEntries),
	row("xdelex", -5, writes, oneKey, deleteEntriesWithReferences),
	row("xtrim", -4, writes, oneKey, trimStream),
	row("xsetid", -3, writes, oneKey, setStreamID),
}, streamReadCommands, streamGroupCommands, pendingCommands, streamInfoCommands, refused("xcfgset", "xidmprecord", "xnack"))

// The blocks that an approximate trim takes unless it is given a limit, and the most entries that can mean.
const (
	defaultTrimBlocks = 100
	maxDefaultTrim    = 1_000_000
)

const errIDTooLow replyError = "ERR The ID specified in XADD is equal or smaller than the target stream top item"

func newerOption(arg []byte) error {
	return errorf("ERR the '%s' option is not supported by Stele", bytes.ToUpper(arg))
}

// parseReferences reads KEEPREF, DELREF or ACKED.
func parseReferences(arg []byte) (structure.References, bool) {
	i := which(arg, "keepref", "delref", "acked")
	return structure.References(i), i >= 0
}

// blockEntries is how many entries an approximate trim takes at a time.
func (c *call) blockEntries() int64 {
	if n := c.server.settings.number("stream-node-max-entries"); n > 0 {
		return n
	}
	return structure.DefaultBlockEntries
}

// trimming is the options that XADD and XTRIM share.
type trimming struct {
	structure.Trim
	wanted, limited, referenced bool
}

// parseOption returns how many arguments the option at their start has, or 0 if it is not one of these.
func (t *trimming) parseOption(args [][]byte) (used int, err error) {
	references, isReferences := parseReferences(args[0])
	switch strategy := which(args[0], "maxlen", "minid"); {
	case isReferences && !t.referenced:
		t.References, t.referenced = references, true
		return 1, nil
	case len(args) < 2:
		return 0, nil
	case is(args[0], "limit"):
		t.limited = true
		t.Limit, err = parseNotNegative(args[1], "ERR The LIMIT argument must be >= 0.")
		return 2, err
	case strategy < 0:
		return 0, nil
	case t.wanted:
		return 0, replyError("ERR syntax error, MAXLEN and MINID options at the same time are not compatible")
	default:
		t.wanted, t.ByID, used = true, strategy == 1, 2
	}
	if len(args) > 2 && which(args[1], "~", "=") >= 0 {
		t.Approximate, used = is(args[1], "~"), 3
	}
	if t.ByID {
		t.MinID, err = parseStreamID(args[used-1], 0)
	} else {
		t.MaxLen, err = parseNotNegative(args[used-1], "ERR The MAXLEN argument must be >= 0.")
	}
	return used, err
}

func parseNotNegative(arg []byte, negative replyError) (int64, error) {
	n, err := parseInt(arg)
	if n < 0 {
		return 0, negative
	}
	return n, err
}

func (t *trimming) check(required bool) error {
	switch {
	case t.Limit > 0 && !t.wanted:
		return replyError("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy")
	case required && !t.wanted:
		return replyError("ERR syntax error, XTRIM must be called with a trimming strategy")
	case t.limited && !t.Approximate:
		return replyError("ERR syntax error, LIMIT cannot be used without the special ~ option")
	}
	return nil
}

func (t *trimming) apply(c *call, s *structure.Stream, blockEntries int64) (deleted int64) {
	if t.Approximate && !t.limited {
		t.Limit = min(blockEntries, maxDefaultTrim/defaultTrimBlocks) * defaultTrimBlocks
	}
	if t.wanted {
		deleted = s.Trim(t.Trim)
	}
	if deleted > 0 {
		c.notify(structure.EventStream, "xtrim", c.args[1])
	}
	return deleted
}

// newID is the id that XADD is given, of which either half may be left to the server.
type newID struct {
	streamID
	anyTime, anySequence bool
}

func parseNewID(arg []byte) (id newID, err error) {
	if is(arg, "*") {
		return newID{anyTime: true, anySequence: true}, nil
	}
	if time, found := bytes.CutSuffix(arg, []byte("-*")); found && bytes.IndexByte(time, '-') < 0 {
		arg, id.anySequence = time, true
	}
	id.streamID, err = parseStreamID(arg, 0)
	return id, err
}

func (id newID) after(last streamID, now int64) (streamID, error) {
	next, ok := last.Next()
	if id.anyTime {
		id.Time = uint64(now)
	}
	switch {
	case !ok:
		return next, replyError("ERR The stream has exhausted the last possible ID, unable to add more items")
	case last.Less(id.streamID):
		return id.streamID, nil
	case id.anyTime, id.anySequence && id.Time == last.Time && last.Sequence < math.MaxUint64:
		return next, nil
	}
	return next, errIDTooLow
}

type addition struct {
	trimming
	mustExist bool
	id        newID
	fields    [][]byte
}

func (a *addition) parse(args [][]byte) error {
	for len(args) > 0 {
		used, err := a.parseOption(args)
		switch {
		case err != nil:
			return err
		case used > 0:
			args = args[used:]
		case is(args[0], "nomkstream"):
			a.mustExist, args = true, args[1:]
		case which(args[0], "idmp", "idmpauto") >= 0:
			return newerOption(args[0])
		default:
			if a.id, err = parseNewID(args[0]); err != nil {
				return err
			}
			a.fields, args = args[1:], nil
		}
	}
	switch err := a.check(false); {
	case err != nil:
		return err
	case len(a.fields) == 0 || len(a.fields)%2 != 0:
		return arityError("xadd")
	case a.id == newID{}:
		return replyError("ERR The ID specified in XADD must be greater than 0-0")
	}
	return nil
}

func addEntry(c *call) error {
	var a addition
	if err := a.parse(c.args[2:]); err != nil {
		return err
	}
	s, err := c.tx.Stream(c.args[1])
	if err != nil {
		return err
	}
	if a.mustExist && !s.Exists() {
		return c.null()
	}
	id, err := a.id.after(s.Marks().LastID, c.tx.Now())
	if err != nil {
		return err
	}
	blockEntries := c.blockEntries()
	s.Add(id, a.fields, blockEntries)
	c.notify(structure.EventStream, "xadd", c.args[1])
	a.apply(c, s, blockEntries)
	c.streamID(id)
	return nil
}

func trimStream(c *call) error {
	var t trimming
	for args := c.args[2:]; len(args) > 0; {
		used, err := t.parseOption(args)
		if err != nil {
			return err
		} else if used == 0 {
			return errSyntax
		}
		args = args[used:]
	}
	if err := t.check(true); err != nil {
		return err
	}
	s, err := c.tx.Stream(c.args[1])
	if err != nil {
		return err
	}
	return c.integer(t.apply(c, s, c.blockEntries()))
}

func streamLength(c *call) error {
	s, err := c.tx.Stream(c.args[1])
	if err != nil {
		return err
	}
	return c.integer(s.Len())
}

func rangeOfStream(c *call, firstArg, lastArg []byte, reverse bool) error {
	first, last, err := parseIDRange(firstArg, lastArg)
	if err != nil {
		return err
	}
	count := int64(math.MaxInt64)
	for option := range slices.Chunk(c.args[4:], 2) {
		if len(option) < 2 || !is(option[0], "count") {
			return errSyntax
		}
		if count, err = parseInt(option[1]); err != nil {
			return err
		}
	}
	s, err := c.tx.Stream(c.args[1])
	switch {
	case err != nil:
	case count <= 0 && s.Exists():
		c.out.NullArray()
	default:
		_, err = c.entries(s.Range(first, last, reverse), count)
	}
	return err
}

// parseMarks returns an Added of -1, and a zero MaxDeletedID, for those that are to stay as they are.
func parseMarks(args [][]byte) (marks structure.StreamMarks, err error) {
	marks.Added = -1
	marks.LastID, err = parseStreamID(args[0], 0)
	for args = args[1:]; len(args) > 0 && err == nil; args = args[2:] {
		switch {
		case len(args) < 2:
			return marks, errSyntax
		case is(args[0], "entriesadded"):
			marks.Added, err = parseNotNegative(args[1], "ERR entries_added must be positive")
		case is(args[0], "maxdeletedid"):
			if marks.MaxDeletedID, err = parseStreamID(args[1], 0); marks.LastID.Less(marks.MaxDeletedID) {
				err = replyError("ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id")
			}
		default:
			err = errSyntax
		}
	}
	return marks, err
}

func (c *call) existingStream(name []byte) (*structure.Stream, error) {
	s, err := c.tx.Stream(name)
	if err == nil && !s.Exists() {
		return nil, errNoKey
	}
	return s, err
}

func setStreamID(c *call) error {
	marks, err := parseMarks(c.args[2:])
	if err != nil {
		return err
	}
	s, err := c.existingStream(c.args[1])
	if err != nil {
		return err
	}
	old := s.Marks()
	switch top, _ := s.Last(); {
	case marks.LastID.Less(old.MaxDeletedID):
		return replyError("ERR The ID specified in XSETID is smaller than current max_deleted_entry_id")
	case marks.LastID.Less(top.ID):
		return replyError("ERR The ID specified in XSETID is smaller than the target stream top item")
	case marks.Added < 0:
		marks.Added = old.Added
	case marks.Added < s.Len():
		return replyError("ERR The entries_added specified in XSETID is smaller than the target stream length")
	}
	if marks.MaxDeletedID == (streamID{}) {
		marks.MaxDeletedID = old.MaxDeletedID
	}
	s.SetMarks(marks)
	c.notify(structure.EventStream, "xsetid", c.args[1])
	return c.ok()
}
