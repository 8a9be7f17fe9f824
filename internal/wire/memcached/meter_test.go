package memcached

import (
	"testing"

	"github.com/steledb/stele/internal/meter"
)

func TestRequestsCountOnceHoweverTheyArrive(t *testing.T) {
	f := newFixture(t)
	for _, input := range []string{
		lines("set a 0 0 1|x|get a b c|incr a 1 noreply|delete b|ms a 1 Z|x|"),
		ask(0x01, noExtras, "a", "x") + ask(0x00, "", "b", "") + ask(0x02, noExtras, "a", "x") + ask(0x05, string(make([]byte, 20)), "a", "") +
			ask(0x7f, "", "", "body"),
	} {
		for _, piece := range []int{1, 7, len(input)} {
			f.server.Meter = meter.New("memcached", meter.NewSlowLog(0, nil))
			replies := f.talk(input, piece)
			if got := f.server.Meter.Counts(); got.Requests != 5 || got.Failures != 2 {
				t.Errorf("in pieces of %d: %d requests and %d failures, with the replies %q", piece, got.Requests, got.Failures, replies)
			}
		}
	}
}
