//go:build gms_pure_go && linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// startSQLOnly returns the arguments of a client of a new server.
func startSQLOnly(t *testing.T) []string {
	server := stele(t, nil, "serve", "--only", "sql", "--port", "sql=0")
	words := startedWith(t, server)
	t.Cleanup(func() { _ = server.Wait() }) // it ends by being killed
	return []string{"sql", "--port", words[slices.Index(words, "-P")+1]}
}

func TestSQLScripts(t *testing.T) {
	client := startSQLOnly(t)
	for _, c := range []struct {
		args            []string
		in, out, errors string
	}{
		{args: []string{"-e", "INSERT INTO redis_0.sets VALUES ('s', '=1+1'), ('s', 'a\x1bb')", "-e", "SELECT 1 AS n"}, out: "+---+\n| n |\n+---+\n| 1 |\n+---+\n"},
		{args: []string{"--format", "csv", "-D", "redis_0", "SELECT value FROM sets ORDER BY 1"}, out: "value\n'=1+1\na\x1bb\n"},
		{args: []string{"--format", "json"}, in: "SET @n = 2;\nSELECT @n AS n,\n NULL AS v", out: "[\n{\"n\":2,\"v\":null}\n]\n"},
		{in: "BEGIN;\nDELETE FROM redis_0.sets;\nSELECT * FROM redis_0.`\x1b`;\nCOMMIT;", errors: "stele: line 3: Error 1146"},
		{args: []string{"--format", "jsonl", "SELECT COUNT(*) AS n FROM redis_0.sets"}, out: "{\"n\":2}\n"},
	} {
		var out, errors bytes.Buffer
		cmd := stele(t, nil, append(slices.Clone(client), c.args...)...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.in), &out, &errors
		err := cmd.Run()
		if (err != nil) != (c.errors != "") || out.String() != c.out || !strings.HasPrefix(errors.String(), c.errors) || bytes.ContainsRune(errors.Bytes(), 0x1b) {
			t.Errorf("%q %q ends with %v, %q and %q", c.args, c.in, err, &out, &errors)
		}
	}
}

// openTerminal returns the two ends of a new one.
func openTerminal(t *testing.T) (user, program *os.File) {
	user, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	check(t, err)
	raw, err := user.SyscallConn()
	check(t, err)
	check(t, raw.Control(func(fd uintptr) {
		check(t, unix.IoctlSetPointerInt(int(fd), unix.TIOCSPTLCK, 0))
		number, err := unix.IoctlGetInt(int(fd), unix.TIOCGPTN)
		check(t, err)
		program, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
		check(t, err)
	}))
	t.Cleanup(func() { _, _ = user.Close(), program.Close() })
	return user, program
}

func TestSQLShell(t *testing.T) {
	client, history := startSQLOnly(t), filepath.Join(t.TempDir(), "history")
	user, program := openTerminal(t)
	shell := stele(t, nil, append(slices.Clone(client), "--format", "csv", "--history", history)...)
	shell.Stdin, shell.Stdout, shell.Stderr = program, program, program
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	check(t, shell.Start())
	check(t, user.SetReadDeadline(time.Now().Add(time.Minute)))
	var screen []byte
	press := func(keys string, shown ...string) {
		t.Helper()
		_, err := user.WriteString(keys)
		check(t, err)
		for _, text := range shown {
			for buffer := make([]byte, 4096); !bytes.Contains(screen, []byte(text)); {
				n, err := user.Read(buffer)
				if screen = append(screen, buffer[:n]...); err != nil {
					t.Fatalf("after %q the screen has %q, and not %q", keys, screen, text)
				}
			}
			_, screen, _ = bytes.Cut(screen, []byte(text))
		}
	}
	press("", "stele> ")
	press("SET @kept = CHAR(27 USING utf8mb4);\r", "OK", "stele> ")
	press("DROP\r", "    -> ")
	press("DATABASE\x03", "stele> ")
	press("SELECT @kept\r", "    -> ")
	press("AS v;\r", `\u001b`, "1 row", "stele> ")
	press("SELECT SLEEP(600);\r")
	for running := []byte(nil); !bytes.Contains(running, []byte("SLEEP(600)")); {
		var err error
		running, err = stele(t, nil, append(slices.Clone(client), "SHOW PROCESSLIST")...).Output()
		check(t, err)
	}
	press("\x03", "Error 1317", "stele> ")
	press("\x1b[A\x1b[A\r", `\u001b`, "1 row", "stele> ")
	press("\x04")
	check(t, shell.Wait())
	if kept, err := os.ReadFile(history); !strings.HasSuffix(string(kept), "SELECT @kept AS v;\nSELECT SLEEP(600);\nSELECT @kept AS v;\n") {
		t.Errorf("the history has %q, %v", kept, err)
	}
}
