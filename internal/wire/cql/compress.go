package cql

import (
	"slices"

	"github.com/klauspost/compress/snappy"
	"github.com/pierrec/lz4/v4"

	"github.com/steledb/stele/internal/model/table/cqlerr"
)

const (
	// minCompressedBytes is the least that is worth compressing. Each frame and segment says whether it is.
	minCompressedBytes = 512
	// maxRatio is more than either format can reach, so that a few bytes cannot claim much memory.
	maxRatio = 256
)

// compressor compresses the body of a frame before version 5. Both functions append to dst.
type compressor struct {
	encode func(dst, src []byte) []byte
	decode func(dst, src []byte) ([]byte, error)
}

const lz4Name = "lz4"

var compressors = map[string]*compressor{
	lz4Name: {
		func(dst, src []byte) []byte { return appendLZ4(appendInt(dst, len(src)), src) },
		func(dst, src []byte) ([]byte, error) {
			d := decoder{rest: src}
			size := d.int()
			return decodeLZ4(dst, d.rest, size)
		},
	},
	"snappy": {
		func(dst, src []byte) []byte { return append(dst, snappy.Encode(nil, src)...) },
		decodeSnappy,
	},
}

var errCorrupt = cqlerr.Protocol("The compressed bytes do not decompress to their stated length")

func tooBig(length int64) error {
	return cqlerr.Invalid("Request is too big: length %d exceeds maximum allowed length %d.", length, maxBodyBytes)
}

// room returns dst with space for what src claims to decompress to.
func room(dst, src []byte, size int) ([]byte, error) {
	switch {
	case size > maxBodyBytes:
		return nil, tooBig(int64(size))
	case size < 0 || size > maxRatio*len(src):
		return nil, errCorrupt
	}
	return slices.Grow(dst, size)[:len(dst)+size], nil
}

func appendLZ4(dst, src []byte) []byte {
	bound := lz4.CompressBlockBound(len(src))
	dst = slices.Grow(dst, bound)
	n, _ := lz4.CompressBlock(src, dst[len(dst):][:bound], nil) // it fails only for want of room
	return dst[:len(dst)+n]
}

func decodeLZ4(dst, src []byte, size int) ([]byte, error) {
	out, err := room(dst, src, size)
	if err != nil || size == 0 {
		return out, err
	}
	if n, err := lz4.UncompressBlock(src, out[len(dst):]); err != nil || n != size {
		return nil, errCorrupt
	}
	return out, nil
}

func decodeSnappy(dst, src []byte) ([]byte, error) {
	size, err := snappy.DecodedLen(src)
	if err != nil {
		return nil, errCorrupt
	}
	out, err := room(dst, src, size)
	if err != nil {
		return nil, err
	}
	if _, err := snappy.Decode(out[len(dst):], src); err != nil {
		return nil, errCorrupt
	}
	return out, nil
}

// appendFrames appends replies, with the larger ones compressed.
func (c *compressor) appendFrames(dst, replies []byte) []byte {
	for h, frame := range frames(replies) {
		if h.length < minCompressedBytes {
			dst = append(dst, frame...)
			continue
		}
		h.flags |= flagCompressed
		dst = h.appendReply(dst, func(b []byte) []byte { return c.encode(b, frame[headerBytes:]) })
	}
	return dst
}
