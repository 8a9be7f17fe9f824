package memcached

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/item"
)

const (
	maxLineBytes = 16 << 10
	// maxKeysLineBytes is for the commands that take many keys.
	maxKeysLineBytes = 4 << 20
	// maxWords is more than any other command takes.
	maxWords = 24
	// maxLength is the longest data block that is skipped. A longer one makes its line malformed.
	maxLength = math.MaxInt32 - 2

	crlf       = "\r\n"
	badFormat  = "CLIENT_ERROR bad command line format"
	badExptime = "CLIENT_ERROR invalid exptime argument"
	notNumeric = "CLIENT_ERROR cannot increment or decrement non-numeric value"
)

// line is a text request.
type line struct {
	// text is what follows the command's name, and args its first words.
	text []byte
	args [][]byte
	// after is the input that follows the line.
	after []byte
	// data is how much of that the command takes, which may be more than there is.
	data  int
	quiet bool
}

// cutWord splits on spaces alone, as memcached does. The word is empty at the end of the text.
func cutWord(text []byte) (word, rest []byte) {
	for len(text) > 0 && text[0] == ' ' {
		text = text[1:]
	}
	if end := bytes.IndexByte(text, ' '); end >= 0 {
		return text[:end], text[end:]
	}
	return text, nil
}

func (c *conn) parseText(input []byte) (used int) {
	end := bytes.IndexByte(input[c.searched:], '\n')
	if end < 0 {
		c.searched = len(input)
		c.refuseLongLine(input)
		return 0
	}
	end += c.searched
	if c.searched = end; c.refuseLongLine(input[:end]) {
		return 0
	}
	name, text := cutWord(bytes.TrimSuffix(input[:end], []byte{'\r'}))
	c.words = c.words[:0]
	for word, rest := cutWord(text); len(word) > 0 && len(c.words) < maxWords; word, rest = cutWord(rest) {
		c.words = append(c.words, word)
	}
	l := &c.line
	*l = line{text: text, args: c.words, after: input[end+1:]}
	cmd := textCommandNamed[string(name)]
	if cmd != nil {
		c.command = cmd.name
	}
	switch {
	case cmd == nil && len(l.args) > 0 && bytes.HasPrefix(l.args[len(l.args)-1], []byte("HTTP/")):
		c.closing = true // a web page must not be able to send commands in the body of a request
	case !c.caller.Admitted():
		c.textLogIn(cmd, l)
	case cmd != nil && !c.permits(cmd.access):
		c.deny(cmd, l)
	case cmd != nil && cmd.run == nil:
		c.say(l, "CLIENT_ERROR "+cmd.name+" is not supported: "+cmd.note)
	case cmd == nil || len(l.args) < cmd.minArgs || len(l.args) > cmd.maxArgs:
		c.say(l, "ERROR")
	default:
		cmd.run(c, l)
	}
	if used = end + 1 + l.data; used > len(input) {
		c.need = used
		return 0
	}
	return used
}

func (c *conn) refuseLongLine(text []byte) (refused bool) {
	if len(text) <= maxLineBytes {
		return false
	}
	const nameBytes = 128
	name, _ := cutWord(text[:nameBytes])
	if cmd := textCommandNamed[string(name)]; cmd != nil && cmd.manyKeys && len(text) <= maxKeysLineBytes && c.caller.Admitted() {
		return false
	}
	c.say(&line{}, "CLIENT_ERROR line too long")
	c.closing = true
	return true
}

// noreply makes the request quiet if its last word says so, even when it fails.
func (l *line) noreply() bool {
	l.quiet = len(l.args) > 0 && string(l.args[len(l.args)-1]) == "noreply"
	return l.quiet
}

// say answers a request that is no operation.
func (c *conn) say(l *line, text string) {
	if strings.HasPrefix(strings.TrimPrefix(strings.TrimPrefix(text, "CLIENT_"), "SERVER_"), "ERROR") {
		c.measured.Failures++
	}
	if !l.quiet {
		c.runPending()
		c.appendLine(text)
		c.sendIfLong()
	}
}

func (c *conn) appendLine(text string) { c.out = append(append(c.out, text...), crlf...) }

func (c *conn) appendNumber(prefix string, n uint64) {
	c.out = strconv.AppendUint(append(c.out, prefix...), n, 10)
}

func serverError(err error) string {
	_, text := describe(err)
	return "SERVER_ERROR " + text
}

func constant(reply string) func(*conn, *line) { return func(c *conn, l *line) { c.say(l, reply) } }

func parseSigned(word []byte) (int64, bool) {
	digits, negative := bytes.CutPrefix(word, []byte{'-'})
	n, ok := item.ParseNumber(digits)
	if !ok || n > math.MaxInt64 || negative && digits[0] == '+' {
		return 0, false
	} else if negative {
		return -int64(n), true
	}
	return int64(n), true
}

func parseExptime(word []byte) (item.Exptime, bool) {
	n, ok := parseSigned(word)
	return item.Exptime(n), ok
}

func parseLength(word []byte) (int, bool) {
	n, ok := parseSigned(word)
	return int(n), ok && 0 <= n && n <= maxLength
}

// block returns the data that follows a line. It is not ok if that is refused, or has yet to arrive.
func (c *conn) block(l *line, length int, kind item.Kind, compare bool, key []byte) (value []byte, ok bool) {
	if length > item.MaxValueBytes {
		c.refuseValue(kind, compare, key)
		c.say(l, "SERVER_ERROR object too large for cache")
		c.skip = int64(length + len(crlf))
		return nil, false
	}
	if l.data = length + len(crlf); l.data > len(l.after) {
		return nil, false
	}
	if string(l.after[length:l.data]) != crlf {
		c.say(l, "CLIENT_ERROR bad data chunk")
		return nil, false
	}
	return l.after[:length], true
}
