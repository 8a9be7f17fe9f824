package pebblekv

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/blob"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/sstable/colblk"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/steledb/stele/internal/kv"
)

func damaged(path string, cause error) error {
	reason, _, _ := strings.Cut(cause.Error(), "\n")
	return fmt.Errorf("%w: %s: %s", kv.ErrDamaged, path, reason)
}

// named puts the file's name into an error that a bad checksum caused.
func named(err error) error {
	if err == nil || err == kv.ErrConflict {
		return err
	}
	if info := pebble.ExtractDataCorruptionInfo(err); info != nil {
		return damaged(info.Path, info.Details)
	}
	return err
}

// noteDamage replaces Pebble's default, which is to stop. The other files can still be served.
func (s *Store) noteDamage(info pebble.DataCorruptionInfo) {
	if _, known := s.damaged.LoadOrStore(info.Path, nil); !known {
		s.options.Logger.Error("reads of a damaged file will fail: restore a backup", "error", damaged(info.Path, info.Details))
	}
}

// isTable reports whether a file holds keys or large values. Such a file never changes.
func isTable(name string) bool {
	return strings.HasSuffix(name, ".sst") || strings.HasSuffix(name, ".blob")
}

// verifyFile reads every block of a table or blob file, past the cache. Its error does not name the file.
func (s *Store) verifyFile(ctx context.Context, path string) error {
	file, err := s.options.FS.Open(path)
	if err != nil {
		return err
	}
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	if strings.HasSuffix(path, ".blob") {
		return errors.Join(verifyBlobs(ctx, readable), readable.Close())
	}
	table, err := sstable.NewReader(ctx, readable, s.readerOptions)
	if err != nil {
		return errors.Join(err, readable.Close())
	}
	return errors.Join(table.ValidateBlockChecksums(), table.Close())
}

// verifyBlobs decodes the file's index itself, since Pebble offers only to print it.
func verifyBlobs(ctx context.Context, readable objstorage.Readable) error {
	const headerBytes, offsetsColumn = 4, 1
	file, err := blob.NewFileReader(ctx, readable, blob.FileReaderOptions{})
	if err != nil {
		return err
	}
	index, err := file.ReadIndexBlock(ctx, block.NoReadEnv, nil)
	if err != nil {
		return err
	}
	defer index.Release()
	var columns colblk.BlockDecoder
	columns.Init(index.BlockData(), headerBytes)
	offsets := colblk.DecodeColumn(&columns, offsetsColumn, columns.Rows()+1, colblk.DataTypeUint, colblk.DecodeUnsafeUints)
	for i := range columns.Rows() {
		handle := block.Handle{Offset: offsets.At(i), Length: offsets.At(i+1) - offsets.At(i) - block.TrailerLen}
		values, err := file.ReadValueBlock(ctx, block.NoReadEnv, nil, handle)
		if err != nil {
			return err
		}
		values.Release()
	}
	return nil
}

// filesRead notes what Pebble opens. It does not say which log it failed to replay, nor which blob files
// are in use, and a crash leaves unfinished ones about.
type filesRead struct {
	vfs.FS
	mu      sync.Mutex
	lastLog string
	blobs   map[string]bool // nil unless the store is read only
}

func (d *filesRead) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	d.mu.Lock()
	if strings.HasSuffix(name, ".log") {
		d.lastLog = name
	} else if d.blobs != nil && strings.HasSuffix(name, ".blob") {
		d.blobs[name] = true
	}
	d.mu.Unlock()
	return d.FS.Open(name, options...)
}

// Verify reads all of a store that was opened [Options.ReadOnly], and returns an error for each damaged file.
func (s *Store) Verify(ctx context.Context) (problems []error) {
	readErr := s.readAll(ctx)
	s.reads.mu.Lock()
	paths := maps.Clone(s.reads.blobs)
	s.reads.mu.Unlock()
	levels, err := s.db.SSTables()
	for _, table := range slices.Concat(levels...) {
		paths[s.options.FS.PathJoin(s.options.Dir, table.BackingSSTNum.String()+".sst")] = true
	}
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if ctx.Err() != nil {
			return append(problems, ctx.Err())
		} else if err := s.verifyFile(ctx, path); err != nil {
			problems = append(problems, damaged(path, err))
		}
	}
	if err = errors.Join(named(readErr), err); err != nil && len(problems) == 0 {
		return []error{err}
	}
	return problems
}

func (s *Store) readAll(ctx context.Context) error {
	it, err := s.db.NewIter(nil)
	if err != nil {
		return err
	}
	for valid := it.First(); valid && err == nil; valid = it.Next() {
		if _, err = itemAt(it); err == nil && len(it.Key()) < keyHeadBytes {
			err = errCorrupt
		} else if err == nil {
			err = ctx.Err()
		}
	}
	return errors.Join(err, it.Close())
}
