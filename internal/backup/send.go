package backup

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/kv/pebblekv"
)

// Path is where the HTTP port takes a POST for a backup.
const Path = "/api/backup"

// The reply's headers, and the PAX records of each entry of its archive.
const (
	storeHeader, timeHeader, filesHeader, bytesHeader = "Stele-Store", "Stele-Time", "Stele-Files", "Stele-Bytes"
	digestRecord, sizeRecord, errorRecord             = "STELE.sha256", "STELE.size", "STELE.error"
)

const (
	// maxRequestBytes has room for the digests of a million files.
	maxRequestBytes = 64 << 20
	// maxRunning bounds the checkpoints, each of which keeps deleted files on the disk. More wait.
	maxRunning = 2
	// patience is how long a client may take over its request, or leave the reply unread.
	patience = time.Minute
)

// request says what a backup folder has.
type request struct {
	Store string   `json:"store"`
	Have  []string `json:"have"`
}

// Sender answers requests for backups. It is safe for concurrent use.
type Sender struct {
	store *pebblekv.Store
	log   *slog.Logger
	turns chan struct{}
	history
}

// NewSender returns a sender of a store, which is nil if it is not an embedded one.
func NewSender(store *pebblekv.Store, log *slog.Logger) *Sender {
	return &Sender{store: store, log: log, turns: make(chan struct{}, maxRunning)}
}

// ServeHTTP sends the files that a backup folder lacks.
func (s *Sender) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var asked request
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(patience)) // reading reports a closed connection
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	_ = control.SetReadDeadline(time.Time{})
	if err = errors.Join(err, json.Unmarshal(body, &asked)); err != nil {
		http.Error(w, "the request cannot be read: "+err.Error(), http.StatusBadRequest)
		return
	}
	have := map[string]bool{}
	for _, digest := range asked.Have {
		have[digest] = true
	}
	_ = s.serve(w, r, asked.Store, func(archive *tar.Writer, from *pebblekv.Checkpoint, _ *Index) error { // the archive tells of a failure
		for _, file := range from.Files {
			if err := sendFile(r.Context(), archive, from, file, have); err != nil {
				_ = archive.WriteHeader(&tar.Header{Name: file.Name, PAXRecords: map[string]string{errorRecord: err.Error()}}) // if it can be
				return err
			}
		}
		return nil
	})
}

// filler writes an archive's entries. The index that it is given lists no files.
type filler func(*tar.Writer, *pebblekv.Checkpoint, *Index) error

// serve sends an archive of a checkpoint, if the store is the one that is named or none is. It returns
// only an error that came after the reply began.
func (s *Sender) serve(w http.ResponseWriter, r *http.Request, named string, fill filler) (late error) {
	if s.store == nil {
		http.Error(w, "this server keeps its data in Vitess, which has backups of its own", http.StatusNotImplemented)
		return nil
	}
	select {
	case s.turns <- struct{}{}:
		defer func() { <-s.turns }()
	case <-r.Context().Done():
		return nil
	}
	record := Record{Client: r.RemoteAddr, User: auth.From(r.Context()).Name()}
	finish := s.begin(record)
	status, err := s.send(r.Context(), w, named, &record, fill)
	if finish(record, err); err == nil {
		s.log.Info("sent a backup", "client", r.RemoteAddr)
		return nil
	}
	if s.log.Warn("a backup failed", "client", r.RemoteAddr, "error", err); status == http.StatusOK {
		return err
	}
	http.Error(w, err.Error(), status)
	return nil
}

func (s *Sender) send(ctx context.Context, w http.ResponseWriter, named string, record *Record, fill filler) (status int, err error) {
	index := &Index{Version: version, Time: time.Now().UTC().Truncate(time.Second)}
	if index.Store, err = s.store.Identity(); err != nil {
		return http.StatusInternalServerError, err
	} else if named != "" && named != index.Store {
		return http.StatusConflict, errors.New("the folder holds the backup of another store, or of this one before it was restored: choose a new folder")
	}
	checkpoint, err := s.store.Checkpoint(ctx)
	if err != nil {
		return http.StatusInternalServerError, err
	}
	defer func() { err = errors.Join(err, checkpoint.Close()) }()
	for _, file := range checkpoint.Files {
		record.Bytes += file.Size
	}
	w.Header().Set(storeHeader, index.Store)
	w.Header().Set(timeHeader, index.Time.Format(time.RFC3339))
	w.Header().Set("Content-Type", "application/x-tar")
	w.Header().Set(filesHeader, strconv.Itoa(len(checkpoint.Files)))
	w.Header().Set(bytesHeader, strconv.FormatInt(record.Bytes, 10))

	archive := tar.NewWriter(hurried{w, http.NewResponseController(w), &record.SentBytes})
	if err := fill(archive, checkpoint, index); err != nil {
		return http.StatusOK, err
	}
	return http.StatusOK, archive.Close()
}

func sendFile(ctx context.Context, archive *tar.Writer, from *pebblekv.Checkpoint, file pebblekv.File, have map[string]bool) error {
	digest, err := from.Digest(ctx, file.Name)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: file.Name, Mode: 0o600, PAXRecords: map[string]string{digestRecord: digest, sizeRecord: fmt.Sprint(file.Size)}}
	if have[digest] {
		return archive.WriteHeader(header)
	}
	have[digest] = true
	return addFile(archive, header, from, file)
}

func addFile(archive *tar.Writer, header *tar.Header, from *pebblekv.Checkpoint, file pebblekv.File) error {
	content, err := from.Open(file.Name)
	if err != nil {
		return err
	}
	header.Size = file.Size
	if err = archive.WriteHeader(header); err == nil {
		_, err = io.Copy(archive, content)
	}
	return errors.Join(err, content.Close())
}

// hurried gives up on a client that stops reading, since its checkpoint keeps files on the disk.
type hurried struct {
	to      io.Writer
	control *http.ResponseController
	sent    *int64
}

func (h hurried) Write(b []byte) (int, error) {
	_ = h.control.SetWriteDeadline(time.Now().Add(patience)) // the write reports a closed connection
	n, err := h.to.Write(b)
	*h.sent += int64(n)
	return n, err
}
