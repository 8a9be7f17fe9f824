package pebblekv

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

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
	reason = strings.TrimPrefix(reason, "pebble: file 000000: ") // as it calls one that verifyFile opened
	return fmt.Errorf("%w: %s: %s", kv.ErrDamaged, path, reason)
}

// Pebble names some files only in its messages, and its blob files only in its description of itself.
var (
	fileInMessage = regexp.MustCompile(`pebble: file (\d+): |^L\d: (\d+): `)
	blobInUse     = regexp.MustCompile(`(?m)^ +B\d+ physical:\{(\d+) `)
)

// named puts the file's name into an error that a bad checksum or a missing table caused.
func (s *Store) named(err error) error {
	if err == nil || err == kv.ErrConflict || errors.Is(err, kv.ErrDamaged) {
		return err
	}
	if info := pebble.ExtractDataCorruptionInfo(err); info != nil {
		return damaged(info.Path, info.Details)
	}
	found := fileInMessage.FindStringSubmatch(err.Error())
	if found == nil {
		return err
	}
	path := s.options.FS.PathJoin(s.options.Dir, found[1]+found[2])
	if _, statErr := s.options.FS.Stat(path + ".blob"); statErr == nil {
		path += ".blob"
	} else {
		path += ".sst"
	}
	s.noteDamage(pebble.DataCorruptionInfo{Path: path, Details: err})
	return damaged(path, err)
}

// describeFiles is Pebble's DebugString, which by itself reads a version that a compaction may be taking apart.
// An open iterator keeps whole the version that is current both before and after it is made.
func (s *Store) describeFiles() (description string) {
	for held := false; !held; {
		version := s.db.DebugCurrentVersion()
		it, _ := s.db.NewIter(nil) // which never fails
		if held = s.db.DebugCurrentVersion() == version; held {
			description = version.DebugString()
		}
		_ = it.Close() // it has read nothing
	}
	return description
}

func (s *Store) blobPaths() (paths []string) {
	_, list, _ := strings.Cut(s.describeFiles(), "\nBlob files:")
	for _, found := range blobInUse.FindAllStringSubmatch(list, -1) {
		paths = append(paths, s.options.FS.PathJoin(s.options.Dir, found[1]+".blob"))
	}
	return paths
}

// requireBlobs does for blob files what Pebble does for tables when it opens. It would panic later.
// Compactions are running by then, so a file is missing only if it is still in use afterwards.
func (s *Store) requireBlobs() error {
	for _, path := range s.blobPaths() {
		if _, err := s.options.FS.Stat(path); err != nil && slices.Contains(s.blobPaths(), path) {
			return damaged(path, err)
		}
	}
	return nil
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

// carefulFS makes up for faults in how Pebble reports damage. It does not say which log it failed to
// replay, and it panics on a blob file that it cannot open, or on a bad block in one that it is rewriting.
type carefulFS struct {
	vfs.FS
	store *Store
	// rewritten is the blob file that is being rewritten. There is one at a time.
	lastLog, rewritten atomic.Pointer[string]
}

func (d *carefulFS) noteRewrite(info pebble.BlobFileRewriteInfo) {
	d.rewritten.Store(new(d.PathJoin(d.store.options.Dir, info.Input.DiskFileNum.String()+".blob")))
}

// Create is a rewrite's first step that holds no lock, and can fail.
func (d *carefulFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if category == "pebble-blob-file-rewrite" {
		input := *d.rewritten.Load()
		if err := d.store.verifyFile(context.Background(), input); pebble.IsCorruptionError(err) {
			d.store.noteDamage(pebble.DataCorruptionInfo{Path: input, Details: err})
			d.store.keepsBlobs.Store(true)
			return nil, damaged(input, err)
		} else if err != nil {
			return nil, err
		}
	}
	return d.FS.Create(name, category)
}

func (d *carefulFS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	if isLog(name) {
		d.lastLog.Store(&name)
	}
	file, err := d.FS.Open(name, options...)
	switch {
	case !strings.HasSuffix(name, ".blob"):
		return file, err
	case errors.Is(err, fs.ErrNotExist):
		return nil, damaged(name, err)
	case err != nil:
		return nil, err
	}
	readable, err := sstable.NewSimpleReadable(file)
	if err == nil {
		_, err = blob.NewFileReader(context.Background(), readable, blob.FileReaderOptions{})
	}
	if err != nil {
		return nil, errors.Join(damaged(name, err), file.Close())
	}
	return file, nil
}

// Verify reads all of a store that was opened [Options.ReadOnly], and returns an error for each damaged file.
func (s *Store) Verify(ctx context.Context) (problems []error) {
	readErr := s.readAll(ctx)
	paths := s.blobPaths()
	levels, err := s.db.SSTables()
	for _, table := range slices.Concat(levels...) {
		paths = append(paths, s.options.FS.PathJoin(s.options.Dir, table.BackingSSTNum.String()+".sst"))
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		if ctx.Err() != nil {
			return append(problems, ctx.Err())
		} else if err := s.verifyFile(ctx, path); err != nil {
			problems = append(problems, damaged(path, err))
		}
	}
	if err = errors.Join(s.named(readErr), err); err != nil && len(problems) == 0 {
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
