package document

import (
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/feed"
)

// Watch opens the source of a $changeStream on a collection or, if ns has none, a database.
func (op *Op) Watch(ns Namespace, stage bson.Value) (Cursor, error) {
	options, err := feed.ParseOptions(ns.DB, ns.Collection, stage)
	if err != nil {
		return nil, err
	}
	stream, err := feed.Open(op.engine.store, options, op.lookupChanged, &op.Env)
	return stream, err
}

// lookupChanged is [feed.Lookup].
func (op *Op) lookupChanged(db, name string, uuid bson.Value, documentKey bson.Doc) (bson.Doc, error) {
	c := op.engine.current(Namespace{db, name})
	if c == nil || !bson.Identical(c.uuid, uuid) {
		return nil, nil
	}
	filter := bson.NewBuilder(nil)
	for path, v := range documentKey.All() {
		filter.Add(path, bson.Document(bson.D("$eq", v)))
	}
	cursor, err := op.engine.NewOp(op.Env.Context).Find(c.ns, &Query{Filter: filter.Doc(), Limit: 1})
	if err != nil {
		return nil, err
	}
	defer cursor.Close()
	var found bson.Doc
	_, err = cursor.Run(func(doc bson.Doc) bool { found = doc.Clone(); return false })
	return found, err
}
