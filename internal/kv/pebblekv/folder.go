package pebblekv

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// FormatVersion is the version of everything that Stele keeps in a data folder.
const FormatVersion = 1

// FormatFile makes a folder a data folder, and gives its version.
const FormatFile = "STELE"

const (
	draftSuffix    = ".new"
	formatText     = "stele data format %d\n"
	maxFormatBytes = 256
)

// What a folder may hold and still count as empty: the leavings of a first start that was
// cut short, and of the system.
var harmlessFiles = []string{"LOCK", FormatFile + draftSuffix, "lost+found", ".DS_Store"}

// claimFolder locks a data folder of this version's format, making it one if it is missing or
// empty. It writes nothing to a folder that is someone else's.
func claimFolder(disk vfs.FS, dir string) (*pebble.Lock, error) {
	unwritable := func(err error) error {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return fmt.Errorf("the data folder %s cannot be written: %w", dir, err)
	}
	if err := makeFolder(disk, dir); err != nil {
		return nil, unwritable(err)
	}
	names, err := disk.List(dir)
	if err != nil {
		return nil, unwritable(err)
	}
	formatted := slices.Contains(names, FormatFile)
	if formatted {
		if err := checkFormat(disk, dir); err != nil {
			return nil, err
		}
	} else if slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(harmlessFiles, name) }) {
		return nil, fmt.Errorf("the folder %s holds files that are not Stele's: choose an empty or a new one", dir)
	}
	lock, err := pebble.LockDirectory(dir, disk)
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, unwritable(err)
	} else if err != nil {
		return nil, fmt.Errorf("the data folder %s is in use by another Stele server", dir)
	}
	if !formatted {
		if err := writeFormat(disk, dir); err != nil {
			return nil, errors.Join(unwritable(err), lock.Close())
		}
	}
	return lock, nil
}

// MakeFolder makes a folder on the machine's disk, and its missing parents, so that they outlast a crash.
func MakeFolder(dir string) error { return makeFolder(vfs.Default, dir) }

// makeFolder makes dir and its missing parents so that they outlast a crash.
func makeFolder(disk vfs.FS, dir string) error {
	parent := disk.PathDir(dir)
	if _, err := disk.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeFolder(disk, parent); err != nil {
		return err
	}
	if err := disk.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return syncFolder(disk, parent)
}

func syncFolder(disk vfs.FS, dir string) error {
	folder, err := disk.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func checkFormat(disk vfs.FS, dir string) error {
	file, err := disk.Open(disk.PathJoin(dir, FormatFile))
	if err != nil {
		return fmt.Errorf("the data folder %s cannot be read: %w", dir, err)
	}
	var version int
	_, err = fmt.Fscanf(io.LimitReader(file, maxFormatBytes), formatText, &version)
	switch {
	case errors.Join(err, file.Close()) != nil || version < 1:
		return fmt.Errorf("the folder %s is not Stele's: its %s file names no format", dir, FormatFile)
	case version > FormatVersion:
		return fmt.Errorf("the data folder %s has format %d, which needs a newer Stele than this one (format %d)",
			dir, version, FormatVersion)
	}
	return nil
}

func writeFormat(disk vfs.FS, dir string) error {
	return writeFile(disk, dir, FormatFile, fmt.Sprintf(formatText, FormatVersion))
}

// writeFile leaves a file whole or as it was.
func writeFile(disk vfs.FS, dir, name, text string) error {
	draft := disk.PathJoin(dir, name+draftSuffix)
	file, err := disk.Create(draft, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.Write([]byte(text))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := disk.Rename(draft, disk.PathJoin(dir, name)); err != nil {
		return err
	}
	return syncFolder(disk, dir)
}
