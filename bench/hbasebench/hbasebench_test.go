package hbasebench

import (
	"strings"
	"testing"

	"github.com/steledb/stele"
	"github.com/steledb/stele/bench/harness"
)

func TestWorkloadsCheckTheirReplies(t *testing.T) {
	server, err := stele.Start(t.Context(), stele.Options{Only: []string{"hbase"}})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = server.Close() }()
	addr, row := server.Addr("hbase"), NewRow("wide", 10_050)
	reads, writes := Core(1050)
	for _, w := range append(append(reads, writes...), row.Column(), row.Touch(), row.Whole()) {
		if err := w.Prepare(addr); err != nil {
			t.Fatal(w.Name, err)
		} else if _, err := harness.Drive(w, addr, 0); err != nil {
			t.Fatal(w.Name, err)
		}
	}
	row.columns++
	if _, err := harness.Drive(row.Whole(), addr, 0); err == nil || !strings.Contains(err.Error(), "is wrong") {
		t.Errorf("a row that lacks a column gives %v", err)
	}
}
