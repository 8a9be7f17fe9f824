package interp

import (
	"slices"
	"strings"
)

func stringLibrary() *Table {
	return NewLibrary(map[string]Native{
		"byte": stringByte, "char": stringChar, "rep": stringRep, "format": format,
		"gmatch": gmatch, "gfind": gmatch, "gsub": gsub,
		"find":  func(c Call) int { return search(c, true) },
		"match": func(c Call) int { return search(c, false) },
		"len":   func(c Call) int { return c.Return(Int(len(c.Text(1)))) },
		"sub":   func(c Call) int { return c.Return(substring(c.Text(1), c.Int(2), c.OptionalInt(3, -1))) },
		"lower": func(c Call) int { return shiftLetters(c, 'A', 'a') },
		"upper": func(c Call) int { return shiftLetters(c, 'a', 'A') },
		"dump":  func(c Call) int { c.Fail("string.dump is not supported"); return 0 },
		"reverse": func(c Call) int {
			text := c.Append(nil, c.Text(1))
			slices.Reverse(text)
			return c.ReturnBytes(text)
		},
	})
}

// absolute counts a negative position from the end.
func absolute(position, length int) int {
	if position < 0 {
		return max(position+length+1, 0)
	}
	return position
}

func substring(s string, from, to int) string {
	from, to = max(absolute(from, len(s)), 1), min(absolute(to, len(s)), len(s))
	if from > to {
		return ""
	}
	return s[from-1 : to]
}

// shiftLetters changes case in ASCII alone: a Lua string is bytes.
func shiftLetters(c Call, from, to byte) int {
	text := c.Append(nil, c.Text(1))
	for i, b := range text {
		if b-from < 26 {
			text[i] = b - from + to
		}
	}
	return c.ReturnBytes(text)
}

func stringByte(c Call) int {
	from := c.OptionalInt(2, 1)
	s := substring(c.Text(1), from, c.OptionalInt(3, from))
	if len(s)+len(c.Args) > MaxResults {
		c.Fail("stack overflow (string slice too long)")
	}
	for i := range len(s) {
		c.Push(Int(int(s[i])))
	}
	return len(s)
}

func stringChar(c Call) int {
	text := make([]byte, len(c.Args))
	for i := range text {
		code := c.Int(i + 1)
		c.Check(code >= 0 && code <= 255, i+1, "invalid value")
		text[i] = byte(code)
	}
	return c.ReturnBytes(text)
}

func stringRep(c Call) int {
	s, n := c.Text(1), min(max(c.Int(2), 0), MaxStringBytes+1)
	c.ChargeString(len(s) * n)
	return c.Return(strings.Repeat(s, n))
}

// search is string.find, which also returns where the match is, and string.match.
func search(c Call, find bool) int {
	subject, pattern := c.Text(1), c.Text(2)
	from := min(max(absolute(c.OptionalInt(3, 1), len(subject))-1, 0), len(subject))
	if find && (Truthy(c.Arg(4)) || !strings.ContainsAny(pattern, "^$*+?.([%-")) {
		if at := strings.Index(subject[from:], pattern); at >= 0 {
			return c.Return(Int(from+at+1), Int(from+at+len(pattern)))
		}
		return c.Return(nil)
	}
	pattern, anchored := strings.CutPrefix(pattern, "^")
	p := matcher{m: c.Machine, subject: subject, pattern: pattern}
	switch {
	case !p.search(from, anchored):
		return c.Return(nil)
	case find:
		return c.Return(Int(p.start+1), Int(p.end)) + p.pushCaptures(len(p.captures))
	}
	return p.pushResults()
}

func gmatch(c Call) int {
	p, from := &matcher{subject: c.Text(1), pattern: c.Text(2)}, 0
	c.Charge(ObjectBytes)
	return c.Return(NewFunction(func(c Call) int {
		// A library's iterator is made by one machine and called by another.
		if p.m = c.Machine; !p.search(from, false) {
			return 0
		}
		from = max(p.end, p.start+1)
		return p.pushResults()
	}))
}

func gsub(c Call) int {
	subject, replacement := c.Text(1), c.Arg(3)
	pattern, anchored := strings.CutPrefix(c.Text(2), "^")
	limit := c.OptionalInt(4, len(subject)+1)
	kind := TypeName(replacement)
	c.Check(isText(replacement) || kind == "table" || kind == "function", 3, "string/function/table expected")
	if anchored {
		limit = min(limit, 1)
	}
	p := matcher{m: c.Machine, subject: subject, pattern: pattern}
	var result []byte
	count, copied := 0, 0
	for from := 0; count < limit && p.search(from, anchored); count++ {
		result = p.replace(c.Append(result, subject[copied:p.start]), replacement)
		copied, from = p.end, max(p.end, p.start+1)
	}
	return c.ReturnBytes(c.Append(result, subject[copied:])) + c.Return(Int(count))
}

// replace appends what gsub puts in the place of the last match.
func (p *matcher) replace(dst []byte, replacement Value) []byte {
	m := p.m
	var value Value
	switch r := replacement.(type) {
	case *Table:
		value = m.index(r, p.capture(0))
	case *Function:
		base := len(m.stack)
		p.pushResults()
		value = m.Call1(r, m.stack[base:]...)
		m.stack = m.stack[:base]
	default:
		return p.expand(dst, Describe(r))
	}
	if !Truthy(value) {
		value = p.subject[p.start:p.end]
	} else if !isText(value) {
		m.Fail("invalid replacement value (a %s)", TypeName(value))
	}
	return m.Append(dst, Describe(value))
}

func (p *matcher) expand(dst []byte, template string) []byte {
	for {
		plain, rest, found := strings.Cut(template, "%")
		dst = p.m.Append(dst, plain)
		switch {
		case !found:
			return dst
		case rest == "":
			return append(dst, 0) // Lua escapes the terminator of its C string.
		case rest[0] == '0':
			dst = p.m.Append(dst, p.subject[p.start:p.end])
		case isDigit(rest[0]):
			dst = p.m.Append(dst, Describe(p.capture(int(rest[0]-'1'))))
		default:
			dst = p.m.Append(dst, rest[:1])
		}
		template = rest[1:]
	}
}
