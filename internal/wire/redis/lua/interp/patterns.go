package interp

import "strings"

const (
	maxCaptures     = 32
	maxPatternDepth = 5000

	noMatch = -1
	// The ends of captures that are not spans of the subject.
	unclosed, positional = -1, -2
)

// matcher matches a Lua pattern by backtracking, which can take exponential time.
type matcher struct {
	m                *Machine
	subject, pattern string
	start, end       int // of the last match
	captures         []span
}

type span struct{ start, end int }

// search looks for the first match at or after a position.
func (p *matcher) search(from int, anchored bool) bool {
	for p.start = from; p.start <= len(p.subject); p.start++ {
		p.captures = p.captures[:0]
		if p.end = p.match(p.start, 0, 0); p.end != noMatch {
			return true
		}
		if anchored {
			break
		}
	}
	return false
}

// capture returns a capture. The whole match stands in for the first if there are none.
func (p *matcher) capture(n int) Value {
	if n >= len(p.captures) {
		if n > 0 {
			p.m.Fail("invalid capture index")
		}
		return p.subject[p.start:p.end]
	}
	c := p.captures[n]
	switch c.end {
	case unclosed:
		p.m.Fail("unfinished capture")
	case positional:
		return Int(c.start + 1)
	}
	return p.subject[c.start:c.end]
}

func (p *matcher) pushCaptures(n int) int {
	for i := range n {
		p.m.Push(p.capture(i))
	}
	return n
}

func (p *matcher) pushResults() int { return p.pushCaptures(max(len(p.captures), 1)) }

// match matches pattern[at:] at subject[s:], and returns where that ends.
func (p *matcher) match(s, at, depth int) int {
	if p.m.Tick(); depth > maxPatternDepth {
		p.m.Fail("pattern too complex")
	}
	for at < len(p.pattern) && s != noMatch {
		switch rest := p.pattern[at:]; {
		case rest[0] == '(':
			return p.open(s, at+1, depth+1)
		case rest[0] == ')':
			return p.close(s, at+1, depth+1)
		case rest == "$":
			if s < len(p.subject) {
				return noMatch
			}
			return s
		case len(rest) > 1 && rest[0] == '%' && (rest[1] == 'b' || rest[1] == 'f' || isDigit(rest[1])):
			s, at = p.special(s, at+1)
			continue
		}
		item := p.item(at)
		at += len(item)
		if at < len(p.pattern) && strings.IndexByte("?*+-", p.pattern[at]) >= 0 {
			return p.repeat(s, item, at, depth+1)
		}
		if !p.accepts(s, item) {
			return noMatch
		}
		s++
	}
	return s
}

// repeat matches an item with the quantifier at pattern[at], and then the rest.
func (p *matcher) repeat(s int, item string, at, depth int) int {
	shortest, longest := s, len(p.subject)
	switch p.pattern[at] {
	case '-':
		for ; ; s++ {
			if end := p.match(s, at+1, depth); end != noMatch || !p.accepts(s, item) {
				return end
			}
		}
	case '+':
		shortest++
	case '?':
		longest = s + 1
	}
	for s < longest && p.accepts(s, item) {
		s++
	}
	for ; s >= shortest; s-- {
		if end := p.match(s, at+1, depth); end != noMatch {
			return end
		}
	}
	return noMatch
}

func (p *matcher) open(s, at, depth int) int {
	n, opened := len(p.captures), span{s, unclosed}
	if n == maxCaptures {
		p.m.Fail("too many captures")
	}
	if strings.HasPrefix(p.pattern[at:], ")") {
		opened.end, at = positional, at+1
	}
	p.captures = append(p.captures, opened)
	end := p.match(s, at, depth)
	if end == noMatch {
		p.captures = p.captures[:n]
	}
	return end
}

func (p *matcher) close(s, at, depth int) int {
	n := len(p.captures) - 1
	for n >= 0 && p.captures[n].end != unclosed {
		n--
	}
	if n < 0 {
		p.m.Fail("invalid pattern capture")
	}
	p.captures[n].end = s
	end := p.match(s, at, depth)
	if end == noMatch {
		p.captures[n].end = unclosed
	}
	return end
}

// special matches %b, %f or a back reference, whose letter is at pattern[at].
func (p *matcher) special(s, at int) (end, next int) {
	switch letter := p.pattern[at]; letter {
	case 'b':
		if at+2 >= len(p.pattern) {
			p.m.Fail("unbalanced pattern")
		}
		return p.balanced(s, p.pattern[at+1], p.pattern[at+2]), at + 3
	case 'f':
		if !strings.HasPrefix(p.pattern[at+1:], "[") {
			p.m.Fail("missing '[' after '%%f' in pattern")
		}
		set := p.item(at + 1)
		if inSet(p.byteAt(s-1), set) || !inSet(p.byteAt(s), set) {
			s = noMatch
		}
		return s, at + 1 + len(set)
	default:
		n := int(letter) - '1'
		if n < 0 || n >= len(p.captures) || p.captures[n].end == unclosed {
			p.m.Fail("invalid capture index")
		}
		if c := p.captures[n]; c.end != positional && strings.HasPrefix(p.subject[s:], p.subject[c.start:c.end]) {
			return s + c.end - c.start, at + 1
		}
		return noMatch, at + 1
	}
}

func (p *matcher) byteAt(s int) byte {
	if s < 0 || s >= len(p.subject) {
		return 0
	}
	return p.subject[s]
}

func (p *matcher) balanced(s int, open, shut byte) int {
	if s >= len(p.subject) || p.subject[s] != open {
		return noMatch
	}
	for level := 1; s+1 < len(p.subject); {
		switch s++; p.subject[s] {
		case shut:
			if level--; level == 0 {
				return s + 1
			}
		case open:
			level++
		}
	}
	return noMatch
}

// item returns the part of the pattern that starts at pattern[at] and matches one byte.
func (p *matcher) item(at int) string {
	rest := p.pattern[at:]
	switch rest[0] {
	case '%':
		if len(rest) == 1 {
			p.m.Fail("malformed pattern (ends with '%%')")
		}
		return rest[:2]
	case '[':
		first := 1
		if strings.HasPrefix(rest, "[^") {
			first++
		}
		for i := first; i < len(rest); i++ {
			if rest[i] == ']' && i > first {
				return rest[:i+1]
			} else if rest[i] == '%' {
				i++
			}
		}
		p.m.Fail("malformed pattern (missing ']')")
	}
	return rest[:1]
}

func (p *matcher) accepts(s int, item string) bool {
	if s >= len(p.subject) {
		return false
	}
	switch b := p.subject[s]; item[0] {
	case '.':
		return true
	case '%':
		return inClass(b, item[1])
	case '[':
		p.m.Tick() // A set can be very long.
		return inSet(b, item)
	default:
		return b == item[0]
	}
}

func inSet(b byte, set string) bool {
	members, negated := strings.CutPrefix(set[1:len(set)-1], "^")
	for i := 0; i < len(members); i++ {
		found := members[i] == b
		if members[i] == '%' && i+1 < len(members) {
			found, i = inClass(b, members[i+1]), i+1
		} else if i+2 < len(members) && members[i+1] == '-' {
			found, i = members[i] <= b && b <= members[i+2], i+2
		}
		if found {
			return !negated
		}
	}
	return negated
}

func isDigit(b byte) bool  { return b-'0' < 10 }
func isLetter(b byte) bool { return b|0x20-'a' < 26 }

func inClass(b, class byte) (in bool) {
	switch class | 0x20 {
	case 'a':
		in = isLetter(b)
	case 'c':
		in = b < ' ' || b == 0x7f
	case 'd':
		in = isDigit(b)
	case 'l':
		in = b-'a' < 26
	case 'p':
		in = b > ' ' && b < 0x7f && !isLetter(b) && !isDigit(b)
	case 's':
		in = b == ' ' || b-'\t' < 5
	case 'u':
		in = b-'A' < 26
	case 'w':
		in = isLetter(b) || isDigit(b)
	case 'x':
		in = isDigit(b) || b|0x20-'a' < 6
	case 'z':
		in = b == 0
	default:
		return b == class
	}
	return in == (class >= 'a')
}
