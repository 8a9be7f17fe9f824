package export

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// ToFile is [To] for a file, which is replaced only once the export is whole. A pipe or a device is written in place.
func ToFile(ctx context.Context, name string, options Options) (int64, error) {
	// A link to a file stays a link. Those in /dev stand for files that are open already.
	if target, err := filepath.EvalSymlinks(name); err == nil && !strings.HasPrefix(name, "/dev/") {
		name = target
	}
	mode := os.FileMode(0o666)
	if info, err := os.Lstat(name); err == nil && info.Mode().IsRegular() {
		mode = info.Mode().Perm()
	} else if err == nil {
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_TRUNC, 0)
		if err != nil {
			return 0, err
		}
		written, err := To(ctx, file, options)
		return written, errors.Join(err, file.Close())
	}
	partial := filepath.Join(filepath.Dir(name), ".stele-export-"+rand.Text())
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		failure.Path = name
		return 0, failure
	}
	written, err := To(ctx, file, options)
	if err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(partial, name)
	}
	if err != nil {
		return 0, errors.Join(err, os.Remove(partial))
	}
	return written, nil
}
