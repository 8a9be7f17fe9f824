package structures

import (
	"fmt"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/sieve"
)

// The columns of the table of keys, and of that of strings.
const (
	keyType, keyLength, keyExpiry = 1, 2, 3
	stringValue, stringExpiry     = 1, 2
)

var byKey = []source.Index{{Name: source.PrimaryIndex, Kind: source.Hashed, Columns: []string{"key"}, Unique: true}}

var keys = shape{
	definition: source.Definition{Indexes: byKey, Columns: []source.Column{
		sieve.TextColumn("key"), {Name: "type", Derived: true},
		{Name: "length", Kind: source.Int, Derived: true}, sieve.ExpiryColumn,
	}},
	identity: 1,
	plan: func(*sieve.Sieve) (reader, []source.Order, string) {
		return func(feed *sieve.Feed, key structure.Key) bool {
			describe(feed.Row, key)
			return feed.Send()
		}, nil, ""
	},
	insert: func(*structure.Tx, structure.Key, source.Row) error {
		return fmt.Errorf("INSERT into keys is %w: insert into the table of the key's type", source.ErrUnsupported)
	},
	update: func(tx *structure.Tx, key structure.Key, old, updated source.Row) error {
		changeExpiry(tx, key, old[keyExpiry], updated[keyExpiry])
		return nil
	},
	move: func(tx *structure.Tx, key structure.Key, old, updated source.Row) error {
		target := tx.Key(sieve.Bytes(updated, keyColumn))
		if target.Exists() {
			existing := source.Row{keyColumn: updated[keyColumn], keyExpiry: nil}
			describe(existing, target)
			return sieve.Duplicate(1, existing...)
		}
		key.MoveTo(target)
		tx.Notify(structure.EventGeneric, "rename_from", key.Name())
		tx.Notify(structure.EventGeneric, "rename_to", target.Name())
		changeExpiry(tx, target, old[keyExpiry], updated[keyExpiry])
		return nil
	},
	remove: func(tx *structure.Tx, key structure.Key, _ source.Row) { deleteKey(tx, key) },
}

func describe(row source.Row, key structure.Key) {
	length := key.Len()
	if key.Kind() == structure.StringKind {
		length = structure.String(key).Len()
	}
	row[keyType], row[keyLength], row[keyExpiry] = key.Kind().String(), length, sieve.Expiry(key.ExpireAt())
}

func deleteKey(tx *structure.Tx, key structure.Key) {
	key.Delete()
	tx.Notify(structure.EventGeneric, "del", key.Name())
}

func changeExpiry(tx *structure.Tx, key structure.Key, old, updated source.Value) {
	switch at := sieve.Millis(updated); {
	case at == sieve.Millis(old):
	case at == 0:
		key.SetExpireAt(0)
		tx.Notify(structure.EventGeneric, "persist", key.Name())
	case at <= tx.Now():
		deleteKey(tx, key)
	default:
		key.SetExpireAt(at)
		tx.Notify(structure.EventGeneric, "expire", key.Name())
	}
}

var stringValues = shape{
	kind: structure.StringKind,
	definition: source.Definition{
		Indexes: byKey, Columns: []source.Column{sieve.TextColumn("key"), sieve.TextColumn("value"), sieve.ExpiryColumn},
	},
	identity: 1,
	plan: func(*sieve.Sieve) (reader, []source.Order, string) {
		return func(feed *sieve.Feed, key structure.Key) bool {
			if feed.Needs(stringValue) {
				feed.Row[stringValue] = string(structure.String(key).Bytes())
			}
			feed.Row[stringExpiry] = sieve.Expiry(key.ExpireAt())
			return feed.Send()
		}, nil, ""
	},
	insert: func(tx *structure.Tx, key structure.Key, row source.Row) error {
		if key.Exists() {
			return sieve.Duplicate(1, row[keyColumn], string(structure.String(key).Bytes()), sieve.Expiry(key.ExpireAt()))
		}
		setString(tx, key, row)
		changeExpiry(tx, key, nil, row[stringExpiry])
		return nil
	},
	update: func(tx *structure.Tx, key structure.Key, old, updated source.Row) error {
		if old[stringValue] != updated[stringValue] {
			setString(tx, key, updated)
		}
		changeExpiry(tx, key, old[stringExpiry], updated[stringExpiry])
		return nil
	},
	remove: keys.remove,
}

func setString(tx *structure.Tx, key structure.Key, row source.Row) {
	structure.String(key).Set(sieve.Bytes(row, stringValue))
	tx.Notify(structure.EventString, "set", key.Name())
}
