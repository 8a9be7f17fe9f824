package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
)

type file struct {
	mode    int64
	content []byte
}

// tree is files by their paths, which imply the folders.
type tree map[string]file

// archive returns a .tar.gz that unpacks into one folder.
func archive(b *build, folder string) ([]byte, error) {
	licence, err := os.ReadFile("LICENSE")
	if err != nil {
		return nil, err
	}
	bash, zsh, fish, err := completions()
	if err != nil {
		return nil, err
	}
	return tree{
		folder + "/stele":                  {0o755, b.program},
		folder + "/LICENSE":                {0o644, licence},
		folder + "/NOTICES":                {0o644, b.notices},
		folder + "/completions/stele.bash": {0o644, bash},
		folder + "/completions/_stele":     {0o644, zsh},
		folder + "/completions/stele.fish": {0o644, fish},
	}.pack(b.time)
}

// completions returns what `stele completion` prints, without running a program built for another machine.
// The scripts hold only the program's name, and ask it for the rest.
func completions() (bash, zsh, fish []byte, err error) {
	var b, z, f bytes.Buffer
	root := &cobra.Command{Use: "stele"}
	err = errors.Join(root.GenBashCompletionV2(&b, true), root.GenZshCompletion(&z), root.GenFishCompletion(&f, true))
	return b.Bytes(), z.Bytes(), f.Bytes(), err
}

// pack returns a .tar.gz whose entries are sorted, belong to root and have one time.
func (t tree) pack(modified time.Time) ([]byte, error) {
	entries := maps.Clone(t)
	for path := range t {
		for i := range path {
			if path[i] == '/' {
				entries[path[:i+1]] = file{mode: 0o755}
			}
		}
	}
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for _, path := range slices.Sorted(maps.Keys(entries)) {
		entry := entries[path]
		// The writer takes a name that ends in a slash for a folder. dpkg does not read PAX headers.
		if err := w.WriteHeader(&tar.Header{
			Name: path, Mode: entry.mode, Size: int64(len(entry.content)), ModTime: modified,
			Uname: "root", Gname: "root", Format: tar.FormatGNU,
		}); err != nil {
			return nil, err
		}
		if _, err := w.Write(entry.content); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return compress(packed.Bytes(), gzip.DefaultCompression), nil
}

func compress(content []byte, level int) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, level) // the level is a constant, and a buffer takes every write
	_, _ = w.Write(content)
	_ = w.Close()
	return out.Bytes()
}
