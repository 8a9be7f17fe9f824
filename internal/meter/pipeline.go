package meter

import (
	"fmt"
	"strings"

	"github.com/steledb/stele/internal/auth"
)

// Pipeline measures a connection whose requests are answered together. Each takes as long as all of them, which
// is what its client waits, so the clock is read twice for the lot. It is for one goroutine.
type Pipeline struct {
	Tally *Tally
	// Failures is how many of the requests so far have failed.
	Failures int

	began    Time
	timing   bool
	commands []command
}

// command is the requests of one name.
type command struct {
	name                 string
	times, mostArguments int
}

// Begin starts the clock, unless it is running.
func (p *Pipeline) Begin() {
	if !p.timing {
		p.began, p.timing = Now(), true
	}
}

// Began returns when the clock was last started.
func (p *Pipeline) Began() Time { return p.began }

// Add counts a request, and begins. Its name must come from a table of the server's, and never from the client.
func (p *Pipeline) Add(name string, arguments int) {
	p.Begin()
	for i := range p.commands {
		if c := &p.commands[i]; c.name == name {
			c.times, c.mostArguments = c.times+1, max(c.mostArguments, arguments)
			return
		}
	}
	p.commands = append(p.commands, command{name, 1, arguments})
}

// Unknown is the name of a request that has none.
const Unknown = "(unknown)"

// End records the requests so far, whose replies are ready. It calls tables only if they were slow.
func (p *Pipeline) End(by auth.Caller, tables func() []auth.Name) {
	requests := 0
	for _, c := range p.commands {
		requests += c.times
	}
	if requests > 0 || p.Failures > 0 { // a blocked request fails after it was counted
		p.Tally.record(by, Since(p.began), uint64(requests), uint64(p.Failures), func() (string, []auth.Name) { return p.shape(), tables() })
	}
	p.timing, p.Failures, p.commands = false, 0, p.commands[:0]
}

func (p *Pipeline) shape() string {
	const shownArguments = 4
	parts := make([]string, len(p.commands))
	for i, c := range p.commands {
		if parts[i] = c.name + strings.Repeat(" ?", min(c.mostArguments, shownArguments)); c.mostArguments > shownArguments {
			parts[i] = fmt.Sprintf("%s (%d arguments)", c.name, c.mostArguments)
		}
		if c.times > 1 {
			parts[i] = fmt.Sprintf("%d × %s", c.times, parts[i])
		}
	}
	return strings.Join(parts, ", ")
}
