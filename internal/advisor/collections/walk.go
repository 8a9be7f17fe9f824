package collections

import (
	"context"
	"strings"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/usage"
)

// each visits the documents a page at a time, and reports whether it came to the end.
func (c *collection) each(ctx context.Context, pause advisor.Pause, visit func(kv.Token, bson.Doc) bool) (ended bool, _ error) {
	spans, err := c.Split(ctx, bson.Missing, bson.Missing, 1)
	pager, wanted := advisor.Pager{Pause: pause}, true
	for more := len(spans) > 0; more && wanted && err == nil; {
		more, err = c.Page(ctx, &spans[0], func(token kv.Token, doc bson.Doc) bool {
			wanted = visit(token, doc)
			return wanted && !pager.Fill(1, len(doc))
		})
		if more && err == nil {
			err = pager.Turn()
		}
	}
	return wanted, err
}

func (c *collection) walk(ctx context.Context, pause advisor.Pause, visit func(usage.Size) bool) error {
	var key []byte
	scale := c.newScale()
	ended, err := c.each(ctx, pause, func(_ kv.Token, doc bson.Doc) bool {
		key = document.AppendUsageKey(key[:0], doc.Get("_id"))
		scale.add(doc)
		return visit(sizeOf(key, doc))
	})
	if err != nil {
		return err
	}
	return c.keepWeights(ctx, scale, ended)
}

func (c *collection) measure(ctx context.Context, _ advisor.Pause, key []byte) (usage.Size, error) {
	id := document.ParseUsageKey(key)
	if id.IsMissing() {
		return usage.Size{}, nil
	}
	doc, err := c.Peek(ctx, id)
	if doc == nil || err != nil {
		return usage.Size{}, err
	}
	return sizeOf(key, doc), nil
}

// bulk is the detail of a large document's size: its largest array, and its largest field of another kind.
type bulk struct{ array, blob part }

type part struct {
	path  string
	bytes int64
	// nameable is false if a query would misread the path.
	nameable bool
}

// sizeOf counts as items the elements of a large document's largest array.
func sizeOf(key []byte, doc bson.Doc) usage.Size {
	size := usage.Size{Key: key, Bytes: int64(len(doc)), Items: 1}
	if len(doc) >= document.WatchedDocBytes {
		var b bulk
		array := b.search(doc, part{nameable: true}, nil)
		size.Items, size.Detail = int64(max(array.Len(), 1)), b
	}
	return size
}

// search returns the largest array so far.
func (b *bulk) search(doc bson.Doc, parent part, largest bson.Doc) bson.Doc {
	const maxPathBytes = 1 << 10
	for name, v := range doc.All() {
		size := int64(v.Size())
		if size <= min(b.array.bytes, b.blob.bytes) || size < document.WatchedDocBytes/4 {
			continue
		}
		here := part{strings.Clone(parent.path + name[:min(len(name), maxPathBytes)]), size, parent.nameable && isName(name)}
		here.nameable = here.nameable && len(here.path) < maxPathBytes
		switch {
		case v.Type == bson.TypeDoc && len(here.path) < maxPathBytes:
			here.path += "."
			largest = b.search(v.Doc(), here, largest)
		case v.Type == bson.TypeArray && size > b.array.bytes:
			b.array, largest = here, v.Doc()
		case v.Type != bson.TypeArray && size > b.blob.bytes:
			b.blob = here
		}
	}
	return largest
}

func isName(name string) bool { return name != "" && name[0] != '$' && !strings.Contains(name, ".") }
