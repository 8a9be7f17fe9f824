package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/steledb/stele/internal/transfer/client"
	"github.com/steledb/stele/internal/transfer/records"
)

// fileSenders is how many files are stored at once, so that small ones share their syncs.
const fileSenders = 8

// FolderSummary says what became of a folder's files.
type FolderSummary struct {
	Into client.Name
	// Stored counts the files that are new or have changed.
	Stored, Unchanged, PassedOver, Refused int64
	// Unknown were being stored when the server failed.
	Unknown []string
	// Stopped says that some files were not looked at.
	Stopped bool
}

// Complete reports whether every file that an import takes is stored.
func (s *FolderSummary) Complete() bool { return s.Refused == 0 && len(s.Unknown) == 0 && !s.Stopped }

func (s *FolderSummary) String() string {
	text := fmt.Sprintf("Stored %s in %v.\n", Count(s.Stored, "file"), s.Into)
	if s.Unchanged > 0 {
		text += fmt.Sprintf("Found %s there already.\n", Count(s.Unchanged, "file"))
	}
	if s.PassedOver > 0 {
		text += fmt.Sprintf("Passed over %s: hidden, or not plain files.\n", Count(s.PassedOver, "name"))
	}
	if s.Refused > 0 {
		text += fmt.Sprintf("Could not read %s, not stored.\n", Count(s.Refused, "name"))
	}
	if len(s.Unknown) > 0 {
		text += fmt.Sprintf("Had no answer for %q, which may or may not be stored.\n", s.Unknown)
	}
	if s.Stopped {
		text += "Stopped before the end. Import the folder again to store the rest.\n"
	}
	return text
}

// Folder stores the files below a folder in a GridFS bucket, each under its path from there. Of the text options it uses
// the encoding and the notes. It returns no summary if it failed before it could store any.
func Folder(ctx context.Context, dir string, text records.Options, options Options) (*FolderSummary, error) {
	database, ok := options.Into.Mongo()
	if !ok {
		return nil, errors.New("a folder goes into a GridFS bucket: give --into mongo_DB.BUCKET, such as mongo_archive.fs")
	}
	if _, err := records.Decode(nil, text.Encoding); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }() // it was only read
	connection, err := options.Server.Mongo(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = connection.Disconnect(context.WithoutCancel(ctx)) }()
	name := strings.TrimSuffix(options.Into.Table, ".files")
	to, err := openBucket(ctx, connection.Database(database), name, text.Encoding)
	if err != nil {
		return nil, err
	}
	w := &walk{Options: options, root: root, to: to, note: text.Note}
	w.summary.Into = client.Name{Database: options.Into.Database, Table: name + ".files"}
	senders, stopped := errgroup.WithContext(ctx)
	senders.SetLimit(fileSenders)
	walkErr := fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if take, skip := w.choose(path, entry, err); !take || stopped.Err() != nil {
			return cmp.Or(stopped.Err(), skip)
		}
		senders.Go(func() error { return w.store(stopped, path) })
		return nil
	})
	err = cmp.Or(senders.Wait(), walkErr)
	w.summary.Stopped = err != nil
	return &w.summary, err
}

type walk struct {
	Options
	root *os.Root
	to   *bucket
	note func(string)

	mu      sync.Mutex
	summary FolderSummary
}

// choose leaves out what is hidden, since that is where folders keep their history and their secrets.
func (w *walk) choose(path string, entry fs.DirEntry, err error) (take bool, skip error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if entry != nil && entry.IsDir() {
		skip = fs.SkipDir
	}
	switch {
	case err != nil:
		w.refuse(path, err)
	case !utf8.ValidString(path):
		w.refuse(path, errors.New("the name is not UTF-8"))
	case path != "." && strings.HasPrefix(entry.Name(), "."), !entry.IsDir() && !entry.Type().IsRegular():
		w.summary.PassedOver++
		w.tell(path, "is passed over, being hidden or not a plain file")
	default:
		return !entry.IsDir(), nil
	}
	return false, skip
}

func (w *walk) refuse(path string, cause error) {
	if w.summary.Refused++; w.Refused != nil {
		w.Refused(fmt.Sprintf("%q", path), cause)
	}
}

func (w *walk) tell(path, what string) {
	if w.note != nil && what != "" {
		w.note(fmt.Sprintf("%q %s", path, what))
	}
}

func (w *walk) store(ctx context.Context, path string) error {
	var result stored
	file, err := w.root.Open(path)
	if err != nil {
		err = unreadable{err}
	} else {
		result, err = w.to.store(ctx, path, file)
		_ = file.Close() // it was only read
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case errors.As(err, new(unreadable)):
		w.refuse(path, err)
		return nil
	case result.unknown:
		w.summary.Unknown = append(w.summary.Unknown, path)
	case result.written:
		w.summary.Stored++
		w.tell(path, result.remark)
	case err == nil:
		w.summary.Unchanged++
	}
	if w.Progress != nil {
		w.Progress(w.summary.Stored + w.summary.Unchanged)
	}
	return err
}
