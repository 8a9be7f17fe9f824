package plan

import (
	"encoding/binary"
	"errors"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/spill"
)

// sorting reads all of its input, and then yields it in the order of some key.
type sorting struct {
	*execution
	input stage
	// appendKey appends what an item is sorted by.
	appendKey func(dst []byte, it *item) ([]byte, error)
	limit     int64
	allowDisk bool

	sorter          *spill.Sorter
	item            item
	bytes, returned int64
}

// sortByQuery sorts documents as the query asks.
func (x *execution) sortByQuery(input stage) *sorting {
	return &sorting{
		execution: x, input: input, limit: x.query.wanted(), allowDisk: x.query.AllowDisk,
		appendKey: func(dst []byte, it *item) ([]byte, error) { return x.query.Sort.AppendKey(dst, it.Doc) },
	}
}

func (s *sorting) load() error {
	s.sorter = s.query.Spill.NewSorter(s.limit, s.allowDisk)
	s.closers = append(s.closers, s.sorter.Close)
	var key, value []byte
	_, err := sift(s.input, new(int64), nil, func(it *item) (_ bool, err error) {
		if key, err = s.appendKey(key[:0], it); err != nil || !s.sorter.Admits(key) {
			return false, err
		}
		value = s.pack(value[:0], it)
		s.bytes += int64(len(key) + len(value))
		return false, s.sorter.Add(key, value)
	})
	if errors.Is(err, spill.ErrMemory) {
		return errcode.New(errcode.QueryExceededMemoryLimitNoDiskUseAllowed,
			"Sort exceeded memory limit of %d bytes, and allowDiskUse is not set", spill.MaxMemoryBytes)
	}
	return err
}

func metaValues(m *eval.Meta) [3]*bson.Value {
	return [3]*bson.Value{&m.TextScore, &m.GeoDistance, &m.GeoPoint}
}

// pack writes an item, and what is known about it, as a sorter's value.
func (s *sorting) pack(dst []byte, it *item) []byte {
	for _, v := range metaValues(&s.env.Meta) {
		if dst = append(dst, byte(v.Type)); !v.IsMissing() {
			dst = v.AppendTo(dst)
		}
	}
	dst = binary.BigEndian.AppendUint64(dst, uint64(it.Version))
	dst = append(binary.AppendUvarint(dst, uint64(len(it.Record))), it.Record...)
	if s.query.ReturnKey {
		return append(dst, it.keyDoc...)
	}
	return append(dst, it.Doc...)
}

func (s *sorting) unpack(packed []byte) *item {
	for _, v := range metaValues(&s.env.Meta) {
		t, size := bson.Type(packed[0]), 0
		if *v = bson.Missing; t != bson.TypeMissing {
			*v, size = bson.ReadValue(t, packed[1:])
		}
		packed = packed[1+size:]
	}
	s.item.Version = kv.Version(binary.BigEndian.Uint64(packed))
	length, n := binary.Uvarint(packed[8:])
	s.item.Record, s.item.Doc = packed[8+n:][:length], packed[8+n:][length:]
	s.item.keyDoc = s.item.Doc
	return &s.item
}

func (s *sorting) run(yield func(*item) bool) (bool, error) {
	if s.sorter == nil {
		if err := s.load(); err != nil {
			return false, err
		}
	}
	for {
		if err := s.env.Step(); err != nil {
			return false, err
		}
		_, value, ok, err := s.sorter.Next()
		if !ok || err != nil {
			return err == nil, err
		}
		if s.returned++; !yield(s.unpack(value)) {
			return false, nil
		}
	}
}

func (s *sorting) describe() *description {
	input, spills := s.input.describe(), 0
	if s.sorter != nil {
		spills = s.sorter.Spills()
	}
	d := &description{
		name: "SORT", returned: s.returned, inputs: []*description{input}, covers: input.covers,
		fields: []any{"sortPattern", s.sortPattern(), "memLimit", int(spill.MaxMemoryBytes)},
		counts: []any{"totalDataSizeSorted", s.bytes, "usedDisk", spills > 0, "spills", spills},
	}
	if s.limit > 0 {
		d.fields = append(d.fields, "limitAmount", s.limit)
	}
	return d
}

func (x *execution) sortPattern() bson.Doc {
	if x.query.Sort == nil {
		return nil
	}
	b := bson.NewBuilder(nil)
	for _, f := range x.query.Sort.Fields {
		switch {
		case f.Meta != "":
			b.Add(f.Path, bson.Document(bson.D("$meta", f.Meta)))
		case f.Descending:
			b.Add(f.Path, bson.Int32(-1))
		default:
			b.Add(f.Path, bson.Int32(1))
		}
	}
	return b.Doc()
}
