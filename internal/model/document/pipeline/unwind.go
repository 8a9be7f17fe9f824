package pipeline

import (
	"cmp"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/expr"
)

type unwind struct {
	env             *eval.Env
	path, indexPath string
	preserve        bool
	// wanted is the fields that this stage and those after it read.
	wanted fieldSet
}

func compileUnwind(c *compiler, s *stage) error {
	path, u := s.spec, unwind{env: c.Env}
	if !isString(path) {
		spec, err := s.object(15981)
		if err != nil {
			return err
		}
		index := spec.Get("includeArrayIndex")
		if err := cmp.Or(
			s.expect("path", 28808, "a string", isString),
			s.expect("preserveNullAndEmptyArrays", 28809, "a boolean", isBool),
			s.expect("includeArrayIndex", 28810, "a non-empty string", func(v bson.Value) bool { return isString(v) && v.Text() != "" }),
			s.expect("includeArrayIndex", 28822, "a path without '$'", func(v bson.Value) bool { return !isPathOrOperator(v) }),
			s.only(28811, "path", "preserveNullAndEmptyArrays", "includeArrayIndex"),
		); err != nil {
			return err
		}
		if err := checkPaths(index); err != nil {
			return err
		}
		path, u.indexPath, u.preserve = spec.Get("path"), index.Text(), spec.Get("preserveNullAndEmptyArrays").Bool()
	}
	if path.Text() == "" {
		return errcode.New(28812, "no path specified to $unwind stage")
	}
	if strings.Contains(path.Text(), "\x00") {
		return errcode.New(16419, "the path of $unwind must not hold a null byte")
	}
	var prefixed bool
	if u.path, prefixed = strings.CutPrefix(path.Text(), "$"); !prefixed {
		return errcode.New(28818, "path option to $unwind stage should be prefixed with a '$': %s", u.path)
	}
	if s.reads.addPath(u.path); u.indexPath != "" {
		s.reads.addPath(u.indexPath)
	}
	s.keeps, s.unwind = keepsAllBut(u.path, u.indexPath), &u
	s.open = func(in Stream) Stream { return &unwinder{Stream: in, unwind: u} }
	return expr.CheckPath(u.path)
}

type unwinder struct {
	Stream
	unwind
	doc                   bson.Doc
	meta                  eval.Meta
	elements              bson.Fields
	index                 int64
	trimmed, out, indexed bson.Doc
}

func (u *unwinder) Next() (_ bson.Doc, err error) {
	for {
		if err := u.env.Step(); err != nil {
			return nil, err
		}
		if _, element := u.elements.Next(); !element.IsMissing() {
			u.index++
			u.env.Meta, u.out = u.meta, setField(u.out, u.doc, u.path, element)
			return u.withIndex(u.out, bson.Int64(u.index-1)), nil
		}
		if u.doc, err = u.Stream.Next(); u.doc == nil || err != nil {
			return nil, err
		}
		switch v := getField(u.doc, u.path); {
		case isArray(v) && v.Doc().IsEmpty() && u.preserve:
			u.out = setField(u.out, u.doc, u.path, bson.Missing)
			return u.withIndex(u.out, bson.Null), nil
		case isArray(v):
			u.elements, u.index, u.meta = v.Doc().Fields(), 0, u.env.Meta
			u.trim(v)
		case u.preserve || !v.IsNullish():
			return u.withIndex(u.doc, bson.Null), nil
		}
	}
}

func (u *unwinder) withIndex(doc bson.Doc, index bson.Value) bson.Doc {
	if u.indexPath == "" {
		return doc
	}
	u.indexed = setField(u.indexed, doc, u.indexPath, index)
	return u.indexed
}

// trim drops the fields that nothing reads, if much would be copied along with each element.
func (u *unwinder) trim(array bson.Value) {
	const minTrimmedBytes = 512
	if u.wanted.whole || len(u.doc)-array.Size() < minTrimmedBytes {
		return
	}
	b := bson.NewBuilder(u.trimmed[:0])
	for name, v := range u.doc.All() {
		if slices.Contains(u.wanted.names, name) {
			b.Add(name, v)
		}
	}
	u.trimmed = b.Doc()
	u.doc = u.trimmed
}

// prepareUnwinds tells each $unwind what is read after it, and each $lookup whether one follows.
// Filters that move ahead later change neither.
func prepareUnwinds(stages []*stage) {
	for i, s := range stages {
		if u := s.unwind; u != nil {
			if u.wanted = readsOf(stages[i:]); i > 0 && stages[i-1].lookup != nil {
				stages[i-1].lookup.unwound = stages[i-1].lookup.as == u.path && u.indexPath == ""
			}
		}
	}
}
