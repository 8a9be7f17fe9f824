package languages

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/wire/admin/query"
	"github.com/steledb/stele/internal/wire/redis"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

// Redis is a command on each line, quoted as in redis-cli.
type Redis struct{ Server *redis.Server }

var redisRefusals = map[string][]string{
	"it waits for other clients":          {"BLPOP", "BRPOP", "BLMPOP", "BLMOVE", "BRPOPLPUSH", "BZPOPMIN", "BZPOPMAX", "BZMPOP", "XREAD BLOCK", "XREADGROUP BLOCK", "WAIT", "WAITAOF"},
	"it listens for messages":             {"SUBSCRIBE", "PSUBSCRIBE", "SSUBSCRIBE", "UNSUBSCRIBE", "PUNSUBSCRIBE", "SUNSUBSCRIBE", "MONITOR"},
	"the connection is the console's own": {"AUTH", "HELLO", "RESET", "QUIT", "CLIENT REPLY", "CLIENT TRACKING"},
}

// Split implements [query.Language].
func (Redis) Split(script string) (commands []string, _ error) {
	number := 0
	for line := range strings.Lines(script) {
		if number, line = number+1, strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		words := wordsOf(line)
		if len(words) == 0 {
			return nil, fmt.Errorf("line %d: a quote is not closed, or has no space after it", number)
		}
		for reason, names := range redisRefusals {
			if name := nameOf(words); slices.Contains(names, name) {
				return nil, fmt.Errorf("line %d: the console does not run %s, since %s: use redis-cli", number, name, reason)
			}
		}
		commands = append(commands, line)
	}
	return commands, nil
}

// wordsOf returns none for a line whose quotes are not sound.
func wordsOf(line string) (words []string) {
	if parts, sound := resp.Split(nil, []byte(line)); sound {
		for _, part := range parts {
			words = append(words, string(part))
		}
	}
	return words
}

// nameOf adds to a command's name the word that could make the console refuse it.
func nameOf(words []string) string {
	name := strings.ToUpper(words[0])
	if name == "CLIENT" && len(words) > 1 {
		return name + " " + strings.ToUpper(words[1])
	}
	for i := 1; i < len(words) && strings.HasPrefix(name, "XREAD"); i++ {
		switch strings.ToUpper(words[i]) {
		case "BLOCK":
			return name + " BLOCK"
		case "GROUP":
			i += 2
		case "STREAMS":
			return name
		}
	}
	return name
}

// Patience is short, since the server holds a whole reply until it is read.
func (Redis) Patience() time.Duration { return time.Minute }

// Connect implements [query.Language].
func (l Redis) Connect(ctx context.Context, client query.Client, database string) (query.Session, error) {
	ctx, disconnect := context.WithCancel(ctx)
	s := &redisSession{pipe: dial(ctx, l.Server, client), disconnect: disconnect}
	s.database = cmp.Or(strings.TrimPrefix(database, auth.RedisPrefix), "0")
	_, err := s.ask("HELLO", "3") // whose replies tell a map from a list
	if err == nil {
		_, err = s.ask("SELECT", s.database)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

type redisSession struct {
	pipe       *pipe
	disconnect func()
	database   string
	queueing   bool
	// unread counts the items of the last reply that are still to come.
	unread int
}

func (s *redisSession) State() (string, bool) { return s.database, s.queueing }

func (s *redisSession) Close() {
	s.disconnect()
	s.pipe.Close()
}

func (s *redisSession) send(words ...string) error {
	for ; s.unread > 0; s.unread-- {
		if _, err := new(excerpt).read(s.pipe.in); err != nil {
			return err
		}
	}
	var request resp.Writer
	request.Command(words...)
	_, err := s.pipe.out.Write(request.Bytes)
	return err
}

func failureOf(v resp.Value, err error) error {
	if err == nil && v.Kind == resp.Error {
		return errors.New(string(v.Text))
	}
	return err
}

func (s *redisSession) ask(words ...string) (resp.Value, error) {
	if err := s.send(words...); err != nil {
		return resp.Value{}, err
	}
	v, err := resp.Read(s.pipe.in)
	return v, failureOf(v, err)
}

func (s *redisSession) Run(line string, out *query.Output) error {
	words := wordsOf(line)
	if err := s.send(words...); err != nil {
		return err
	}
	name := nameOf(words)
	s.queueing = s.queueing && name != "EXEC" && name != "DISCARD"
	if next, _ := s.pipe.in.Peek(1); bytes.ContainsAny(next, "*~%") { // readCell reports a failure
		return s.sendItems(out)
	}
	v, cell, err := readCell(s.pipe.in)
	switch err = failureOf(v, err); {
	case err != nil:
		return err
	case v.Kind != resp.Status:
		out.Columns(query.Column{Name: "value"})
		return out.Row(cell)
	case name == "MULTI":
		s.queueing = true
	case name == "SELECT" && !s.queueing:
		s.database = words[1]
	}
	out.Say("%s", v.Text)
	return nil
}

// sendItems reads a list or a map an item at a time.
func (s *redisSession) sendItems(out *query.Output) error {
	kind, length, err := readHeader(s.pipe.in)
	if err != nil {
		return err
	}
	columns := []query.Column{{Name: "value"}}
	if s.unread = length; kind == resp.Map {
		columns = []query.Column{{Name: "field"}, {Name: "value"}}
	}
	for out.Columns(columns...); s.unread > 0 && err == nil; {
		cells := make([]query.Cell, len(columns))
		for i := range cells {
			_, cell, err := readCell(s.pipe.in)
			if err != nil {
				return err
			}
			cells[i], s.unread = cell, s.unread-1
		}
		err = out.Row(cells...)
	}
	return err
}

// lengthCommands give the size of a key, by its type.
var lengthCommands = map[string]string{"string": "STRLEN", "hash": "HLEN", "list": "LLEN", "set": "SCARD", "zset": "ZCARD", "stream": "XLEN"}

// Explain lists the keys that a command names, since those are all that Redis has of a plan.
func (s *redisSession) Explain(line string, out *query.Output) error {
	words := wordsOf(line)
	if nameOf(words) == "SELECT" {
		return s.Run(line, out)
	}
	keys, err := s.ask(append([]string{"COMMAND", "GETKEYS"}, words...)...)
	if err != nil {
		return err
	}
	out.Columns(query.Column{Name: "key"}, query.Column{Name: "type"}, query.Column{Name: "length"})
	for _, key := range keys.Items {
		kind, err := s.ask("TYPE", string(key.Text))
		length := resp.Value{Kind: resp.Null}
		if command := lengthCommands[string(kind.Text)]; command != "" {
			length, err = s.ask(command, string(key.Text))
		}
		if err == nil {
			err = out.Row(redisCell(key), redisCell(kind), redisCell(length))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
