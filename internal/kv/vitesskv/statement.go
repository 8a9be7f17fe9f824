package vitesskv

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strconv"

	"github.com/steledb/stele/internal/kv"
)

const (
	// maxKeys bounds a statement's list. Past its range optimizer's memory MySQL would scan the table.
	maxKeys = 256
	// maxValueBytes bounds the values of one result, under the 16 MiB of Vitess's gRPC messages.
	maxValueBytes = 8 << 20
	// selectFresh opts out of the consolidator, which lets a read join an older one and miss a commit.
	selectFresh = "SELECT /*vt+ CONSOLIDATOR=disabled */ "
	// shardMicroseconds is when a statement began, by the clock of its MySQL.
	shardMicroseconds = "TIMESTAMPDIFF(MICROSECOND,'1970-01-01',UTC_TIMESTAMP(6))"
)

// statement is SQL under construction. Data enters it only as decimal or hexadecimal digits.
type statement []byte

func (q statement) text(s string) statement { return append(q, s...) }

// number writes the 64 bits of n as the signed columns hold them.
func (q statement) number(n uint64) statement { return strconv.AppendInt(q, int64(n), 10) }

func (q statement) bytes(parts ...[]byte) statement {
	q = q.text("x'")
	for _, part := range parts {
		q = hex.AppendEncode(q, part)
	}
	return q.text("'")
}

func (q statement) token(token kv.Token, suffix ...byte) statement {
	var b [8]byte
	binary.BigEndian.PutUint64(b[:], uint64(token))
	return q.bytes(b[:], suffix)
}

// comma separates the ith item of a list from the one before.
func (q statement) comma(i int) statement {
	if i > 0 {
		return q.text(",")
	}
	return q
}

// and adds a condition, if there is one.
func (q statement) and(condition statement) statement {
	if condition == nil {
		return q
	}
	return append(q.text(" AND "), condition...)
}

func (q statement) columns(key kv.Key) statement {
	return q.number(uint64(key.Space)).text(",").token(key.Token).text(",").bytes(key.Bytes)
}

func (q statement) wherePartition(space kv.Space, token kv.Token) statement {
	return q.text(" WHERE space=").number(uint64(space)).text(" AND p=").token(token)
}

// whereKeys uses the plainest form that fits, since vtgate plans each shape of statement anew.
func (q statement) whereKeys(keys []kv.Key) statement {
	first := keys[0]
	if len(keys) == 1 {
		return q.wherePartition(first.Space, first.Token).text(" AND k=").bytes(first.Bytes)
	}
	if slices.ContainsFunc(keys, func(k kv.Key) bool { return k.Space != first.Space || k.Token != first.Token }) {
		q = q.text(" WHERE (space,p,k) IN (")
		for i, key := range keys {
			q = q.comma(i).text("(").columns(key).text(")")
		}
		return q.text(")")
	}
	q = q.wherePartition(first.Space, first.Token).text(" AND k IN (")
	for i, key := range keys {
		q = q.comma(i).bytes(key.Bytes)
	}
	return q.text(")")
}

func (q statement) whereSpan(span kv.Span) statement {
	if span.First == span.Last {
		q = q.wherePartition(span.Space, span.First).text(" AND k>=").bytes(span.Start)
		if span.End != nil {
			q = q.text(" AND k<").bytes(span.End)
		}
		return q
	}
	// vtgate takes the top of BETWEEN as open when it picks shards, so that is put just past Last.
	q = q.text(" WHERE space=").number(uint64(span.Space)).text(" AND p BETWEEN ").token(span.First).text(" AND ").token(span.Last, 0xff)
	if len(span.Start) > 0 {
		q = q.text(" AND (p>").token(span.First).text(" OR k>=").bytes(span.Start).text(")")
	}
	if span.End != nil {
		q = q.text(" AND (p<").token(span.Last).text(" OR k<").bytes(span.End).text(")")
	}
	return q
}

// selectRows starts a statement that gives a [row]'s columns, leaving out values over valueBytes.
func (s *Store) selectRows(valueBytes int) statement {
	q := make(statement, 0, 512).text(selectFresh + "space,p,k,ver,LENGTH(v),IF(LENGTH(v)<=")
	return q.number(uint64(valueBytes)).text(",v,NULL) FROM ").text(s.table)
}

func (s *Store) selectKeys(keys []kv.Key, valueBytes int) statement {
	return s.selectRows(valueBytes).whereKeys(keys)
}
