package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// module and linkedPackage have the fields of `go list -json`.
type module struct {
	Path, Version, Dir string
	Main               bool
	Replace            *module
}

type linkedPackage struct {
	Dir        string
	EmbedFiles []string
	Module     *module
}

// standardLibrary is the path that stands for Go itself.
const standardLibrary = "Go"

var (
	licenceName = regexp.MustCompile(`(?i)^((un)?licen[cs]e|copying)([-_][\w-]+)?(\.txt|\.md)?$`)
	noticeName  = regexp.MustCompile(`(?i)^(notice|patents|copyright|third-party-notices)(\.txt|\.md)?$`)
)

func (b *build) linkedPackages() ([]linkedPackage, error) {
	settings, err := b.goCommand("env", "GOVERSION", "GOROOT")
	if err != nil {
		return nil, err
	}
	standard := &module{Path: standardLibrary}
	standard.Version, standard.Dir, _ = strings.Cut(strings.TrimSpace(string(settings)), "\n")
	listed, err := b.goCommand("list", buildTags, "-deps", "-json=Dir,EmbedFiles,Module", mainPackage)
	if err != nil {
		return nil, err
	}
	var packages []linkedPackage
	for decoder := json.NewDecoder(bytes.NewReader(listed)); decoder.More(); {
		var p linkedPackage
		if err := decoder.Decode(&p); err != nil {
			return nil, err
		}
		p.Module = cmp.Or(p.Module, standard)
		packages = append(packages, p)
	}
	return packages, nil
}

// notices returns the licences and notices that lie beside or above each package and each file that it embeds.
// Among Stele's own embedded files, a README.md holds the credits. A module with no licence is an error.
func notices(packages []linkedPackage) ([]byte, error) {
	modules, folders := map[string]*module{}, map[string][]string{}
	for _, p := range packages {
		m := p.Module
		modules[m.Path] = m
		used := []string{p.Dir}
		for _, embedded := range p.EmbedFiles {
			used = append(used, filepath.Dir(filepath.Join(p.Dir, embedded)))
		}
		for _, dir := range used {
			for ; len(dir) > len(m.Dir); dir = filepath.Dir(dir) {
				folders[m.Path] = append(folders[m.Path], dir)
			}
		}
	}
	text := bytes.NewBufferString("Stele includes the work of others. These are their licences, notices and credits.\n")
	var failures error
	for _, path := range slices.Sorted(maps.Keys(modules)) {
		slices.Sort(folders[path])
		failures = errors.Join(failures, modules[path].writeNotices(text, slices.Compact(folders[path])))
	}
	return text.Bytes(), failures
}

func (m *module) writeNotices(text *bytes.Buffer, subfolders []string) error {
	title, folders := m.Path, subfolders
	if !m.Main { // Stele's own licence is a file apart
		source := cmp.Or(m.Replace, m)
		title, folders = source.Path+"@"+source.Version, append([]string{m.Dir}, subfolders...)
	}
	licensed := m.Main
	for _, dir := range folders {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			name := entry.Name()
			wanted := licenceName.MatchString(name) || noticeName.MatchString(name) || m.Main && name == "README.md"
			if !wanted || entry.IsDir() {
				continue
			}
			path := filepath.Join(dir, name)
			content, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			content = bytes.Trim(content, "\r\n")
			licensed = licensed || dir == m.Dir && licenceName.MatchString(name) && len(content) > 0
			fmt.Fprintf(text, "\n======== %s: %s\n\n", title, filepath.ToSlash(path[len(m.Dir)+1:]))
			if bytes.Contains(content, []byte("Mozilla Public License")) {
				fmt.Fprintf(text, "Its source is at https://pkg.go.dev/%s, and `go mod download %[1]s` fetches it.\n\n", title)
			}
			fmt.Fprintf(text, "%s\n", content)
		}
	}
	if !licensed {
		return fmt.Errorf("%s has no licence file in %s", title, m.Dir)
	}
	return nil
}
