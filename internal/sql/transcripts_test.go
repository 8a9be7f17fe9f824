//go:build gms_pure_go

package sql

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var rewriteAnswers = flag.Bool("rewrite", false, "put the answers in the transcripts")

// TestTranscripts plays testdata/*.txt. A statement is a line, and the lines after it that begin with a tab are its answer:
// rows, a count of changed rows, warnings or an error.
func TestTranscripts(t *testing.T) {
	names, _ := filepath.Glob("testdata/*.txt")
	if len(names) == 0 {
		t.Fatal("no transcripts")
	}
	for _, name := range names {
		t.Run(filepath.Base(name), func(t *testing.T) {
			text, err := os.ReadFile(name)
			must(t, err)
			u := newUser(t)
			var played strings.Builder
			for line := range strings.Lines(string(text)) {
				if line[0] != '\t' {
					played.WriteString(line)
				}
				if !strings.ContainsAny(line[:1], "\t\n#") {
					for answer := range strings.Lines(u.answer(strings.TrimSpace(line))) {
						played.WriteString("\t" + answer)
					}
				}
			}
			if *rewriteAnswers {
				must(t, os.WriteFile(name, []byte(played.String()), 0o600))
				return
			}
			got, want := strings.Split(played.String(), "\n"), strings.Split(string(text), "\n")
			for i := range min(len(got), len(want)) {
				if got[i] != want[i] {
					t.Fatalf("%s:%d: got\n%s\nwant\n%s", name, i+1, got[i], want[i])
				}
			}
		})
	}
}

func (u user) answer(statement string) string {
	result, outcome, err := u.try(statement)
	if err != nil {
		return fmt.Sprintf("error %d: %v\n", codeOf(err), err)
	}
	answer := result.rows
	if outcome.Affected > 0 {
		answer = append(answer, fmt.Sprintf("changed %d", outcome.Affected))
	}
	if outcome.Warnings > 0 {
		answer = append(answer, u.do("SHOW WARNINGS")...)
	}
	if len(answer) == 0 {
		return ""
	}
	return strings.Join(answer, "\n") + "\n"
}
