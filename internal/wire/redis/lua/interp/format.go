package interp

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// directive is one conversion of string.format.
type directive struct {
	flags     string
	width     int
	precision int // negative if there is none
	verb      byte
}

func format(c Call) int {
	var result []byte
	for template, n := c.Text(1), 1; ; {
		plain, rest, found := strings.Cut(template, "%")
		if result = c.Append(result, plain); !found {
			return c.ReturnBytes(result)
		}
		if template, found = strings.CutPrefix(rest, "%"); found {
			result = append(result, '%')
			continue
		}
		n++
		c.Check(n <= len(c.Args), n, "no value")
		var d directive
		d, template = parseDirective(c, rest)
		result = c.Append(result, d.apply(c, n))
	}
}

func parseDirective(c Call, text string) (d directive, rest string) {
	rest = strings.TrimLeft(text, "-+ #0")
	if d.flags, d.precision = text[:len(text)-len(rest)], -1; len(d.flags) > 5 {
		c.Fail("invalid format (repeated flags)")
	}
	number := func() (n int) {
		for digits := 0; rest != "" && isDigit(rest[0]); digits++ {
			if digits == 2 {
				c.Fail("invalid format (width or precision too long)")
			}
			n, rest = n*10+int(rest[0]-'0'), rest[1:]
		}
		return n
	}
	if d.width = number(); strings.HasPrefix(rest, ".") {
		rest = rest[1:]
		d.precision = number()
	}
	if rest == "" {
		c.Fail("invalid option '%%' to 'format'")
	}
	d.verb = rest[0]
	return d, rest[1:]
}

var quoter = strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\n", "\\\n", "\r", `\r`, "\x00", `\000`)

func (d directive) apply(c Call, n int) string {
	switch d.verb {
	case 'c':
		return d.pad(string([]byte{byte(c.Int(n))}))
	case 's':
		text := c.Text(n)
		if d.precision >= 0 {
			text = text[:min(len(text), d.precision)]
		}
		return d.pad(text)
	case 'q':
		c.Charge(4 * len(c.Text(n)))
		return `"` + quoter.Replace(c.Text(n)) + `"`
	case 'd', 'i':
		return d.print('d', Truncate(c.Number(n)))
	case 'u':
		d.verb = 'd'
		fallthrough
	case 'o', 'x', 'X':
		f := c.Number(n)
		d.flags = strings.NewReplacer("+", "", " ", "").Replace(d.flags)
		if Truncate(f) == 0 {
			d.flags = strings.ReplaceAll(d.flags, "#", "")
		}
		if f >= 1<<63 && f < 1<<64 {
			return d.print(d.verb, uint64(f))
		}
		return d.print(d.verb, uint64(Truncate(f)))
	case 'e', 'E', 'f', 'g', 'G':
		f := c.Number(n)
		if math.IsNaN(f) || math.IsInf(f, 0) {
			text := Describe(f)
			if !math.Signbit(f) && strings.Contains(d.flags, "+") {
				text = "+" + text
			}
			if d.verb < 'a' {
				text = strings.ToUpper(text)
			}
			return d.pad(text)
		}
		if d.precision < 0 {
			d.precision = 6
		}
		return d.print(d.verb, f)
	}
	c.Fail("invalid option '%%%c' to 'format'", d.verb)
	return ""
}

// print leaves numbers to fmt, which agrees with C once the precision is explicit.
func (d directive) print(verb byte, number any) string {
	layout := append([]byte{'%'}, d.flags...)
	if d.width > 0 {
		layout = strconv.AppendInt(layout, int64(d.width), 10)
	}
	if d.precision >= 0 {
		layout = strconv.AppendInt(append(layout, '.'), int64(d.precision), 10)
	}
	return fmt.Sprintf(string(append(layout, verb)), number)
}

// pad counts bytes, where fmt would count runes.
func (d directive) pad(text string) string {
	padding := strings.Repeat(" ", max(d.width-len(text), 0))
	if strings.Contains(d.flags, "-") {
		return text + padding
	}
	return padding + text
}
