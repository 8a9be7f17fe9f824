package pebblekv

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
)

const (
	// ScratchFolder, within the data folder, holds what need not outlast a restart.
	ScratchFolder = "tmp"
	// identityFile is left out of a checkpoint, so that a restored store is another store.
	identityFile = "IDENTITY"
)

func (s *Store) scratchPath() string { return s.options.FS.PathJoin(s.options.Dir, ScratchFolder) }

// checkpoints is what a store remembers between them.
type checkpoints struct {
	mu sync.Mutex
	// digests are of the tables that have been verified.
	digests map[string]string
}

// Checkpoint is the files of a data folder that holds the store as it was at one moment. They are links
// to the store's own, which keep their space until Close.
type Checkpoint struct {
	Files []File
	store *Store
	dir   string
}

// File is part of a [Checkpoint].
type File struct {
	Name string
	Size int64
}

// Identity returns a random name that the store keeps for life.
func (s *Store) Identity() (string, error) {
	s.checkpoints.mu.Lock()
	defer s.checkpoints.mu.Unlock()
	disk, dir := s.options.FS, s.options.Dir
	stored, err := readFile(disk, disk.PathJoin(dir, identityFile))
	if !errors.Is(err, fs.ErrNotExist) {
		return strings.TrimSpace(string(stored)), err
	}
	identity := rand.Text()
	return identity, writeFile(disk, dir, identityFile, identity+"\n")
}

// Checkpoint holds every commit that returned before the call, and a prefix of the rest. Commits go on meanwhile.
func (s *Store) Checkpoint(ctx context.Context) (*Checkpoint, error) {
	if err := s.flush(ctx); err != nil {
		return nil, err
	}
	c := &Checkpoint{store: s, dir: s.options.FS.PathJoin(s.scratchPath(), "backup-"+rand.Text())}
	if err := c.fill(); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	s.checkpoints.mu.Lock()
	defer s.checkpoints.mu.Unlock()
	maps.DeleteFunc(s.checkpoints.digests, func(name, _ string) bool {
		_, found := slices.BinarySearchFunc(c.Files, name, func(f File, name string) int { return strings.Compare(f.Name, name) })
		return !found
	})
	return c, nil
}

// fill leaves out the logs. Pebble copies them while they are written, which can look like damage, and
// its tables always hold a prefix of the commits.
func (c *Checkpoint) fill() error {
	disk := c.store.options.FS
	if err := c.store.db.Checkpoint(c.dir); err != nil {
		return err
	}
	if err := errors.Join(writeSeal(disk, c.dir), writeFormat(disk, c.dir)); err != nil {
		return err
	}
	names, err := disk.List(c.dir)
	slices.Sort(names)
	for _, name := range names {
		path := disk.PathJoin(c.dir, name)
		if isLog(name) {
			err = errors.Join(err, disk.Remove(path))
		} else if info, statErr := disk.Stat(path); statErr != nil {
			return statErr
		} else {
			c.Files = append(c.Files, File{name, info.Size()})
		}
	}
	if err != nil {
		return err
	}
	return inspectFolder(disk, c.dir)
}

// Open returns the content of one of the Files.
func (c *Checkpoint) Open(name string) (io.ReadCloser, error) {
	disk := c.store.options.FS
	return disk.Open(disk.PathJoin(c.dir, name))
}

// Digest returns a file's SHA-256 in hex. It verifies a table first, so that damage does not replace a
// good copy, and reads each only once while the store is open.
func (c *Checkpoint) Digest(ctx context.Context, name string) (string, error) {
	s, disk := c.store, c.store.options.FS
	s.checkpoints.mu.Lock()
	digest := s.checkpoints.digests[name]
	s.checkpoints.mu.Unlock()
	if digest != "" {
		return digest, nil
	}
	if isTable(name) {
		if err := s.verifyFile(ctx, disk.PathJoin(c.dir, name)); err != nil {
			return "", damaged(disk.PathJoin(s.options.Dir, name), err)
		}
	}
	file, err := c.Open(name)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	if err := errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	if digest = hex.EncodeToString(hash.Sum(nil)); isTable(name) {
		s.checkpoints.mu.Lock()
		defer s.checkpoints.mu.Unlock()
		s.checkpoints.digests[name] = digest
	}
	return digest, nil
}

// Close deletes the links.
func (c *Checkpoint) Close() error { return c.store.options.FS.RemoveAll(c.dir) }

// flush waits until the tables hold every commit that has returned.
func (s *Store) flush(ctx context.Context) error {
	defer s.haltOnPanic()
	flushed, err := s.db.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-flushed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
