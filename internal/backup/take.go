package backup

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Ask sends a request to a server's HTTP port. A reply that is no success is an error.
type Ask func(ctx context.Context, method, path string, body io.Reader) (*http.Response, error)

// Take brings the backup in a folder up to date, or makes one in a folder that is missing or empty. It
// returns the backup's index, and how many bytes it had to fetch.
func Take(ctx context.Context, dir string, ask Ask, progress Progress) (index *Index, fetched int64, err error) {
	names, err := namesIn(dir)
	if err != nil {
		return nil, 0, err
	}
	if !slices.Contains(names, indexFile) && slices.ContainsFunc(names, func(name string) bool { return name != filesFolder && name != indexFile+draftSuffix }) {
		return nil, 0, fmt.Errorf("the folder %s holds files that are not a backup's: choose an empty or a new one", dir)
	}
	lock, err := vfs.Default.Lock(filepath.Join(dir, lockFile))
	if err != nil {
		return nil, 0, fmt.Errorf("the folder %s cannot be locked, so another backup may be under way: %w", dir, err)
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	earlier, err := readIndex(dir)
	if errors.Is(err, fs.ErrNotExist) {
		earlier = new(Index)
	} else if errors.Is(err, errDamagedIndex) {
		return nil, 0, fmt.Errorf("%w. Delete that file if the folder is this store's, or choose a new folder", err)
	} else if err != nil {
		return nil, 0, err
	}
	t := &taker{files: filepath.Join(dir, filesFolder), have: map[string]bool{}, meter: meter{stopped: ctx.Err, report: progress}}
	if err := t.survey(); err != nil {
		return nil, 0, err
	}
	if index, err = t.fetch(ctx, ask, earlier.Store); err != nil {
		return nil, 0, err
	}
	if err := syncFolder(t.files); err != nil {
		return nil, 0, err
	}
	err = writeFile(filepath.Join(dir, indexFile), func(w io.Writer) error {
		_, err := w.Write(index.encode())
		return err
	})
	if err = errors.Join(err, syncFolder(dir)); err != nil {
		return nil, 0, err
	}
	return index, t.fetched, t.prune(index)
}

type taker struct {
	files   string
	have    map[string]bool
	meter   meter
	fetched int64
}

// survey finds the files that are sound, of the last backup and of any that was interrupted since.
func (t *taker) survey() error {
	names, err := namesIn(t.files)
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !hexDigest.MatchString(name) })
	t.meter.stage = "verifying the last backup"
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(t.files, name)); err == nil {
			t.meter.total += info.Size()
		}
	}
	for _, name := range names {
		if copyFile(&t.meter, filepath.Join(t.files, name), name) == nil { // any other is fetched again
			t.have[name] = true
		}
	}
	return t.meter.stopped()
}

func copyFile(to io.Writer, path, digest string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(copyChecked(to, file, digest), file.Close())
}

func (t *taker) fetch(ctx context.Context, ask Ask, store string) (*Index, error) {
	body, _ := json.Marshal(request{store, slices.Sorted(maps.Keys(t.have))}) // strings always encode
	reply, err := ask(ctx, http.MethodPost, Path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	defer func() { _ = reply.Body.Close() }() // all that matters has been read
	index := &Index{Version: version, Store: reply.Header.Get(storeHeader)}
	count, countErr := strconv.Atoi(reply.Header.Get(filesHeader))
	total, totalErr := strconv.ParseInt(reply.Header.Get(bytesHeader), 10, 64)
	index.Time, err = time.Parse(time.RFC3339, reply.Header.Get(timeHeader))
	if errors.Join(countErr, totalErr, err) != nil || index.Store == "" || store != "" && index.Store != store {
		return nil, errors.New("the reply is not a backup of this folder's store: is that Stele's HTTP port?")
	}
	t.meter.stage, t.meter.done, t.meter.total = "copying", 0, total
	archive := tar.NewReader(reply.Body)
	for range count {
		file, err := t.receive(archive)
		if err != nil {
			return nil, fmt.Errorf("the backup failed, and left any earlier one whole: %w", err)
		}
		index.Files = append(index.Files, file)
	}
	return index, index.validate()
}

func (t *taker) receive(archive *tar.Reader) (File, error) {
	header, err := archive.Next()
	if err != nil {
		return File{}, fmt.Errorf("the server's reply broke off: %w", err)
	} else if reason, failed := header.PAXRecords[errorRecord]; failed {
		return File{}, errors.New(reason)
	}
	file := File{Name: header.Name, SHA256: header.PAXRecords[digestRecord]}
	file.Size, err = strconv.ParseInt(header.PAXRecords[sizeRecord], 10, 64)
	if err = errors.Join(err, file.validate()); err != nil {
		return file, err
	}
	if t.have[file.SHA256] {
		t.meter.add(file.Size)
		return file, nil
	}
	err = writeFile(filepath.Join(t.files, file.SHA256), func(w io.Writer) error {
		return copyChecked(io.MultiWriter(w, &t.meter), archive, file.SHA256)
	})
	if err != nil {
		return file, fmt.Errorf("%s: %w", file.Name, err)
	}
	t.have[file.SHA256], t.fetched = true, t.fetched+file.Size
	return file, nil
}

// prune deletes the files that only earlier backups had.
func (t *taker) prune(index *Index) error {
	needed := map[string]bool{}
	for _, file := range index.Files {
		needed[file.SHA256] = true
	}
	names, err := namesIn(t.files)
	for _, name := range names {
		if !needed[name] && hexDigest.MatchString(strings.TrimSuffix(name, draftSuffix)) {
			err = errors.Join(err, os.Remove(filepath.Join(t.files, name)))
		}
	}
	return err
}
