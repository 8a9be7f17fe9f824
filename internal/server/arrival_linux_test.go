package server

import (
	"testing"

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
