// Command release builds Stele's archives and Debian packages. From the top of a clone:
//
//	go run ./deploy/release [-out DIR] [OS/ARCH...]
//
// It needs only Go and git. The bytes that it writes depend on the commit, the version of Go and
// the variables that change Go's output, such as GOFLAGS, and not on the time, the folder or the user.
package main

import (
	"crypto/sha256"
	"debug/buildinfo"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	mainPackage = "./cmd/stele"
	buildTags   = "-tags=gms_pure_go"
)

var allTargets = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64"}

func main() {
	out := flag.String("out", "dist", "the `folder` to write to")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "usage: go run ./deploy/release [-out DIR] [%s]\n", strings.Join(allTargets, " "))
		flag.PrintDefaults()
	}
	flag.Parse()
	if err := release(*out, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

// release writes nothing until every target is built: a new file in the clone would mark the later ones as changed.
func release(out string, targets []string) error {
	if len(targets) == 0 {
		targets = allTargets
	}
	for _, target := range targets {
		if !slices.Contains(allTargets, target) {
			return fmt.Errorf("%q is not one of %s", target, strings.Join(allTargets, ", "))
		}
	}
	if _, err := os.Stat(mainPackage); err != nil {
		return fmt.Errorf("run this from the top of a clone: %w", err)
	}
	made := map[string][]byte{}
	for _, target := range targets {
		fmt.Fprintln(os.Stderr, "building", target)
		b, err := compile(target)
		if err != nil {
			return err
		}
		name := fmt.Sprintf("stele_%s_%s_%s", b.version, b.os, b.arch)
		if made[name+".tar.gz"], err = archive(b, name); err != nil {
			return err
		}
		if b.os == "linux" {
			if made[fmt.Sprintf("stele_%s_%s.deb", b.version, b.arch)], err = debianPackage(b); err != nil {
				return err
			}
		}
	}
	made["SHA256SUMS"] = checksums(made, func(content []byte) any { return sha256.Sum256(content) })
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(made)) {
		if err := os.WriteFile(filepath.Join(out, name), made[name], 0o644); err != nil {
			return err
		}
		fmt.Println(filepath.Join(out, name))
	}
	return nil
}

// checksums lists files as sha256sum and md5sum do.
func checksums(files map[string][]byte, sum func([]byte) any) (list []byte) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		list = fmt.Appendf(list, "%x  %s\n", sum(files[name]), name)
	}
	return list
}

// build is the program for one target.
type build struct {
	os, arch         string
	version          string    // without its v
	time             time.Time // the commit's, which every file is given
	program, notices []byte
}

func compile(target string) (*build, error) {
	// Go stamps neither a version nor a time outside a clone.
	b := &build{version: "0.0.0-devel", time: time.Unix(0, 0).UTC()}
	b.os, b.arch, _ = strings.Cut(target, "/")
	packages, err := b.linkedPackages()
	if err != nil {
		return nil, err
	}
	if b.notices, err = notices(packages); err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "stele-release-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	path := filepath.Join(scratch, "stele")
	if _, err := b.goCommand("build", buildTags, "-buildvcs=auto", "-trimpath", "-ldflags=-s -w", "-o", path, mainPackage); err != nil {
		return nil, err
	}
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if version, stamped := strings.CutPrefix(info.Main.Version, "v"); stamped {
		b.version = version
	} else {
		fmt.Fprintln(os.Stderr, "release: Go found no .git folder, so this build has no version or commit")
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.time" {
			if b.time, err = time.Parse(time.RFC3339, setting.Value); err != nil {
				return nil, err
			}
		}
	}
	b.program, err = os.ReadFile(path)
	return b, err
}

// goCommand runs go for the oldest processors of the target, and returns its standard output.
func (b *build) goCommand(args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+b.os, "GOARCH="+b.arch, "GOAMD64=v1", "GOARM64=v8.0")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s for %s/%s: %w", args[0], b.os, b.arch, err)
	}
	return out, nil
}
