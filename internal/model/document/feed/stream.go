package feed

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"strings"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
)

// readAheadBytes is how much of the feed a stream holds at once, beyond one commit.
const readAheadBytes = 1 << 20

// Lookup returns a document as it is now, or nil if it or the collection with that UUID is gone.
type Lookup func(db, collection string, uuid bson.Value, documentKey bson.Doc) (bson.Doc, error)

// Stream yields the change events of a collection, a database or everything.
type Stream struct {
	*Options
	env    *eval.Env
	store  kv.Store
	lookup Lookup

	// at is after the last event looked at.
	at token
	// changes have been read from the store, up to readTo. Note is what is left of the first.
	changes []kv.Change
	note    []byte
	readTo  kv.Position
	// skip is how many events of the first commit were delivered before the stream resumed.
	skip uint32
	// invalidate is the event to end with.
	invalidate bson.Doc
	ended      bool
	// unsettled is set by a lookup, which may see a write that is not yet durable.
	unsettled bool
	event     []byte
}

// Open starts a stream where its options say, or else after every commit so far.
func Open(store kv.Store, o *Options, lookup Lookup, env *eval.Env) (s *Stream, err error) {
	s = &Stream{Options: o, env: env, store: store, lookup: lookup}
	switch {
	case o.resume != nil:
		s.readTo, s.skip, s.at = o.resume.position, o.resume.events, *o.resume
		return s, s.read()
	case !o.startAt.IsMissing():
		s.readTo, err = store.PositionAt(env.Context, kv.Time(o.startAt.Timestamp()))
	default:
		s.readTo, err = store.Head(env.Context)
	}
	s.at = token{position: s.readTo}
	return s, feedError(err)
}

func feedError(err error) error {
	switch {
	case errors.Is(err, kv.ErrHistoryLost):
		return errcode.New(errcode.ChangeStreamHistoryLost, "Resume of change stream was not possible: %v", err)
	case errors.Is(err, kv.ErrBadPosition):
		return errBadToken
	}
	return err
}

func (s *Stream) read() (err error) {
	changes, next, err := s.store.Changes(s.env.Context, s.readTo, readAheadBytes)
	if err != nil {
		return feedError(err)
	}
	s.changes, s.readTo = changes, next
	if len(changes) > 0 {
		s.enter()
	} else if s.skip == 0 {
		s.at = token{position: next}
	}
	return nil
}

// enter starts on the first of changes.
func (s *Stream) enter() {
	s.note = s.changes[0].Note
	if s.skip == 0 {
		s.at = token{position: s.changes[0].Before}
	}
	for ; s.skip > 0; s.skip-- {
		if note := s.nextNote(); note == nil {
			s.skip = 0
			return
		} else if s.skip == 1 && !s.resume.invalidated && s.isInvalidatedBy(note) {
			s.invalidate = note
		}
	}
}

// nextNote returns the next event of the present commit, or nil after its last.
func (s *Stream) nextNote() bson.Doc {
	if len(s.note) == 0 || s.note[0] != noteTag {
		return nil
	}
	end := 1 + binary.LittleEndian.Uint32(s.note[1:])
	note := bson.Doc(s.note[1:end])
	s.note = s.note[end:]
	return note
}

// Run passes the events at hand to yield until it returns false. It is done after an invalidate event.
func (s *Stream) Run(yield func(bson.Doc) bool) (done bool, err error) {
	for {
		event, err := s.next()
		if event == nil || err != nil || !yield(event) {
			return s.ended, err
		}
	}
}

// next returns the next event, which lasts until the next call, or nil if there is none yet.
func (s *Stream) next() (bson.Doc, error) {
	for !s.ended {
		if err := s.env.Step(); err != nil {
			return nil, err
		}
		if s.invalidate != nil {
			s.at.invalidated, s.ended = true, true
			b := s.startEvent("invalidate", s.invalidate)
			return b.Doc(), nil
		}
		if len(s.changes) == 0 {
			if err := s.read(); err != nil || len(s.changes) == 0 {
				return nil, err
			}
			continue
		}
		note := s.nextNote()
		if note == nil {
			s.at = token{position: s.changes[0].After}
			if s.changes = s.changes[1:]; len(s.changes) > 0 {
				s.enter()
			}
			continue
		}
		s.at.events, s.at.invalidated = s.at.events+1, false
		if s.isInvalidatedBy(note) {
			s.invalidate = note
		}
		if s.wants(note) {
			return s.format(note)
		}
	}
	return nil, nil
}

// ResumeToken returns the token to go on from after the last event yielded, or later if
// nothing of interest has happened since.
func (s *Stream) ResumeToken() bson.Doc { return s.at.doc() }

// Await returns once Run may have more, or when ctx ends.
func (s *Stream) Await(ctx context.Context) {
	if len(s.changes) == 0 {
		_ = s.store.AwaitChange(ctx, s.readTo) // Run meets any lasting error again
	}
}

// Settle waits until the documents that were looked up are as durable as the events themselves.
// Call it before a client sees them.
func (s *Stream) Settle() error {
	if !s.unsettled {
		return nil
	}
	s.unsettled = false
	return s.store.Sync(s.env.Context)
}

// Close does nothing: a stream holds only its position.
func (*Stream) Close() {}

func isInternal(db string) bool { return db == "admin" || db == "config" || db == "local" }

func isSystem(collection string) bool { return strings.HasPrefix(collection, "system.") }

func (s *Stream) covers(ns bson.Doc) bool {
	db, collection := ns.Get("db").Text(), ns.Get("coll").Text()
	return db != "" && !isInternal(db) && !isSystem(collection) &&
		(s.DB == "" || s.DB == db) && (s.Collection == "" || s.Collection == collection)
}

func (s *Stream) wants(note bson.Doc) bool {
	switch note.Get("kind").Text() {
	case "create", "createIndexes", "dropIndexes", "modify", "shardCollection":
		return s.expanded && s.covers(note)
	case "drop":
		isView := note.Get("uuid").IsMissing()
		return (s.expanded || !isView) && s.covers(note)
	case "rename":
		return s.covers(note) || s.covers(note.Lookup("description.to").Doc())
	}
	return s.covers(note)
}

func (s *Stream) isInvalidatedBy(note bson.Doc) bool {
	switch note.Get("kind").Text() {
	case "drop", "rename":
		return s.Collection != "" && s.wants(note)
	case "dropDatabase":
		return s.DB == note.Get("db").Text()
	}
	return false
}

// anonymousUser is the uid of a session that nobody has logged in to.
var anonymousUser = sha256.Sum256(nil)

// SessionDoc returns a session's id in the full form that events and listings show.
func SessionDoc(id []byte) bson.Doc {
	return bson.D("id", bson.Binary(bson.SubtypeUUID, id), "uid", bson.Binary(0, anonymousUser[:]))
}

func (s *Stream) startEvent(kind string, note bson.Doc) bson.Builder {
	b := bson.NewBuilder(s.event[:0])
	b.Add("_id", bson.Document(s.at.doc()))
	if session := note.Get("session"); !session.IsMissing() {
		_, id := session.Binary()
		b.Add("txnNumber", note.Get("txn"))
		b.Add("lsid", bson.Document(SessionDoc(id)))
	}
	b.Add("operationType", bson.String(kind))
	b.Add("clusterTime", bson.Timestamp(uint64(s.changes[0].Time)))
	if s.expanded && kind != "invalidate" {
		b.Add("collectionUUID", note.Get("uuid"))
	}
	b.Add("wallTime", note.Get("at"))
	return b
}

func (s *Stream) format(note bson.Doc) (bson.Doc, error) {
	kind := Kind(note.Get("kind").Text())
	after, before, err := s.images(kind, note)
	if err != nil {
		return nil, err
	}
	b := s.startEvent(string(kind), note)
	b.Add("fullDocument", after)
	b.Add("ns", bson.Document(bson.D("db", note.Get("db"), "coll", note.Get("coll"))))
	b.Add("to", note.Lookup("description.to"))
	if !note.Get("id").IsMissing() {
		b.Add("documentKey", bson.Document(documentKey(note)))
	}
	if kind == Update {
		s.addUpdateDescription(&b, note.Get("update").Doc())
	}
	if s.expanded {
		b.Add("operationDescription", note.Get("description"))
	}
	b.Add("fullDocumentBeforeChange", before)
	s.event = b.Doc()
	return s.event, nil
}

func documentKey(note bson.Doc) bson.Doc {
	b, shardKey := bson.NewBuilder(nil), note.Get("shardKey").Doc()
	if b.AddAll(shardKey); shardKey.Get("_id").IsMissing() {
		b.Add("_id", note.Get("id"))
	}
	return b.Doc()
}

func (s *Stream) addUpdateDescription(b *bson.Builder, description bson.Doc) {
	const spelled = "disambiguatedPaths"
	mark := b.OpenDoc("updateDescription")
	for name, v := range description.All() {
		if name != spelled || s.expanded {
			b.Add(name, v)
		}
	}
	if s.expanded && description.Get(spelled).IsMissing() {
		b.Add(spelled, bson.Document(bson.Empty))
	}
	b.Close(mark)
}

// images returns an event's fullDocument and fullDocumentBeforeChange.
func (s *Stream) images(kind Kind, note bson.Doc) (after, before bson.Value, err error) {
	if after = note.Get("after"); kind == Update {
		switch s.after {
		case "default":
			after = bson.Missing
		case "updateLookup":
			s.unsettled = true
			doc, err := s.lookup(note.Get("db").Text(), note.Get("coll").Text(), note.Get("uuid"), documentKey(note))
			if err != nil {
				return after, before, err
			}
			after, _ = keptImage(bson.Of(doc), "")
		default:
			after, err = keptImage(after, s.after)
		}
	}
	if err == nil && s.before != "off" && (kind == Update || kind == Replace || kind == Delete) {
		before, err = keptImage(note.Get("before"), s.before)
	}
	return after, before, err
}

func keptImage(image bson.Value, mode string) (bson.Value, error) {
	switch {
	case !image.IsMissing():
		return image, nil
	case mode == "required":
		return image, errcode.New(errcode.NoMatchingDocument,
			"Change stream requires an image of each changed document, but changeStreamPreAndPostImages was off for this one")
	}
	return bson.Null, nil
}
