package structure

import "encoding/binary"

const (
	// MaxStringBytes is the longest that a string can be made by changing parts of it.
	MaxStringBytes = 512 << 20
	// A string lies in its root until a part of it is changed while it is longer than this.
	maxWholeStringBytes = 16 << 10

	// A large string is pages. What a page lacks, or a missing page, is zeros.
	pageTag   = 'b'
	pageBytes = 4 << 10
)

// String is a key that holds a string, or nothing.
type String struct{ *object }

// String returns a key of the present database, or [ErrWrongType].
func (t *Tx) String(name []byte) (String, error) {
	o, err := t.loadKind(name, StringKind)
	return String{o}, err
}

// SetString makes the key a string that expires at a time, or never if that is 0, whatever it held.
func (k Key) SetString(value []byte, expireAt int64) {
	k.abandonParts()
	k.create(StringKind)
	k.root = root{kind: StringKind, expireAt: expireAt, body: k.tx.clone(value)}
	k.changed()
}

// Set replaces the string and keeps its expiry.
func (s String) Set(value []byte) { Key(s).SetString(value, s.expireAt) }

// Len returns the string's length.
func (s String) Len() int64 {
	if s.large {
		return s.count
	}
	return int64(len(s.body))
}

// Bytes returns the whole string.
func (s String) Bytes() []byte { return s.Slice(0, s.Len()) }

// Slice returns the bytes from one offset up to another, or up to the end if that comes first.
func (s String) Slice(from, to int64) []byte {
	if to = min(to, s.Len()); from >= to {
		return nil
	}
	if !s.large {
		return s.body[from:to:to]
	}
	slice := make([]byte, to-from)
	place := func(number int64, page []byte) {
		if start := number*pageBytes - from; start >= 0 {
			copy(slice[start:], page)
		} else if -start < int64(len(page)) {
			copy(slice, page[-start:])
		}
	}
	first, last := from/pageBytes, (to-1)/pageBytes
	if first == last {
		page, _ := s.getPart(s.pageKey(first))
		place(first, page)
		return slice
	}
	for key, page := range s.parts(pageTag, appendPageNumber(nil, first), appendPageNumber(nil, last+1), false) {
		place(int64(binary.BigEndian.Uint32(key)), page)
	}
	return slice
}

func appendPageNumber(dst []byte, number int64) []byte {
	return binary.BigEndian.AppendUint32(dst, uint32(number))
}

func (s String) pageKey(number int64) []byte { return appendPageNumber(s.partKey(pageTag), number) }

// WriteAt overwrites bytes from an offset on, filling with zeros up to it. The cost is that of the
// bytes, whatever the string's length. The caller keeps that within [MaxStringBytes].
func (s String) WriteAt(offset int64, data []byte) {
	s.create(StringKind)
	end := offset + int64(len(data))
	if !s.large && max(end, s.Len()) <= maxWholeStringBytes {
		s.body = s.overwrite(s.body, int(offset), data)
	} else {
		if !s.large {
			s.count = s.Len()
			s.writePages(0, s.enlarge())
		}
		s.writePages(offset, data)
		s.count = max(s.count, end)
	}
	s.changed()
}

func (s String) writePages(offset int64, data []byte) {
	for len(data) > 0 {
		number, within := offset/pageBytes, int(offset%pageBytes)
		page := data[:min(len(data), pageBytes-within)]
		offset, data = offset+int64(len(page)), data[len(page):]
		if len(page) < pageBytes {
			old, _ := s.getPart(s.pageKey(number))
			page = s.overwrite(old, within, page)
		}
		s.setPart(s.pageKey(number), page)
	}
}

func (s String) overwrite(old []byte, offset int, data []byte) []byte {
	size := max(len(old), offset+len(data))
	next := s.tx.alloc(size)[:size]
	clear(next[copy(next, old):])
	copy(next[offset:], data)
	return next
}
