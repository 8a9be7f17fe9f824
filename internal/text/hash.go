package text

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
)

// Hash returns the number that stands for a term in an index that keeps no text. It is XXH64 with seed 0.
func Hash(term string) uint64 { return xxhash.Sum64String(term) }

// knownWord pairs a word's key with the hash of its term. Check is the two joined by exclusive or, so a
// reader that sees half of a write sees no pair.
type knownWord struct{ check, hash atomic.Uint64 }

// knownWords spares all of a process's indexes the stemming of the words that they have met. It takes up to 8 MiB.
var knownWords [1 << 17][4]knownWord

var wordSeed, stopWord = maphash.MakeSeed(), Hash("")

// AppendHashes adds the [Hash] of each term that a [Tokenizer] with no sensitivity yields. It is safe for concurrent use.
func AppendHashes(dst []uint64, s string, l *Language) []uint64 {
	language := maphash.String(wordSeed, l.name) << 1
	for word, c := range l.words(s) {
		if c == unspaced {
			add := func(gram string) bool { dst = append(dst, Hash(gram)); return true }
			eachGram(word, 1, add)
			eachGram(word, 2, add)
		} else if hash := l.hashOf(word, maphash.String(wordSeed, word)^language); hash != stopWord {
			dst = append(dst, hash)
		}
	}
	return dst
}

func (l *Language) hashOf(word string, key uint64) uint64 {
	set := &knownWords[key%uint64(len(knownWords))]
	place := &set[key>>62]
	for i := range set {
		hash := set[i].hash.Load()
		if set[i].check.Load()^hash == key {
			return hash
		} else if hash == 0 {
			place = &set[i]
			break
		}
	}
	hash := Hash(l.term(word, Sensitivity{}))
	place.hash.Store(hash)
	place.check.Store(key ^ hash)
	return hash
}
