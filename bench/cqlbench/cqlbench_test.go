package cqlbench

import (
	"strings"
	"testing"

	"github.com/steledb/stele"
	"github.com/steledb/stele/bench/harness"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWorkloadsCheckTheirReplies(t *testing.T) {
	server, err := stele.Start(t.Context(), stele.Options{Only: []string{"cql"}})
	check(t, err)
	defer func() { check(t, server.Close()) }()
	addr := server.Addr("cql")
	drive := func(w harness.Workload) error {
		check(t, w.Prepare(addr))
		_, err := harness.Drive(w, addr, 0)
		return err
	}
	writes, reads := Core(1050)
	for _, w := range append(writes, reads...) {
		check(t, drive(w))
	}

	queue, pages := Partition{"queue", pageSize + 200}, 0
	check(t, queue.Load(addr))
	stale := queue.Head()
	check(t, queue.Consume(addr, 100))
	check(t, drive(queue.Head()))
	check(t, queue.Page(addr, func() error { pages++; return nil }))
	if pages < 2 {
		t.Errorf("%d rows came in %d pages", queue.Rows, pages)
	}
	if err := drive(stale); err == nil || !strings.Contains(err.Error(), "is wrong") {
		t.Errorf("a read that lacks deleted rows gives %v", err)
	}
}
