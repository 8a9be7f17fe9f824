package vitesskv

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
)

const sweepPeriod = time.Minute

// headsPageBytes makes a scan leave out all but the smallest records, among them any that names pieces.
const headsPageBytes = maxPageRows * piecesRecordBytes

// Reclaim implements [kv.Store]. It deletes by key, so that it locks no gap and no live neighbour.
func (s *Store) Reclaim(ctx context.Context, span kv.Span) error {
	var batch kv.Batch
	flush := func() error {
		_, err := s.Commit(ctx, &batch)
		batch.Reset()
		return err
	}
	for found, err := range s.rows(ctx, widen(span), headsPageBytes) {
		pair := kv.Pair{Key: found.key, Item: kv.Item{Version: found.version}}
		if err == nil && isFolded(found.key) {
			pair, err = s.open(ctx, found)
		}
		if n := len(batch.Writes); err == nil && n > 0 && (n == maxKeys || !s.shardOf(found.key.Token).holds(batch.Writes[0].Key.Token)) {
			err = flush()
		}
		if err != nil {
			return err
		}
		if pair.Exists() && span.Contains(pair.Key) {
			batch.Delete(pair.Key)
		}
	}
	return flush()
}

// Size implements [kv.Store]. It reads the span's keys.
func (s *Store) Size(ctx context.Context, span kv.Span) (total int64, err error) {
	const rowOverheadBytes = 48 // the fixed columns, and InnoDB's own
	for found, err := range s.rows(ctx, widen(span), headsPageBytes) {
		if err != nil {
			return 0, err
		}
		inPieces, _, _ := pieces(found.record)
		total += int64(rowOverheadBytes + len(found.key.Bytes) + found.size + inPieces)
	}
	return total, nil
}

// sweepPieces deletes the pieces of values that have been replaced or deleted. Leaving that to
// commits would cost each of them a statement, though few have any.
func (s *Store) sweepPieces(ctx context.Context) error {
	for owner, err := range s.Scan(ctx, kv.Whole(ownerSpace)) {
		if err != nil {
			return err
		}
		if len(owner.Value) < 8 {
			return errDamaged
		}
		token, name := owner.Key.Token, owner.Key.Bytes
		heads, err := s.fetch(ctx, []kv.Key{{Space: kv.Space(binary.BigEndian.Uint64(owner.Value)), Token: token, Bytes: owner.Value[8:]}})
		if err != nil {
			return err
		}
		if heads[0].version == owner.Version {
			continue
		}
		if err := s.Reclaim(ctx, kv.Range(pieceSpace, token, name, keyenc.PrefixEnd(name))); err != nil {
			return err
		}
		if _, err := s.Commit(ctx, &kv.Batch{Writes: []kv.Write{{Key: owner.Key, Delete: true}}}); err != nil {
			return err
		}
	}
	return nil
}
