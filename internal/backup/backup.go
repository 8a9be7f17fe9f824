// Package backup copies a running embedded store into a folder on a client's side, and makes data folders from such copies.
//   - A file is kept under its SHA-256, so none is taken for another, whatever its name in the store.
//   - The folder's index is replaced in one step, once every file that it lists is durable. Until then the
//     earlier backup is whole.
//   - A folder belongs to one store. A restored store is another store.
//   - The server writes no path that a client names, and a client none that a server names.
//   - docs/format/backup.md has the folder and the request.
package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/steledb/stele/internal/kv/pebblekv"
)

const (
	indexFile   = "BACKUP"
	filesFolder = "files"
	lockFile    = "LOCK"
	draftSuffix = ".new"
	version     = 1
)

// Index describes a backup.
type Index struct {
	Version int       `json:"version"`
	Store   string    `json:"store"`
	Time    time.Time `json:"time"`
	Files   []File    `json:"files"`
}

// File is one file of a data folder.
type File struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// Progress is told how many of a stage's bytes are done.
type Progress func(stage string, done, total int64)

var (
	plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$`)
	hexDigest = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

func (f File) validate() error {
	if !plainName.MatchString(f.Name) || !hexDigest.MatchString(f.SHA256) || f.Size < 0 {
		return fmt.Errorf("%.120q is not a file of a data folder", f.Name)
	}
	return nil
}

// Bytes returns the size of the backup.
func (x *Index) Bytes() (total int64) {
	for _, f := range x.Files {
		total += f.Size
	}
	return total
}

// encode returns the JSON, and a line with its digest.
func (x *Index) encode() []byte {
	text, _ := json.MarshalIndent(x, "", " ") // it has nothing that can fail
	return fmt.Appendf(text, "\n%x\n", sha256.Sum256(text))
}

var errDamagedIndex = errors.New("it is damaged: its checksum differs")

func decodeIndex(stored []byte) (*Index, error) {
	text := stored[:max(0, len(stored)-2*sha256.Size-2)]
	if !bytes.Equal(stored[len(text):], fmt.Appendf(nil, "\n%x\n", sha256.Sum256(text))) {
		return nil, errDamagedIndex
	}
	x := new(Index)
	if err := json.Unmarshal(text, x); err != nil {
		return nil, err
	} else if x.Version != version {
		return nil, fmt.Errorf("it has version %d, and this Stele reads version %d", x.Version, version)
	}
	return x, x.validate()
}

func (x *Index) validate() (err error) {
	if !slices.ContainsFunc(x.Files, func(f File) bool { return f.Name == pebblekv.FormatFile }) {
		return fmt.Errorf("it lacks the file %s", pebblekv.FormatFile)
	}
	for _, f := range x.Files {
		err = errors.Join(err, f.validate())
	}
	return err
}

func readIndex(dir string) (*Index, error) {
	path := filepath.Join(dir, indexFile)
	stored, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	x, err := decodeIndex(stored)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return x, nil
}

var errDiffers = errors.New("it is damaged: its SHA-256 differs")

// copyChecked copies a file that must have a digest.
func copyChecked(to io.Writer, from io.Reader, digest string) error {
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, hash), from); err != nil {
		return err
	} else if hex.EncodeToString(hash.Sum(nil)) != digest {
		return errDiffers
	}
	return nil
}

// writeFile gives a file its name only once it is whole and synced. The caller syncs the folder.
func writeFile(path string, write func(io.Writer) error) error {
	// An old draft may be a link to what has since become a file of another folder's backup.
	if err := os.Remove(path + draftSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	draft, err := os.OpenFile(path+draftSuffix, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = write(draft); err == nil {
		err = draft.Sync()
	}
	if err = errors.Join(err, draft.Close()); err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return os.Rename(draft.Name(), path)
}

func syncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// namesIn makes a folder if it is missing, and lists it, but for what the system keeps there.
func namesIn(dir string) (names []string, err error) {
	if err := pebblekv.MakeFolder(dir); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !slices.Contains([]string{lockFile, "lost+found", ".DS_Store"}, entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// meter reports the bytes that are written to it, and fails once its work is stopped.
type meter struct {
	stopped     func() error
	report      Progress
	stage       string
	done, total int64
}

func (m *meter) Write(b []byte) (int, error) {
	m.add(int64(len(b)))
	return len(b), m.stopped()
}

func (m *meter) add(bytes int64) {
	if m.done += bytes; m.report != nil {
		m.report(m.stage, m.done, m.total)
	}
}
