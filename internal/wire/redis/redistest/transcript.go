package redistest

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele/internal/wire/redis/resp"
)

var record = flag.Bool("record", false, "fill in the transcripts' empty replies from the server that plays them")

// A transcript has a step on each line. Each paragraph starts with empty databases and new connections.
//
//	# a comment
//	GET a => "1"        a command, and its reply as [resp.Value.String] writes it; ... ends a prefix
//	GET a =>            a reply that -record is to fill in
//	b: GET a => "1"     the same on the connection named b
//	b: BLPOP k 0        a command that blocks
//	b: => ["k" "v"]     the next reply or message
//	sleep 20ms
var step = regexp.MustCompile(`^(?:([a-z]): )?(.*?)( ?=>(?: (.*))?)?$`)

func matches(got resp.Value, want string) bool {
	if prefix, open := strings.CutSuffix(want, "..."); open {
		return strings.HasPrefix(got.String(), prefix)
	}
	return got.String() == want
}

// Play plays the transcripts that match a pattern on the server at an address, which it flushes.
func Play(t *testing.T, address, pattern string) {
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("no transcript matches %s: %v", pattern, err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			lines := strings.Split(string(text), "\n")
			p := player{t: t, address: address, control: Dial(t, address)}
			for i := range lines {
				p.play(fmt.Sprintf("%s:%d", path, i+1), &lines[i])
			}
			if *record {
				if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o644); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}

type player struct {
	t       *testing.T
	address string
	control *Client
	clients map[string]*Client
}

func (p *player) client(name string) *Client {
	if p.clients == nil {
		p.control.Want("FLUSHALL", "+OK")
		p.control.Want(`CONFIG SET notify-keyspace-events ""`, "+OK")
		p.clients = map[string]*Client{}
	}
	if p.clients[name] == nil {
		p.clients[name] = Dial(p.t, p.address)
	}
	return p.clients[name]
}

func (p *player) play(place string, line *string) {
	if pause, ok := strings.CutPrefix(*line, "sleep "); ok {
		duration, err := time.ParseDuration(pause)
		if err != nil {
			p.t.Fatalf("%s: %v", place, err)
		}
		time.Sleep(duration)
		return
	}
	if *line == "" && p.clients != nil {
		p.control.Do("CLIENT", "KILL", "TYPE", "pubsub")
		p.control.Do("CLIENT", "KILL", "TYPE", "normal")
		p.control.Await("INFO clients", `connected_clients:1\r`)
		p.clients = nil
	}
	if *line == "" || strings.HasPrefix(*line, "#") {
		return
	}
	parts := step.FindStringSubmatch(*line)
	client, command, replies, want := p.client(parts[1]), parts[2], parts[3] != "", parts[4]
	if !replies {
		id := client.Do("CLIENT", "ID").String()
		client.Send(Words(p.t, command))
		p.control.Await("CLIENT LIST ID "+id, "flags=b")
		return
	}
	if command != "" {
		client.Send(Words(p.t, command))
	}
	switch got, err := client.Next(); {
	case err != nil:
		p.t.Fatalf("%s: %.200s: %v", place, *line, err)
	case *record && want == "":
		*line = strings.TrimRight(*line, " ") + " " + got.String()
	case !matches(got, want):
		p.t.Errorf("%s: %.200s\n got %.500s\nwant %.500s", place, command, got, want)
	}
}
