// Package feed is the document model's side of the store's change feed: the notes that
// commits carry, and the change streams that are read from them.
//   - A note is one BSON document for each event of the commit, end to end. Its fields are
//     part of the stored format: see docs/format/documents.md.
//   - Outside a transaction nothing is encoded until the store asks for the note, so writes pay
//     only once someone has opened a stream.
package feed

import (
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/update"
)

// Source is the collection, or with no Collection the database, that an event is about.
type Source struct {
	DB, Collection string
	UUID           bson.Value
	// Images keeps each changed document as it was before and after.
	Images bool
	// ShardKey is the paths that identify a document along with its _id.
	ShardKey []string
}

// Kind is what a write did to a document, as an event's operationType spells it.
type Kind string

// The kinds of write.
const (
	Insert  Kind = "insert"
	Update  Kind = "update"
	Replace Kind = "replace"
	Delete  Kind = "delete"
)

// Write is a change to one document.
type Write struct {
	Kind          Kind
	Source        *Source
	Before, After bson.Doc
}

// Writes is the note of a commit that changes documents.
type Writes struct {
	WallTime int64
	// Session and TxnNumber are set for a transaction.
	Session   []byte
	TxnNumber int64

	list []Write
}

// Add adds a write, whose documents must last until the commit.
func (w *Writes) Add(write Write) { w.list = append(w.list, write) }

// List returns the writes so far.
func (w *Writes) List() []Write { return w.list }

// Reset empties w and keeps its memory.
func (w *Writes) Reset() {
	clear(w.list)
	*w = Writes{list: w.list[:0]}
}

// AppendNote implements [kv.Noter].
func (w *Writes) AppendNote(dst []byte) []byte {
	for _, write := range w.list {
		b := startNote(dst, string(write.Kind), write.Source, w.WallTime)
		if w.Session != nil {
			b.Add("session", bson.Binary(bson.SubtypeUUID, w.Session))
			b.Add("txn", bson.Int64(w.TxnNumber))
		}
		doc := write.After
		if write.Kind == Delete {
			doc = write.Before
		}
		if b.Add("id", doc.Get("_id")); write.Source.ShardKey != nil {
			mark := b.OpenDoc("shardKey")
			for _, path := range write.Source.ShardKey {
				b.Add(path, doc.Lookup(path))
			}
			b.Close(mark)
		}
		if write.Kind == Update {
			b.Add("update", bson.Document(update.Describe(write.Before, write.After)))
		}
		if write.Kind != Update || write.Source.Images {
			b.Add("after", bson.Of(write.After))
		}
		if write.Source.Images {
			b.Add("before", bson.Of(write.Before))
		}
		b.Doc()
		dst = b.Buf
	}
	return dst
}

// Encoded is notes that have been appended to one another.
type Encoded []byte

// AppendNote implements [kv.Noter].
func (e Encoded) AppendNote(dst []byte) []byte { return append(dst, e...) }

// Event is a change to the catalog.
type Event struct {
	// Kind is its operationType, such as "drop".
	Kind        string
	Source      *Source
	WallTime    int64
	Description bson.Doc
}

// Events is the note of a commit that changes the catalog.
type Events []Event

// AppendNote implements [kv.Noter].
func (events Events) AppendNote(dst []byte) []byte {
	for _, event := range events {
		b := startNote(dst, event.Kind, event.Source, event.WallTime)
		b.Add("description", bson.Of(event.Description))
		b.Doc()
		dst = b.Buf
	}
	return dst
}

// noteTag starts each event, to tell this model's notes from those of others in the same feed.
const noteTag = 'D'

func startNote(dst []byte, kind string, source *Source, wallTime int64) bson.Builder {
	b := bson.NewBuilder(append(dst, noteTag))
	b.Add("kind", bson.String(kind))
	b.Add("db", bson.String(source.DB))
	if source.Collection != "" {
		b.Add("coll", bson.String(source.Collection))
	}
	b.Add("uuid", source.UUID)
	b.Add("at", bson.Date(wallTime))
	return b
}
