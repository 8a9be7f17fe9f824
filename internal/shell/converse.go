package shell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-sql-driver/mysql"
	"golang.org/x/term"
)

const (
	prompt, morePrompt = "stele> ", "    -> "
	help               = `End a statement with ; or, for a line to each column, with \G. Ctrl-C cancels it, and Ctrl-D or exit leaves.`
	// killPatience is how long the server has to take a request to cancel.
	killPatience = 5 * time.Second
)

var errAbandoned = errors.New("the line was abandoned")

// keys tells Ctrl-C from Ctrl-D, which the line editor takes alike. It hands over one byte at a time, so
// that the editor is never ahead of the line that it returns.
type keys struct {
	*bufio.Reader
	io.Writer
	abandoned bool
}

func (k *keys) Read(p []byte) (int, error) {
	const controlC, endAndEnter = 3, "\x05\r"
	c, err := k.ReadByte()
	if err != nil {
		return 0, err
	} else if k.abandoned = c == controlC; k.abandoned {
		return copy(p, endAndEnter), nil
	}
	if next, _ := k.Peek(min(1, k.Buffered())); c == '\r' && string(next) == "\n" {
		_, _ = k.Discard(1) // it is in the buffer
	}
	return copy(p, []byte{c}), nil
}

// editor reads lines from a terminal, which is in raw mode only meanwhile.
type editor struct {
	*term.Terminal
	keys *keys
	fd   int
}

func (e *editor) readLine(ctx context.Context) (string, error) {
	cooked, err := term.MakeRaw(e.fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(e.fd, cooked) }() // the terminal may be gone
	if width, height, err := term.GetSize(e.fd); err == nil && width > 0 {
		_ = e.SetSize(width, height) // the next write meets the same failure
	}
	e.SetBracketedPasteMode(true)
	defer e.SetBracketedPasteMode(false)
	type typed struct {
		line string
		err  error
	}
	ended := make(chan typed, 1)
	go func() {
		line, err := e.ReadLine()
		ended <- typed{line, err}
	}()
	select {
	case <-ctx.Done():
		return "", io.EOF
	case t := <-ended:
		switch {
		case t.err != nil && t.err != term.ErrPasteIndicator:
			return "", t.err
		case e.keys.abandoned:
			return "", errAbandoned
		case utf8.RuneCountInString(t.line) == maxLineRunes:
			return "", fmt.Errorf("%w: a typed line has under %d characters, so use standard input", errAbandoned, maxLineRunes)
		}
		return t.line, nil
	}
}

func (s *shell) converse(ctx context.Context, keyboard *os.File) error {
	// From here on an interrupt is for the statement, and not for the program.
	signal.Reset(os.Interrupt)
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)

	past := &history{file: s.History}
	if err := past.load(); err != nil {
		s.say("The history cannot be read: %v", err)
	}
	e := &editor{keys: &keys{Reader: bufio.NewReader(keyboard), Writer: s.Errors}, fd: int(keyboard.Fd())}
	e.Terminal = term.NewTerminal(e.keys, prompt)
	e.History = past
	e.AutoCompleteCallback = func(line string, at int, key rune) (string, int, bool) {
		return line[:at] + " " + line[at:], at + 1, key == '\t'
	}
	s.say("Connected to Stele at %s.", s.Server.Address("sql"))
	s.say("%s", help)
	for split := new(splitter); ; {
		if e.SetPrompt(prompt); split.open() {
			e.SetPrompt(morePrompt)
		}
		line, err := e.readLine(ctx)
		command := strings.ToLower(strings.Trim(line, " ;"))
		switch {
		case errors.Is(err, errAbandoned):
			if split.end(); err != errAbandoned {
				s.say("%v", err)
			}
		case err == io.EOF || !split.open() && (command == "exit" || command == "quit" || command == `\q`):
			s.say("")
			return nil
		case err != nil:
			return err
		case !split.open() && (command == "help" || command == `\h` || command == `\?`):
			s.say("%s", help)
		default:
			if err := s.runTyped(ctx, split.add([]byte(line+"\n")), past, interrupts); err != nil {
				return err
			}
		}
	}
}

// runTyped runs the statements of a line until one fails. It fails itself only if the server is gone.
func (s *shell) runTyped(ctx context.Context, typed []statement, past *history, interrupts <-chan os.Signal) error {
	for _, st := range typed {
		if err := past.remember(st); err != nil {
			s.say("The history cannot be kept: %v", err)
		}
		began := time.Now()
		summary, err := s.runUntilInterrupted(ctx, st, interrupts)
		if err == nil {
			s.say("%s (%.3f s)", summary, time.Since(began).Seconds())
			continue
		}
		s.say("%v", err)
		if _, answered := errors.AsType[*mysql.MySQLError](err); answered || s.conn.PingContext(ctx) == nil {
			return nil
		}
		_ = s.conn.Close() // it is broken
		if err := s.connect(ctx); err != nil {
			return s.Server.Unreachable("sql", err)
		}
		s.say("This is a new connection, without the last one's USE, variables and open transaction.")
		break
	}
	return nil
}

// runUntilInterrupted asks the server to cancel at the first interrupt, and drops the connection at the second.
func (s *shell) runUntilInterrupted(ctx context.Context, st statement, interrupts <-chan os.Signal) (summary string, err error) {
	ctx, drop := context.WithCancel(ctx)
	defer drop()
	for len(interrupts) > 0 {
		<-interrupts
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		summary, err = s.run(ctx, st)
	}()
	for asked := false; ; asked = true {
		select {
		case <-done:
			return summary, err
		case <-interrupts:
			if asked || s.kill(ctx) != nil {
				drop()
			}
		}
	}
}

func (s *shell) kill(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, killPatience)
	defer cancel()
	_, err := s.db.ExecContext(ctx, fmt.Sprint("KILL QUERY ", s.id))
	return err
}
