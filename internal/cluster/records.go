package cluster

import (
	"encoding/json"

	"github.com/steledb/stele/internal/kv"
)

// Space holds every record, under token 0, so that one short scan reads them all.
const Space = kv.FirstDataSpace - 1

// A record's key is its kind and then its name.
const (
	lockKind   = "l"
	memberKind = "m"
	topicKind  = "t"
)

func recordKey(kind, name string) kv.Key { return kv.Key{Space: Space, Bytes: []byte(kind + name)} }

// TopicKey returns the key to write, in the commit that changes something, for its followers to hear.
func TopicKey(topic string) kv.Key { return recordKey(topicKind, topic) }

// Member is a node as the others see it.
type Member struct {
	// Addresses says where clients reach it, by protocol.
	Addresses map[string]string   `json:"addresses,omitempty"`
	Topics    map[string]Progress `json:"topics,omitempty"`
	Evicted   bool                `json:"evicted,omitempty"`
}

// Progress is how far a node has followed a topic.
type Progress struct {
	// Seen numbers the last change that it has loaded.
	Seen uint64 `json:"seen"`
	// Held names what it still uses from before.
	Held []string `json:"held,omitempty"`
	// Late is set while one of its commits of unknown outcome may still land.
	Late bool `json:"late,omitempty"`
}

func (m Member) encode() []byte {
	value, _ := json.Marshal(m) // maps of strings and numbers always encode
	return value
}

// decodeMember takes a record that it cannot read for a member that follows nothing.
func decodeMember(value []byte) (m Member) {
	_ = json.Unmarshal(value, &m)
	return m
}

func replacing(key kv.Key, version kv.Version, value []byte) *kv.Batch {
	return &kv.Batch{
		Writes:     []kv.Write{{Key: key, Value: value, Delete: value == nil}},
		Conditions: []kv.Condition{{Key: key, Version: version}},
	}
}
