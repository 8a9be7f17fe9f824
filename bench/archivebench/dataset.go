// Package archivebench loads an archive of records of 1 KB through a pipe, and then groups and searches them.
// The records are a function of their numbers, so every answer can be checked against one that is worked out apart.
package archivebench

import (
	"bytes"
	"math"
	"math/rand/v2"
	"strconv"
	"time"
)

const (
	recordBytes  = 1024
	messageBytes = 100
	kinds        = 20
	consonants   = "bcdfghjklmnprstvwz"
	vowels       = "aeiou"
	syllables    = len(consonants) * len(vowels)
	vocabulary   = syllables * syllables * syllables
)

// filler is what the records' bodies are cut from. It compresses about as text does.
var filler = func() []byte {
	random := rand.NewPCG(0, 0)
	var text []byte
	for len(text) < 4<<20 {
		text = append(appendWord(text, pickWord(random)), ' ')
	}
	return text
}()

// ranks spreads the words as a language does: each is about as frequent as one over its rank.
var ranks = func() (bounds [1025]int) {
	for i := range bounds {
		bounds[i] = int(math.Pow(float64(vocabulary), float64(i)/1024))
	}
	return bounds
}()

func pickWord(random *rand.PCG) int {
	bits := random.Uint64()
	low, high := ranks[bits%1024], ranks[bits%1024+1]
	return low + int(bits>>32*uint64(high-low)>>32)
}

// appendWord makes frequent words short. Its last letter ends no English suffix, so that no two words share a stem.
func appendWord(dst []byte, rank int) []byte {
	for ; rank > 0; rank /= syllables {
		dst = append(dst, consonants[rank%syllables/len(vowels)], vowels[rank%len(vowels)])
	}
	return append(dst, 'k')
}

// record is the fields of one that the queries read.
type record struct {
	kind, amount int
	message      []byte
	// rarest is the rank of the message's rarest word.
	rarest int
	random rand.PCG
}

func (r *record) make(n int) {
	r.random.Seed(uint64(n), uint64(n)*0x9e3779b97f4a7c15)
	r.kind, r.amount, r.message, r.rarest = int(r.random.Uint64()%kinds), int(r.random.Uint64()%1000), r.message[:0], 0
	for len(r.message) < messageBytes-len("bababak.") {
		rank := pickWord(&r.random)
		r.message, r.rarest = append(appendWord(r.message, rank), ' '), max(r.rarest, rank)
	}
	r.message = r.message[:len(r.message)-1]
	for len(r.message) < messageBytes {
		r.message = append(r.message, '.')
	}
}

func kindName(kind int) string { return "kind-" + strconv.Itoa(kind) }

// appendLine appends record n as a line of exactly recordBytes.
func (r *record) appendLine(dst []byte, n int) []byte {
	r.make(n)
	start, bits := len(dst), r.random.Uint64()
	number := func(before string, value int) { dst = strconv.AppendInt(append(dst, before...), int64(value), 10) }
	number(`{"n":`, n)
	dst = time.Unix(1_700_000_000+int64(n)/100, 0).UTC().AppendFormat(append(dst, `,"at":{"$date":"`...), time.RFC3339)
	number(`"},"kind":"kind-`, r.kind)
	number(`","amount":`, r.amount)
	number(`,"user":"user-`, int(bits%1_000_000))
	number(`","score":0.`, int(bits>>20%1000))
	number(`,"seen":true,"source":{"host":"host-`, int(bits>>30%500))
	number(`","port":`, int(bits>>40%65536))
	dst = append(append(append(dst, `},"tags":["archive","daily"],"message":"`...), r.message...), `","body":"`...)
	from := int(r.random.Uint64() % uint64(len(filler)-recordBytes))
	return append(append(dst, filler[from:from+recordBytes-(len(dst)-start)-len("\"}\n")]...), "\"}\n"...)
}

// total is the answer to a query: how many records, and the sum of one of their fields.
type total struct{ count, sum int64 }

func (t *total) add(value int) { t.count, t.sum = t.count+1, t.sum+int64(value) }

// lookup is a condition on the message, and the total of the numbers of the records that meet it.
type lookup struct {
	where string
	holds func(message []byte) bool
	want  total
}

// Search is one way to find messages.
type Search struct {
	Name string
	// Index is the statement that makes it fast.
	Index   string
	lookups []lookup
}

// Dataset is some records, with the answers to the queries on them.
type Dataset struct {
	Records  int
	Searches []Search
	groups   map[string]total
}

// lookupsEach is how many different things each search looks for, so that none is timed on a cache that it warmed.
const lookupsEach = 5

// NewDataset works out the answers.
func NewDataset(records int) *Dataset {
	d := &Dataset{Records: records, groups: map[string]total{}, Searches: []Search{
		{Name: "Exact", Index: "CREATE INDEX by_message ON " + Table + " (message)"},
		{Name: "MATCH … AGAINST", Index: "CREATE FULLTEXT INDEX by_word ON " + Table + " (message)"},
		{Name: "LIKE '%part%'", Index: "CREATE NGRAM INDEX by_part ON " + Table + " (message)"},
	}}
	var r record
	for i := range lookupsEach {
		n := records * i / lookupsEach
		for r.make(n); r.rarest < vocabulary/10; r.make(n) {
			n++
		}
		whole, word := bytes.Clone(r.message), appendWord(nil, r.rarest)
		for at, l := range []lookup{
			{where: "message = '" + string(whole) + "'", holds: func(m []byte) bool { return bytes.Equal(m, whole) }},
			// No word is longer than this one, so none has it inside.
			{where: "MATCH (message) AGAINST ('" + string(word) + "')", holds: func(m []byte) bool { return bytes.Contains(m, word) }},
			{where: "message LIKE '%" + string(word[1:]) + "%'", holds: func(m []byte) bool { return bytes.Contains(m, word[1:]) }},
		} {
			d.Searches[at].lookups = append(d.Searches[at].lookups, l)
		}
	}
	var groups [kinds]total
	for n := range records {
		r.make(n)
		groups[r.kind].add(r.amount)
		for _, search := range d.Searches {
			for i := range search.lookups {
				if l := &search.lookups[i]; l.holds(r.message) {
					l.want.add(n)
				}
			}
		}
	}
	for kind, group := range groups {
		if group.count > 0 {
			d.groups[kindName(kind)] = group
		}
	}
	return d
}
