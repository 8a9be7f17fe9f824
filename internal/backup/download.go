package backup

import (
	"archive/tar"
	"fmt"
	"net/http"
	"path"

	"github.com/steledb/stele/internal/kv/pebblekv"
)

// ServeFolder sends a whole backup folder as a tar archive, for a browser to save. The index comes last, so
// no part of an archive can be restored.
func (s *Sender) ServeFolder(w http.ResponseWriter, r *http.Request) {
	err := s.serve(w, r, "", func(archive *tar.Writer, from *pebblekv.Checkpoint, index *Index) error {
		folder := "stele-backup-" + index.Time.Format("20060102-150405")
		w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="%s.tar"`, folder))
		header := func(name ...string) *tar.Header {
			return &tar.Header{Name: path.Join(folder, path.Join(name...)), Mode: 0o600, ModTime: index.Time}
		}
		sent := map[string]bool{}
		for _, file := range from.Files {
			digest, err := from.Digest(r.Context(), file.Name)
			if err == nil && !sent[digest] {
				err = addFile(archive, header(filesFolder, digest), from, file)
			}
			if err != nil {
				return err
			}
			sent[digest], index.Files = true, append(index.Files, File{file.Name, file.Size, digest})
		}
		last, encoded := header(indexFile), index.encode()
		last.Size = int64(len(encoded))
		err := archive.WriteHeader(last)
		if err == nil {
			_, err = archive.Write(encoded)
		}
		return err
	})
	if err != nil {
		panic(http.ErrAbortHandler) // which makes the browser report a failed download
	}
}
