// Package pubsub hands messages to the subscribers of one process.
//   - A subscriber gets one publisher's messages in order.
//   - No message reaches a subscription after its [Hub.Remove] has returned.
package pubsub

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/steledb/stele/internal/arrival"
	"github.com/steledb/stele/internal/model/structure/glob"
)

// Kind is a way to subscribe.
type Kind byte

// Shard channels have names of their own, which no pattern matches.
const (
	Channel Kind = iota
	Shard
	Pattern
	Kinds
)

// Message is something published. Its kind is Channel or Shard.
type Message struct {
	Kind          Kind
	Channel, Text []byte
}

// Append encodes a message for another node.
func (m Message) Append(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint32(append(dst, byte(m.Kind)), uint32(len(m.Channel)))
	return append(append(dst, m.Channel...), m.Text...)
}

// Decode reads what [Message.Append] wrote.
func Decode(b []byte) Message {
	const headBytes = 5
	end := headBytes + binary.BigEndian.Uint32(b[1:])
	return Message{Kind(b[0]), b[headBytes:end], b[end:]}
}

// Subscriber takes messages.
type Subscriber interface {
	// Deliver must not block, call the hub or keep the bytes. Name is that of the subscription.
	Deliver(kind Kind, name string, message Message)
}

// Hub is the subscriptions. The zero value has none. It is safe for concurrent use.
type Hub struct {
	// Listeners are the connections that may have sent a subscription. A publisher waits for them first.
	Listeners arrival.Set

	mu    sync.RWMutex
	names [Kinds]map[string]map[Subscriber]struct{}
}

// Add subscribes to a name.
func (h *Hub) Add(kind Kind, name string, subscriber Subscriber) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.names[kind] == nil {
		h.names[kind] = map[string]map[Subscriber]struct{}{}
	}
	if h.names[kind][name] == nil {
		h.names[kind][name] = map[Subscriber]struct{}{}
	}
	h.names[kind][name][subscriber] = struct{}{}
}

// Remove ends a subscription, if there is one.
func (h *Hub) Remove(kind Kind, name string, subscriber Subscriber) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if delete(h.names[kind][name], subscriber); len(h.names[kind][name]) == 0 {
		delete(h.names[kind], name)
	}
}

// Names returns the sorted names that have a subscriber.
func (h *Hub) Names(kind Kind) []string {
	h.mu.RLock()
	defer h.mu.RUnlock()
	names := make([]string, 0, len(h.names[kind]))
	for name := range h.names[kind] {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

// Subscribers counts the subscriptions to exactly this name.
func (h *Hub) Subscribers(kind Kind, name []byte) int {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return len(h.names[kind][string(name)])
}

// Receivers counts the subscriptions that a message would reach.
func (h *Hub) Receivers(message Message) (count int) {
	h.visit(message, func(_ Kind, _ string, subscribers map[Subscriber]struct{}) { count += len(subscribers) })
	return count
}

// Publish delivers a message.
func (h *Hub) Publish(message Message) {
	h.visit(message, func(kind Kind, name string, subscribers map[Subscriber]struct{}) {
		for subscriber := range subscribers {
			subscriber.Deliver(kind, name, message)
		}
	})
}

func (h *Hub) visit(message Message, visit func(Kind, string, map[Subscriber]struct{})) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if subscribers := h.names[message.Kind][string(message.Channel)]; subscribers != nil {
		visit(message.Kind, string(message.Channel), subscribers)
	}
	if message.Kind == Shard {
		return
	}
	for pattern, subscribers := range h.names[Pattern] {
		if glob.Match(pattern, message.Channel) {
			visit(Pattern, pattern, subscribers)
		}
	}
}
