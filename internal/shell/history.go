package shell

import (
	"errors"
	"io/fs"
	"os"
	"regexp"
	"strings"
)

const (
	maxHistory = 1000
	// maxLineRunes is where the line editor stops taking keys.
	maxLineRunes = 4096
)

var secret = regexp.MustCompile(`(?i)identified|password`)

// history is a [term.History] of whole statements, each on one line.
type history struct {
	file    string
	entries []string
}

// load also cuts the file down to the entries that are kept.
func (h *history) load() error {
	if h.file == "" {
		return nil
	}
	stored, err := os.ReadFile(h.file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for line := range strings.Lines(string(stored)) {
		h.entries = append(h.entries, printable(strings.TrimSuffix(line, "\n")))
	}
	if err != nil || len(h.entries) <= 2*maxHistory {
		return err
	}
	h.entries = h.entries[len(h.entries)-maxHistory:]
	return os.WriteFile(h.file, []byte(strings.Join(h.entries, "\n")+"\n"), 0o600)
}

// remember keeps no statement that may have a password in the file.
func (h *history) remember(st statement) error {
	line := st.oneLine()
	if len(line) >= maxLineRunes || h.Len() > 0 && h.At(0) == line {
		return nil
	}
	if h.entries = append(h.entries, line); h.file == "" || secret.MatchString(line) {
		return nil
	}
	file, err := os.OpenFile(h.file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		h.file = ""
		return err
	}
	_, err = file.WriteString(line + "\n")
	return errors.Join(err, file.Close())
}

// quotedOrSpace matches what must change, or must not, when a statement is put on one line.
var quotedOrSpace = regexp.MustCompile(`(?s)'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|` + "`[^`]*`" + `|/\*.*?\*/|(?:\s|#[^\n]*|--(?:\n|[ \t][^\n]*|$))+`)

func (st statement) oneLine() string {
	return printable(quotedOrSpace.ReplaceAllStringFunc(st.text, func(match string) string {
		if strings.ContainsAny(match[:1], "'\"`/") {
			return match
		}
		return " "
	})) + terminator(st.vertical)
}

// Add is given lines, which may be parts of statements.
func (*history) Add(string) {}

func (h *history) Len() int { return len(h.entries) }

func (h *history) At(age int) string { return h.entries[len(h.entries)-1-age] }
