package pipeline

import (
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
)

// getField follows a dotted path through objects only.
func getField(doc bson.Doc, path string) bson.Value {
	for {
		name, rest, more := strings.Cut(path, ".")
		v := doc.Get(name)
		if !more {
			return v
		}
		if !isObject(v) {
			return bson.Missing
		}
		doc, path = v.Doc(), rest
	}
}

// setField writes over buf a copy of doc that has v at a dotted path, or nothing there if v is
// missing. Whatever is in the way and is not an object becomes one.
func setField(buf []byte, doc bson.Doc, path string, v bson.Value) bson.Doc {
	b := bson.NewBuilder(buf[:0])
	copyWith(&b, doc, path, v)
	return b.Doc()
}

func copyWith(b *bson.Builder, doc bson.Doc, path string, v bson.Value) {
	target, rest, nested := strings.Cut(path, ".")
	put := func(old bson.Value) {
		if !nested {
			b.Add(target, v)
			return
		}
		if !isObject(old) {
			old = bson.Missing
		}
		mark := b.OpenDoc(target)
		copyWith(b, old.Doc(), rest, v)
		b.Close(mark)
	}
	if doc.Get(target).IsMissing() {
		b.AddAll(doc)
		put(bson.Missing)
		return
	}
	for name, field := range doc.All() {
		if name == target {
			put(field)
		} else {
			b.Add(name, field)
		}
	}
}

// appendAtPath appends the values at a path below v. Arrays on the way are searched, or indexed
// where the path gives a number, and an array at the end counts as its elements.
func appendAtPath(dst []bson.Value, v bson.Value, path string) []bson.Value {
	name, rest, _ := strings.Cut(path, ".")
	switch {
	case v.IsMissing():
	case path == "" && isArray(v):
		for _, element := range v.Doc().All() {
			dst = append(dst, element)
		}
	case path == "":
		dst = append(dst, v)
	case isObject(v), isArray(v) && strings.Trim(name, "0123456789") == "":
		dst = appendAtPath(dst, v.Doc().Get(name), rest)
	case isArray(v):
		for _, element := range v.Doc().All() {
			if isObject(element) {
				dst = appendAtPath(dst, element, path)
			}
		}
	}
	return dst
}

// within reports whether path is outer or lies below it.
func within(path, outer string) bool {
	rest, ok := strings.CutPrefix(path, outer)
	return ok && (rest == "" || rest[0] == '.')
}

func orNull(v bson.Value) bson.Value {
	if v.IsMissing() {
		return bson.Null
	}
	return v
}
