package filter

import (
	"regexp"
	"regexp/syntax"
)

const (
	maxPatterns = 256
	// maxPatternText bounds a pattern before it is parsed, when three bytes can stand for a class of 5 KB.
	maxPatternText = 16 << 10
	// maxPatternSteps bounds the work for a byte of text. Repeats are written out.
	maxPatternSteps = 10_000
	// maxPatternBytes bounds the memory of all of a filter's patterns.
	maxPatternBytes = 16 << 20

	stepBytes, runeBytes = 64, 4
)

// Patterns compiles those of one filter, which may take far more memory than their text. One that
// is given again costs nothing, so a filter may be made many times. The zero value is ready to use.
type Patterns struct {
	known map[string]Comparator
	bytes int
}

// Bytes returns about how much memory the patterns take.
func (p *Patterns) Bytes() int { return p.bytes }

// Regexp is equal to text in which a pattern is found. A dot matches a newline too.
func (p *Patterns) Regexp(pattern string, anyCase bool) (Comparator, error) {
	if len(pattern) > maxPatternText {
		return Comparator{}, invalid("a pattern has over %d bytes", maxPatternText)
	} else if anyCase {
		pattern = "(?i)" + pattern
	}
	pattern = "(?s)" + pattern
	if known, found := p.known[pattern]; found {
		return known, nil
	} else if len(p.known) == maxPatterns {
		return Comparator{}, invalid("it has over %d patterns", maxPatterns)
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return Comparator{}, invalid("%.500v (look-around, back-references and possessive repeats are not supported)", err)
	}
	steps, runes := measure(tree)
	if steps > maxPatternSteps {
		return Comparator{}, invalid("a pattern has over %d steps", maxPatternSteps)
	} else if p.bytes += stepBytes*steps + runeBytes*runes; p.bytes > maxPatternBytes {
		return Comparator{}, invalid("its patterns take over %d bytes once they are compiled", maxPatternBytes)
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return Comparator{}, invalid("%.500v", err)
	} else if p.known == nil {
		p.known = map[string]Comparator{}
	}
	p.known[pattern] = matching(compiled.Match)
	return p.known[pattern], nil
}

// measure counts a pattern's steps, and the runes of its literals and classes.
func measure(tree *syntax.Regexp) (steps, runes int) {
	if steps, runes = 1, len(tree.Rune); tree.Op == syntax.OpLiteral {
		steps = runes
	}
	for _, sub := range tree.Sub {
		subSteps, subRunes := measure(sub)
		steps, runes = steps+subSteps, runes+subRunes
	}
	repeats := max(1, tree.Min, tree.Max)
	return steps * repeats, runes * repeats
}
