package cql

import (
	"bytes"
	"encoding/binary"
	"testing"
)

// The checksums are made right, since a fuzzer would never get past them.
func FuzzSegment(f *testing.F) {
	f.Add(true, uint32(0), []byte("a frame"))
	f.Add(true, uint32(11), []byte("\x11a\x01\x00\x50bbbbb"))
	f.Add(false, uint32(1), []byte{})
	f.Fuzz(func(t *testing.T, compressed bool, highFields uint32, payload []byte) {
		s := segments{compressed: compressed}
		payload = payload[:min(len(payload), maxSegmentBytes)]
		if out, _, err := s.decode(nil, s.append(nil, payload, true)); err != nil || !bytes.Equal(out, payload) {
			t.Errorf("%q comes back as %q, %v", payload, out, err)
		}
		head := make([]byte, s.fieldBytes()+crc24Bytes)
		putLittleEndian(head[:s.fieldBytes()], uint64(highFields)<<lengthBits|uint64(len(payload)))
		putLittleEndian(head[s.fieldBytes():], crc24(head[:s.fieldBytes()]))
		segment := binary.LittleEndian.AppendUint32(append(head, payload...), payloadCRC(payload))
		if out, size, err := s.decode(nil, segment); err == nil && (size != len(segment) || len(out) > maxSegmentBytes) {
			t.Errorf("%d bytes of %d make %d", size, len(segment), len(out))
		}
	})
}
