package rows

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
)

func blobTable() *schema.Table { return newTable(simple, map[string]*types.Type{"v": types.Blob}) }

func (f *fixture) insertBlob(c int, v []byte) error {
	m := f.insert(1, c, 0, 10)
	m.Ops[0].Value = v
	return f.tryOn(f.Store, m)
}

func TestOversizedValuesAreRefusedByName(t *testing.T) {
	for _, c := range []struct {
		table   *schema.Table
		fits    int
		message string
	}{
		{blobTable(), MaxRowBytes - 11, "The row is too large"},
		{withIndex(blobTable(), "v", schema.Whole, schema.Readable), maxKeyBytes, "Cannot index value of size 65536"},
		{withView(blobTable(), "p:v c:p c:c", schema.Readable), maxKeyBytes, "key in view v"},
	} {
		f := newFixture(t, c.table)
		check(f.insertBlob(1, make([]byte, c.fits)))
		if err := f.insertBlob(2, make([]byte, c.fits+1)); !strings.Contains(fmt.Sprint(err), c.message) {
			t.Errorf("got %v, want %s", err, c.message)
		}
		f.expect("rows", f.count(f.partition(1)), 1)
	}
}

func TestLongValuesThatShareATermAreAllFound(t *testing.T) {
	f := newFixture(t, withIndex(blobTable(), "v", schema.Whole, schema.Readable))
	long := func(last byte) []byte { return append(bytes.Repeat([]byte{0xFF}, 2*maxTermBytes), last) }
	for c := range 3 {
		check(f.insertBlob(c, long(byte(c))))
	}
	check(f.insertBlob(3, []byte{1}))
	for _, lookup := range []Lookup{{Low: long(1), High: long(1)}, {Low: long(1), High: long(2)}, {Low: long(2)}} {
		q := whole(f.table)
		lookup.Index, q.Lookup = f.table.Indexes[0], &lookup
		f.expect("rows to filter", f.column(q, "c", 0), []int{0, 1, 2})
	}
}

func TestAnyPagingPositionIsSafe(t *testing.T) {
	f := newFixture(t, withIndex(newTable(simple, nil), "v", schema.Whole, schema.Readable))
	f.fill(1, 3)
	for _, after := range []string{"\xff", "\x04\x00\x00\x00\x01", "\x04\x00\x00\x00\x01\x50", "\x7f\x30"} {
		q := whole(f.table)
		q.After = []byte(after)
		f.expect("error", f.Read(f.ctx, &q, nil), "Invalid value for the paging state")
	}
	for after, want := range map[string]int{"\x00\x30": 3, "\x04\x00\x00\x00\x01\x30\x01": 3, "\x04\x00\x00\x00\x01\x30\xff": 0} {
		q := whole(f.table)
		q.After, q.Lookup = []byte(after), &Lookup{Index: f.table.Indexes[0]}
		f.expect("rows", f.count(q), want)
	}
}
