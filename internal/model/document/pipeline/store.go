package pipeline

import (
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// Namespace names a collection or a view.
type Namespace struct{ DB, Collection string }

// Query is the work that a pipeline leaves to the planner.
type Query struct {
	Filter, Sort bson.Doc
	Skip, Limit  int64
	Hint         bson.Value
	// If Partial is set, the documents need hold only these top-level Fields.
	Partial bool
	Fields  []string
	// Tally, if set, is told what the query has read once its stream is closed.
	Tally *Tally
}

// Index describes an index that queries may use.
type Index struct {
	Key                     bson.Doc
	Unique, Sparse, Partial bool
	// OtherCollation means that it does not order strings as the pipeline does.
	OtherCollation bool
}

// JoinEffort is what it took to find documents by their values at a path.
type JoinEffort struct {
	Path                  string
	Loaded, Sought, Found int64
}

// Store is the data that a pipeline reads and writes.
type Store interface {
	// Resolve returns the collection behind ns and, if ns is a view, the stages that make it.
	Resolve(ns Namespace) (Namespace, []bson.Doc, error)
	// Find queries a collection. One that does not exist is empty.
	Find(ns Namespace, q Query) (Stream, error)
	// Indexes returns a collection's indexes, and none if it does not exist.
	Indexes(ns Namespace) ([]Index, error)
	// Joined is told of a join that read a whole collection for want of an index.
	Joined(ns Namespace, effort JoinEffort)
	// Source opens a stage that describes the server or its changes, such as $collStats.
	Source(ns Namespace, name string, spec bson.Value) (Stream, error)

	// Insert adds a document, making the collection if need be.
	Insert(ns Namespace, doc bson.Doc) error
	// Update atomically replaces the first document that matches filter with what change makes
	// of it, and reports whether there was one.
	Update(ns Namespace, filter bson.Doc, change func(bson.Doc) (bson.Doc, error)) (bool, error)
	// Replace makes docs the whole of a collection, keeping its options and indexes.
	// If it fails, the collection is as it was.
	Replace(ns Namespace, docs Stream) error
}

func (ns Namespace) String() string { return ns.DB + "." + ns.Collection }

// check refuses a namespace that a stage may not name.
func (ns Namespace) check(stage string) error {
	if ns.DB == "" || strings.ContainsAny(ns.DB, "/\\. \"$\x00") ||
		ns.Collection == "" || ns.Collection[0] == '.' || strings.Contains(ns.Collection, "\x00") {
		return errcode.New(errcode.InvalidNamespace, "invalid %s namespace: '%.300s'", stage, ns)
	}
	return nil
}
