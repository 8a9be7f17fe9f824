package pipeline

import (
	"encoding/binary"
	"errors"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/spill"
)

// Stream is documents, one at a time.
type Stream interface {
	// Next returns a document whose bytes last until the next call, or nil at the end.
	Next() (bson.Doc, error)
	// Close releases the stream and those that feed it.
	Close()
}

// Drainer is a stream that can push all its remaining documents faster than they can be pulled.
type Drainer interface {
	Drain(visit func(bson.Doc) error) error
}

// Drain passes every remaining document of in to visit, and stops at the first error.
func Drain(in Stream, visit func(bson.Doc) error) error {
	if d, ok := in.(Drainer); ok {
		return d.Drain(visit)
	}
	for {
		doc, err := in.Next()
		if doc == nil || err != nil {
			return err
		}
		if err := visit(doc); err != nil {
			return err
		}
	}
}

// mapped passes each document through a function, which drops it by returning nil.
type mapped struct {
	Stream
	env   *eval.Env
	apply func(bson.Doc) (bson.Doc, error)
}

func (m *mapped) Next() (bson.Doc, error) {
	for {
		doc, err := m.Stream.Next()
		if doc == nil || err != nil {
			return nil, err
		}
		if doc, err = m.step(doc); doc != nil || err != nil {
			return doc, err
		}
	}
}

func (m *mapped) Drain(visit func(bson.Doc) error) error {
	return Drain(m.Stream, func(doc bson.Doc) error {
		doc, err := m.step(doc)
		if doc == nil || err != nil {
			return err
		}
		return visit(doc)
	})
}

func (m *mapped) step(doc bson.Doc) (bson.Doc, error) {
	if err := m.env.Step(); err != nil {
		return nil, err
	}
	doc, err := m.apply(doc)
	if err == nil && len(doc) > maxWorkingDocBytes {
		err = errcode.New(errcode.BSONObjectTooLarge, "a stage made a document of %d bytes, over the limit of %d", len(doc), maxWorkingDocBytes)
	}
	return doc, err
}

// deferred stands for a stream that is made, when first read, by a function that consumes the input.
type deferred struct {
	in, out Stream
	start   func(in Stream) (Stream, error)
}

func (d *deferred) Next() (bson.Doc, error) {
	if d.out == nil {
		out, err := d.start(d.in)
		if err != nil {
			return nil, err
		}
		d.out = out
	}
	return d.out.Next()
}

func (d *deferred) Close() {
	if d.in.Close(); d.out != nil {
		d.out.Close()
	}
}

// blocking returns the open function of a stage that reads all its input before it gives anything.
func blocking(start func(in Stream) (Stream, error)) func(Stream) Stream {
	return func(in Stream) Stream { return &deferred{in: in, start: start} }
}

// listed is documents in memory.
type listed []bson.Doc

func (l *listed) Next() (doc bson.Doc, _ error) {
	if len(*l) > 0 {
		doc, *l = (*l)[0], (*l)[1:]
	}
	return doc, nil
}

func (*listed) Close() {}

// sorted is the documents in a sorter, each followed in its record by its metadata.
type sorted struct {
	*spill.Sorter
	env    *eval.Env
	record []byte
}

func (c *compiler) newSorted(limit int64) *sorted {
	return &sorted{Sorter: c.Pool.NewSorter(limit, c.AllowDisk), env: c.Env}
}

func (s *sorted) add(key []byte, doc bson.Doc) error {
	if !s.Admits(key) {
		return nil
	}
	if meta := &s.env.Meta; !meta.TextScore.IsMissing() || !meta.GeoDistance.IsMissing() {
		s.record = appendValues(append(s.record[:0], doc...), meta.TextScore, meta.GeoDistance, meta.GeoPoint)
		doc = s.record
	}
	return memoryError(s.Add(key, doc))
}

func (s *sorted) Next() (bson.Doc, error) {
	if err := s.env.Step(); err != nil {
		return nil, err
	}
	_, record, ok, err := s.Sorter.Next()
	if !ok {
		return nil, err
	}
	size := binary.LittleEndian.Uint32(record)
	meta, rest := &s.env.Meta, values(record[size:])
	meta.TextScore, meta.GeoDistance, meta.GeoPoint = rest.next(), rest.next(), rest.next()
	return record[:size], nil
}

// sortAll reads a stream into a sorter, by the keys that appendKey makes.
func (c *compiler) sortAll(in Stream, limit int64, appendKey func([]byte, bson.Doc) ([]byte, error)) (Stream, error) {
	out := c.newSorted(limit)
	var key []byte
	err := Drain(in, func(doc bson.Doc) (err error) {
		if key, err = appendKey(key[:0], doc); err != nil {
			return err
		}
		return out.add(key, doc)
	})
	if err != nil {
		out.Close()
		return nil, err
	}
	return out, nil
}

func memoryError(err error) error {
	if errors.Is(err, spill.ErrMemory) {
		return errcode.New(errcode.QueryExceededMemoryLimitNoDiskUseAllowed,
			"Exceeded memory limit of %d bytes, but did not opt in to external sorting. Pass allowDiskUse:true to opt in.", spill.MaxMemoryBytes)
	}
	return err
}

// values is a row of values, any of which may be missing, as it lies in a sorter.
type values []byte

func appendValues(dst []byte, row ...bson.Value) []byte {
	for _, v := range row {
		dst = v.AppendTo(append(dst, byte(v.Type)))
	}
	return dst
}

func (row *values) next() bson.Value {
	if len(*row) == 0 {
		return bson.Missing
	}
	v, n := bson.ReadValue(bson.Type((*row)[0]), (*row)[1:])
	*row = (*row)[1+n:]
	return v
}
