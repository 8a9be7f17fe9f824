package syntax

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/steledb/stele/internal/model/table/cqlerr"
)

// MaxDepth bounds the nesting of terms, selectors and types. Each operator of a
// chain such as a + b + c is one level.
const MaxDepth = 200

// MaxMarkers is the most values that the protocol can bind to a statement.
const MaxMarkers = 1<<16 - 1

// Parse parses one statement, which may end in semicolons. Unless it has too many markers, an error
// is a syntax error of package cqlerr that starts like "line 1:7 ", with columns counted from 0.
func Parse(src string) (*Parsed, error) {
	return parse(src, func(p *parser) *Parsed {
		s := p.statement()
		for p.accept(";") {
		}
		return &Parsed{Statement: s, Markers: p.markers}
	})
}

// ParseWhere parses the relations that follow WHERE. No text is no relations.
func ParseWhere(src string) ([]Relation, error) {
	if src == "" {
		return nil, nil
	}
	return parse(src, (*parser).where)
}

// parser is a recursive-descent parser that never backtracks and looks a few
// tokens ahead. Its methods stop at the first error by panicking with a failure.
type parser struct {
	src     string
	tok     token
	markers []*Marker
	// depth is that of the node being parsed, and deepest is the greatest depth
	// within the chain of operators being parsed.
	depth, deepest int
	selecting      bool // expressions are selectors, which may name columns
}

type failure struct{ err error }

func parse[T any](src string, rule func(*parser) T) (result T, err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = r.err
		default:
			panic(r)
		}
	}()
	p := &parser{src: src, tok: lex(src, 0)}
	tree := rule(p)
	if p.tok.kind != tokenEnd {
		p.mismatch("EOF")
	}
	return tree, nil
}

// excerptBytes bounds each piece of a statement that an error repeats.
const excerptBytes = 40

func (p *parser) failAt(t token, format string, args ...any) {
	before := p.src[:t.start]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	message := fmt.Sprintf(format, args...)
	if t.kind == tokenBad {
		message = t.text
	}
	context := line
	if len(line) > excerptBytes {
		context = "..." + line[len(line)-excerptBytes:]
	}
	context += "[" + p.spelling(t) + "]"
	if t.end < len(p.src) {
		context += "..."
	}
	text := fmt.Sprintf("line %d:%d %s (%s)", strings.Count(before, "\n")+1, utf8.RuneCountInString(line), message, context)
	panic(failure{cqlerr.Syntax("%s", strings.ToValidUTF8(text, ""))})
}

func (p *parser) spelling(t token) string {
	if t.kind == tokenEnd {
		return "<EOF>"
	}
	return p.src[t.start:min(t.end, t.start+excerptBytes)]
}

func (p *parser) unexpected() {
	p.failAt(p.tok, "no viable alternative at input '%s'", p.spelling(p.tok))
}

func (p *parser) mismatch(want string) {
	p.failAt(p.tok, "mismatched input '%s' expecting %s", p.spelling(p.tok), want)
}

// next consumes the current token and returns it.
func (p *parser) next() token {
	t := p.tok
	p.tok = p.after(t)
	return t
}

func (p *parser) after(t token) token { return lex(p.src, t.end) }

// accept consumes these keywords or symbols if they all come next.
func (p *parser) accept(texts ...string) bool {
	t := p.tok
	for _, text := range texts {
		if !t.is(text) {
			return false
		}
		t = p.after(t)
	}
	p.tok = t
	return true
}

func (p *parser) expect(texts ...string) {
	for _, text := range texts {
		if p.accept(text) {
			continue
		}
		if isLetter(text[0]) {
			p.mismatch(strings.ToUpper(text))
		}
		p.mismatch("'" + text + "'")
	}
}

// clause consumes a phrase that is optional, but certain once its first word is seen.
func (p *parser) clause(first string, rest ...string) bool {
	if !p.accept(first) {
		return false
	}
	p.expect(rest...)
	return true
}

// separated parses one or more items.
func separated[T any](p *parser, separator string, item func() T) []T {
	items := append(make([]T, 0, 4), item())
	for p.accept(separator) {
		items = append(items, item())
	}
	return items
}

// enclosed parses items in parentheses, with commas between them.
func enclosed[T any](p *parser, mayBeEmpty bool, item func() T) []T {
	p.expect("(")
	if mayBeEmpty && p.accept(")") {
		return nil
	}
	items := separated(p, ",", item)
	p.expect(")")
	return items
}

func (p *parser) descend() {
	p.depth++
	p.reach(p.depth)
}

func (p *parser) ascend() { p.depth-- }

func (p *parser) reach(depth int) {
	if depth > MaxDepth {
		p.failAt(p.tok, "the statement nests more than %d levels deep", MaxDepth)
	}
	p.deepest = max(p.deepest, depth)
}

// column parses the name of a column that is being used. Unlike one that is
// being declared, it may be "".
func (p *parser) column() string {
	if !p.tok.isName() {
		p.unexpected()
	}
	return p.next().text
}

func (p *parser) ident() string {
	if p.tok.text == "" {
		p.unexpected()
	}
	return p.column()
}

// objectName parses one part of the name of a keyspace, a table or an index.
func (p *parser) objectName(what string) string {
	if p.tok.is("?") {
		p.failAt(p.tok, "Bind variables cannot be used for %s names", what)
	}
	return p.ident()
}

func (p *parser) keyspace() string { return p.objectName("keyspace") }

// qualified parses a name that may follow its keyspace.
func (p *parser) qualified(last func() string) Name {
	var n Name
	if p.after(p.tok).is(".") {
		n.Keyspace = p.keyspace()
		p.next()
	}
	n.Name = last()
	return n
}

func (p *parser) table() Name {
	return p.qualified(func() string { return p.objectName("table") })
}

func (p *parser) constant(kind ConstantKind) string {
	if !p.tok.isConstant(kind) {
		p.mismatch(kind.String())
	}
	return p.next().text
}

func (p *parser) ifExists() bool    { return p.clause("if", "exists") }
func (p *parser) ifNotExists() bool { return p.clause("if", "not", "exists") }
