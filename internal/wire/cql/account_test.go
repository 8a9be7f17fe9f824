package cql

import (
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steledb/stele/internal/meter"
)

type discarding struct{ net.Conn }

func (discarding) Write(b []byte) (int, error) { return len(b), nil }

func TestAWriteIsMeasuredWithItsSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := meter.New("cql", meter.NewSlowLog(0, nil))
		c := &conn{measured: m.Tally()}
		c.out.socket, c.out.answered, c.out.released.L = discarding{}, c.record, &c.out.mu
		for _, outcome := range []error{nil, errors.New("the disk has failed")} {
			c.out.sync = func() error {
				time.Sleep(time.Second)
				return outcome
			}
			for range 3 {
				c.out.add(&request{conn: c, header: header{version: v4, op: opOptions}, account: account{began: meter.Now()}}, true)
			}
			c.out.close()
		}
		if got := m.Counts(); got.Requests != 6 || got.Failures != 3 || int(got.Seconds+0.5) != 6 {
			t.Errorf("counted %+v", got)
		}
	})
}

func TestMeasuringAllocatesNothing(t *testing.T) {
	c := &conn{measured: meter.New("cql", meter.NewSlowLog(0, nil)).Tally()}
	if got := testing.AllocsPerRun(100, func() { c.record(&account{}, meter.Now()) }); got > 0 {
		t.Errorf("it allocates %v times", got)
	}
}
