package structure

import (
	"errors"
	"reflect"
	"testing"

	"github.com/steledb/stele/internal/kv"
)

func TestCheckMissesNoLostKey(t *testing.T) {
	b := newBed(t)
	b.do(func(tx *Tx) {
		list, _ := tx.List([]byte("list"))
		set, _ := tx.Set([]byte("set"))
		hash, _ := tx.Hash([]byte("hash"))
		ranked, _ := tx.SortedSet([]byte("ranked"))
		long := make([]byte, maxSmallBytes)
		list.Insert(0, long)
		list.Insert(1, long)
		for _, member := range [][]byte{long, numbered(1)} {
			set.Add(member)
			hash.Set(member, Field{ExpireAt: startMillis + 1000})
			ranked.Put(member, 1)
		}
		stream, _ := tx.Stream([]byte("stream"))
		appendEntries(stream, 2)
		stream.CreateGroup([]byte("g"), StreamID{}, 0)
		readNew(stream, "reader", 1)
	})
	var pairs []kv.Pair
	for pair, err := range b.store.Scan(b.ctx, kv.Whole(b.current.Load().Databases[0].Space)) {
		b.must(err)
		pairs = append(pairs, kv.Pair{Key: pair.Key.Clone(), Item: kv.Item{Value: append([]byte(nil), pair.Value...)}})
	}
	write := func(w kv.Write) {
		_, err := b.store.Commit(b.ctx, &kv.Batch{Writes: []kv.Write{w}})
		b.must(err)
	}
	for _, pair := range pairs {
		write(kv.Write{Key: pair.Key, Delete: true})
		if err := b.CheckObject(b.ctx, b.Objects()[0]); !errors.Is(err, ErrDamaged) {
			t.Errorf("without the key %.60q, the check gives %v", pair.Key.Bytes, err)
		}
		write(kv.Write{Key: pair.Key, Value: pair.Value})
	}
}

func FuzzRoot(f *testing.F) {
	f.Add((&root{kind: StringKind, expireAt: 5, due: 5, body: []byte("v")}).append(nil))
	f.Add((&root{kind: HashKind, large: true, fieldsDue: 9, count: 300}).append(nil))
	f.Fuzz(func(t *testing.T, record []byte) {
		var first, again root
		if first.decode(record) && (!again.decode(first.append(nil)) || !reflect.DeepEqual(first, again)) {
			t.Errorf("%+v comes back as %+v", first, again)
		}
	})
}
