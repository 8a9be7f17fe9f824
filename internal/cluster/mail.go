package cluster

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"time"

	"github.com/steledb/stele/internal/frame"
	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/upkeep"
)

const (
	// mailToken keeps letters apart from the records, and on their shard.
	mailToken kv.Token = 1
	// maxUnsentBytes bounds what waits while the store is away.
	maxUnsentBytes = 64 << 20
	// letterBytes is the size of a full letter. A longer message has one of its own.
	letterBytes = 1 << 20
	numberBytes = 8
)

// Mail carries messages to the other live nodes that follow a topic. Each node gets a sender's
// messages in order, and at most once. A nil *Mail drops them.
type Mail struct {
	node    *Node
	topic   string
	receive func([]byte)

	mu          sync.Mutex
	unsent      [][]byte // letters: messages, each after its length
	unsentBytes int
	wake        upkeep.Signal

	sent uint64            // the number of the last letter that is known to be stored
	read map[string]uint64 // for each sender, the number of the last letter that was delivered
}

// Mail returns the mail of a topic, which moves only while [Mail.Run] does. Receive must not keep the bytes.
func (n *Node) Mail(topic string, receive func(message []byte)) *Mail {
	if n == nil {
		return nil
	}
	return &Mail{node: n, topic: topic, receive: receive, wake: upkeep.NewSignal(), read: map[string]uint64{}}
}

// Send queues a copy of a message, and does not wait.
func (m *Mail) Send(message []byte) {
	if m == nil || len(m.node.currentView().members) < 2 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.unsentBytes > maxUnsentBytes {
		return
	}
	if last := len(m.unsent) - 1; last < 0 || len(m.unsent[last])+len(message) > letterBytes {
		m.unsent = append(m.unsent, nil)
	}
	letter := &m.unsent[len(m.unsent)-1]
	m.unsentBytes -= len(*letter)
	*letter = frame.Bytes(*letter, message)
	m.unsentBytes += len(*letter)
	m.wake.Raise()
}

// Run sends and receives until ctx ends. What fails is tried again at the next poll.
func (m *Mail) Run(ctx context.Context) {
	if m == nil {
		return
	}
	poll, tidy := time.NewTicker(m.node.options.Poll/2), time.NewTicker(m.node.LongestCommit())
	defer poll.Stop()
	defer tidy.Stop()
	receiving := upkeep.NewJob(m.node.options.Logger.Warn, "receiving the other nodes' messages failed")
	tidying := upkeep.NewJob(m.node.options.Logger.Warn, "deleting unclaimed messages failed")
	var letter []byte
	for {
		select {
		case <-m.wake:
		case <-poll.C:
			if len(m.node.currentView().members) > 1 {
				_ = receiving.Run(ctx, m.collect)
			}
		case <-tidy.C:
			_ = tidying.Run(ctx, m.dropUnclaimed)
		case <-ctx.Done():
			return
		}
		if letter == nil {
			letter = m.nextLetter()
		}
		if letter == nil {
			continue
		}
		// A letter that no commit can hold must not keep the rest back.
		if err := m.post(ctx, letter); err == nil || errors.Is(err, kv.ErrTooLarge) {
			letter = nil
			m.wake.Raise()
		}
	}
}

func (m *Mail) nextLetter() (letter []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.unsent) > 0 {
		letter, m.unsent[0], m.unsent = m.unsent[0], nil, m.unsent[1:]
		m.unsentBytes -= len(letter)
	}
	return letter
}

func (m *Mail) inbox(id string) []byte {
	return keyenc.AppendString(keyenc.AppendString(nil, id), m.topic)
}

// post may be repeated after an unknown outcome, since a receiver skips a number that it has had.
func (m *Mail) post(ctx context.Context, letter []byte) error {
	v, self := m.node.currentView(), m.node.currentTerm().id
	for id, member := range v.members {
		if _, follows := member.Topics[m.topic]; id == self || member.Evicted || !follows {
			continue
		}
		var batch kv.Batch
		key := binary.BigEndian.AppendUint64(append(m.inbox(id), self...), m.sent+1)
		batch.Set(kv.Key{Space: Space, Token: mailToken, Bytes: key}, letter)
		if _, err := m.node.Commit(ctx, &batch); err != nil {
			return err
		}
	}
	m.sent++
	return nil
}

func (m *Mail) collect(ctx context.Context) error {
	var batch kv.Batch
	inbox := m.inbox(m.node.currentTerm().id)
	for pair, err := range m.node.Scan(ctx, kv.Range(Space, mailToken, inbox, keyenc.PrefixEnd(inbox))) {
		if err != nil {
			return err
		}
		batch.Delete(pair.Key.Clone())
		end := len(pair.Key.Bytes) - numberBytes
		sender, number := string(pair.Key.Bytes[len(inbox):end]), binary.BigEndian.Uint64(pair.Key.Bytes[end:])
		if number <= m.read[sender] {
			continue
		}
		m.read[sender] = number
		for rest := pair.Value; len(rest) > 0; {
			message, after, ok := frame.Cut(rest)
			if !ok {
				return frame.ErrDamaged // the next round deletes the letter
			}
			m.receive(message)
			rest = after
		}
	}
	if batch.Empty() {
		return nil
	}
	_, err := m.node.Commit(ctx, &batch)
	return err
}

// dropUnclaimed deletes the letters to nodes that have gone.
func (m *Mail) dropUnclaimed(ctx context.Context) error {
	for from := []byte(nil); ; {
		var receiver []byte
		for pair, err := range m.node.Scan(ctx, kv.Range(Space, mailToken, from, nil)) {
			if err != nil {
				return err
			}
			receiver = bytes.Clone(pair.Key.Bytes[:keyenc.StringLen(pair.Key.Bytes, 0)])
			break
		}
		if receiver == nil {
			return nil
		}
		from = keyenc.PrefixEnd(receiver)
		v, err := m.node.look(ctx)
		if err == nil && !v.isLive(string(keyenc.String(receiver))) {
			err = m.node.Reclaim(ctx, kv.Range(Space, mailToken, receiver, from))
		}
		if err != nil {
			return err
		}
	}
}
