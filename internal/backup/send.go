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
	"sync/atomic"
	"time"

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

// History is what has become of the backups that a handler was asked for.
type History struct {
	// LastSent is when the last whole one was begun, in seconds since 1970, or 0.
	LastSent atomic.Int64
	Failures atomic.Int64
}

// Handler answers requests for backups of a store, which is nil if it is not an embedded one.
func Handler(store *pebblekv.Store, history *History, log *slog.Logger) http.HandlerFunc {
	turns := make(chan struct{}, maxRunning)
	return func(w http.ResponseWriter, r *http.Request) {
		if store == nil {
			http.Error(w, "this server keeps its data in Vitess, which has backups of its own", http.StatusNotImplemented)
			return
		}
		var asked request
		control := http.NewResponseController(w)
		_ = control.SetReadDeadline(time.Now().Add(patience)) // reading reports a closed connection
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
		_ = control.SetReadDeadline(time.Time{})
		if err = errors.Join(err, json.Unmarshal(body, &asked)); err != nil {
			http.Error(w, "the request cannot be read: "+err.Error(), http.StatusBadRequest)
			return
		}
		select {
		case turns <- struct{}{}:
			defer func() { <-turns }()
		case <-r.Context().Done():
			return
		}
		began := time.Now()
		if err := send(r.Context(), w, store, asked); err != nil {
			history.Failures.Add(1)
			log.Warn("a backup failed", "client", r.RemoteAddr, "error", err)
		} else {
			history.LastSent.Store(began.Unix())
			log.Info("sent a backup", "client", r.RemoteAddr)
		}
	}
}

func send(ctx context.Context, w http.ResponseWriter, store *pebblekv.Store, asked request) (err error) {
	refuse := func(status int, err error) error {
		http.Error(w, err.Error(), status)
		return err
	}
	identity, err := store.Identity()
	if err != nil {
		return refuse(http.StatusInternalServerError, err)
	} else if asked.Store != "" && asked.Store != identity {
		return refuse(http.StatusConflict, errors.New("the folder holds the backup of another store, or of this one before it was restored: choose a new folder"))
	}
	w.Header().Set(storeHeader, identity)
	w.Header().Set(timeHeader, time.Now().UTC().Format(time.RFC3339))
	checkpoint, err := store.Checkpoint(ctx)
	if err != nil {
		return refuse(http.StatusInternalServerError, err)
	}
	defer func() { err = errors.Join(err, checkpoint.Close()) }()
	var total int64
	for _, file := range checkpoint.Files {
		total += file.Size
	}
	w.Header().Set("Content-Type", "application/x-tar")
	w.Header().Set(filesHeader, strconv.Itoa(len(checkpoint.Files)))
	w.Header().Set(bytesHeader, strconv.FormatInt(total, 10))

	have := map[string]bool{}
	for _, digest := range asked.Have {
		have[digest] = true
	}
	archive := tar.NewWriter(hurried{w, http.NewResponseController(w)})
	for _, file := range checkpoint.Files {
		if err := sendFile(ctx, archive, checkpoint, file, have); err != nil {
			_ = archive.WriteHeader(&tar.Header{Name: file.Name, PAXRecords: map[string]string{errorRecord: err.Error()}}) // if it can be
			return err
		}
	}
	return archive.Close()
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
	content, err := from.Open(file.Name)
	if err != nil {
		return err
	}
	have[digest], header.Size = true, file.Size
	if err = archive.WriteHeader(header); err == nil {
		_, err = io.Copy(archive, content)
	}
	return errors.Join(err, content.Close())
}

// hurried gives up on a client that stops reading, since its checkpoint keeps files on the disk.
type hurried struct {
	to      io.Writer
	control *http.ResponseController
}

func (h hurried) Write(b []byte) (int, error) {
	_ = h.control.SetWriteDeadline(time.Now().Add(patience)) // the write reports a closed connection
	return h.to.Write(b)
}
