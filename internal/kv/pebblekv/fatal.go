package pebblekv

import (
	"fmt"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// halt never returns, so that nothing which waits for the caller is acknowledged. After a failed sync the
// system may have dropped the pages, and a second one would succeed without them.
func (s *Store) halt(cause error) {
	s.halting.Do(func() {
		err := fmt.Errorf("the store cannot go on: %w", cause)
		s.options.Logger.Error("stopping", "error", err)
		if s.options.Fatal != nil {
			go s.options.Fatal(err)
		} else {
			go panic(err) // where no request's recovery can swallow it
		}
	})
	select {}
}

// haltOnPanic is deferred around writes to Pebble, which panics in the caller's goroutine with its locks held.
func (s *Store) haltOnPanic() {
	if cause := recover(); cause != nil {
		s.halt(fmt.Errorf("write to the log: %v", cause))
	}
}

// strictFS halts the store when a sync fails, or a log cannot be made or written. Pebble would try some of
// those again, and end the process for others.
type strictFS struct {
	vfs.FS
	store *Store
}

func (d strictFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := d.orderMarker(name); err != nil {
		return nil, err
	}
	file, err := d.FS.Create(name, category)
	return d.watch(name, file, err)
}

func (d strictFS) Remove(name string) error {
	if err := d.orderMarker(name); err != nil {
		return err
	}
	return d.FS.Remove(name)
}

// orderMarker syncs the folder before a marker is made or removed. Pebble makes a manifest, makes its marker
// and removes the last before one sync, and a crash might keep the later names without the earlier.
func (d strictFS) orderMarker(name string) error {
	if !strings.HasPrefix(d.PathBase(name), manifestMarker) {
		return nil
	}
	return syncFolder(d, d.PathDir(name))
}

func (d strictFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := d.FS.ReuseForWrite(old, name, category)
	return d.watch(name, file, err)
}

func (d strictFS) OpenDir(name string) (vfs.File, error) {
	file, err := d.FS.OpenDir(name)
	return d.watch(name, file, err)
}

func (d strictFS) Unwrap() vfs.FS { return d.FS }

func (d strictFS) watch(name string, file vfs.File, err error) (vfs.File, error) {
	if strings.HasPrefix(name, d.store.scratchPath()) {
		return file, err
	}
	if err != nil && isLog(name) && d.store.opened.Load() {
		d.store.halt(fmt.Errorf("make %s: %w", name, err))
	} else if err != nil {
		return nil, err
	}
	return &strictFile{file, name, d.store}, nil
}

type strictFile struct {
	vfs.File
	name  string
	store *Store
}

func isLog(name string) bool { return strings.HasSuffix(name, ".log") }

func (f *strictFile) Write(b []byte) (int, error) {
	n, err := f.File.Write(b)
	f.store.traffic.written.Add(int64(n))
	if err != nil && isLog(f.name) {
		f.store.halt(fmt.Errorf("write %s: %w", f.name, err))
	}
	return n, err
}

func (f *strictFile) Sync() error     { return f.synced(f.File.Sync()) }
func (f *strictFile) SyncData() error { return f.synced(f.File.SyncData()) }

func (f *strictFile) SyncTo(length int64) (bool, error) {
	whole, err := f.File.SyncTo(length)
	return whole, f.synced(err)
}

func (f *strictFile) synced(err error) error {
	if err != nil {
		f.store.halt(fmt.Errorf("sync %s: %w", f.name, err))
	}
	return nil
}
