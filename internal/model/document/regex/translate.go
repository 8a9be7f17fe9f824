package regex

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/steledb/stele/internal/model/document/errcode"
)

// PCRE's limits.
const (
	maxGroupDepth = 250
	maxRepeat     = 65535
)

// dialect is the engine that a translation is for.
type dialect bool

const (
	forLinear       dialect = false
	forBacktracking dialect = true
)

// flags are the options in force at a point of the pattern.
type flags struct{ caseless, multiline, dotAll, extended, ungreedy, noCapture, duplicateNames bool }

// translator rewrites a PCRE pattern in a small syntax on whose meaning the engines agree.
// It applies every option but caselessness itself, and turns names of groups into numbers.
type translator struct {
	dialect dialect
	rest    string
	out     []byte
	flags
	unicodeClasses bool

	// atom is where in out the last thing that can be repeated starts, or -1.
	atom   int
	open   []openGroup
	groups int
	names  map[string]int
	// highestReference is the greatest group number that the pattern refers to.
	highestReference int
	// cost estimates the size of Go's program, in which repeats are written out in full.
	// costBeforeAtom is what it was where the last atom starts.
	cost, costBeforeAtom int

	backtracks   bool
	finalNewline bool
}

type openGroup struct {
	start, cost int
	outer       flags
	lookbehind  bool
}

func invalid(why string) error {
	return errcode.New(CodeInvalidPattern, "Regular expression is invalid: %s", why)
}

func unsupported(what string) error { return errcode.Unsupported(what + " in a regular expression") }

func translate(pattern, options string, d dialect) (*translator, error) {
	t := &translator{dialect: d, rest: pattern, atom: -1}
	for _, option := range []byte(options) {
		if option != 'u' && (!strings.ContainsRune("imsx", rune(option)) || !t.set(option, true)) {
			return nil, errcode.New(CodeInvalidOption, "invalid flag in regex options: %c", option)
		}
	}
	switch {
	case len(pattern) > maxPatternBytes:
		return nil, invalid("the pattern is too long")
	case !utf8.ValidString(pattern):
		return nil, invalid("the pattern is not UTF-8")
	}
	for t.eat("(*UTF8)") || t.eat("(*UTF)") || t.eat("(*LF)") || t.eatUnicodeClasses() {
	}
	if t.caseless {
		t.emit("(?i)")
	}
	for t.rest != "" {
		if err := t.item(); err != nil {
			return nil, err
		}
	}
	switch {
	case len(t.open) > 0:
		return nil, invalid("missing closing parenthesis")
	case t.highestReference > t.groups:
		return nil, invalid("reference to a group that does not exist")
	}
	return t, nil
}

func (t *translator) eatUnicodeClasses() bool {
	found := t.eat("(*UCP)")
	t.unicodeClasses = t.unicodeClasses || found
	return found
}

func (f *flags) set(letter byte, on bool) bool {
	switch letter {
	case 'i':
		f.caseless = on
	case 'm':
		f.multiline = on
	case 's':
		f.dotAll = on
	case 'x':
		f.extended = on
	case 'U':
		f.ungreedy = on
	case 'n':
		f.noCapture = on
	case 'J':
		f.duplicateNames = on
	default:
		return false
	}
	return true
}

func (t *translator) eat(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

// eatPattern consumes what re, which is anchored, matches, and returns its groups.
func (t *translator) eatPattern(re *regexp.Regexp) []string {
	groups := re.FindStringSubmatch(t.rest)
	if groups != nil {
		t.rest = t.rest[len(groups[0]):]
	}
	return groups
}

func (t *translator) next() rune {
	c, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return c
}

func (t *translator) emit(s string) { t.out = append(t.out, s...) }

func (t *translator) emitAtom(s string) {
	t.atom, t.costBeforeAtom = len(t.out), t.cost
	t.cost++
	t.emit(s)
}

// emitAssertion writes something that cannot be repeated, in the spelling of the dialect.
func (t *translator) emitAssertion(linear, backtracking string) {
	t.atom = -1
	t.cost++
	if t.dialect == forLinear {
		t.emit(linear)
	} else {
		t.emit(backtracking)
	}
}

// quote spells a character so that it stands for itself, in a class or out of one.
func quote(c rune) string {
	if c >= utf8.RuneSelf || isAlphanumeric(c) {
		return string(c)
	}
	return fmt.Sprintf(`\x%02X`, c)
}

func isAlphanumeric(c rune) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}

var braces = regexp.MustCompile(`^(\d+)(,(\d*))?\}`)

func (t *translator) item() error {
	switch c := t.next(); {
	case t.extended && strings.ContainsRune(" \t\n\v\f\r", c):
	case t.extended && c == '#':
		_, t.rest, _ = strings.Cut(t.rest, "\n")
	case c == '\\':
		return t.escape()
	case c == '[':
		return t.class()
	case c == '(':
		return t.openGroup()
	case c == ')':
		return t.closeGroup()
	case c == '|':
		t.emitAssertion("|", "|")
	case c == '.' && t.dotAll:
		t.emitAtom(`(?s:.)`)
	case c == '.':
		t.emitAtom(`[^\n]`)
	case c == '^' && t.multiline:
		t.finalNewline = true
		t.emitAssertion(`(?m:^)`, `(?:\A|(?<=\n)(?!\z))`)
	case c == '^':
		t.emitAssertion(`\A`, `\A`)
	case c == '$' && t.multiline:
		t.emitAssertion(`(?m:$)`, `(?=\n|\z)`)
	case c == '$':
		t.endOfText()
	case c == '*' || c == '+' || c == '?':
		return t.repeat(string(c), false)
	case c == '{' && braces.MatchString(t.rest):
		return t.countedRepeat(t.eatPattern(braces))
	default:
		t.emitAtom(quote(c))
	}
	return nil
}

func (t *translator) endOfText() {
	t.finalNewline = true
	t.emitAssertion(`\z`, `(?=\n?\z)`)
}

func (t *translator) countedRepeat(counts []string) error {
	// A number that is too large comes back as the largest int, and an absent one as zero.
	least, _ := strconv.Atoi(counts[1])
	most, _ := strconv.Atoi(counts[3])
	if max(least, most) > maxRepeat {
		return invalid("number too big in {} quantifier")
	}
	t.cost = min(t.cost+(t.cost-t.costBeforeAtom)*max(least, most), math.MaxInt32)
	switch {
	case counts[2] == "":
		return t.repeat(fmt.Sprintf("{%d}", least), true)
	case counts[3] == "":
		return t.repeat(fmt.Sprintf("{%d,}", least), false)
	case most < least:
		return invalid("numbers out of order in {} quantifier")
	}
	return t.repeat(fmt.Sprintf("{%d,%d}", least, most), least == most)
}

func (t *translator) repeat(quantifier string, fixed bool) error {
	if t.atom < 0 {
		return invalid("a quantifier follows nothing that can be repeated")
	}
	if !fixed && len(t.open) > 0 && t.open[len(t.open)-1].lookbehind {
		return invalid("lookbehind assertion is not fixed length")
	}
	t.emit(quantifier)
	if t.eat("+") {
		t.backtracks = true
		t.out = append(slices.Insert(t.out, t.atom, []byte("(?>")...), ')')
	} else if t.eat("?") != t.ungreedy {
		t.emit("?")
	}
	t.atom = -1
	return nil
}

var (
	lookaround  = regexp.MustCompile(`^\?(?:[=!>]|<[=!])`)
	namedGroup  = regexp.MustCompile(`^\?(?:P?<([A-Za-z_]\w*)>|'([A-Za-z_]\w*)')`)
	namedRecall = regexp.MustCompile(`^\?P=(\w+)\)`)
	condition   = regexp.MustCompile(`^\?\([<']?([-+]?\w+)[>']?\)`)
	subroutine  = regexp.MustCompile(`^\?(?:R|[-+]?\d|&|P>|\(DEFINE\)|\(R\d*\))`)
	flagSetting = regexp.MustCompile(`^\?(\^?)([imsxUnJ]*)(?:-([imsxUnJ]*))?([:)])`)
	verb        = regexp.MustCompile(`^\*[A-Za-z:]`)
)

func (t *translator) openGroup() error {
	if len(t.open) >= maxGroupDepth {
		return invalid("parentheses are too deeply nested")
	}
	group := openGroup{start: len(t.out), cost: t.cost, outer: t.flags}
	group.lookbehind = len(t.open) > 0 && t.open[len(t.open)-1].lookbehind
	switch {
	case t.eat("?#"):
		_, rest, closed := strings.Cut(t.rest, ")")
		if t.rest = rest; !closed {
			return invalid("a comment has no closing parenthesis")
		}
		return nil
	case t.eat("*FAIL)") || t.eat("*F)"):
		t.backtracks = true
		t.emitAssertion("", "(?!)")
		return nil
	case verb.MatchString(t.rest):
		return unsupported("a (*VERB)")
	case subroutine.MatchString(t.rest):
		return unsupported("recursion")
	case t.eat("?|"):
		return unsupported("a branch reset")
	case namedRecall.MatchString(t.rest):
		return t.backReference(t.eatPattern(namedRecall)[1])
	case lookaround.MatchString(t.rest):
		opener := t.eatPattern(lookaround)[0]
		group.lookbehind = opener[1] == '<' || opener[1] == '>' && group.lookbehind
		t.backtracks = true
		t.emit("(" + opener)
	case condition.MatchString(t.rest):
		number, err := t.groupNumber(t.eatPattern(condition)[1])
		if err != nil {
			return err
		}
		t.emit(fmt.Sprintf("(?(%d)", number))
	case strings.HasPrefix(t.rest, "?(?"): // the condition is the look-around that follows
		t.next()
		t.emit("(?")
	case namedGroup.MatchString(t.rest):
		names := t.eatPattern(namedGroup)
		if err := t.capture(names[1] + names[2]); err != nil {
			return err
		}
	case flagSetting.MatchString(t.rest):
		if scoped := t.setFlags(t.eatPattern(flagSetting)); !scoped {
			return nil
		}
	case strings.HasPrefix(t.rest, "?"):
		return invalid("unrecognized character after (?")
	case t.noCapture:
		t.emit("(?:")
	default:
		t.groups++
		t.emit("(")
	}
	t.open, t.atom = append(t.open, group), -1
	return nil
}

func (t *translator) capture(name string) error {
	if t.names[name] != 0 && !t.duplicateNames {
		return invalid("two groups have the same name")
	}
	if t.names == nil {
		t.names = map[string]int{}
	}
	t.groups++
	t.names[name] = t.groups
	t.emit("(")
	return nil
}

// setFlags applies (?on-off) or (?on-off:, and reports whether it was the one that opens a group.
func (t *translator) setFlags(setting []string) bool {
	reset, on, off, end := setting[1], setting[2], setting[3], setting[4]
	if reset != "" {
		t.flags = flags{ungreedy: t.ungreedy, duplicateNames: t.duplicateNames}
	}
	for _, letter := range []byte(on) {
		t.set(letter, true)
	}
	for _, letter := range []byte(off) {
		t.set(letter, false)
	}
	if t.atom = -1; t.caseless {
		t.emit("(?i" + end)
	} else {
		t.emit("(?-i" + end)
	}
	return end == ":"
}

func (t *translator) closeGroup() error {
	if len(t.open) == 0 {
		return invalid("unmatched closing parenthesis")
	}
	group := t.open[len(t.open)-1]
	t.open, t.flags, t.atom = t.open[:len(t.open)-1], group.outer, group.start
	t.cost, t.costBeforeAtom = t.cost+1, group.cost
	t.emit(")")
	return nil
}

// groupNumber resolves a name, a number, or a number relative to the groups so far.
func (t *translator) groupNumber(reference string) (int, error) {
	number, err := strconv.Atoi(reference)
	switch {
	case err != nil:
		number = t.names[reference]
	case reference[0] == '-':
		number += t.groups + 1
	case reference[0] == '+':
		number += t.groups
	}
	if number <= 0 {
		return 0, invalid("reference to a group that does not exist")
	}
	t.backtracks, t.highestReference = true, max(t.highestReference, number)
	return number, nil
}

func (t *translator) backReference(reference string) error {
	number, err := t.groupNumber(reference)
	t.emitAtom(fmt.Sprintf(`(?:\%d)`, number))
	return err
}
