package memcachedbench

import (
	"errors"
	"strings"
	"testing"

	"github.com/steledb/stele"
	"github.com/steledb/stele/bench/harness"
)

func TestWorkloadsCheckTheirReplies(t *testing.T) {
	server, err := stele.Start(t.Context(), stele.Options{Only: []string{"memcached"}})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = server.Close() }()
	addr := server.Addr("memcached")
	reads, writes := Core(1050)
	if _, err := harness.Drive(reads[0], addr, 0); err == nil || !strings.Contains(err.Error(), "is wrong") {
		t.Errorf("a read before the load gives %v", err)
	}
	for _, w := range append(reads, writes...) {
		prepareErr := w.Prepare(addr)
		if _, err := harness.Drive(w, addr, 0); errors.Join(prepareErr, err, Ready(addr)) != nil {
			t.Errorf("%s: %v, %v", w.Name, prepareErr, err)
		}
	}
}
