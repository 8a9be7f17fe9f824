package languages

import (
	"bufio"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/wire/admin/query"
)

func TestOnlyTheStartOfALargeReplyIsKept(t *testing.T) {
	const size = 30 << 20
	bulk := func(part string) string {
		return fmt.Sprintf("$%d\r\n%s\r\n", size, strings.Repeat(part, size/len(part)))
	}
	for _, c := range []struct {
		reply, start string
		kind         query.Kind
		least, most  int
	}{
		{bulk("€"), "€€", query.Text, size, size},
		{bulk("\x00"), "0x00", query.Bytes, 2 + 2*size, 2 + 2*size},
		{"%1\r\n+k\r\n*3\r\n" + bulk("\x00") + ":1\r\n$1\r\na\r\n", `{"k": ["\x00`, query.Literal, size, 4 * size},
		{"*300\r\n" + strings.Repeat("$100000\r\n"+strings.Repeat("a", 100_000)+"\r\n", 300), `["aa`, query.Literal, 30_000_000, 30_001_200},
		{"*3\r\n$-1\r\n*0\r\n$3\r\n€\r\n", `[nil, [], "€"]`, query.Literal, 0, 0},
	} {
		in := bufio.NewReader(strings.NewReader(c.reply + "+next\r\n"))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, cell, err := readCell(in)
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > size/3 {
			t.Errorf("%.20q took %d bytes", c.reply, after.TotalAlloc-before.TotalAlloc)
		}
		if err != nil || cell.Kind != c.kind || !strings.HasPrefix(cell.Text, c.start) || cell.Length < c.least || cell.Length > c.most {
			t.Errorf("%.20q gives %s %.20q of %d bytes, and %v", c.reply, cell.Kind, cell.Text, cell.Length, err)
		}
		if _, next, _ := readCell(in); next.Text != "next" {
			t.Errorf("after %.20q comes %.20q", c.reply, next.Text)
		}
	}
}
