package frame

import (
	"bytes"
	"encoding/binary"
	"math"
	"testing"
)

func TestFieldsReadBackAndEveryTruncationFails(t *testing.T) {
	whole := Bytes(Int(Word(Flags(binary.AppendUvarint([]byte{7}, math.MaxUint64), false, true), 1<<40), 2), "text")
	for n := range len(whole) + 1 {
		var first, second bool
		r := Read(whole[:n])
		b, large := r.Byte(), r.Uvarint()
		r.Flags(&first, &second)
		word, count, text := r.Word(), r.Count(), r.Text()
		if n < len(whole) && (r.Done() || r.Err() == nil || r.More() || text != "") {
			t.Errorf("the first %d bytes pass", n)
		} else if n == len(whole) && (!r.Done() || b != 7 || large != math.MaxUint64 || first || !second || word != 1<<40 || count != 2 || text != "text") {
			t.Error("read", b, large, first, second, word, count, text, r.Err())
		}
	}
}

// FuzzLengths checks that no length leads past the input, and that Cut and a Reader agree.
func FuzzLengths(f *testing.F) {
	for _, length := range []uint64{0, 2, 3, math.MaxInt64, math.MaxUint64} {
		f.Add(append(binary.AppendUvarint(nil, length), "ab"...))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		field, rest, ok := Cut(input)
		r, list := Read(input), Read(input)
		if !bytes.Equal(r.Bytes(), field) || !bytes.Equal(r.Unread(), rest) || r.Failed() == ok || list.Count() != len(field) {
			t.Errorf("%x is cut into %x and %x, which a reader does not find", input, field, rest)
		}
	})
}
