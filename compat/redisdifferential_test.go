//go:build compat

package compat

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/wire/redis/redistest"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

const redisBursts = 100

// redisCommands makes random commands from forms. One word in some hundred is of the wrong kind.
type redisCommands struct {
	*rand.Rand
	// members is how many there are to choose from, so that some rounds outgrow a small collection.
	members int
}

func (g redisCommands) one(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g redisCommands) member() string {
	n := g.IntN(g.members)
	if n%3 == 0 {
		return strconv.Itoa(n)
	}
	return "m" + strconv.Itoa(n)
}

func (g redisCommands) score() string {
	if g.IntN(4) == 0 {
		return g.one("inf", "-inf", "1.5", "-2.25", "0.1", "1e20", "1e-7", "123456.789", "0x10")
	}
	return strconv.Itoa(g.IntN(g.members) - 3)
}

func (g redisCommands) several(each func() []string) (words []string) {
	for range 1 + g.IntN(g.members) {
		words = append(words, each()...)
	}
	return words
}

func (g redisCommands) word(name string) []string {
	switch name = g.one(strings.Split(name, "|")...); name {
	case "members":
		return g.several(func() []string { return []string{g.member()} })
	case "fields":
		return g.several(func() []string { return []string{g.member(), g.member()} })
	case "scored":
		return g.several(func() []string { return []string{g.score(), g.member()} })
	case "level":
		return g.several(func() []string { return []string{"0", g.member()} })
	case "expiry":
		if g.IntN(2) == 0 {
			return []string{"EXAT", g.value("second")}
		}
		return []string{"PXAT", g.value("millisecond")}
	}
	return []string{g.value(name)}
}

func (g redisCommands) value(name string) string {
	if len(name) == 1 && strings.Contains("slezh", name) && g.IntN(30) == 0 {
		name = "key"
	}
	switch name {
	case "key":
		return g.one("s", "l", "e", "z", "h") + g.one("0", "3", "6")
	case "s", "l", "e", "z", "h", "t", "x":
		return name + g.one("0", "3", "6")
	case "member":
		return g.member()
	case "value":
		if g.IntN(40) == 0 {
			return g.one("", "\x00\xff\r\n", strings.Repeat("long", 1500))
		}
		return g.member()
	case "text":
		return fmt.Sprintf("%o", g.Uint64()>>g.IntN(64))
	case "pattern":
		return g.one("*", "m1*", "?3", "[a-m]*", "[^l]0", `\m?`, "*1*")
	case "score":
		return g.score()
	case "bound":
		return g.one("", "", "(") + g.score()
	case "name":
		return g.one("-", "+", "["+g.member(), "("+g.member(), "["+g.member())
	case "width":
		return g.one("i", "u") + strconv.Itoa(1+g.IntN(64))
	}
	return g.number(name)
}

// number returns a word that names no kind of value as it is.
func (g redisCommands) number(name string) string {
	kinds := map[string]func() any{
		"int": func() any {
			return []int64{g.Int64N(20) - 10, int64(g.Uint64()), 1<<63 - 1, -1 << 63}[max(g.IntN(8)-4, 0)]
		},
		"float":       func() any { return g.one("1.5", "-0.1", "3", "1e10", "0.333", "5e-3", "inf", "1e30") },
		"index":       func() any { return g.IntN(2*g.members) - g.members },
		"count":       func() any { return g.IntN(g.members/2+2) - 1 },
		"small":       func() any { return g.IntN(4) },
		"offset":      func() any { return g.IntN([]int{20, 200, 200, 200, g.members * 300}[g.IntN(5)]) },
		"second":      func() any { return []int64{1, 4e9, 4e9 + 1, 5e9, 6e9}[g.IntN(5)] },
		"millisecond": func() any { return []int64{1, 4e12, 4e12 + 499, 4e12 + 500, 5e12}[g.IntN(5)] },
	}
	switch kind := kinds[name]; {
	case kind == nil:
		return name
	case g.IntN(50) == 0:
		return g.one("", "x", "1.5", " 1", "01", "+1", "99999999999999999999", "nan")
	default:
		return fmt.Sprint(kind())
	}
}

// expand fills in a form, up to the bracket that closes it, and returns the rest.
func (g redisCommands) expand(form []string) (words, rest []string) {
	for len(form) > 0 {
		first := form[0]
		switch form = form[1:]; first {
		case "]", "}":
			return words, form
		case "[", "{":
			times, inner := g.IntN(2), form
			if first == "{" {
				times = 1 + g.IntN(3)
			}
			for _, form = g.expand(inner); times > 0; times-- {
				part, _ := g.expand(inner)
				words = append(words, part...)
			}
		default:
			words = append(words, g.word(first)...)
		}
	}
	return words, nil
}

// settled writes a reply without what Redis leaves to chance.
func settled(reply resp.Value, mode string) string {
	items := make([]string, len(reply.Items))
	for i, item := range reply.Items {
		items[i] = settled(item, mode)
	}
	switch {
	case mode == "" || reply.Kind == resp.Error:
		return reply.String()
	case reply.Items != nil:
		slices.Sort(items)
		return fmt.Sprintf("%c%v", reply.Kind, items)
	case mode == "?":
		return string(reply.Kind)
	}
	return reply.String()
}

// burst is some commands to send at once, with how to compare the reply to each.
func (g redisCommands) burst(forms [][]string) (commands [][]string, modes []string) {
	atomic := g.IntN(5) == 0
	for range 1 + g.IntN(12) {
		form, mode := forms[g.IntN(len(forms))], ""
		if form[0] == "~" || form[0] == "?" {
			mode, form = form[0], form[1:]
		}
		if words, _ := g.expand(form); !atomic || mode == "" {
			if g.IntN(100) == 0 && len(words) > 1 && !strings.HasPrefix(words[0], "B") && !strings.HasPrefix(words[0], "S") {
				words = words[:len(words)-1]
			}
			if slices.Contains(words, "nosort") && strings.HasPrefix(words[1], "e") {
				words[1] = "l" + words[1][1:] // a large set's order is left to chance
			}
			commands, modes = append(commands, words), append(modes, mode)
		}
	}
	if atomic {
		watched := []string{"WATCH", g.value("key")}
		at := g.IntN(len(commands) + 1)
		commands = slices.Concat([][]string{watched}, commands[:at], [][]string{{"MULTI"}}, commands[at:], [][]string{{"EXEC"}})
		modes = append(modes, "", "", "")
	}
	return commands, modes
}

// compareWithRedis plays rounds of random commands on both servers, and stops a round at its first difference.
func compareWithRedis(t *testing.T, file string) {
	text, err := os.ReadFile(file)
	check(t, err)
	var forms [][]string
	for line := range strings.Lines(string(text)) {
		if form := strings.Fields(line); len(form) > 0 && form[0] != "#" {
			forms = append(forms, form)
		}
	}
	sides := []*redistest.Client{redistest.Dial(t, startRedis(t)), redistest.Dial(t, startSteleRedis(t))}
	total := 0
rounds:
	for round := range uint64(*roundsFlag) {
		seed := *seedFlag + round
		g := redisCommands{rand.New(rand.NewPCG(seed, 0)), []int{6, 20, 400, 1500}[seed%4]}
		for _, side := range sides {
			side.Want("RESET", "+RESET")
			side.Want("FLUSHALL", "+OK")
			side.Do("HELLO", strconv.FormatUint(2+seed/4%2, 10))
		}
		for range redisBursts {
			commands, modes := g.burst(forms)
			for _, side := range sides {
				side.Send(commands...)
			}
			agreed := true
			for i, command := range commands {
				want, got := settled(sides[0].Receive(), modes[i]), settled(sides[1].Receive(), modes[i])
				if total++; want != got && agreed {
					agreed = false
					if command[0] == "EXEC" {
						t.Logf("%.30q", commands)
					}
					t.Errorf("seed %d: %.300s\nRedis %.400s\nStele %.400s", seed, fmt.Sprintf("%.30q", command), want, got)
				}
			}
			if !agreed {
				continue rounds
			}
		}
	}
	t.Logf("compared %d replies", total)
}

func TestRandomRedisCommands(t *testing.T) { compareWithRedis(t, "testdata/redis_commands.txt") }
