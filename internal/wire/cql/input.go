package cql

import (
	"io"
	"slices"

	"github.com/steledb/stele/internal/model/table/cqlerr"
)

const (
	minReadBytes = 4 << 10
	// maxKeptBytes is the largest buffer of requests that a connection keeps for reuse.
	maxKeptBytes = 256 << 10
)

// buffer is bytes that have arrived. It grows as they do, never by what a header claims.
type buffer struct {
	bytes []byte
	used  int
}

func (b *buffer) rest() []byte { return b.bytes[b.used:] }

func (b *buffer) compact() {
	if b.used > 0 {
		b.bytes, b.used = append(b.bytes[:0], b.rest()...), 0
	}
}

func (b *buffer) read(from io.Reader) error {
	// A read that filled the buffer suggests a busy client, who is better served in larger gulps.
	want := minReadBytes
	if len(b.bytes) == cap(b.bytes) {
		want = max(want, min(2*cap(b.bytes), flushBytes))
	}
	b.compact()
	b.bytes = slices.Grow(b.bytes, want)
	n, err := from.Read(b.bytes[len(b.bytes):cap(b.bytes)])
	if b.bytes = b.bytes[:len(b.bytes)+n]; n > 0 {
		return nil
	}
	return err
}

// input cuts what a client sends into frames.
type input struct {
	socket io.Reader
	frames buffer
	// segments is set once the bytes come in segments, which wait in raw.
	segments *segments
	raw      buffer
	// skip is what is left of a frame that was too large.
	skip int64
	// anonymous means that the client has yet to log in.
	anonymous bool
}

// useSegments takes all that follows the last frame for segments.
func (in *input) useSegments(s *segments) {
	in.segments, in.raw, in.frames = s, in.frames, buffer{}
}

// take moves the next frame into r, and reports false if it has not all arrived. A frame that
// is too large, or of an unknown version, is given as soon as that shows, with r.err set.
func (in *input) take(r *request) bool {
	skipped := min(in.skip, int64(len(in.frames.rest())))
	in.skip -= skipped
	in.frames.used += int(skipped)
	b := in.frames.rest()
	if len(b) > 0 && b[0] < v3 {
		// The header of these versions is shorter, so the rest may never come.
		r.header, r.err, r.fatal = header{version: v3}, unknownVersion(b[0]), true
		return true
	}
	if len(b) < headerBytes {
		return false
	}
	h := parseHeader(b)
	r.header, r.body, r.err, r.fatal = h, r.body[:0], nil, false
	switch end := headerBytes + h.length; {
	case h.version > v5:
		r.version, r.err, r.fatal = v5, unknownVersion(h.version), true
	case in.anonymous && (h.length > maxAnonymousBytes || h.flags&flagCompressed != 0 && h.length > maxAnonymousCompressedBytes):
		in.skip, r.err = end, errNoLogin
	case h.length > maxBodyBytes:
		in.skip, r.err = end, tooBig(h.length)
	case end > int64(len(b)):
		return false
	case end > maxKeptBytes:
		r.body, in.frames = b[headerBytes:end], buffer{bytes: slices.Clone(b[end:])}
	default:
		r.body = append(r.body, b[headerBytes:end]...)
		in.frames.used += int(end)
	}
	return true
}

// unknownVersion has the words by which drivers know to try a lower version.
func unknownVersion(version byte) error {
	return cqlerr.Protocol("Invalid or unsupported protocol version (%d); supported versions are (3/v3, 4/v4, 5/v5)", version)
}

// fill waits for more bytes of frames.
func (in *input) fill() error {
	if in.segments == nil {
		return in.frames.read(in.socket)
	}
	in.frames.compact()
	for before := len(in.frames.bytes); len(in.frames.bytes)-before < flushBytes; {
		out, size, err := in.segments.decode(in.frames.bytes, in.raw.rest())
		switch {
		case err != nil:
			return err
		case size > 0:
			in.frames.bytes = out
			in.raw.used += size
		case len(out) > before:
			return nil
		default:
			if err := in.raw.read(in.socket); err != nil {
				return err
			}
		}
	}
	return nil
}
