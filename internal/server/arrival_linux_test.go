package server

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steledb/stele/internal/arrival"
	"github.com/steledb/stele/internal/wire/redis/redistest"
)

// Celery waits for a result in this way.
func TestASubscriptionNeedNotBeConfirmedToGetLaterMessages(t *testing.T) {
	_, addresses := startAll(t, Config{})
	publisher := redistest.Dial(t, addresses["redis"])
	for range 100 {
		subscriber := redistest.Dial(t, addresses["redis"])
		subscriber.Want("SELECT 1", "+OK")
		for range 30 {
			subscriber.Send([]string{"SUBSCRIBE", "result"})
			if receivers := publisher.Do("PUBLISH", "result", "done").String(); receivers != "1" {
				t.Fatalf("the message reached %s", receivers)
			}
			subscriber.Receive()
			subscriber.Receive()
			subscriber.Do("UNSUBSCRIBE", "result")
		}
		check(t, subscriber.Close())
	}
}

func TestNothingWaitsForASubscriberThatIsNotReading(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { _ = listener.Close() }()
	client, err := net.Dial("tcp", listener.Addr().String())
	check(t, err)
	defer func() { _ = client.Close() }()
	accepted, err := listener.Accept()
	check(t, err)
	defer func() { _ = accepted.Close() }()
	conn, member := quicken(accepted)
	var set arrival.Set
	set.Join(member) // behind, until it reads
	defer member.Leave()

	sends := &conn.(*socket).sends
	sends.bytes = make([]byte, maxRawBytes)
	check(t, member.Socket.Control(func(fd uintptr) {
		for sends.try(fd) && sends.errno == 0 { // until the socket is full
			sends.moved = 0
		}
	}))
	synctest.Test(t, func(t *testing.T) { // whose clock is not the machine's
		began := time.Now()
		if set.Await(); time.Since(began) > 0 {
			t.Errorf("a publisher waited %v", time.Since(began))
		}
	})
}
