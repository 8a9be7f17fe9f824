package plan

import (
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/match"
	"github.com/steledb/stele/internal/model/document/regex"
)

// bounds says where the keys of the documents that pass a test lie: each has at least one in keys.
type bounds struct {
	keys intervals
	// exact means that every document with such a key passes, as long as the key stands for
	// a value that it has, or for a missing one.
	exact bool
}

var unbounded = bounds{keys: everything}

// bounder works out bounds for one field of one index.
type bounder struct {
	collator bson.Collator
	// foreign means that the index orders strings in another way than the query does.
	foreign bool
	// arrays means that a document may have arrays along the field's path.
	arrays bool
}

func (b bounder) ofClause(c *clause) bounds {
	if c.typeBlind {
		return b.ofExpression(c.node.Op, c.node.Value)
	}
	found := b.of(c.node)
	// A filter and an index disagree on what is missing where a number may name an element.
	if b.arrays && hasNumber(c.path) {
		if found.exact = false; c.node.Op == match.Not || found.keys.meets(null) && c.node.Op != match.Exists {
			return unbounded
		}
	}
	return found
}

func hasNumber(path string) bool {
	for i := 1; i < len(path); i++ {
		if path[i-1] == '.' && '0' <= path[i] && path[i] <= '9' {
			return true
		}
	}
	return false
}

func (b bounder) of(n *match.Node) bounds {
	switch n.Op {
	case match.Eq:
		list, exact := b.appendEqual(nil, n.Value)
		return bounds{unite(list), exact}
	case match.In:
		return b.ofAny(n.Values)
	case match.Lt, match.Lte, match.Gt, match.Gte:
		return b.ofRange(n.Op, n.Value)
	case match.Regex:
		return b.ofAny([]bson.Value{n.Value})
	case match.Type:
		return b.ofTypes(n.Values)
	case match.Mod:
		return bounds{keys: intervals{rankOf(bson.TypeDouble)}}
	case match.Not:
		return b.ofNegation(n.Children[0])
	}
	return unbounded
}

// cannotCompare reports whether the index's order says nothing about comparisons with v.
func (b bounder) cannotCompare(v bson.Value) bool {
	return b.foreign && holdsText(v)
}

func holdsText(v bson.Value) bool {
	return v.IsText() || v.IsContainer() && slices.ContainsFunc(v.Doc().Values(), holdsText)
}

func (b bounder) appendEqual(list []interval, v bson.Value) (_ []interval, exact bool) {
	if b.cannotCompare(v) {
		return append(list, everything...), false
	}
	list = append(list, point(v, b.collator))
	if v.Type != bson.TypeArray {
		return list, true
	}
	// An array is indexed by its elements, and an empty one as undefined.
	_, first := v.Doc().First()
	if first.IsMissing() {
		first = bson.Undefined
	}
	return append(list, point(first, b.collator)), false
}

func (b bounder) ofAny(values []bson.Value) bounds {
	list, allExact := make([]interval, 0, len(values)), true
	for _, v := range values {
		var exact bool
		if v.Type == bson.TypeRegex {
			list, exact = b.appendPattern(list, v)
		} else {
			list, exact = b.appendEqual(list, v)
		}
		allExact = allExact && exact
	}
	return bounds{unite(list), allExact}
}

func (b bounder) appendPattern(list []interval, pattern bson.Value) (_ []interval, exact bool) {
	texts := rankOf(bson.TypeString)
	if b.collator == nil {
		var prefix string
		prefix, exact = regex.Prefix(pattern.Regex())
		texts.low = before(bson.String(prefix), nil)
		for strings.HasSuffix(prefix, "\xff") {
			prefix = prefix[:len(prefix)-1]
		}
		if next := []byte(prefix); len(next) > 0 {
			next[len(next)-1]++
			texts.high = before(bson.String(string(next)), nil)
		}
	}
	return append(list, texts, point(pattern, nil)), exact
}

func (b bounder) ofRange(op match.Op, v bson.Value) bounds {
	within, extreme := rankOf(v.Type), v.Type == bson.TypeMinKey || v.Type == bson.TypeMaxKey
	switch {
	case b.cannotCompare(v), v.Type == bson.TypeArray, extreme && b.arrays:
		return unbounded // an array is also compared whole, and no key holds that
	case extreme:
		within = everything[0]
	case v.IsNaN():
		within = point(v, nil)
	case v.IsNumber():
		within = numbers
	}
	return bounds{b.narrow(within, op, v), true}
}

// narrow returns the part of an interval that stands to v as op says.
func (b bounder) narrow(i interval, op match.Op, v bson.Value) intervals {
	at := before(v, b.collator)
	switch op {
	case match.Lt:
		i.high = at
	case match.Lte:
		i.high = at.past()
	case match.Gt:
		i.low = at.past()
	case match.Gte:
		i.low = at
	default:
		i = interval{at, at.past()}
	}
	if i.isEmpty() {
		return nil
	}
	return intervals{i}
}

// ofExpression bounds a comparison within $expr, which orders values of all types, never looks
// into an array, and puts a missing value below null.
func (b bounder) ofExpression(op match.Op, v bson.Value) bounds {
	if b.cannotCompare(v) || v.IsMissing() || v.Type == bson.TypeUndefined || v.Type == bson.TypeArray ||
		b.arrays && op != match.Eq {
		return unbounded
	}
	keys := b.narrow(everything[0], op, v)
	if op == match.Lt || op == match.Lte {
		keys = keys.or(null)
	}
	return bounds{keys: keys}
}

func (b bounder) ofTypes(types []bson.Value) bounds {
	var list []interval
	for _, number := range types {
		t := bson.Type(number.Int())
		if t == bson.TypeArray {
			return unbounded
		}
		list = append(list, rankOf(t))
	}
	return bounds{keys: unite(list)}
}

func (b bounder) ofNegation(n *match.Node) bounds {
	if n.Op == match.Exists {
		return bounds{keys: null}
	}
	inner := b.of(n)
	if !inner.exact {
		return unbounded
	}
	keys := inner.keys.complement()
	if b.arrays {
		// An array with nothing along the path passes, and has one of these keys.
		keys = keys.or(null).or(undefined)
	}
	return bounds{keys: keys}
}
