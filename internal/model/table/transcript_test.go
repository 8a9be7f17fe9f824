package table

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/stmt"
)

var rewrite = flag.Bool("rewrite", false, "put the answers that differ into the transcripts")

// TestTranscripts runs each testdata/*.txt on a fixture of its own.
//
// A statement starts at the margin, and indented lines continue it. It must succeed with no rows,
// unless a line of ---- follows it. What it must answer then runs to the next empty line, and is one of:
//
//	1 | "one" | null     a line for each row, with its values as JSON
//	Invalid: fragment    the class of an error, and perhaps a part of its message
//
// A SELECT or DESCRIBE must also give the same rows in pages of one and of two. Lines that start
// with # are comments, and those with @ are directives:
//
//	@clock 90s    moves the clock, which starts at 2025-01-01 00:00:00 UTC and otherwise stands still
//	@sweep        gives back the space of what has expired or is past its grace
//	@reopen       stops the engine and the store, and starts them again
//	@columns      the next statement's answer starts with a line of its columns' names and types
func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	must(t, err)
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(path)
			must(t, err)
			s := &transcript{fixture: newFixture(t), path: path, lines: strings.Split(strings.TrimRight(string(text), "\n"), "\n")}
			for s.next < len(s.lines) {
				s.step()
			}
			if *rewrite {
				must(t, os.WriteFile(path, []byte(strings.TrimRight(strings.Join(s.rewritten, "\n"), "\n")+"\n"), 0o644))
			}
		})
	}
}

type transcript struct {
	*fixture
	path             string
	lines, rewritten []string
	next             int
	showColumns      bool
}

// take returns the lines from here on that belong together.
func (s *transcript) take(belongs func(line string) bool) []string {
	first := s.next
	for s.next < len(s.lines) && belongs(s.lines[s.next]) {
		s.next++
	}
	return s.lines[first:s.next:s.next]
}

func (s *transcript) step() {
	line := s.lines[s.next]
	s.next++
	number := s.next
	s.rewritten = append(s.rewritten, line)
	switch {
	case line == "" || line[0] == '#':
		return
	case line[0] == '@':
		s.direct(line)
		return
	}
	more := s.take(func(line string) bool { return strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t") })
	s.rewritten = append(s.rewritten, more...)
	var want []string
	if s.next < len(s.lines) && s.lines[s.next] == "----" {
		want = s.take(func(line string) bool { return line != "" })[1:]
	}
	got := s.answer(strings.Join(append([]string{line}, more...), "\n"))
	if !agrees(got, want) {
		if !*rewrite {
			s.t.Errorf("%s:%d: %s\n got: %s\nwant: %s", s.path, number, line, strings.Join(got, "\n      "), strings.Join(want, "\n      "))
		}
		want = got
	}
	if len(want) > 0 {
		s.rewritten = append(append(s.rewritten, "----"), want...)
		if s.next < len(s.lines) && s.lines[s.next] != "" {
			s.rewritten = append(s.rewritten, "")
		}
	}
}

func (s *transcript) direct(line string) {
	switch name, argument, _ := strings.Cut(line, " "); name {
	case "@clock":
		step, err := time.ParseDuration(argument)
		must(s.t, err)
		s.elapsed.Add(int64(step))
	case "@sweep":
		must(s.t, s.rows.Sweep(s.ctx))
	case "@reopen":
		s.close()
		s.open()
	case "@columns":
		s.showColumns = true
	default:
		s.t.Fatalf("%s:%d: unknown directive %s", s.path, s.next, name)
	}
}

var (
	isRead   = regexp.MustCompile(`(?i)^(select|desc)`)
	isRandom = regexp.MustCompile(`(?i)(now|uuid)\(\)`)
)

func (s *transcript) answer(text string) []string {
	var result stmt.Result
	showColumns := s.showColumns
	s.showColumns = false
	if err := s.Query(s.ctx, s.keyspace, text, &stmt.Options{Consistency: stmt.One}, &result); err != nil {
		return []string{errorClasses[cqlerr.CodeOf(err)] + ": " + strings.ReplaceAll(err.Error(), "\n", " ")}
	}
	must(s.t, s.AwaitBuilds(s.ctx))
	if result.Kind == stmt.SetKeyspace {
		s.keyspace = result.Keyspace
	}
	lines := showRows(&result)
	for size := 1; size <= 2 && isRead.MatchString(text) && !isRandom.MatchString(text); size++ {
		paged, err := s.query(text, size)
		if err != nil && strings.Contains(err.Error(), "Cannot page") {
			break
		}
		if err != nil || !slices.Equal(paged, lines) {
			s.t.Errorf("%s:%d: %s\nin pages of %d: %q, %v\nin one page: %q", s.path, s.next, text, size, paged, err, lines)
		}
	}
	if showColumns {
		var columns []string
		for _, column := range result.Columns {
			columns = append(columns, column.Name+" "+column.Type.String())
		}
		lines = slices.Insert(lines, 0, strings.Join(columns, " | "))
	}
	if len(lines) == 0 {
		return nil
	}
	return strings.Split(strings.Join(lines, "\n"), "\n")
}

func agrees(got, want []string) bool {
	if len(got) == 1 && len(want) == 1 {
		class, fragment, _ := strings.Cut(want[0], ": ")
		if message, same := strings.CutPrefix(got[0], class+": "); same && !strings.ContainsAny(class, `"{[ `) {
			return strings.Contains(message, fragment)
		}
	}
	return slices.Equal(got, want)
}
