package mongo

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// compressedHeadBytes is an OP_COMPRESSED's original code, original size and compressor.
const compressedHeadBytes = 9

type compressor struct {
	id   byte
	name string
	// encode appends to dst. So does decode, which fails rather than append more than size.
	encode func(dst, src []byte) []byte
	decode func(dst, src []byte, size int) ([]byte, error)
}

// compressors is indexed by id.
var compressors = []compressor{
	{0, "noop", func(dst, src []byte) []byte { return append(dst, src...) },
		func(dst, src []byte, _ int) ([]byte, error) { return append(dst, src...), nil }},
	{1, "snappy", func(dst, src []byte) []byte { return append(dst, snappy.Encode(nil, src)...) }, decodeSnappy},
	{2, "zlib", encodeZlib, decodeZlib},
	{3, "zstd", func(dst, src []byte) []byte { return zstdEncoder().EncodeAll(src, dst) },
		func(dst, src []byte, size int) ([]byte, error) {
			return zstdDecoder().DecodeAll(src, slices.Grow(dst, size))
		}},
}

// The zstd options are constants that the library accepts, so its constructors cannot fail.
var (
	zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithLowerEncoderMem(true))
		return encoder
	})
	zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxMessageBytes), zstd.WithDecodeAllCapLimit(true))
		return decoder
	})
	zlibWriters = sync.Pool{New: func() any { return zlib.NewWriter(nil) }}
)

func decodeSnappy(dst, src []byte, size int) ([]byte, error) {
	// A snappy element of three bytes yields at most 64.
	const maxRatio = 22
	if n, err := snappy.DecodedLen(src); err != nil || n != size || size > maxRatio*len(src) {
		return nil, errors.New("the snappy block does not have the stated length")
	}
	decoded, err := snappy.Decode(nil, src)
	return append(dst, decoded...), err
}

func encodeZlib(dst, src []byte) []byte {
	out, w := bytes.NewBuffer(dst), zlibWriters.Get().(*zlib.Writer)
	defer zlibWriters.Put(w)
	w.Reset(out)
	_, _ = w.Write(src) // a bytes.Buffer takes everything
	_ = w.Close()
	return out.Bytes()
}

func decodeZlib(dst, src []byte, size int) ([]byte, error) {
	r, err := zlib.NewReader(bytes.NewReader(src))
	if err != nil {
		return nil, err
	}
	out := bytes.NewBuffer(dst)
	_, err = out.ReadFrom(io.LimitReader(r, int64(size)+1))
	return out.Bytes(), err
}

// decompress returns the message inside an OP_COMPRESSED, header and all.
func decompress(b []byte, limit int) ([]byte, *compressor, error) {
	if len(b) < headerBytes+compressedHeadBytes {
		return nil, nil, malformed("it ends before its compressor")
	}
	head := b[headerBytes:]
	size, id := int(le32(head[4:])), int(head[8])
	if size < 0 || size > limit-headerBytes || id >= len(compressors) {
		return nil, nil, malformed("compressor %d with %d bytes is not acceptable", id, size)
	}
	inner := binary.LittleEndian.AppendUint32(nil, uint32(headerBytes+size))
	inner = append(append(inner, b[4:12]...), head[:4]...)
	inner, err := compressors[id].decode(inner, head[compressedHeadBytes:], size)
	if err != nil || len(inner) != headerBytes+size {
		return nil, nil, malformed("it does not decompress to its stated length")
	}
	return inner, &compressors[id], nil
}

// wrap is the inverse of decompress.
func (c *compressor) wrap(inner []byte) []byte {
	b := binary.LittleEndian.AppendUint32(bytes.Clone(inner[:12]), opCompressed)
	b = binary.LittleEndian.AppendUint32(append(b, inner[12:headerBytes]...), uint32(len(inner)-headerBytes))
	b = c.encode(append(b, c.id), inner[headerBytes:])
	binary.LittleEndian.PutUint32(b, uint32(len(b)))
	return b
}
