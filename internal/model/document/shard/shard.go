// Package shard says in which bucket of a sharded collection a document lies, and which buckets a
// filter can find documents in. It reads and writes nothing.
//   - Values that compare equal, with no collation, are in one bucket. A missing one counts as null.
//   - A bucket is one token, and a collection's are evenly spaced, so they spread over any shards.
//   - A document's record ends in its bucket's number, so that every index entry says where it is.
//
// docs/format/documents.md has the layout.
package shard

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// A collection has a power of two of buckets, within these. A query that lacks the shard key reads
// them all, and a collection spreads over no more shards than it has buckets.
const (
	MinBuckets = 64
	MaxBuckets = 8192
)

const (
	maxFields   = 32
	bucketBytes = 2
)

// Bucket numbers a part of a collection, from 0.
type Bucket uint16

// Key is a collection's shard key. It is immutable.
type Key struct {
	// Pattern is as shardCollection gave it. Every field is hashed, whether it says so or not.
	Pattern bson.Doc
	Paths   []string
	// Buckets lists them all, in order.
	Buckets []Bucket

	shift int
}

// New checks a pattern, for a collection of at least so many buckets.
func New(pattern bson.Doc, buckets int) (*Key, error) {
	if buckets > MaxBuckets {
		return nil, errcode.New(errcode.InvalidOptions, "numInitialChunks cannot be more than %d", MaxBuckets)
	}
	width := bits.Len(uint(max(buckets, MinBuckets) - 1))
	k := &Key{Pattern: pattern.Clone(), Buckets: make([]Bucket, 1<<width), shift: 64 - width}
	for i := range k.Buckets {
		k.Buckets[i] = Bucket(i)
	}
	hashed := 0
	for path, v := range k.Pattern.All() {
		if isHashed(v) {
			hashed++
		} else if !v.IsNumber() || v.AsDouble() != 1 {
			return nil, errcode.New(errcode.BadValue, "the fields of a shard key must be 1 or 'hashed', not %s", v)
		}
		badName := func(name string) bool { return name == "" || name[0] == '$' }
		if slices.ContainsFunc(strings.Split(path, "."), badName) || slices.Contains(k.Paths, path) {
			return nil, errcode.New(errcode.BadValue, "the shard key's field '%.100s' is repeated, or is not a path", path)
		}
		k.Paths = append(k.Paths, path)
	}
	if len(k.Paths) == 0 || len(k.Paths) > maxFields || hashed > 1 {
		return nil, errcode.New(errcode.BadValue, "a shard key has from 1 to %d fields, and at most one is 'hashed'", maxFields)
	}
	return k, nil
}

func isHashed(v bson.Value) bool { return v.Type == bson.TypeString && v.Text() == "hashed" }

// SaysHashed reports whether the pattern has a field that is "hashed".
func (k *Key) SaysHashed() bool { return slices.ContainsFunc(k.Pattern.Values(), isHashed) }

// IsID reports whether _id is the whole key.
func (k *Key) IsID() bool { return len(k.Paths) == 1 && k.Paths[0] == "_id" }

// Prefixes reports whether an index's key pattern starts with the key's fields.
func (k *Key) Prefixes(pattern bson.Doc) bool {
	fields := pattern.Fields()
	for _, path := range k.Paths {
		if name, _ := fields.Next(); name != path {
			return false
		}
	}
	return true
}

// AppendValue appends a form of doc's shard key in which equal ones are the same bytes.
func (k *Key) AppendValue(dst []byte, doc bson.Doc) ([]byte, error) {
	for _, path := range k.Paths {
		v := bson.Document(doc)
		for name := range strings.SplitSeq(path, ".") {
			if v.Type != bson.TypeDoc {
				v = bson.Missing
			} else if v = v.Doc().Get(name); v.Type == bson.TypeArray {
				return nil, errcode.New(errcode.ShardKeyNotFound, "Shard key cannot contain array values or array descendants: %s", path)
			}
		}
		dst = appendField(dst, v)
	}
	return dst, nil
}

func appendField(dst []byte, v bson.Value) []byte {
	if v.IsNullish() {
		v = bson.Null
	}
	return bson.AppendKey(dst, v, nil)
}

// BucketOfValue returns the bucket for what [Key.AppendValue] made: for one field, its [bson.AppendKey].
func (k *Key) BucketOfValue(value []byte) Bucket { return Bucket(kv.TokenOf(value) >> k.shift) }

// Bucket returns where doc belongs.
func (k *Key) Bucket(doc bson.Doc) (Bucket, error) {
	var room [64]byte
	value, err := k.AppendValue(room[:0], doc)
	return k.BucketOfValue(value), err
}

// BucketOfID is Bucket for a key that [Key.IsID].
func (k *Key) BucketOfID(id bson.Value) Bucket {
	var room [64]byte
	return k.BucketOfValue(appendField(room[:0], id))
}

// Token returns the token of a bucket's documents and index entries.
func (k *Key) Token(b Bucket) kv.Token { return kv.Token(b) << k.shift }

// Append makes a record of the key of an _id.
func (b Bucket) Append(idKey []byte) []byte { return binary.BigEndian.AppendUint16(idKey, uint16(b)) }

// OfRecord returns the bucket that a record names.
func OfRecord(record []byte) Bucket {
	return Bucket(binary.BigEndian.Uint16(record[len(record)-bucketBytes:]))
}
