// Package update makes a document's next version from an update's operators, a replacement
// or a function.
//   - A document is never changed in place. The new one is written in a single pass over the old.
//   - A result is fit to store: its _id is first and unchanged, and its size and depth are
//     within MongoDB's limits. A result with the same bytes as the original means no change.
//   - An [Update] points into the bytes it was compiled from, and belongs to its [eval.Env].
package update

import (
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
)

// Update is a compiled update. Exactly one of root, replacement and function describes it.
type Update struct {
	env *eval.Env

	root node
	// growth guesses how many bytes the operators add to a document.
	growth     int
	positional bool

	replacement bson.Doc
	function    func(bson.Doc) (bson.Doc, error)
}

func badValue(format string, args ...any) error {
	return errcode.New(errcode.BadValue, format, args...)
}

// Compile prepares an object of update operators, or a replacement document.
func Compile(spec bson.Doc, arrayFilters []bson.Doc, env *eval.Env) (*Update, error) {
	filters, err := compileArrayFilters(arrayFilters, env)
	if err != nil {
		return nil, err
	}
	u := &Update{env: env, growth: len(spec)}
	if name, first := spec.First(); first.IsMissing() {
		u.replacement = bson.Empty
	} else if !strings.HasPrefix(name, "$") {
		u.replacement = spec
	} else if err := (&compiler{update: u, filters: filters}).operators(spec); err != nil {
		return nil, err
	}
	return u, nil
}

// FromFunc makes an update of a function, such as a pipeline, that returns a document's new content.
func FromFunc(function func(bson.Doc) (bson.Doc, error), env *eval.Env) *Update {
	return &Update{env: env, function: function}
}

// IsReplacement reports whether the update is a replacement document.
func (u *Update) IsReplacement() bool { return u.replacement != nil }

// NeedsPosition reports whether the update uses the positional operator $.
func (u *Update) NeedsPosition() bool { return u.positional }

// Apply appends doc's next version to dst, and returns that version alone. Position is what
// the filter found for the positional operator, or -1.
func (u *Update) Apply(dst []byte, doc bson.Doc, position int) (bson.Doc, error) {
	next, err := u.apply(dst, doc, position, false)
	if err != nil {
		return nil, err
	}
	return next, checkSize(len(next), 17419, "Resulting document after update")
}

func (u *Update) apply(dst []byte, doc bson.Doc, position int, inserting bool) (bson.Doc, error) {
	if u.replacement != nil || u.function != nil {
		return u.replace(dst, doc, inserting)
	}
	w := writer{
		Builder: bson.NewBuilder(slices.Grow(dst, len(doc)+u.growth)),
		env:     u.env, original: doc, position: position, inserting: inserting,
	}
	if err := w.object(&u.root, doc, place{}); err != nil {
		return nil, err
	}
	next := w.Doc()
	if w.wroteDollarField {
		return next, checkDollarFields(next)
	}
	return next, nil
}

func (u *Update) replace(dst []byte, doc bson.Doc, inserting bool) (bson.Doc, error) {
	content := u.replacement
	if u.function != nil {
		var err error
		if content, err = u.function(doc); err != nil {
			return nil, err
		}
	}
	id, err := replacementID(doc.Get("_id"), content.Get("_id"), inserting)
	if err != nil {
		return nil, err
	}
	if content.Depth() > bson.MaxStoredDepth {
		return nil, tooDeep()
	}
	if u.function == nil && !inserting {
		if err := checkDollarFields(content); err != nil {
			return nil, err
		}
	}
	b := bson.NewBuilder(slices.Grow(dst, len(content)+len("._id.")+id.Size()))
	b.Add("_id", id)
	for name, v := range content.All() {
		if name == "_id" {
			continue
		}
		if v.Type == bson.TypeTimestamp && v.Timestamp() == 0 && u.function == nil {
			v = timestampNow(u.env)
		}
		b.Add(name, v)
	}
	return b.Doc(), nil
}

func timestampNow(env *eval.Env) bson.Value {
	if env.NextTimestamp == nil {
		return bson.Timestamp(env.ClusterTime)
	}
	return bson.Timestamp(env.NextTimestamp())
}
