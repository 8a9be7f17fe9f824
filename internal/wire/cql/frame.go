package cql

import (
	"encoding/binary"
	"iter"
)

// The versions of the protocol that are served.
const (
	v3 = 3
	v4 = 4
	v5 = 5
)

const (
	headerBytes = 9
	// maxBodyBytes bounds a request, before and after decompression. It is Cassandra's default.
	maxBodyBytes = 16 << 20
	// replyBit is set in the version of each frame that the server sends.
	replyBit    = 0x80
	eventStream = -1
)

// The flags of a frame.
const (
	flagCompressed = 1 << iota
	flagTracing
	flagPayload
	flagWarnings
)

type opcode byte

const (
	opError        opcode = 0x00
	opStartup      opcode = 0x01
	opReady        opcode = 0x02
	opAuthenticate opcode = 0x03
	opOptions      opcode = 0x05
	opSupported    opcode = 0x06
	opQuery        opcode = 0x07
	opResult       opcode = 0x08
	opPrepare      opcode = 0x09
	opExecute      opcode = 0x0A
	opRegister     opcode = 0x0B
	opEvent        opcode = 0x0C
	opBatch        opcode = 0x0D
	opAuthResponse opcode = 0x0F
	opAuthSuccess  opcode = 0x10
)

// header starts a frame, which version 5 calls an envelope.
type header struct {
	version, flags byte
	stream         int16
	op             opcode
	length         int64 // of the body
}

func parseHeader(b []byte) header {
	return header{b[0], b[1], int16(binary.BigEndian.Uint16(b[2:])), opcode(b[4]), int64(binary.BigEndian.Uint32(b[5:]))}
}

// appendReply appends a frame of the server's, with the body that a function appends.
func (h header) appendReply(dst []byte, body func([]byte) []byte) []byte {
	start := len(dst)
	dst = body(append(dst, h.version|replyBit, h.flags, byte(h.stream>>8), byte(h.stream), byte(h.op), 0, 0, 0, 0))
	binary.BigEndian.PutUint32(dst[start+5:], uint32(len(dst)-start-headerBytes))
	return dst
}

// frames yields each of the whole frames that b consists of.
func frames(b []byte) iter.Seq2[header, []byte] {
	return func(yield func(header, []byte) bool) {
		for len(b) > 0 {
			h := parseHeader(b)
			end := headerBytes + h.length
			if !yield(h, b[:end]) {
				return
			}
			b = b[end:]
		}
	}
}
