package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// moduleOf makes a module in which each file holds its own path, unless =text follows its name.
func moduleOf(t *testing.T, path string, files ...string) *module {
	m, disk := &module{Path: path, Version: "v1.0.0", Dir: t.TempDir()}, fstest.MapFS{}
	for _, name := range files {
		name, text, given := strings.Cut(name, "=")
		if !given {
			text = "<" + path + "/" + name + ">"
		}
		disk[name] = &fstest.MapFile{Data: []byte(text)}
	}
	check(t, os.CopyFS(m.Dir, disk))
	return m
}

func (m *module) linked(dir string, embedded ...string) linkedPackage {
	return linkedPackage{filepath.Join(m.Dir, dir), embedded, m}
}

func TestNoticesCoverWhatIsLinked(t *testing.T) {
	own := moduleOf(t, "own", "LICENSE", "README.md", "web/chart/LICENSE", "web/data/README.md", "web/unused/LICENSE")
	own.Main = true
	library := moduleOf(t, "lib", "License", "NOTICE.txt", "README.md", "license.go", "a/LICENSE_V8", "a/b/b.go", "unused/LICENSE")
	mozilla := moduleOf(t, "mpl", "LICENSE=Mozilla Public License, version 2.0")
	text, err := notices([]linkedPackage{
		own.linked("web", "chart/chart.js", "data/places.csv"), library.linked("a/b"), library.linked("a"), mozilla.linked("."),
	})
	check(t, err)
	var got []string
	for line := range strings.Lines(string(text)) {
		if line[0] == '<' {
			got = append(got, strings.Trim(line, "<>\n"))
		}
	}
	want := []string{"lib/License", "lib/NOTICE.txt", "lib/a/LICENSE_V8", "own/web/chart/LICENSE", "own/web/data/README.md"}
	if !slices.Equal(got, want) {
		t.Errorf("the notices have %q, want %q", got, want)
	}
	if strings.Count(string(text), "go mod download") != 1 || !strings.Contains(string(text), "go mod download mpl@v1.0.0") {
		t.Errorf("want one pointer to a source in:\n%s", text)
	}
}

func TestAModuleWithNoLicenceFails(t *testing.T) {
	for _, file := range []string{"NOTICE", "license.go", "LICENSE=", "a/LICENSE"} {
		_, err := notices([]linkedPackage{moduleOf(t, "bare", "a/a.go", file).linked("a")})
		if err == nil || !strings.Contains(err.Error(), "bare@v1.0.0 has no licence") {
			t.Errorf("a module with only %s gives %v", file, err)
		}
	}
}

func TestPackOrdersFilesAfterTheirFolders(t *testing.T) {
	packed, err := tree{"./usr/bin/b": {0o755, []byte("b")}, "./etc/a": {0o600, []byte("aa")}}.pack(time.Unix(99, 0))
	check(t, err)
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	check(t, err)
	var got []string
	for entries := tar.NewReader(unzipped); ; {
		h, err := entries.Next()
		if err == io.EOF {
			break
		}
		check(t, err)
		got = append(got, fmt.Sprint(h.FileInfo().Mode(), " ", h.Name, " ", h.Size, h.Uid, h.ModTime.Unix()))
	}
	want := []string{
		"drwxr-xr-x ./ 0 0 99", "drwxr-xr-x ./etc/ 0 0 99", "-rw------- ./etc/a 2 0 99",
		"drwxr-xr-x ./usr/ 0 0 99", "drwxr-xr-x ./usr/bin/ 0 0 99", "-rwxr-xr-x ./usr/bin/b 1 0 99",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the archive has %q", got)
	}
}

func TestDebianVersion(t *testing.T) {
	for version, want := range map[string]string{
		"1.2.3": "1.2.3", "1.2.3-rc.1": "1.2.3~rc.1", "1.2.4-0.20270101085936-751e19a2c363+dirty": "1.2.4~0.20270101085936.751e19a2c363+dirty",
	} {
		if got := debianVersion(version); got != want {
			t.Errorf("%s becomes %s, want %s", version, got, want)
		}
	}
}

func TestAnUnknownTargetIsRefused(t *testing.T) {
	if err := release(t.TempDir(), []string{"linux/amd64", "macos"}); err == nil || !strings.Contains(err.Error(), "darwin/arm64") {
		t.Errorf("got %v, want the list of targets", err)
	}
}
