package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/backup"
	"github.com/steledb/stele/internal/server"
	"github.com/steledb/stele/internal/server/mixedload"
)

func onDisk(dir string) server.Config {
	config := inMemory(nil)
	config.Dir = dir
	return config
}

// serving runs a server on a folder for the length of a function.
func serving(t *testing.T, dir string, load *mixedload.Load, use func(session *mixedload.Session, addresses map[string]string)) {
	t.Helper()
	running, addresses := startHere(t, onDisk(dir))
	defer func() { check(t, running.Close()) }()
	session := load.Connect(t, addresses)
	defer session.Close()
	use(session, addresses)
}

func backupOf(addresses map[string]string, dir string) []string {
	_, port, _ := net.SplitHostPort(addresses["http"])
	return []string{"backup", dir, "--host", "127.0.0.1", "--port", "http=" + port}
}

// verifyBackup restores one, whose lanes must each be between two records, and returns the data folder.
func verifyBackup(t *testing.T, dir string, before, after mixedload.Record) string {
	t.Helper()
	data := filepath.Join(t.TempDir(), "restored")
	mustRun(t, "restore", dir, "--data", data)
	mustRun(t, "check", "--data", data)
	serving(t, data, mixedload.Resume(after), func(session *mixedload.Session, _ map[string]string) {
		check(t, session.Verify(t.Context(), before))
	})
	return data
}

func wantFailure(t *testing.T, want string, args ...string) {
	t.Helper()
	if output, err := run(t, args...); err == nil || !strings.Contains(output+err.Error(), want) {
		t.Errorf("%v gives %v and %q, want a failure with %q", args, err, output, want)
	}
}

// filesIn returns what lies under a folder.
func filesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			content, _ := os.ReadFile(path)
			files[path] = string(content)
		}
		return err
	}))
	return files
}

// damageLargest changes a byte of the largest file that has a suffix, and returns its name.
func damageLargest(t *testing.T, dir, suffix string) string {
	files, largest := filesIn(t, dir), ""
	for path, content := range files {
		if strings.HasSuffix(path, suffix) && len(content) > len(files[largest]) {
			largest = path
		}
	}
	content := []byte(files[largest])
	content[len(content)/3] ^= 1
	check(t, os.WriteFile(largest, content, 0o600))
	return filepath.Base(largest)
}

func TestABackupUnderLoadIsWholeAndOfOneMoment(t *testing.T) {
	load, data, dir := mixedload.New(), t.TempDir(), filepath.Join(t.TempDir(), "new", "backup")
	var before, after mixedload.Record
	var restored string
	serving(t, data, load, func(session *mixedload.Session, addresses map[string]string) {
		session.Create(t.Context())
		for range max(2, *killCount/10) {
			underLoad(t, load, session, 30, func() bool {
				before = load.Record()
				mustRun(t, backupOf(addresses, dir)...)
				after = load.Record()
				return false
			})
			restored = verifyBackup(t, dir, before, after)
		}

		// Each cut leaves the last backup as it was.
		for _, length := range []int64{0, 1500, 5000} {
			_, _, err := backup.Take(t.Context(), dir, func(_ context.Context, _, path string, body io.Reader) (*http.Response, error) {
				reply, err := http.Post("http://"+addresses["http"]+path, "", body)
				check(t, err)
				part, err := io.ReadAll(io.LimitReader(reply.Body, length))
				check(t, reply.Body.Close())
				reply.Body = io.NopCloser(bytes.NewReader(part))
				return reply, err
			}, nil)
			if err == nil {
				t.Errorf("a reply of %d bytes makes a backup", length)
			}
		}
		verifyBackup(t, dir, before, after)

		// A damaged copy is refused by a restore, and fetched again by the next backup.
		mustRun(t, backupOf(addresses, dir)...)
		empty := t.TempDir()
		wantFailure(t, damageLargest(t, filepath.Join(dir, "files"), ""), "restore", dir, "--data", empty)
		if left := filesIn(t, empty); len(left) > 0 {
			t.Errorf("a failed restore leaves %d files", len(left))
		}
		mustRun(t, backupOf(addresses, dir)...)
		verifyBackup(t, dir, load.Record(), load.Record())
		wantFailure(t, "not a backup's", backupOf(addresses, data)...)
	})

	saved, was := filesIn(t, dir), filesIn(t, data)
	wantFailure(t, "is not empty", "restore", dir, "--data", data)
	wantFailure(t, "no finished backup", "restore", t.TempDir(), "--data", t.TempDir())
	for _, other := range []string{restored, t.TempDir()} {
		serving(t, other, load, func(_ *mixedload.Session, addresses map[string]string) {
			wantFailure(t, "another store", backupOf(addresses, dir)...)
		})
	}
	mustRun(t, "check", "--data", data, "--repair")
	if fmt.Sprint(saved, was) != fmt.Sprint(filesIn(t, dir), filesIn(t, data)) {
		t.Error("a refusal or a check changed a folder")
	}

	// The store keeps its identity, and its damage does not replace a good copy.
	name := damageLargest(t, data, ".blob")
	wantFailure(t, name, "check", "--data", data)
	wantFailure(t, "cannot be repaired", "check", "--data", data, "--repair")
	serving(t, data, load, func(_ *mixedload.Session, addresses map[string]string) {
		wantFailure(t, name, backupOf(addresses, dir)...)
	})
	verifyBackup(t, dir, load.Record(), load.Record())
}
