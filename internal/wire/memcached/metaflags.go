package memcached

import (
	"encoding/base64"
	"strings"

	"github.com/steledb/stele/internal/model/item"
)

const (
	// maxMetaArgs counts the key and the length too.
	maxMetaArgs = 18
	// maxOpaqueBytes counts the flag's letter too.
	maxOpaqueBytes = 32

	badToken   = "CLIENT_ERROR bad token in command line format"
	longOpaque = "CLIENT_ERROR opaque token too long"
)

// metaFlags is what the flags of a meta command say. Any command takes any flag, and ignores those
// that mean nothing to it.
type metaFlags struct {
	key []byte
	// place counts, from 1, where each letter came.
	place                [127]uint8
	ttl, vivify, recache item.Exptime
	cas, delta, initial  uint64
	clientFlags          uint64
	mode                 byte
	longOpaque           bool
}

func (f *metaFlags) has(letter byte) bool { return f.place[letter] != 0 }

// vivifyTTL is that of N or T, whichever came last.
func (f *metaFlags) vivifyTTL() item.Exptime {
	if f.place['T'] > f.place['N'] {
		return f.ttl
	}
	return f.vivify
}

// parseFlags returns the error to answer with, if there is one.
func (c *conn) parseFlags(f *metaFlags, key []byte, words [][]byte) (problem string) {
	f.key, f.delta = key, 1
	for i, word := range words {
		letter, token := word[0], word[1:]
		if int(letter) >= len(f.place) || f.has(letter) {
			return "CLIENT_ERROR duplicate flag"
		}
		f.place[letter] = uint8(i + 1)
		ok, complaint := true, badToken
		switch letter {
		case 'b':
			f.key, ok = c.decodeKey(key)
			complaint = "CLIENT_ERROR error decoding key"
		case 'T':
			f.ttl, ok = parseExptime(token)
		case 'N':
			f.vivify, ok = parseExptime(token)
		case 'R':
			f.recache, ok = parseExptime(token)
		case 'C':
			f.cas, ok = item.ParseNumber(token)
		case 'F':
			f.clientFlags, ok = item.ParseNumber(token)
			if complaint = problem; complaint == "" {
				complaint = badFormat
			}
		case 'J':
			f.initial, ok = item.ParseNumber(token)
			complaint = "CLIENT_ERROR invalid numeric initial value"
		case 'D':
			f.delta, ok = item.ParseNumber(token)
			complaint = "CLIENT_ERROR invalid numeric delta value"
		case 'M':
			if ok, complaint = len(token) == 1, "CLIENT_ERROR incorrect length for M token"; ok {
				f.mode = token[0]
			}
		case 'O':
			f.longOpaque = len(word) > maxOpaqueBytes
		case 'c', 'f', 'h', 'k', 'l', 'q', 's', 't', 'u', 'v', 'I', 'L', 'P':
		default:
			return "CLIENT_ERROR invalid flag"
		}
		if !ok {
			problem = complaint
		}
	}
	return problem
}

// decodeKey leaves the input as it is, since a line is parsed again once its data has arrived.
func (c *conn) decodeKey(encoded []byte) (key []byte, ok bool) {
	start := len(c.keys)
	var err error
	c.keys, err = base64.StdEncoding.AppendDecode(c.keys, encoded)
	return c.keys[start:], err == nil && len(c.keys) > start
}

// queueMeta adds the operation of a meta command whose flags start at that argument.
func (c *conn) queueMeta(l *line, f *metaFlags, firstFlag int, kind item.Kind) *item.Op {
	flags := l.text
	for range firstFlag {
		_, flags = cutWord(flags)
	}
	op := c.queue(request{reply: replyMeta, flags: flags, quiet: f.has('q'), encodedKey: f.has('b'), wantValue: f.has('v')}, kind, f.key)
	op.Exptime, op.CAS, op.WantCAS = f.ttl, f.cas, f.has('c')
	return op
}

// appendFlags answers the flags in their order. Only those among told say anything of the item.
func (c *conn) appendFlags(r *request, op *item.Op, told string) {
	expiresAt := op.Before.ExpiresAt
	for word, rest := cutWord(r.flags); len(word) > 0; word, rest = cutWord(rest) {
		letter := word[0]
		if letter != 'O' && letter != 'k' && strings.IndexByte(told, letter) < 0 {
			continue
		}
		switch letter {
		case 'O':
			c.out = append(append(c.out, ' '), word...)
		case 'k':
			c.out = append(c.out, " k"...)
			if c.appendKey(r, op); r.encodedKey {
				c.out = append(c.out, " b"...)
			}
		case 'T':
			expiresAt = op.Exptime.From(op.At)
		case 'N':
			if exptime, _ := parseExptime(word[1:]); op.Created {
				expiresAt = exptime.From(op.At)
			}
		case 't':
			c.appendTTL(" t", expiresAt, op.At)
		case 'c':
			if op.Status != item.OK {
				op.After.CAS = 0
			}
			c.appendNumber(" c", op.After.CAS)
		case 'f':
			c.appendNumber(" f", uint64(op.After.Flags))
		case 's':
			c.appendNumber(" s", uint64(len(op.After.Value)))
		case 'l':
			c.appendNumber(" l", idleSeconds(op))
		case 'h':
			if c.out = append(c.out, " h0"...); op.Before.Fetched {
				c.out[len(c.out)-1] = '1'
			}
		}
	}
}

func (c *conn) appendKey(r *request, op *item.Op) {
	if r.encodedKey {
		c.out = base64.StdEncoding.AppendEncode(c.out, op.Key)
	} else {
		c.out = append(c.out, op.Key...)
	}
}

const millisPerSecond = 1000

// appendTTL rounds up, so that an item shows the lifetime that it has just been given.
func (c *conn) appendTTL(prefix string, expiresAt, now item.Instant) {
	if expiresAt == 0 {
		c.out = append(append(c.out, prefix...), "-1"...)
	} else {
		c.appendNumber(prefix, uint64(max(expiresAt-now, 0)+millisPerSecond-1)/millisPerSecond)
	}
}

func idleSeconds(op *item.Op) uint64 { return uint64(max(op.At-op.Before.UsedAt, 0)) / millisPerSecond }
