// Package eval holds what filters, expressions, updates and pipelines share while they work
// for one operation.
package eval

import (
	"context"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// Env belongs to one operation, or to one cursor for all its life, and so does everything
// that was compiled with it: none of it is safe for concurrent use.
type Env struct {
	// Context ends the request being served. A cursor gets a new one with each getMore, so
	// read it when it is needed and do not keep it. Nil never ends.
	Context context.Context
	// Collator orders strings. Nil orders them as bytes.
	Collator bson.Collator
	// Now is $$NOW, in milliseconds since 1970.
	Now int64
	// ClusterTime is $$CLUSTER_TIME.
	ClusterTime uint64
	// NextTimestamp returns a timestamp above all before it, for $currentDate.
	NextTimestamp func() uint64
	// Variables holds the innermost variable in scope, starting with the command's let.
	Variables *Variable
	// Meta describes the document at hand, for $meta.
	Meta Meta

	steps uint32
}

// Variable is one link in a chain of names, searched from the innermost outward. Code is
// compiled against the link itself, so binding a value is an assignment.
type Variable struct {
	Name  string
	Value bson.Value
	Outer *Variable
}

// Meta is what a search found out about a document. A field is missing where it has not.
type Meta struct {
	TextScore   bson.Value
	GeoDistance bson.Value
	GeoPoint    bson.Value
}

// Step counts a unit of work, and now and then checks whether the operation must stop.
// Call it in every loop whose length a client controls.
func (e *Env) Step() error {
	if e.steps++; e.steps%128 != 0 {
		return nil
	}
	return e.Check()
}

// Check returns why the operation must stop, or nil if it may go on.
func (e *Env) Check() error {
	if e.Context == nil || e.Context.Err() == nil {
		return nil
	}
	return Stopped(e.Context)
}

// Stopped returns the error that a client is given for a context that has ended.
func Stopped(ctx context.Context) error {
	if cause := context.Cause(ctx); errcode.Of(cause) != 0 {
		return cause
	}
	if ctx.Err() == context.DeadlineExceeded {
		return errcode.New(errcode.MaxTimeMSExpired, "operation exceeded time limit")
	}
	return errcode.New(errcode.Interrupted, "operation was interrupted")
}
