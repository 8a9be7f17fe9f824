package backup

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzIndex(f *testing.F) {
	digest := strings.Repeat("a", 64)
	f.Add(fmt.Appendf(nil, `{"version":1,"files":[{"name":"STELE","size":20,"sha256":%q}]}`, digest))
	f.Add(fmt.Appendf(nil, `{"version":1,"files":[{"name":"STELE","sha256":%q},{"name":"../up","sha256":"../x"}]}`, digest))
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := decodeIndex(text); err == nil && len(text) < 2*sha256.Size {
			t.Errorf("%q passes with no checksum", text)
		}
		x, err := decodeIndex(fmt.Appendf(bytes.Clone(text), "\n%x\n", sha256.Sum256(text)))
		for i := 0; err == nil && i < len(x.Files); i++ {
			if file := x.Files[i]; !filepath.IsLocal(file.Name) || filepath.Base(file.Name) != file.Name || filepath.Base(file.SHA256) != file.SHA256 {
				t.Errorf("%+v leads out of its folder", file)
			}
		}
	})
}

func archiveOf(name, content, digested string) []byte {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	records := map[string]string{digestRecord: fmt.Sprintf("%x", sha256.Sum256([]byte(digested))), sizeRecord: fmt.Sprint(len(content))}
	_ = archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(content)), PAXRecords: records}) // it writes to memory
	_, _ = io.WriteString(archive, content)
	return out.Bytes()
}

func replying(archive []byte) Ask {
	return func(context.Context, string, string, io.Reader) (*http.Response, error) {
		header := http.Header{storeHeader: {"S"}, timeHeader: {"2027-01-15T08:00:00Z"}, filesHeader: {"1"}, bytesHeader: {"20"}}
		return &http.Response{Header: header, Body: io.NopCloser(bytes.NewReader(archive))}, nil
	}
}

func take(t *testing.T, dir, content string) error {
	_, _, err := Take(t.Context(), dir, replying(archiveOf("STELE", content, content)), nil)
	return err
}

// The folders are as `cp -al` leaves them after an interrupted backup.
func TestABackupSparesTheFoldersThatShareItsFiles(t *testing.T) {
	dir, copied := t.TempDir(), t.TempDir()
	draft := indexFile + draftSuffix
	err := errors.Join(os.WriteFile(filepath.Join(dir, draft), nil, 0o600), os.Link(filepath.Join(dir, draft), filepath.Join(copied, draft)))
	if err = errors.Join(err, take(t, dir, "first"), take(t, copied, "second")); err != nil {
		t.Fatal(err)
	}
	if _, err := Restore(t.Context(), dir, t.TempDir(), nil); err != nil {
		t.Error(err)
	}
}

func TestADamagedIndexIsKeptUntilItIsDeleted(t *testing.T) {
	dir := t.TempDir()
	index := filepath.Join(dir, indexFile)
	if err := errors.Join(take(t, dir, "first"), os.Truncate(index, 100)); err != nil {
		t.Fatal(err)
	}
	if err := take(t, dir, "second"); !strings.Contains(fmt.Sprint(err), "Delete that file") {
		t.Errorf("a backup gives %v", err)
	}
	if err := errors.Join(os.Remove(index), take(t, dir, "second")); err != nil {
		t.Error(err)
	}
}

func TestARestoreTellsANewerBackupFromDamage(t *testing.T) {
	dir, data := t.TempDir(), t.TempDir()
	_, _, err := Take(t.Context(), dir, func(ctx context.Context, _, _ string, _ io.Reader) (*http.Response, error) {
		padded := append(archiveOf("000001.sst", "table", "table"), make([]byte, 512-len("table"))...)
		reply, err := replying(append(padded, archiveOf("STELE", "first", "first")...))(ctx, "", "", nil)
		reply.Header.Set(filesHeader, "2")
		return reply, err
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	_, restored := Restore(t.Context(), dir, data, func(string, int64, int64) { err = take(t, dir, "second") })
	if left, _ := os.ReadDir(data); err != nil || !strings.Contains(fmt.Sprint(restored), "a newer backup") || len(left) > 0 {
		t.Errorf("the backup gives %v, and the restore %v and %v", err, restored, left)
	}
}

// Whatever a server sends, a backup that is taken can be restored, and nothing is written elsewhere.
func FuzzReply(f *testing.F) {
	f.Add(archiveOf("STELE", "stele data format 1\n", "stele data format 1\n"))
	f.Add(archiveOf("STELE", "changed on its way", "as it was"))
	f.Add(archiveOf("../STELE", "x", "x"))
	f.Fuzz(func(t *testing.T, reply []byte) {
		parent := t.TempDir()
		dir := filepath.Join(parent, "backup")
		_, _, taken := Take(t.Context(), dir, replying(reply), nil)
		_, restored := Restore(t.Context(), dir, filepath.Join(dir, "data"), nil)
		if beside, _ := os.ReadDir(parent); (taken == nil) != (restored == nil) || len(beside) != 1 {
			t.Errorf("taking gives %v, restoring %v, and the parent holds %v", taken, restored, beside)
		}
	})
}
