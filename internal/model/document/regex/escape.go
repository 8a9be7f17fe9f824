package regex

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// characterSets gives the members of each escape that stands for a set, as they are written
// within brackets.
var characterSets = map[rune]string{
	'd': `\d`, 'D': `\D`, 'w': `\w`, 'W': `\W`,
	's': `\t-\r `, 'S': "\\x00-\\x08\\x0E-\\x1F!-\U0010FFFF",
	'v': "\\n-\\r\u0085\u2028\u2029", 'V': "\\x00-\\t\\x0E-\u0084\u0086-\u2027\u202A-\U0010FFFF",
	'h': "\\t \u00A0\u1680\u180E\u2000-\u200A\u202F\u205F\u3000",
	'H': "\\x00-\\x08\\n-\\x1F!-\u009F\u00A1-\u167F\u1681-\u180D\u180F-\u1FFF\u200B-\u202E\u2030-\u205E\u2060-\u2FFF\u3001-\U0010FFFF",
}

// unicodeSets replaces characterSets after (*UCP).
var unicodeSets = map[rune]string{'d': `\p{Nd}`, 'w': `\p{L}\p{N}_`, 's': "\\p{Z}\\t-\\r\u0085"}

// unicodePOSIXSets replaces the POSIX classes after (*UCP).
var unicodePOSIXSets = map[string]string{
	"alpha": `\p{L}`, "alnum": `\p{L}\p{N}`, "lower": `\p{Ll}`, "upper": `\p{Lu}`,
	"digit": unicodeSets['d'], "word": unicodeSets['w'], "space": unicodeSets['s'],
}

// ownProperties are those that PCRE adds to Unicode's.
var ownProperties = map[string]string{
	"Any": "\\x00-\U0010FFFF", "L&": `\p{Lu}\p{Ll}\p{Lt}`, "Xan": `\p{L}\p{N}`,
	"Xsp": unicodeSets['s'], "Xps": unicodeSets['s'], "Xwd": unicodeSets['w'],
}

// propertyCost stands for the hundreds of ranges that a Unicode property may have.
const propertyCost = 64

var controlCharacters = map[rune]rune{'a': '\a', 'b': '\b', 'e': 0x1B, 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

var (
	reference  = regexp.MustCompile(`^(?:g(-?\d+)|[gk]\{([-+]?\w+)\}|k<(\w+)>|k'(\w+)')`)
	decimal    = regexp.MustCompile(`^[1-9]\d*`)
	octal      = regexp.MustCompile(`^(?:([0-7]{1,3})|o\{([0-7]+)\})`)
	hex        = regexp.MustCompile(`^(?:x\{([[:xdigit:]]+)\}|N\{U\+([[:xdigit:]]+)\}|x([[:xdigit:]]{0,2}))`)
	property   = regexp.MustCompile(`^([pP])(?:\{(\^?)([\w&]+)\}|([A-Za-z]))`)
	posixClass = regexp.MustCompile(`^\[:(\^?)([a-z]+):\]`)
)

// escape translates what follows a backslash outside brackets.
func (t *translator) escape() error {
	switch {
	case t.eat("Q"):
		var text string
		text, t.rest, _ = strings.Cut(t.rest, `\E`)
		for _, c := range text {
			t.emitAtom(quote(c))
		}
	case t.eat("E"):
	case t.eat("A"):
		t.emitAssertion(`\A`, `\A`)
	case t.eat("z"):
		t.emitAssertion(`\z`, `\z`)
	case t.eat("Z"):
		t.endOfText()
	case t.eat("b"):
		t.wordBoundary(`\b`, `(?:(?<=W)(?!W)|(?<!W)(?=W))`)
	case t.eat("B"):
		t.wordBoundary(`\B`, `(?:(?<=W)(?=W)|(?<!W)(?!W))`)
	case t.eat("G"):
		t.backtracks = true
		t.emitAssertion("", `\G`)
	case t.eat("K"):
		t.backtracks = true
		t.emitAssertion("", "(?<"+keepGroup+">)")
	case t.eat("R"):
		t.backtracks = true
		t.emitAtom(`(?>\r\n|[` + characterSets['v'] + `])`)
	case t.eat("X"):
		t.backtracks = true
		t.emitAtom(`(?>\r\n|(?s:.)\p{M}*)`)
	case !strings.HasPrefix(t.rest, "N{U+") && t.eat("N"):
		t.emitAtom(`[^\n]`)
	case t.eat("g<") || t.eat("g'"):
		return unsupported("recursion")
	case reference.MatchString(t.rest):
		return t.backReference(strings.Join(t.eatPattern(reference)[1:], ""))
	case t.atNumberedReference():
		return t.backReference(t.eatPattern(decimal)[0])
	default:
		m, err := t.escapedMember()
		if err != nil {
			return err
		}
		t.emitAtom(m.atom())
	}
	return nil
}

// atNumberedReference tells a group's number from a character's in octal.
func (t *translator) atNumberedReference() bool {
	digits := decimal.FindString(t.rest)
	number, _ := strconv.Atoi(digits)
	return digits != "" && (number < 10 || digits[0] >= '8' || number <= t.groups)
}

func (t *translator) wordBoundary(linear, backtracking string) {
	word := `[0-9A-Za-z_]`
	if t.unicodeClasses {
		word, t.backtracks = "["+unicodeSets['w']+"]", true
	}
	t.emitAssertion(linear, strings.ReplaceAll(backtracking, "W", word))
}

// member is a character, or a set of them if set is not empty.
type member struct {
	char    rune
	set     string
	negated bool
}

func (m member) atom() string {
	switch {
	case m.set == "":
		return quote(m.char)
	case m.negated:
		return "[^" + m.set + "]"
	}
	return "[" + m.set + "]"
}

// escapedMember reads an escape that means the same within brackets and outside them.
func (t *translator) escapedMember() (member, error) {
	if t.rest == "" {
		return member{}, invalid(`\ at end of pattern`)
	}
	if groups := t.eatPattern(octal); groups != nil {
		return numberedCharacter(groups, 8)
	}
	if groups := t.eatPattern(hex); groups != nil {
		if groups[0] == "x" && strings.HasPrefix(t.rest, "{") {
			return member{}, invalid(`malformed \x{}`)
		}
		return numberedCharacter(groups, 16)
	}
	if groups := t.eatPattern(property); groups != nil {
		t.cost += propertyCost
		return propertySet(groups[3]+groups[4], (groups[1] == "P") != (groups[2] == "^"))
	}
	switch c := t.next(); {
	case t.unicodeClasses && isAlphanumeric(c) && unicodeSets[unicode.ToLower(c)] != "":
		return member{set: unicodeSets[unicode.ToLower(c)], negated: unicode.IsUpper(c)}, nil
	case c == 'W' && t.caseless:
		return t.spelledOut(`\w`, true)
	case characterSets[c] != "":
		return member{set: characterSets[c]}, nil
	case controlCharacters[c] != 0:
		return member{char: controlCharacters[c]}, nil
	case c == 'c' && t.rest != "" && ' ' <= t.rest[0] && t.rest[0] <= '~':
		return member{char: unicode.ToUpper(t.next()) ^ 0x40}, nil
	case c == 'C':
		return member{}, unsupported(`\C`)
	case isAlphanumeric(c) && !unicode.IsDigit(c):
		return member{}, invalid(`unrecognized character follows \`)
	default:
		return member{char: c}, nil
	}
}

// spelledOut lists the ranges of a class as Go reads it. The backtracking engine would take
// some POSIX classes for Unicode's, and would fold \W's Kelvin sign and İ to k and i.
func (t *translator) spelledOut(members string, negated bool) (member, error) {
	class := "[" + members + "]"
	switch {
	case negated && t.caseless:
		class = "(?i)[^" + members + "İı]"
	case negated:
		class = "[^" + members + "]"
	}
	parsed, err := syntax.Parse(class, syntax.Perl)
	if err != nil {
		return member{}, invalid("unknown POSIX class name")
	}
	var set strings.Builder
	for pair := range slices.Chunk(parsed.Rune, 2) {
		set.WriteString(quote(pair[0]) + "-" + quote(pair[1]))
	}
	return member{set: set.String()}, nil
}

func numberedCharacter(groups []string, base int) (member, error) {
	n, err := strconv.ParseInt("0"+strings.Join(groups[1:], ""), base, 32)
	if err != nil || !utf8.ValidRune(rune(n)) {
		return member{}, invalid("no character has that number")
	}
	return member{char: rune(n)}, nil
}

func propertySet(name string, negated bool) (member, error) {
	name = strings.ToUpper(name[:1]) + name[1:]
	switch {
	case ownProperties[name] != "":
		return member{set: ownProperties[name], negated: negated}, nil
	case unicode.Categories[name] == nil && unicode.Scripts[name] == nil:
		return member{}, invalid(`unknown property after \p or \P`)
	case negated:
		return member{set: `\P{` + name + `}`}, nil
	}
	return member{set: `\p{` + name + `}`}, nil
}

// class translates what follows an opening bracket.
func (t *translator) class() error {
	if posixClass.MatchString("[" + t.rest[:min(len(t.rest), len(":^xdigit:]"))]) {
		return invalid("a POSIX class can only be used within brackets")
	}
	t.emitAtom("[")
	if t.eat("^") {
		t.emit("^")
	}
	for first := true; first || !t.eat("]"); first = false {
		if t.eat(`\Q`) {
			var text string
			text, t.rest, _ = strings.Cut(t.rest, `\E`)
			for _, c := range text {
				t.emit(quote(c))
			}
		} else if !t.eat(`\E`) {
			if err := t.classRange(); err != nil {
				return err
			}
		}
	}
	if written := string(t.out[t.atom:]); written == "[" || written == "[^" {
		return invalid("a character class is empty")
	}
	t.emit("]")
	return nil
}

// classRange translates one member of a class, or two with a hyphen between them.
func (t *translator) classRange() error {
	low, err := t.classMember()
	switch {
	case err != nil:
		return err
	case !strings.HasPrefix(t.rest, "-]") && t.eat("-"):
		high, err := t.classMember()
		if err != nil {
			return err
		}
		if low.set != "" || high.set != "" || high.char < low.char {
			return invalid("invalid range in character class")
		}
		t.emit(quote(low.char) + "-" + quote(high.char))
	case low.negated:
		return unsupported("a negated Unicode class within brackets")
	case low.set != "":
		t.emit(low.set)
	default:
		t.emit(quote(low.char))
	}
	return nil
}

func (t *translator) classMember() (member, error) {
	if t.rest == "" {
		return member{}, invalid("missing terminating ] for character class")
	}
	if posix := t.eatPattern(posixClass); posix != nil {
		if set := unicodePOSIXSets[posix[2]]; t.unicodeClasses && set != "" {
			return member{set: set, negated: posix[1] != ""}, nil
		}
		return t.spelledOut("[:"+posix[2]+":]", posix[1] != "")
	}
	if t.eat(`\`) {
		return t.escapedMember()
	}
	return member{char: t.next()}, nil
}
