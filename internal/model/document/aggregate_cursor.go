package document

import (
	"cmp"
	"context"
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/pipeline"
)

// The most that a stream reads ahead. It starts small, since its reader may want little.
const (
	firstReadAheadDocs = 32
	maxReadAheadDocs   = 4096
	maxReadAheadBytes  = 256 << 10
)

// cursorStream lets a pipeline pull from a cursor. A cursor's documents last only while it runs,
// so they are copied out a batch at a time, unless the pipeline takes them all at once.
type cursorStream struct {
	cursor Cursor
	env    *eval.Env
	// If partial, only these top-level fields are copied.
	partial bool
	fields  []string
	// tails turns off reading ahead, which would move the cursor's resume token too far.
	tails bool

	batch   []byte
	metas   []eval.Meta // one for each document of batch
	at, row int
	done    bool
}

func (s *cursorStream) Next() (bson.Doc, error) {
	if s.row == len(s.metas) && !s.done {
		if err := s.readAhead(); err != nil {
			return nil, err
		}
	}
	if s.row == len(s.metas) {
		return nil, nil
	}
	doc, size := bson.ReadValue(bson.TypeDoc, s.batch[s.at:])
	s.env.Meta = s.metas[s.row]
	s.at, s.row = s.at+size, s.row+1
	return doc.Doc(), nil
}

func (s *cursorStream) readAhead() (err error) {
	wanted := min(max(firstReadAheadDocs, 4*len(s.metas)), maxReadAheadDocs)
	s.batch, s.metas, s.at, s.row = s.batch[:0], s.metas[:0], 0, 0
	s.done, err = s.cursor.Run(func(doc bson.Doc) bool {
		meta := s.env.Meta
		meta.GeoPoint = meta.GeoPoint.Clone()
		s.batch, s.metas = s.appendNeeded(s.batch, doc), append(s.metas, meta)
		return !s.tails && len(s.metas) < wanted && len(s.batch) < maxReadAheadBytes
	})
	return err
}

func (s *cursorStream) appendNeeded(dst []byte, doc bson.Doc) []byte {
	if !s.partial {
		return append(dst, doc...)
	}
	b := bson.NewBuilder(dst)
	for name, v := range doc.All() {
		if slices.Contains(s.fields, name) {
			b.Add(name, v)
		}
	}
	b.Doc()
	return b.Buf
}

// Drain implements [pipeline.Drainer].
func (s *cursorStream) Drain(visit func(bson.Doc) error) (failure error) {
	for s.row < len(s.metas) {
		doc, _ := s.Next() // it cannot fail within a batch
		if err := visit(doc); err != nil {
			return err
		}
	}
	if s.done {
		return nil
	}
	s.done = true
	_, err := s.cursor.Run(func(doc bson.Doc) bool {
		failure = visit(doc)
		return failure == nil
	})
	return cmp.Or(failure, err)
}

func (s *cursorStream) Close() { s.cursor.Close() }

// pipelineCursor is the result of a pipeline.
type pipelineCursor struct {
	stream pipeline.Stream
	// tail is the pipeline's source if that follows changes.
	tail *cursorStream
}

func (c *pipelineCursor) Run(yield func(bson.Doc) bool) (bool, error) {
	for {
		doc, err := c.stream.Next()
		if doc == nil || err != nil {
			return err == nil && (c.tail == nil || c.tail.done), err
		}
		if err := c.check(doc); err != nil {
			return false, err
		}
		if !yield(doc) {
			return c.tail != nil && c.tail.done, nil
		}
	}
}

// check refuses a document that no reply may hold.
func (c *pipelineCursor) check(doc bson.Doc) error {
	const leastBytesPerLevel = 7
	switch {
	case len(doc) > bson.MaxInternalDocBytes-replyOverheadBytes:
		return errcode.New(errcode.BSONObjectTooLarge, "BSONObj size: %d is invalid. Size must be between 0 and %d", len(doc), bson.MaxDocBytes)
	case len(doc) > leastBytesPerLevel*bson.MaxDepth && doc.Depth() > bson.MaxDepth:
		return errcode.New(errcode.Overflow, "a result is nested more than %d levels deep", bson.MaxDepth)
	case c.tail != nil && !bson.Identical(doc.Get("_id"), bson.Doc(c.tail.batch).Get("_id")):
		return errcode.New(errcode.ChangeStreamFatalError,
			"Encountered an event whose _id field, which contains the resume token, was modified by the pipeline")
	}
	return nil
}

// replyOverheadBytes is room for the fields of a reply around one document.
const replyOverheadBytes = 1 << 10

func (c *pipelineCursor) Close() { c.stream.Close() }

// changeSource is what the cursor of $changeStream has beyond any other.
type changeSource interface {
	Await(ctx context.Context)
	ResumeToken() bson.Doc
	Settle() error
}

// changeCursor is the result of a pipeline that starts with $changeStream.
type changeCursor struct {
	pipelineCursor
	changeSource
}

func (c *changeCursor) Run(yield func(bson.Doc) bool) (done bool, err error) {
	if done, err = c.pipelineCursor.Run(yield); err != nil {
		return false, err
	}
	return done, c.Settle()
}
