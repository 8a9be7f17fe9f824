package main

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/steledb/stele/internal/server/mixedload"
)

var newFixture = flag.String("fixture", "", "the name of a stored-format fixture to make")

const (
	fixtureFolder   = "testdata/formats"
	fixturePassword = "a fixture's password"
)

// fixture lies beside the data folder in its archive.
type fixture struct {
	Made  time.Time
	Steps mixedload.Record
	Reads []fixtureRead
	// Users is what `stele user list` prints.
	Users string
}

type fixtureRead struct{ Protocol, Request, Answer string }

func makeFixture(t *testing.T, path string) {
	script, err := os.ReadFile("testdata/fixture.txt")
	check(t, err)
	dir, load, made := t.TempDir(), mixedload.New(), fixture{}
	data := filepath.Join(dir, "data")
	for i, part := range strings.Split(string(script), "\nrestart\n") {
		cmd, addresses := serveAll(t, data)
		session := load.Connect(t, addresses)
		steps, end := 10, syscall.SIGKILL
		if i == 0 {
			session.Create(t.Context())
			steps, end = 170, syscall.SIGTERM
		}
		check(t, session.Run(t.Context(), steps))
		ask := session.Asker(t.Context())
		for line := range strings.Lines(part) {
			line, isRead := strings.CutPrefix(strings.TrimSpace(line), "? ")
			if protocol, request, _ := strings.Cut(line, " "); line != "" && protocol != "#" {
				answer, err := ask(protocol, request)
				if err != nil || isRead && len(answer) == 0 || answer == "[]" {
					t.Fatalf("%s gives %q, %v", line, answer, err)
				} else if isRead {
					made.Reads = append(made.Reads, fixtureRead{protocol, request, answer})
				}
			}
		}
		if session.Close(); i > 0 {
			target := backupOf(addresses, "")[2:]
			mustRun(t, append([]string{"user", "add", "owner", "--admin"}, target...)...)
			target = append(target, "--user", "owner")
			mustRun(t, append([]string{"user", "add", "reader", "--grant", "read:fixture.types"}, target...)...)
			made.Users = mustRun(t, append([]string{"user", "list"}, target...)...)
		}
		check(t, cmd.Process.Signal(end))
		_ = cmd.Wait() // the check of the fixture judges how it ended
	}
	made.Made, made.Steps = time.Now().UTC(), load.Record()
	description, err := json.MarshalIndent(made, "", " ")
	check(t, cmp.Or(err, os.WriteFile(filepath.Join(dir, "fixture.json"), description, 0o600)))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	check(t, err)
	archive := zip.NewWriter(file)
	check(t, cmp.Or(archive.AddFS(os.DirFS(dir)), archive.Close(), file.Close()))
}

func TestStoredFormatsOpenWhole(t *testing.T) {
	t.Setenv(passwordVariable, fixturePassword)
	t.Setenv(newPasswordVariable, fixturePassword)
	if *newFixture != "" {
		makeFixture(t, filepath.Join(fixtureFolder, *newFixture+".zip"))
	}
	paths, _ := filepath.Glob(filepath.Join(fixtureFolder, "*.zip")) // the pattern is sound
	if len(paths) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { openFixture(t, path) })
	}
}

func openFixture(t *testing.T, path string) {
	archive, err := zip.OpenReader(path)
	check(t, err)
	dir, made := t.TempDir(), fixture{}
	check(t, cmp.Or(os.CopyFS(dir, archive), archive.Close()))
	description, err := os.ReadFile(filepath.Join(dir, "fixture.json"))
	check(t, cmp.Or(err, json.Unmarshal(description, &made)))
	config, began := onDisk(filepath.Join(dir, "data")), time.Now()
	config.Now = func() time.Time { return made.Made.Add(time.Since(began)) } // so that nothing has expired
	requireSound(t, config)

	running, addresses := startHere(t, config)
	if target := append(backupOf(addresses, "")[2:], "--user", "owner"); made.Users != "" {
		if users := mustRun(t, append([]string{"user", "list"}, target...)...); users != made.Users {
			t.Errorf("the users are\n%s, and were\n%s", users, made.Users)
		}
		mustRun(t, append([]string{"user", "remove", "reader"}, target...)...)
		mustRun(t, append([]string{"user", "remove", "owner", "--turn-logins-off"}, target...)...)
	}
	load := mixedload.Resume(made.Steps)
	session := load.Connect(t, addresses)
	check(t, session.Verify(t.Context(), made.Steps))
	ask := session.Asker(t.Context())
	for _, read := range made.Reads {
		if answer, err := ask(read.Protocol, read.Request); (answer != read.Answer || err != nil) && !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("%s gives\n%s, %v, and gave\n%s", read.Request, answer, err, read.Answer)
		}
	}
	check(t, session.Run(t.Context(), 25))
	check(t, session.Verify(t.Context(), load.Record()))
	session.Close()
	check(t, running.Close())
	requireSound(t, config)
}
