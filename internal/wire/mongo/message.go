package mongo

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/steledb/stele/internal/intake"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

const (
	headerBytes     = 16
	maxMessageBytes = 48_000_000
	// eagerBytes is the most that is allocated on the word of a header, before the bytes come.
	eagerBytes = 1 << 20
	// maxSequences is how many document sequences a message may have. No command takes more.
	maxSequences = 2
)

// Operation codes.
const (
	opReply      = 1
	opQuery      = 2004
	opCompressed = 2012
	opMsg        = 2013
)

// Flags of OP_MSG. A message with any other of the low 16 must be refused.
const (
	flagChecksum       = 1 << 0
	flagMoreToCome     = 1 << 1
	flagExhaustAllowed = 1 << 16
	flagsUnknown       = 0xFFFF &^ (flagChecksum | flagMoreToCome)
)

// errProtocol marks a message so broken that the next one cannot be found or trusted.
var errProtocol = errors.New("malformed message")

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errProtocol, fmt.Sprintf(format, args...))
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// message is a request with its framing taken off.
type message struct {
	id, opCode int32
	flags      uint32
	// compressor is how it came, and how its reply goes.
	compressor *compressor
	wireBytes  int
	buffer     []byte
	payload    []byte
}

func le32(b []byte) int32 { return int32(binary.LittleEndian.Uint32(b)) }

func (c *conn) readMessage(m *message) error {
	header, err := c.in.Peek(headerBytes)
	if err != nil {
		return err
	}
	size := int(le32(header))
	if size < headerBytes || size > maxMessageBytes {
		return malformed("its length, %d, is not from %d to %d", size, headerBytes, maxMessageBytes)
	}
	limit := maxMessageBytes
	if !c.caller.Admitted() {
		limit = maxAnonymousBytes
	}
	if size > limit {
		return malformed("its length, %d, is over the %d that may come before a login", size, limit)
	}
	// A buffer may live as long as a cursor, so a small message does not take a large one.
	b := c.spare[:0]
	if cap(b) > 2*size {
		b = nil
	} else {
		c.spare = nil
	}
	if b, err = intake.Append(b, c.in, size, eagerBytes); err != nil {
		return err
	}
	return m.unwrap(b, limit)
}

// unwrap takes a whole message, and checks all that does not depend on its sections.
// The limit is on what it decompresses to.
func (m *message) unwrap(b []byte, limit int) (err error) {
	*m = message{id: le32(b[4:]), opCode: le32(b[12:]), wireBytes: len(b), buffer: b}
	if m.opCode == opCompressed {
		if b, m.compressor, err = decompress(b, limit); err != nil {
			return err
		}
		m.opCode = le32(b[12:])
	}
	if m.opCode != opMsg && m.opCode != opQuery {
		return malformed("operation code %d is not supported", m.opCode)
	}
	if len(b) < headerBytes+4 {
		return malformed("it ends before its flags")
	}
	m.payload = b[headerBytes+4:]
	if m.opCode == opQuery {
		return nil
	}
	if m.flags = uint32(le32(b[headerBytes:])); m.flags&flagsUnknown != 0 {
		return malformed("flags %#x are not known", m.flags)
	}
	if m.flags&flagChecksum != 0 {
		end := len(b) - 4
		if len(m.payload) < 4 || crc32.Checksum(b[:end], castagnoli) != uint32(le32(b[end:])) {
			return malformed("its checksum is wrong")
		}
		m.payload = m.payload[:len(m.payload)-4]
	}
	return nil
}

// sequence is documents that stand for an array in a command.
type sequence struct {
	name []byte
	docs []bson.Doc
}

func readDoc(b []byte) (bson.Doc, error) {
	doc, err := bson.Validate(b)
	switch {
	case errors.Is(err, bson.ErrTooDeep):
		return nil, errcode.New(errcode.Overflow, "%v", err)
	case err != nil:
		return nil, errcode.New(errcode.InvalidBSON, "%v", err)
	case len(doc) > bson.MaxInternalDocBytes:
		return nil, errcode.New(errcode.BSONObjectTooLarge,
			"BSONObj size: %d is invalid. Size must be between 0 and %d(16MB)", len(doc), bson.MaxInternalDocBytes)
	}
	return doc, nil
}

// readSections finds an OP_MSG's command and its document sequences.
func (r *request) readSections(b []byte) (err error) {
	for len(b) > 0 {
		kind, n := b[0], 0
		switch b = b[1:]; {
		case kind == 0 && r.body != nil:
			return errcode.New(40430, "Multiple body sections in message")
		case kind == 0:
			r.body, err = readDoc(b)
			n = len(r.body)
		case kind == 1:
			n, err = r.readSequence(b)
		default:
			return errcode.New(40432, "Unknown section kind %d", kind)
		}
		if err != nil {
			return err
		}
		b = b[n:]
	}
	if r.body == nil {
		return errcode.New(40587, "OP_MSG messages must have a body")
	}
	return nil
}

func (r *request) readSequence(b []byte) (size int, err error) {
	if len(b) < 5 || le32(b) < 5 || int(le32(b)) > len(b) {
		return 0, errcode.New(errcode.Overflow, "a document sequence's length does not fit its message")
	}
	size = int(le32(b))
	name, rest, ok := bytes.Cut(b[4:size], []byte{0})
	if !ok {
		return 0, errcode.New(errcode.Overflow, "a document sequence's name has no end")
	}
	if len(r.sequences) == maxSequences {
		return 0, errcode.New(errcode.TooManyDocumentSequences, "Too many document sequences in OP_MSG")
	}
	start := len(r.docs)
	for len(rest) > 0 {
		if len(r.docs)-start == maxWriteBatch {
			return 0, errBatchSize(maxWriteBatch + 1)
		}
		doc, err := readDoc(rest)
		if err != nil {
			return 0, err
		}
		r.docs, rest = append(r.docs, doc), rest[len(doc):]
	}
	r.sequences = append(r.sequences, sequence{name, r.docs[start:]})
	return size, nil
}

// readLegacyQuery finds the command in an OP_QUERY, which drivers still send as their first hello.
func (r *request) readLegacyQuery(b []byte) (err error) {
	const skipAndLimitBytes = 8
	ns, rest, _ := bytes.Cut(b, []byte{0})
	db, isCommand := bytes.CutSuffix(ns, []byte(".$cmd"))
	if !isCommand || len(rest) < skipAndLimitBytes {
		return errcode.New(5739101, "OP_QUERY is no longer supported. The client driver may require an upgrade.")
	}
	if r.body, err = readDoc(rest[skipAndLimitBytes:]); err != nil {
		return err
	}
	if name, wrapped := r.body.First(); (name == "$query" || name == "query") && wrapped.Type == bson.TypeDoc {
		r.body = wrapped.Doc()
	}
	r.db = string(db)
	return nil
}

// startReply leaves room for the header and whatever comes between it and the document.
func startReply(b []byte, requestOp int32) []byte {
	b = append(b[:0], make([]byte, headerBytes+4)...)
	if requestOp == opMsg {
		return append(b, 0)
	}
	const cursorAndOffsetBytes = 12
	return binary.LittleEndian.AppendUint32(append(b, make([]byte, cursorAndOffsetBytes)...), 1)
}

func (c *conn) writeReply(m *message, r *request) error {
	b := r.reply.Buf
	op := uint32(opReply)
	if m.opCode == opMsg {
		op = opMsg
	}
	c.lastReplyID++
	for i, field := range [...]uint32{uint32(len(b)), uint32(c.lastReplyID), uint32(m.id), op} {
		binary.LittleEndian.PutUint32(b[4*i:], field)
	}
	if r.moreToCome {
		b[headerBytes] = flagMoreToCome
		m.id = c.lastReplyID // the next reply answers this one
	}
	if c.out = nil; cap(b) <= maxKeptBufferBytes {
		c.out = b
	}
	if m.compressor != nil {
		b = m.compressor.wrap(b)
	}
	_, err := c.socket.Write(b)
	return err
}
