package ringstore

import (
	"bytes"
	"testing"

	"github.com/steledb/stele/internal/model/item"
)

// What can be read is written again in a form that no longer changes.
func FuzzItemMessages(f *testing.F) {
	set := &item.Op{Kind: item.Set, Value: []byte("value"), Flags: 7, CAS: 9, Compare: true}
	get := &item.Op{Kind: item.Get, Result: item.Result{Before: item.Item{Value: []byte("value"), CAS: 9, Stale: true}}}
	f.Add(appendOp(nil, set), appendResult(nil, set))
	f.Add(appendOp(nil, get), appendResult(nil, get))
	f.Fuzz(func(t *testing.T, request, reply []byte) {
		if parsed, err := parseFlushes(request); err == nil && parsed.merge(parsed).past < parsed.past {
			t.Errorf("%+v forgets a flush", parsed)
		}
		op, err := readOp(request)
		if err != nil || readResult(reply, op) != nil {
			return
		}
		request, reply = appendOp(nil, op), appendResult(nil, op)
		again, err := readOp(request)
		if err == nil {
			err = readResult(reply, again)
		}
		if err != nil || !bytes.Equal(appendOp(nil, again), request) || !bytes.Equal(appendResult(nil, again), reply) {
			t.Errorf("%+v comes back as %+v, %v", op, again, err)
		}
	})
}
