package document

import (
	"errors"
	"slices"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
)

// A transaction's commit writes a record of itself, for a process that is asked about it later. On
// a shared store the commit may still be on its way then. So it requires the record to be absent,
// and whoever finds none writes one that says "not committed" before telling the client so.

// Home says where the open transaction's outcome will be recorded. It is missing until that is known.
func (s *Session) Home() bson.Value {
	if s.txn == nil || len(s.txn.note) == 0 || !s.engine.isShared() {
		return bson.Missing
	}
	return bson.Int64(int64(s.txn.home))
}

func (s *Session) outcomeKey(home kv.Token, number int64) kv.Key {
	if s.engine.isShared() {
		return numberKey(home, &s.id, number)
	}
	return sessionKey(home, &s.id)
}

func outcomeRecord(op *Op, number int64, committed bool) bson.Doc {
	return bson.D("txn", number, "at", bson.Date(op.Env.Now), "committed", committed)
}

func (t *txn) stageOutcome(op *Op) error {
	var record kv.Batch
	key := t.session.outcomeKey(t.home, t.session.number)
	if record.Set(key, outcomeRecord(op, t.session.number, true)); t.engine.isShared() {
		t.buffer.Require(key, kv.Absent)
	}
	return t.buffer.Stage(op.Env.Context, &record)
}

// wasCommitted looks for the record of a commit that this process did not see. After false, there
// will never be one.
func (s *Session) wasCommitted(op *Op, number int64, home bson.Value) (bool, error) {
	if err := op.AwaitCatalog(); err != nil {
		return false, err
	}
	var keys []kv.Key
	for _, token := range s.engine.homes(home) {
		keys = append(keys, s.outcomeKey(token, number))
	}
	for {
		items, err := s.engine.store.MultiGet(op.Env.Context, keys, nil)
		if err != nil {
			return false, err
		}
		var fence kv.Batch
		for i, item := range items {
			if record := bson.Doc(item.Value); record.Get("committed").Truthy() && record.Get("txn").Int() == number {
				return true, nil
			} else if !item.Exists() && s.engine.isShared() {
				fence.Require(keys[i], kv.Absent)
				fence.Set(keys[i], outcomeRecord(op, number, false))
			}
		}
		if fence.Empty() {
			return false, nil
		}
		if _, err := s.engine.store.Commit(op.Env.Context, &fence); !errors.Is(err, kv.ErrConflict) {
			return false, err
		}
	}
}

// homes returns the tokens under which a transaction's outcome may lie.
func (e *Engine) homes(known bson.Value) (tokens []kv.Token) {
	if known.Type == bson.TypeInt64 {
		return []kv.Token{kv.Token(known.Int())}
	}
	var widest *sharding // its tokens are those of every other too
	for c := range e.allCollections() {
		tokens = append(tokens, c.ns.token(), c.token)
		if c.sharding != nil && (widest == nil || len(c.sharding.Buckets) > len(widest.Buckets)) {
			widest = c.sharding
		}
	}
	if widest != nil && e.isShared() {
		for _, bucket := range widest.Buckets {
			tokens = append(tokens, widest.Token(bucket))
		}
	}
	slices.Sort(tokens)
	return slices.Compact(tokens)
}
