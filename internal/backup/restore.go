package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/steledb/stele/internal/kv/pebblekv"
)

// unfinishedFile keeps a server out of a folder that a restore was interrupted in, and tells its owner why.
const unfinishedFile = "UNFINISHED-RESTORE"

// Restore makes a data folder, which must be missing or empty, from the backup in dir. It verifies every
// file. If it fails, it leaves the folder empty.
func Restore(ctx context.Context, dir, data string, progress Progress) (index *Index, err error) {
	if index, err = readIndex(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s holds no finished backup: %w", dir, err)
	} else if err != nil {
		return nil, err
	}
	if err := requireEmpty(data); err != nil {
		return nil, err
	}
	lock, err := vfs.Default.Lock(filepath.Join(data, lockFile))
	if err != nil {
		return nil, fmt.Errorf("the folder %s is in use: %w", data, err)
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	if err := requireEmpty(data); err != nil { // a server may have had it meanwhile
		return nil, err
	}
	made := []string{unfinishedFile}
	defer func() {
		if err != nil {
			for _, name := range slices.Backward(append(made, lockFile)) {
				_ = os.Remove(filepath.Join(data, name)) // the first error is the one to report
			}
		}
	}()
	if err := errors.Join(os.WriteFile(filepath.Join(data, unfinishedFile), nil, 0o600), syncFolder(data)); err != nil {
		return nil, err
	}
	// The format file makes the rest a data folder, so it goes last.
	files, count := slices.Clone(index.Files), &meter{stopped: ctx.Err, report: progress, stage: "restoring", total: index.Bytes()}
	at := slices.IndexFunc(files, func(f File) bool { return f.Name == pebblekv.FormatFile })
	files[at], files[len(files)-1] = files[len(files)-1], files[at]
	for i, file := range files {
		if i == len(files)-1 {
			if err := syncFolder(data); err != nil {
				return nil, err
			}
		}
		source := filepath.Join(dir, filesFolder, file.SHA256)
		made = append(made, file.Name)
		err := writeFile(filepath.Join(data, file.Name), func(w io.Writer) error { return copyFile(io.MultiWriter(w, count), source, file.SHA256) })
		if err != nil {
			if now, _ := readIndex(dir); now != nil && !slices.Equal(now.Files, index.Files) {
				return nil, fmt.Errorf("nothing was restored, since a newer backup has replaced the one in %s meanwhile: try again", dir)
			}
			return nil, fmt.Errorf("nothing was restored: %s, which is the store's %s: %w", source, file.Name, err)
		}
	}
	return index, errors.Join(os.Remove(filepath.Join(data, unfinishedFile)), syncFolder(data))
}

func requireEmpty(data string) error {
	names, err := namesIn(data)
	if slices.Contains(names, unfinishedFile) && !slices.Contains(names, pebblekv.FormatFile) {
		return fmt.Errorf("a restore into %s was interrupted or is under way: delete the folder, or choose another", data)
	} else if len(names) > 0 {
		return fmt.Errorf("the folder %s is not empty, and a restore overwrites nothing: choose an empty or a new one", data)
	}
	return err
}
