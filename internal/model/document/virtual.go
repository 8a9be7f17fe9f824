package document

import (
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// Present adds read-only collections that describe the server, such as those that tools read
// in the config database. Contents returns false for a namespace that is not one of them.
// Call it before any operation starts.
func (e *Engine) Present(contents func(Namespace) ([]bson.Doc, bool)) { e.presented = contents }

// virtual returns a view of documents that describe the catalog or the server, or nil if ns
// names no such thing.
func (e *Engine) virtual(ns Namespace) (*collection, error) {
	var docs []bson.Doc
	switch {
	case ns == Namespace{"local", "oplog.rs"}:
		return nil, errcode.Unsupported("reading the oplog, in place of which a change stream serves,")
	case ns.Collection == "system.indexes":
		for _, entry := range e.catalog.List(ns.DB) {
			if c := entry.Value; !c.isView() {
				for _, spec := range c.indexSpecs() {
					docs = append(docs, withField(spec, "ns", bson.String(c.ns.String())))
				}
			}
		}
	case ns.Collection == "system.views":
		for _, entry := range e.catalog.List(ns.DB) {
			if c := entry.Value; c.isView() {
				docs = append(docs, bson.D("_id", c.ns.String(), "viewOn", c.options.Get("viewOn"),
					"pipeline", c.options.Get("pipeline"), "collation", c.options.Get("collation")))
			}
		}
	default:
		found := false
		if e.presented != nil {
			docs, found = e.presented(ns)
		}
		if !found {
			return nil, nil
		}
	}
	source := bson.D("$documents", bson.D("$literal", docs))
	return &collection{ns: ns, options: bson.D("viewOn", "", "pipeline", []bson.Doc{source})}, nil
}
