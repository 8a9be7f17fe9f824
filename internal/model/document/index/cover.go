package index

import (
	"slices"
	"strings"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/model/document/bson"
)

// An outline lists the indexed fields that a document has, in the document's order. Each item
// starts with a byte: the field's position among its shape's children, and one of these forms.
const (
	formKey     = 0x00 // a type follows, and the value is in the entry's key
	formValue   = 0x40 // a type and the value follow
	formObject  = 0x80 // the outline of an object follows, and then outlineEnd
	formOmitted = 0xC0 // an array, or a value too large to repeat: only the document has it
	formMask    = 0xC0
	outlineEnd  = 0xFF

	// maxOutlinedBytes is the largest value that an outline repeats.
	maxOutlinedBytes = 128
)

// FieldSet has a bit for each of an index's Fields.
type FieldSet uint32

// shape is the tree of an index's Ordered paths.
type shape struct {
	name     string
	field    int // the field whose path ends here, or -1
	fields   FieldSet
	children []*shape
}

func newShape(fields []Field) *shape {
	root := &shape{field: -1}
	for _, i := range fieldsOfKind(fields, Ordered) {
		at := root
		for name := range strings.SplitSeq(fields[i].Path, ".") {
			if at.child(name) < 0 {
				at.children = append(at.children, &shape{name: name, field: -1})
			}
			at = at.children[at.child(name)]
			at.fields |= 1 << i
		}
		at.field = i
	}
	return root
}

func (s *shape) child(name string) int {
	return slices.IndexFunc(s.children, func(c *shape) bool { return c.name == name })
}

func (s *shape) appendOutline(dst []byte, doc bson.Doc, collator bson.Collator) []byte {
	pending := uint64(1)<<len(s.children) - 1
	for fields := doc.Fields(); pending != 0; {
		name, v := fields.Next()
		if v.IsMissing() {
			break
		}
		at := s.child(name)
		if at < 0 || pending&(1<<at) == 0 {
			continue
		}
		pending &^= 1 << at
		switch child, item := s.children[at], byte(at); {
		case v.Type == bson.TypeArray:
			dst = append(dst, item|formOmitted)
		case child.field < 0 && v.Type == bson.TypeDoc:
			dst = append(child.appendOutline(append(dst, item|formObject), v.Doc(), collator), outlineEnd)
		case child.field < 0:
		case bson.KeyHolds(v, collator):
			dst = append(dst, item|formKey, byte(v.Type))
		case v.Size() <= maxOutlinedBytes:
			dst = v.AppendTo(append(dst, item|formValue, byte(v.Type)))
		default:
			dst = append(dst, item|formOmitted)
		}
	}
	return dst
}

// Covering returns the field from which entries can rebuild everything at path, as a set, or
// the empty set if there is none.
func (ix *Index) Covering(path string) FieldSet {
	for i, f := range ix.Fields {
		if ix.shape != nil && f.Kind == Ordered && f.Path == path && ix.ArrayDepth(path) == 0 {
			return 1 << i
		}
	}
	return 0
}

// Rebuilder makes documents out of an index's entries. It is not safe for concurrent use.
type Rebuilder struct {
	Index *Index
	// Wanted is the fields that a document must have right. It may have the others too.
	Wanted FieldSet

	builder  bson.Builder
	parts    [][]byte
	inverted []byte
}

// Rebuild returns the indexed fields of an entry's document, with their types and in their
// order, or false if the entry lacks one that is wanted. The result lasts until the next call.
func (r *Rebuilder) Rebuild(key, detail []byte) (bson.Doc, bool) {
	r.parts, r.inverted = r.parts[:0], r.inverted[:0]
	for _, f := range r.Index.Fields {
		part := key[:bson.KeyLen(key, f.Flip())]
		key = key[len(part):]
		if f.Descending {
			r.inverted = append(r.inverted, part...)
			part = r.inverted[len(r.inverted)-len(part):]
			keyenc.Invert(part)
		}
		r.parts = append(r.parts, part)
	}
	r.builder = bson.NewBuilder(r.builder.Buf[:0])
	_, ok := r.fill(r.Index.shape, detail)
	return r.builder.Doc(), ok
}

// Flip is what [bson.KeyLen] needs to know about the field's part of a key.
func (f Field) Flip() byte {
	if f.Descending {
		return 0xFF
	}
	return 0
}

// fill adds the fields of one object, and returns what follows them in the outline.
func (r *Rebuilder) fill(s *shape, outline []byte) (rest []byte, ok bool) {
	for len(outline) > 0 && outline[0] != outlineEnd {
		child, form := s.children[outline[0]&^formMask], outline[0]&formMask
		switch outline = outline[1:]; form {
		case formKey:
			r.builder.Add(child.name, bson.ValueOfKey(bson.Type(outline[0]), r.parts[child.field]))
			outline = outline[1:]
		case formValue:
			v, n := bson.ReadValue(bson.Type(outline[0]), outline[1:])
			r.builder.Add(child.name, v)
			outline = outline[1+n:]
		case formObject:
			mark := r.builder.OpenDoc(child.name)
			if outline, ok = r.fill(child, outline); !ok {
				return nil, false
			}
			r.builder.Close(mark)
			outline = outline[1:]
		default:
			if child.fields&r.Wanted != 0 {
				return nil, false
			}
		}
	}
	return outline, true
}
