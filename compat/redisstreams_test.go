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

// streamCommands fills in the words of a form that depend on the ids given so far.
type streamCommands struct {
	redisCommands
	clock int
}

func (g *streamCommands) id() string {
	if g.IntN(100) == 0 {
		return g.one("x", "-", "+", "1-", "0-0", "01", " 1", "1-2-3", "18446744073709551616", "$", ">", "*-1")
	}
	return strconv.Itoa(max(g.clock+1-g.IntN(2*g.members), 0)) + g.one("", "", "-0", "-1")
}

func (g *streamCommands) fill(word string) string {
	switch word {
	case "@key":
		if g.IntN(30) == 0 {
			return g.one("absent", "text")
		}
		return g.one("a", "a", "a", "b")
	case "@group":
		return g.one("g0", "g0", "g1")
	case "@consumer":
		return g.one("c", "c0", "")
	case "@new":
		g.clock += g.IntN(2)
		return strconv.Itoa(g.clock) + "-*"
	case "@id":
		return g.id()
	case "@bound":
		return g.one("-", "+", g.id(), g.id(), "("+g.id())
	case "@length":
		return strconv.Itoa(g.IntN(4 * g.members))
	}
	return word
}

// burst is some commands to send at once. Now and then it is a long run of additions, or of reads.
func (g *streamCommands) burst(forms [][]string) (commands [][]string) {
	for range 1 + g.IntN(12) {
		words, _ := g.expand(forms[g.IntN(len(forms))])
		if g.IntN(100) == 0 {
			at := 1 + g.IntN(len(words)-1)
			words = slices.Delete(words, at, at+1)
		}
		commands = append(commands, words)
	}
	switch g.IntN(50) {
	case 0, 1, 2:
		for range g.IntN(5 * g.members) {
			commands = append(commands, []string{"XADD", "a", "@new", "f", "v"})
		}
	case 3:
		commands = append(commands, strings.Fields(g.one("COPY a b REPLACE", "RENAME b a", "DEL b")))
	case 4, 5, 6, 7, 8:
		commands = slices.Concat([][]string{{"MULTI"}}, commands, [][]string{{"EXEC"}})
	}
	for _, words := range commands {
		for i, word := range words {
			words[i] = g.fill(word)
		}
	}
	return commands
}

// unsharedFields are those of XINFO that tell of Redis's memory, or that are newer than 8.2.
var unsharedFields = strings.Fields(`radix-tree-keys radix-tree-nodes
	idmp-duration idmp-maxsize pids-tracked iids-tracked iids-added iids-duplicates nacked-count`)

// timeless drops the fields that the servers do not share, and rounds times away.
func timeless(v resp.Value) resp.Value {
	const recent, longAgo = 100_000, 1e12
	var items []resp.Value
	for i := 0; i < len(v.Items); i++ {
		item, previous := timeless(v.Items[i]), string(v.Items[max(i-1, 0)].Text)
		if slices.Contains(unsharedFields, string(item.Text)) {
			i++
			continue
		}
		pendingIdle := len(v.Items) == 4 && i == 2 && v.Items[0].Kind == resp.Bulk && v.Items[1].Kind == resp.Bulk
		if item.Int > longAgo {
			item.Int = longAgo
		} else if item.Kind == resp.Integer && item.Int > 0 && (pendingIdle || previous == "idle" || previous == "inactive") {
			item.Int /= recent
		}
		items = append(items, item)
	}
	v.Items = items
	return v
}

func TestRandomStreamCommands(t *testing.T) {
	text, err := os.ReadFile("testdata/redis_stream_commands.txt")
	check(t, err)
	var forms [][]string
	for line := range strings.Lines(string(text)) {
		if !strings.HasPrefix(line, "#") {
			forms = append(forms, strings.Fields(line))
		}
	}
	sides := []*redistest.Client{redistest.Dial(t, startRedis(t)), redistest.Dial(t, startSteleRedis(t))}
	total := 0
	for round := range uint64(*roundsFlag) {
		total += playStreamRound(t, sides, forms, *seedFlag+round)
	}
	t.Logf("compared %d replies", total)
}

// playStreamRound stops at its first difference, and returns how many replies it compared.
func playStreamRound(t *testing.T, sides []*redistest.Client, forms [][]string, seed uint64) (total int) {
	g := streamCommands{redisCommands: redisCommands{rand.New(rand.NewPCG(seed, 1)), []int{3, 6, 6, 20, 6, 20, 400}[seed%7]}}
	for _, side := range sides {
		side.Want("RESET", "+RESET")
		side.Want("FLUSHALL", "+OK")
		side.Want("SET text 1", "+OK")
		// Stele's blocks have no limit in bytes.
		side.Want("CONFIG SET stream-node-max-bytes 0 stream-node-max-entries "+[]string{"3", "10", "100"}[seed%3], "+OK")
		side.Do("HELLO", strconv.FormatUint(2+seed%2, 10))
	}
	for agreed, n := true, 0; agreed && n < redisBursts; n++ {
		commands := g.burst(forms)
		for _, side := range sides {
			side.Send(commands...)
		}
		for i := range commands {
			want, got := timeless(sides[0].Receive()).String(), timeless(sides[1].Receive()).String()
			if total++; want != got && agreed {
				agreed = false
				same := 0
				for same < min(len(want), len(got)) && want[same] == got[same] {
					same++
				}
				same = max(same-150, 0)
				t.Errorf("seed %d: %s\nRedis %.300s\nStele %.300s", seed, fmt.Sprint(commands[max(i-12, 0):i+1]), want[same:], got[same:])
			}
		}
	}
	return total
}
