package ringstore

import (
	"github.com/steledb/stele/internal/frame"
	"github.com/steledb/stele/internal/model/item"
)

func appendItem(dst []byte, it *item.Item, withValue bool) []byte {
	dst = frame.Int(frame.Word(frame.Word(frame.Word(dst, it.CAS), uint64(it.ExpiresAt)), uint64(it.UsedAt)), int(it.Flags))
	if dst = frame.Flags(dst, it.Stale, it.Claimed, it.Fetched); !withValue {
		return frame.Int(dst, 0)
	}
	return frame.Bytes(dst, it.Value)
}

func readItem(in *frame.Reader) item.Item {
	it := item.Item{CAS: in.Word(), ExpiresAt: item.Instant(in.Word()), UsedAt: item.Instant(in.Word()), Flags: uint32(in.Int())}
	in.Flags(&it.Stale, &it.Claimed, &it.Fetched)
	it.Value = in.Bytes()
	return it
}

// appendOp leaves out the key, which travels beside it.
func appendOp(dst []byte, op *item.Op) []byte {
	for _, word := range [...]uint64{op.CAS, uint64(op.Exptime), uint64(op.VivifyExptime), uint64(op.Recache), op.Delta, op.Initial} {
		dst = frame.Word(dst, word)
	}
	dst = frame.Int(frame.Int(dst, int(op.Flags)), int(op.Kind))
	return append(frame.Flags(dst, op.Compare, op.Touch, op.Vivify, op.Invalidate, op.Claim, op.RecacheTouched, op.Peek), op.Value...)
}

func readOp(b []byte) (*item.Op, error) {
	in := frame.Read(b)
	op := &item.Op{
		CAS: in.Word(), Exptime: item.Exptime(in.Word()), VivifyExptime: item.Exptime(in.Word()), Recache: item.Exptime(in.Word()),
		Delta: in.Word(), Initial: in.Word(), Flags: uint32(in.Int()), Kind: item.Kind(in.Int()),
	}
	in.Flags(&op.Compare, &op.Touch, &op.Vivify, &op.Invalidate, &op.Claim, &op.RecacheTouched, &op.Peek)
	op.Value = in.Rest()
	return op, in.Err()
}

// stores reports whether the value that op leaves is the one that it was given, which its result need not repeat.
func stores(op *item.Op) bool {
	return op.Kind == item.Set || op.Kind == item.Add || op.Kind == item.Replace
}

func appendResult(dst []byte, op *item.Op) []byte {
	dst = appendItem(appendItem(dst, &op.Before, op.Kind == item.Get), &op.After, !stores(op))
	return frame.Flags(frame.Int(frame.Word(frame.Word(dst, op.Number), uint64(op.At)), int(op.Status)), op.Created, op.Won)
}

func readResult(b []byte, op *item.Op) error {
	in := frame.Read(b)
	op.Result = item.Result{
		Before: readItem(&in), After: readItem(&in), Number: in.Word(), At: item.Instant(in.Word()), Status: item.Status(in.Int()),
	}
	if in.Flags(&op.Created, &op.Won); stores(op) {
		op.After.Value = op.Value
	}
	return in.Err()
}
