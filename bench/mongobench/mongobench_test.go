package mongobench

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

func serve(t *testing.T) string {
	server, err := stele.Start(t.Context(), stele.Options{Only: []string{"mongo"}})
	check(t, err)
	t.Cleanup(func() { check(t, server.Close()) })
	return server.Addr("mongo")
}

func TestWorkloadsGetRightReplies(t *testing.T) {
	addr := serve(t)
	core, retryable := Core(1050)
	for _, w := range append(append(core, retryable), Queries(1050)...) {
		t.Run(w.Name, func(t *testing.T) {
			check(t, w.Prepare(addr))
			_, err := harness.Drive(w, addr, 0)
			check(t, err)
		})
	}
	check(t, Sort(addr, 1<<20))
}

func TestWrongReplyFailsTheRound(t *testing.T) {
	addr, u := serve(t), newUsers("users", 1000)
	check(t, u.ensure(addr))
	_, err := run(addr, command("update", u.collection).
		with("updates", marshal(doc("q", doc(), "u", doc("$unset", doc("field3", 1)), "multi", true))))
	check(t, err)
	c, err := dial(addr)
	check(t, err)
	defer func() { check(t, c.Close()) }()
	if _, err := u.reader(c)(); err == nil || !strings.Contains(err.Error(), "is wrong") {
		t.Errorf("a document that lacks a field gives %v", err)
	}
}
