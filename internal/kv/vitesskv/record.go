package vitesskv

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/steledb/stele/internal/frame"
	"github.com/steledb/stele/internal/kv"
)

const (
	// rowKeyBytes is what the space and the token leave of InnoDB's 3,072 bytes for a key.
	rowKeyBytes = 3056
	// stemBytes is where a key is folded: the row's key is the stem and a hash of the tail.
	stemBytes = rowKeyBytes - sha256.Size
	// pieceBytes is the most that one row holds.
	pieceBytes = 1 << 20
	// rowsAlwaysFitting is how many rows of any size one result can hold.
	rowsAlwaysFitting = maxValueBytes / (pieceBytes + 1)
)

// A record is one of these tags, and then the payload or its length and name. A payload is the
// value, after the length and bytes of the key's tail if that is folded.
const (
	tagWhole  = 0
	tagPieces = 1
)

var wholeTag = []byte{tagWhole}

func fold(key kv.Key) kv.Key {
	if len(key.Bytes) >= stemBytes {
		hash := sha256.Sum256(key.Bytes[stemBytes:])
		key.Bytes = append(key.Bytes[:stemBytes:stemBytes], hash[:]...)
	}
	return key
}

func isFolded(key kv.Key) bool { return len(key.Bytes) == rowKeyBytes }

// appendSet adds the rows that make key hold value. A value's pieces share its token, so they
// commit with it, and their name is never used again.
func (s *Store) appendSet(steps []step, key kv.Key, value []byte) []step {
	if len(key.Bytes) >= stemBytes {
		tail := key.Bytes[stemBytes:]
		value = slices.Concat(binary.AppendUvarint(nil, uint64(len(tail))), tail, value)
	}
	if key = fold(key); len(value) <= pieceBytes {
		return append(steps, step{key: key, action: set, tag: wholeTag, payload: value})
	}
	name := binary.BigEndian.AppendUint64(nil, uint64(s.clock.tick()))
	for i := 0; i*pieceBytes < len(value); i++ {
		piece := value[i*pieceBytes : min((i+1)*pieceBytes, len(value))]
		steps = append(steps, step{key: pieceKey(key.Token, name, i), action: set, tag: wholeTag, payload: piece})
	}
	owner := append(binary.BigEndian.AppendUint64(nil, uint64(key.Space)), key.Bytes...)
	return append(steps,
		step{key: kv.Key{Space: ownerSpace, Token: key.Token, Bytes: name}, action: set, tag: wholeTag, payload: owner},
		step{key: key, action: set, tag: binary.BigEndian.AppendUint32([]byte{tagPieces}, uint32(len(value))), payload: name})
}

func pieceKey(token kv.Token, name []byte, i int) kv.Key {
	return kv.Key{Space: pieceSpace, Token: token, Bytes: binary.BigEndian.AppendUint32(slices.Clip(name), uint32(i))}
}

const piecesRecordBytes = 1 + 4 + 8

// pieces returns the length and name of a payload that is not in the record itself.
func pieces(record []byte) (size int, name []byte, found bool) {
	if len(record) != piecesRecordBytes || record[0] != tagPieces {
		return 0, nil, false
	}
	return int(binary.BigEndian.Uint32(record[1:])), record[5:], true
}

// open turns a row into its key and value, reading whatever its result left out. If the row has
// changed meanwhile it gives the newer value, which may be none.
func (r reader) open(ctx context.Context, found row) (kv.Pair, error) {
	for found.version != kv.Absent {
		payload, complete, err := r.payload(ctx, found)
		if err != nil {
			return kv.Pair{}, err
		}
		if complete {
			return unfold(found, payload)
		}
		again, err := r.fetch(ctx, []kv.Key{found.key})
		if err != nil {
			return kv.Pair{}, err
		}
		if found.record != nil && again[0].version == found.version {
			return kv.Pair{}, errDamaged // only a replaced value's pieces are ever deleted
		}
		found = again[0]
	}
	return kv.Pair{}, nil
}

func (r reader) payload(ctx context.Context, found row) (payload []byte, complete bool, err error) {
	if found.record == nil {
		return nil, false, nil
	}
	if len(found.record) > 0 && found.record[0] == tagWhole {
		return found.record[1:], true, nil
	}
	size, name, ok := pieces(found.record)
	if !ok {
		return nil, false, errDamaged
	}
	var keys []kv.Key
	for i := 0; i*pieceBytes < size; i++ {
		keys = append(keys, pieceKey(found.key.Token, name, i))
	}
	payload = make([]byte, 0, size)
	for some := range slices.Chunk(keys, rowsAlwaysFitting) {
		rows, err := r.fetch(ctx, some)
		if err != nil {
			return nil, false, err
		}
		for _, piece := range rows {
			if len(piece.record) == 0 {
				return nil, false, nil
			}
			payload = append(payload, piece.record[1:]...)
		}
	}
	return payload, len(payload) == size, nil
}

func unfold(found row, payload []byte) (kv.Pair, error) {
	key := found.key
	if isFolded(key) {
		tail, value, ok := frame.Cut(payload)
		if !ok {
			return kv.Pair{}, errDamaged
		}
		key.Bytes, payload = slices.Concat(key.Bytes[:stemBytes], tail), value
	}
	return kv.Pair{Key: key, Item: kv.Item{Value: payload, Version: found.version}}, nil
}
