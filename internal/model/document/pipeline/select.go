package pipeline

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/match"
	"github.com/steledb/stele/internal/model/document/order"
)

func compileMatch(c *compiler, s *stage) error {
	spec, err := s.object(15959)
	if err != nil {
		return err
	}
	if s.filter, err = c.compileFilter(spec, match.AllowText); err != nil {
		return err
	}
	if s.searchesText() {
		c.meta = append(c.meta, order.TextScore)
	}
	s.reads.add(s.filter.Fields())
	c.each(s, func(doc bson.Doc) (bson.Doc, error) {
		if ok, err := s.filter.Matches(doc); !ok {
			return nil, err
		}
		return doc, nil
	})
	return nil
}

func (c *compiler) compileFilter(spec bson.Doc, also match.Allow) (*match.Filter, error) {
	return match.CompileWith(spec, c.Env, match.AllowExpr|match.AllowSchema|also)
}

func (s *stage) searchesText() bool { return s.filter != nil && hasText(s.filter.Root) }

func hasText(n *match.Node) bool {
	return n.Op == match.Text || slices.ContainsFunc(n.Children, hasText)
}

func compileSort(c *compiler, s *stage) error {
	spec, err := s.object(15973)
	if err != nil {
		return err
	}
	if spec.IsEmpty() {
		return errcode.New(15976, "$sort stage must have at least one sort key")
	}
	by, err := c.compileOrder(s, spec)
	if err != nil {
		return err
	}
	s.keeps = keepsAllBut()
	s.open = blocking(func(in Stream) (Stream, error) { return c.sortAll(in, s.count, by.AppendKey) })
	return nil
}

// compileOrder compiles a sort that s makes of its input.
func (c *compiler) compileOrder(s *stage, spec bson.Doc) (*order.Sort, error) {
	s.reads.add(fieldNames(spec), false)
	return order.Compile(spec, c.Env)
}

func (s *stage) readCount(code errcode.Code) error {
	var ok bool
	if s.count, ok = s.spec.ExactInt(); !ok || s.count < 0 {
		return errcode.New(code, "invalid argument to %s stage: expected a non-negative integer, but found %v", s.name, s.spec)
	}
	return nil
}

func compileLimit(_ *compiler, s *stage) error {
	if err := s.readCount(5107201); err != nil {
		return err
	}
	if s.count == 0 {
		return errcode.New(15958, "the limit must be positive")
	}
	s.open = func(in Stream) Stream { return &limited{in, s.count} }
	return nil
}

type limited struct {
	Stream
	left int64
}

func (l *limited) Next() (bson.Doc, error) {
	if l.left == 0 {
		return nil, nil
	}
	l.left--
	return l.Stream.Next()
}

func compileSkip(c *compiler, s *stage) error {
	s.open = func(in Stream) Stream {
		left := s.count
		return &mapped{Stream: in, env: c.Env, apply: func(doc bson.Doc) (bson.Doc, error) {
			if left == 0 {
				return doc, nil
			}
			left--
			return nil, nil
		}}
	}
	return s.readCount(5107200)
}

// compileSample keeps the documents that come first in a random order.
func compileSample(c *compiler, s *stage) error {
	spec, err := s.object(28745)
	if err != nil {
		return err
	}
	size := spec.Get("size")
	if err := cmp.Or(
		s.expect("size", 28746, "a number", bson.Value.IsNumber),
		s.expect("size", 28747, "at least 0", func(v bson.Value) bool { return v.AsInt() >= 0 }),
		s.only(28748, "size"),
	); err != nil {
		return err
	}
	if size.IsMissing() {
		return errcode.New(28749, "$sample stage must specify a size")
	}
	if size.Type == bson.TypeDecimal {
		size = bson.Double(math.RoundToEven(size.AsDouble()))
	}
	s.open = blocking(func(in Stream) (Stream, error) {
		if size.AsInt() == 0 {
			return &listed{}, nil
		}
		return c.sortAll(in, size.AsInt(), func(key []byte, _ bson.Doc) ([]byte, error) {
			return binary.BigEndian.AppendUint64(key, rand.Uint64()), nil
		})
	})
	return nil
}
