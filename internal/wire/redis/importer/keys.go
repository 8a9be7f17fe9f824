package importer

import (
	"bytes"
	"errors"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/steledb/stele/internal/wire/redis/resp"
)

const (
	batchKeys  = 1000
	batchBytes = 32 << 20
)

// Two ways in which a key is not copied, beside a refusal.
var (
	errGone   = errors.New("the key is gone")
	errExists = errors.New("the key is in Stele already")
)

// copyKeys copies a page of SCAN. It asks for sizes first, since DUMP of a huge key stalls Redis.
func (im *importer) copyKeys(keys []resp.Value) error {
	for _, key := range keys {
		im.source.queue("MEMORY", "USAGE", key.Text)
	}
	sizes, err := im.source.flush()
	var batch [][]byte
	var total int64
	for i := 0; i < len(keys) && err == nil; i++ {
		// A refusal reads as 0, so a source that forbids MEMORY has all its keys dumped.
		if size := sizes[i].Int; size > im.WholeBytes {
			err = im.copyInPieces(keys[i].Text)
		} else if batch, total = append(batch, keys[i].Text), total+size; total > batchBytes {
			err, batch, total = im.copyWhole(batch), nil, 0
		}
	}
	if err == nil {
		err = im.copyWhole(batch)
	}
	if im.Progress != nil {
		im.Progress(im.summary, im.expected)
	}
	return err
}

func (im *importer) expiryCommand() string {
	if im.exactExpiry {
		return "PEXPIRETIME"
	}
	return "PTTL"
}

// expiry reads the reply to expiryCommand as Unix milliseconds, or 0 for never.
func (im *importer) expiry(reply resp.Value, asked time.Time) (int64, error) {
	const never, missing = -1, -2
	switch {
	case reply.Kind == resp.Error || reply.Int == never:
		return 0, im.source.check(reply)
	case reply.Int == missing:
		return 0, errGone
	case im.exactExpiry:
		return reply.Int, nil
	}
	return asked.UnixMilli() + reply.Int, nil
}

func (im *importer) copyWhole(keys [][]byte) error {
	for _, key := range keys {
		im.source.queue("DUMP", key)
		im.source.queue(im.expiryCommand(), key)
	}
	asked := time.Now()
	dumps, err := im.source.flush()
	if err != nil {
		return err
	}
	type restore struct {
		key       []byte
		expiresAt int64
	}
	var sent []restore
	var left [][]byte
	for i, key := range keys {
		dump := dumps[2*i]
		expiresAt, err := im.expiry(dumps[2*i+1], asked)
		switch {
		case err != nil:
			im.count(key, 0, err)
		case dump.Kind == resp.Null:
			im.count(key, 0, errGone)
		case dump.Kind == resp.Error || int64(len(dump.Text)) > im.WholeBytes:
			left = append(left, key)
		default:
			command := []any{"RESTORE", key, expiresAt, dump.Text, "ABSTTL"}
			if im.Replace {
				command = append(command, "REPLACE")
			}
			im.target.queue(command...)
			sent = append(sent, restore{key, expiresAt})
		}
	}
	replies, err := im.target.flush()
	for i, reply := range replies {
		switch key := sent[i].key; {
		case reply.Kind != resp.Error:
			im.count(key, sent[i].expiresAt, nil)
		case bytes.HasPrefix(reply.Text, []byte("BUSYKEY")):
			im.count(key, 0, errExists)
		default: // The payload may be of a newer format, or too much for one commit.
			left = append(left, key)
		}
	}
	for i := 0; i < len(left) && err == nil; i++ {
		err = im.copyInPieces(left[i])
	}
	return err
}

// count records what became of a key, and reports whether that is a first copy.
func (im *importer) count(key []byte, expiresAt int64, outcome error) bool {
	before := len(im.seen)
	if im.seen[xxhash.Sum64(key)] = struct{}{}; len(im.seen) == before {
		return false
	}
	switch s := &im.summary; {
	case errors.Is(outcome, errGone):
		s.Gone++
	case errors.Is(outcome, errExists):
		s.Kept++
	case outcome != nil:
		s.Failed++
		s.note("key %.200q of database %d: %v", key, im.database, outcome)
	default:
		if s.Copied++; expiresAt > 0 {
			s.Expiring++
		}
	}
	return outcome == nil
}
