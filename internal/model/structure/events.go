package structure

import (
	"bytes"
	"strconv"

	"github.com/steledb/stele/internal/model/structure/pubsub"
)

// Events is a set of classes of keyspace notification. The bits are part of the stored format.
type Events uint32

// The first two choose the channels, and the rest choose the events.
const (
	EventKeyspace Events = 1 << iota
	EventKeyevent
	EventGeneric
	EventString
	EventList
	EventSet
	EventHash
	EventSortedSet
	EventExpired
	EventEvicted
	EventStream
	EventKeyMiss
	EventModule
	EventNew
)

// Events returns the notifications that are switched on.
func (t *Tx) Events() Events { return t.defined.Events }

// SetEvents chooses the notifications, for every node and across restarts.
func (t *Tx) SetEvents(events Events) {
	if events != t.Events() {
		t.edit().Events = events
	}
}

// Notify announces an event on a key of the present database, if its class is switched on.
func (t *Tx) Notify(class Events, event string, name []byte) {
	if t.Events()&class != 0 {
		t.announce(event, name)
	}
}

func (t *Tx) announce(event string, name []byte) {
	suffix := strconv.Itoa(t.DB) + "__:"
	if t.Events()&EventKeyspace != 0 {
		t.queue(pubsub.Message{Channel: append([]byte("__keyspace@"+suffix), name...), Text: []byte(event)})
	}
	if t.Events()&EventKeyevent != 0 {
		t.queue(pubsub.Message{Channel: []byte("__keyevent@" + suffix + event), Text: bytes.Clone(name)})
	}
}

// Publish has the commit deliver a message, and returns how many subscribers of this process it would reach now.
func (t *Tx) Publish(message pubsub.Message) int {
	message.Channel, message.Text = t.clone(message.Channel), t.clone(message.Text)
	t.queue(message)
	return t.engine.Hub.Receivers(message)
}

func (t *Tx) queue(message pubsub.Message) {
	const overheadBytes = 64
	t.messages = append(t.messages, message)
	t.messageBytes += overheadBytes + len(message.Channel) + len(message.Text)
	t.checkSize()
}
