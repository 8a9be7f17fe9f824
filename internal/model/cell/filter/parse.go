package filter

import (
	"bytes"
	"strings"
)

const (
	// MaxTextBytes bounds the text of a filter.
	MaxTextBytes = 1 << 20
	// MaxDepth bounds the nesting of a filter.
	MaxDepth = 100

	space = " \t\r\n"
)

// Parse reads HBase's filter language. SKIP and WHILE bind most tightly, then AND, then OR.
// The filter keeps none of the text's bytes.
func Parse(text []byte) (Filter, error) { return new(Patterns).Parse(text) }

// Parse is the function [Parse], for a caller that weighs the patterns or uses them again.
func (p *Patterns) Parse(text []byte) (Filter, error) {
	if len(text) > MaxTextBytes {
		return nil, invalid("its text is over %d bytes", MaxTextBytes)
	}
	in := parser{text: text, patterns: p}
	f := in.or()
	if in.skipSpace(); in.at < len(text) {
		in.expected("AND or OR")
	}
	if in.err != nil {
		return nil, in.err
	}
	return f, nil
}

// parser keeps its first error, and from then on finds nothing more in the text.
type parser struct {
	text      []byte
	at, depth int
	patterns  *Patterns
	err       error
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
	p.at = len(p.text)
}

func (p *parser) expected(what string) { p.fail(invalid("expected %s at byte %d", what, p.at)) }

func (p *parser) skipSpace() { p.at = len(p.text) - len(bytes.TrimLeft(p.text[p.at:], space)) }

// take moves past a punctuation mark, if it is next.
func (p *parser) take(mark byte) bool {
	if p.skipSpace(); p.at == len(p.text) || p.text[p.at] != mark {
		return false
	}
	p.at++
	return true
}

// peekWord returns what comes before the next space or punctuation mark.
func (p *parser) peekWord() []byte {
	p.skipSpace()
	end := p.at
	for end < len(p.text) && strings.IndexByte(space+"(),'", p.text[end]) < 0 {
		end++
	}
	return p.text[p.at:end]
}

func (p *parser) keyword(word string) bool {
	if string(p.peekWord()) != word {
		return false
	}
	p.at += len(word)
	return true
}

func (p *parser) or() Filter  { return p.joined("OR", p.and, Any) }
func (p *parser) and() Filter { return p.joined("AND", p.unary, All) }

func (p *parser) joined(word string, member func() Filter, join func(...Filter) Filter) Filter {
	members := []Filter{member()}
	for p.keyword(word) {
		members = append(members, member())
	}
	if len(members) == 1 {
		return members[0]
	}
	return join(members...)
}

func (p *parser) unary() Filter {
	if p.depth++; p.depth > MaxDepth {
		p.fail(invalid("it nests over %d deep", MaxDepth))
	}
	defer func() { p.depth-- }()
	switch {
	case p.keyword("SKIP"):
		return Skip(p.unary())
	case p.keyword("WHILE"):
		return While(p.unary())
	case p.take('('):
		f := p.or()
		if !p.take(')') {
			p.expected("a closing parenthesis")
		}
		return f
	}
	return p.call()
}

func (p *parser) call() Filter {
	name := string(p.peekWord())
	maker, known := makers[name]
	if name == "" {
		p.expected("a filter")
	} else if !known {
		p.fail(invalid("Filter Name %.100s not supported", name))
	} else if p.at += len(name); !p.take('(') {
		p.expected("the arguments of " + name)
	}
	args := arguments{parser: p, filter: name}
	for p.err == nil && !p.take(')') {
		if !p.take(',') {
			args.rest = append(args.rest, p.argument())
		}
	}
	if p.err != nil {
		return nil
	}
	f := maker(&args)
	if len(args.rest) > 0 {
		args.fail("has too many arguments")
	}
	return f
}

// argument reads a bare word, or a string in which a quote is doubled.
func (p *parser) argument() argument {
	if !p.take('\'') {
		word := p.peekWord()
		if len(word) == 0 {
			p.expected("an argument or a closing parenthesis")
		}
		p.at += len(word)
		return argument{text: word}
	}
	for text := []byte{}; ; p.at++ {
		length := bytes.IndexByte(p.text[p.at:], '\'')
		if length < 0 {
			p.expected("a string that ends")
			return argument{}
		}
		text = append(text, p.text[p.at:p.at+length+1]...)
		if p.at += length + 1; p.at == len(p.text) || p.text[p.at] != '\'' {
			return argument{text: text[:len(text)-1], quoted: true}
		}
	}
}
