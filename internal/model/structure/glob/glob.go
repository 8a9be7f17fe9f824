// Package glob matches Redis's patterns: *, ?, [a-z], [^a-z] and \x, on bytes.
package glob

// Match reports whether all of text fits pattern. It takes at most the product of their lengths
// in time, since only the latest star is ever tried again.
func Match[P, T string | []byte](pattern P, text T) bool {
	p, t := 0, 0
	starP, starT := -1, 0
	for t < len(text) {
		if p < len(pattern) && pattern[p] == '*' {
			if p++; p == len(pattern) {
				return true
			}
			starP, starT = p, t
		} else if width, fits := matchByte(pattern[p:], text[t]); fits {
			p, t = p+width, t+1
		} else if starP >= 0 {
			starT++
			p, t = starP, starT
		} else {
			return false
		}
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
	}
	return p == len(pattern)
}

// matchByte returns the length of the pattern's first element, and whether b fits it.
func matchByte[P string | []byte](pattern P, b byte) (width int, fits bool) {
	switch {
	case len(pattern) == 0:
		return 0, false
	case pattern[0] == '?':
		return 1, true
	case pattern[0] == '[':
		return matchClass(pattern, b)
	case pattern[0] == '\\' && len(pattern) > 1:
		return 2, pattern[1] == b
	}
	return 1, pattern[0] == b
}

// matchClass lets the end of the pattern close a class.
func matchClass[P string | []byte](pattern P, b byte) (width int, fits bool) {
	i := 1
	negated := i < len(pattern) && pattern[i] == '^'
	if negated {
		i++
	}
	for ; i < len(pattern) && pattern[i] != ']'; i++ {
		low, high := pattern[i], pattern[i]
		if low == '\\' && i+1 < len(pattern) {
			i++
			low, high = pattern[i], pattern[i]
		} else if i+2 < len(pattern) && pattern[i+1] == '-' {
			i += 2
			high = pattern[i]
		}
		fits = fits || min(low, high) <= b && b <= max(low, high)
	}
	return min(i+1, len(pattern)), fits != negated
}
