package catalog

import (
	"encoding/binary"
	"errors"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
)

// All of the catalog's keys have token 0, so that a change stays on one shard.

const spaceBytes = 8

var errDamaged = errors.New("a record of the catalog is damaged")

func modelSpan(space kv.Space, model string) kv.Span {
	prefix := keyenc.AppendString(nil, model)
	return kv.Range(space, 0, prefix, keyenc.PrefixEnd(prefix))
}

func definitionKey(model string, name Name) kv.Key {
	key := keyenc.AppendString(nil, model)
	key = keyenc.AppendString(key, name.Database)
	return kv.Key{Space: definitionSpace, Bytes: keyenc.AppendString(key, name.Object)}
}

func nameOf(key kv.Key) Name {
	database := key.Bytes[keyenc.StringLen(key.Bytes, 0):]
	object := database[keyenc.StringLen(database, 0):]
	return Name{string(keyenc.String(database)), string(keyenc.String(object))}
}

func garbageKey(model string, space kv.Space) kv.Key {
	return kv.Key{Space: garbageSpace, Bytes: binary.BigEndian.AppendUint64(keyenc.AppendString(nil, model), uint64(space))}
}

func garbageOf(key kv.Key) kv.Space {
	return kv.Space(binary.BigEndian.Uint64(key.Bytes[len(key.Bytes)-spaceBytes:]))
}

// encodeRecord puts the spaces ahead of the definition, so that they can be read without the model.
func encodeRecord(spaces []kv.Space, definition []byte) []byte {
	record := binary.AppendUvarint(nil, uint64(len(spaces)))
	for _, space := range spaces {
		record = binary.BigEndian.AppendUint64(record, uint64(space))
	}
	return append(record, definition...)
}

func decodeRecord(record []byte) (spaces []kv.Space, definition []byte, err error) {
	count, width := binary.Uvarint(record)
	if width <= 0 || count > uint64(len(record)-width)/spaceBytes {
		return nil, nil, errDamaged
	}
	record = record[width:]
	for range count {
		spaces, record = append(spaces, kv.Space(binary.BigEndian.Uint64(record))), record[spaceBytes:]
	}
	return spaces, record, nil
}
