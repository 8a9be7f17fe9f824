package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress shows how far a transfer is: as a bar on a terminal, and elsewhere as a line now and then.
// What it cannot write is dropped, since the transfer matters more.
type progress struct {
	mu       sync.Mutex
	out      io.Writer
	terminal bool
	bar      *progressbar.ProgressBar
	shown    time.Time
}

func newProgress(out io.Writer) *progress {
	file, ok := out.(*os.File)
	return &progress{out: out, terminal: ok && term.IsTerminal(int(file.Fd())), shown: time.Now()}
}

// show takes a total of -1 if it is not known.
func (p *progress) show(what string, done, total int64) {
	const barPeriod = 200 * time.Millisecond
	p.mu.Lock()
	defer p.mu.Unlock()
	switch since := time.Since(p.shown); {
	case p.terminal && since >= barPeriod:
		if p.bar == nil {
			p.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(p.out), progressbar.OptionSetSpinnerChangeInterval(0))
		}
		p.bar.Describe(what)
		_ = p.bar.Set64(done)
	case since < progressPeriod:
		return
	case total > 0:
		_, _ = fmt.Fprintf(p.out, "%s so far, %d%%\n", what, done*100/total)
	default:
		_, _ = fmt.Fprintln(p.out, what, "so far")
	}
	p.shown = time.Now()
}

// print writes a line, in which a file's own text cannot command the terminal.
func (p *progress) print(line string) {
	p.close()
	_, _ = fmt.Fprintln(p.out, strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, line))
}

// close takes the bar off the screen, until it is shown again.
func (p *progress) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
