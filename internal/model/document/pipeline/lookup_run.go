package pipeline

import (
	"slices"

	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
)

type lookupRun struct {
	*lookup
	joiner  joiner
	keys    []bson.Value
	matches bson.Builder
	count   int
	push    func(bson.Doc) error // pushMatch, bound once
	out     bson.Doc
}

func (r *lookupRun) apply(doc bson.Doc) (bson.Doc, error) {
	if !r.fixed || r.matches.Buf == nil {
		env := r.foreign.Env
		meta := env.Meta
		if err := r.gather(doc); err != nil {
			return nil, err
		}
		env.Meta = meta
	}
	r.out = setField(r.out, doc, r.as, bson.Array(r.matches.Buf))
	return r.out, nil
}

func (r *lookupRun) gather(doc bson.Doc) error {
	matches, err := r.open(doc)
	if err != nil {
		return err
	}
	defer matches.Close()
	r.matches, r.count = bson.NewBuilder(r.matches.Buf[:0]), 0
	err = Drain(matches, r.push)
	r.matches.Doc()
	return err
}

func (r *lookupRun) pushMatch(doc bson.Doc) error {
	if r.matches.Len()+len(doc) > maxGatheredBytes {
		return errcode.New(4568, "Total size of documents in %s matching pipeline's $lookup stage exceeds %d bytes", r.foreign.ns.Collection, maxGatheredBytes)
	} else if headroom.Short(r.matches.Len()) {
		return headroom.ErrShort
	}
	r.matches.Push(r.count, bson.Document(doc))
	r.count++
	return r.foreign.Env.Step()
}

func (r *lookupRun) open(doc bson.Doc) (Stream, error) {
	if err := bind(r.bindings, doc); err != nil {
		return nil, err
	}
	switch {
	case r.localField != "":
		if r.keys = appendAtPath(r.keys[:0], bson.Document(doc), r.localField); len(r.keys) == 0 {
			r.keys = append(r.keys, bson.Null)
		}
	case r.key != nil:
		// A filter's equality is no superset of an expression's for arrays and absent values.
		// An error is left for the filter to raise, if it ever evaluates the key.
		key, err := r.key.Eval(bson.Empty)
		if r.keys = append(r.keys[:0], orNull(key)); r.keyIsList && isArray(key) {
			r.keys = appendAtPath(r.keys[:0], key, "")
		}
		unfindable := func(v bson.Value) bool { return isArray(v) || v.Type == bson.TypeUndefined }
		if err != nil || r.keyIsList != isArray(key) || slices.ContainsFunc(r.keys, unfindable) {
			return r.foreign.Open()
		}
	default:
		return r.foreign.Open()
	}
	return r.joiner.find(r.keys)
}

// instalmentBytes is how much of its matches a $lookup gathers at once for an $unwind.
const instalmentBytes = 8 << 20

// instalments is a $lookup that gives a document again for as long as it has more matches.
// The $unwind that follows makes the same of that, and so there may be any number of them.
type instalments struct {
	Stream
	run  *lookupRun
	doc  bson.Doc
	meta eval.Meta
	// matches is nil between documents, and ahead is the last one read from it.
	matches Stream
	ahead   bson.Doc
	// whole means that run holds all the matches of the last document.
	whole bool
}

func (s *instalments) Next() (_ bson.Doc, err error) {
	r, env := s.run, s.run.foreign.Env
	if err := env.Step(); err != nil {
		return nil, err
	}
	if s.matches == nil {
		if s.doc, err = s.Stream.Next(); s.doc == nil || err != nil {
			return nil, err
		}
		if s.meta = env.Meta; !r.fixed || !s.whole {
			err = s.start()
		}
	}
	if err == nil && s.matches != nil {
		err = s.gather()
	}
	if err != nil {
		return nil, err
	}
	env.Meta, r.out = s.meta, setField(r.out, s.doc, r.as, bson.Array(r.matches.Buf))
	return r.out, nil
}

func (s *instalments) start() error {
	matches, err := s.run.open(s.doc)
	if err != nil {
		return err
	}
	s.matches, s.whole = matches, true
	s.ahead, err = matches.Next()
	return err
}

func (s *instalments) gather() (err error) {
	r := s.run
	r.matches, r.count = bson.NewBuilder(r.matches.Buf[:0]), 0
	for err == nil && s.ahead != nil && r.matches.Len() < instalmentBytes {
		if err = r.pushMatch(s.ahead); err == nil {
			s.ahead, err = s.matches.Next()
		}
	}
	r.matches.Doc()
	if s.whole = s.whole && s.ahead == nil; s.ahead == nil {
		s.matches.Close()
		s.matches = nil
	}
	return err
}

func (s *instalments) Close() {
	if s.run.joiner.close(); s.matches != nil {
		s.matches.Close()
	}
	s.Stream.Close()
}
