package mongo

import (
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

var (
	bulkSchemas = map[string]*schema{
		"insert": newSchema(map[string]rule{"insert": isCount | required, "document": isDoc | required}),
		"update": newSchema(map[string]rule{
			"update": isCount | required, "filter": isDoc | required, "updateMods": isAnything | required | notNull, "arrayFilters": isArray,
			"multi": isBool, "upsert": isBool, "hint": isAnything | notNull, "constants": isDoc, "collation": isDoc, "sort": isDoc,
		}),
		"delete": newSchema(map[string]rule{
			"delete": isCount | required, "filter": isDoc | required, "multi": isBool, "hint": isAnything | notNull, "collation": isDoc,
		}),
	}
	namespaceSchema = newSchema(map[string]rule{"ns": isString | required, "collectionUUID": isBinary})
)

type bulkTarget struct {
	ns   document.Namespace
	uuid bson.Value
}

// bulkOp is one operation of a bulkWrite.
type bulkOp struct {
	kind string
	bulkTarget
	// doc is set for an insert, and statement for the others.
	doc       bson.Doc
	statement *statement
}

type bulkRun struct {
	*request
	failures writeErrors
	results  []bson.Doc

	errors, inserted, matched, modified, upserted, deleted int64
}

func (r *request) bulkWrite() error {
	ops, err := r.readBulkOps()
	if err != nil {
		return err
	}
	if _, err := r.listOptions(); err != nil {
		return err
	}
	b := bulkRun{request: r}
	for i, goOn := 0, true; i < len(ops) && goOn; {
		r.op.ExpectUUID = ops[i].uuid
		if ops[i].kind != "insert" {
			goOn = b.runStatement(&ops[i], i)
			i++
			continue
		}
		first := i
		var docs []bson.Doc
		for ; i < len(ops) && ops[i].kind == "insert" && ops[i].ns == ops[first].ns; i++ {
			docs = append(docs, ops[i].doc)
		}
		goOn = b.runInserts(ops[first].ns, docs, first)
	}
	if b.failures.fatal != nil {
		return b.failures.fatal
	}
	if err := r.replyWithList(document.Namespace{DB: "admin", Collection: "$cmd.bulkWrite"}, b.results); err != nil {
		return err
	}
	return r.add("nErrors", bson.Int(b.errors), "nInserted", bson.Int(b.inserted), "nMatched", bson.Int(b.matched),
		"nModified", bson.Int(b.modified), "nUpserted", bson.Int(b.upserted), "nDeleted", bson.Int(b.deleted))
}

func (r *request) readBulkOps() ([]bulkOp, error) {
	docs, err := r.writeBatchOf("ops")
	if err != nil {
		return nil, err
	}
	namespaces, err := r.readBulkNamespaces()
	if err != nil {
		return nil, err
	}
	ops := make([]bulkOp, len(docs))
	for i, d := range docs {
		op := &ops[i]
		op.kind, _ = d.First()
		fields := bulkSchemas[op.kind]
		if fields == nil {
			return nil, errcode.New(errcode.IDLUnknownField, "BSON field 'bulkWrite.ops.%.100s' is an unknown field.", op.kind)
		}
		if r.statement, err = fields.parse(r.statement[:0], "bulkWrite.ops", d); err != nil {
			return nil, err
		}
		a := r.statement
		if a.int(op.kind) >= int64(len(namespaces)) {
			return nil, errcode.New(errcode.BadValue, "BulkWrite ops entry %d has an invalid nsInfo index.", i)
		}
		op.bulkTarget = namespaces[a.int(op.kind)]
		switch op.kind {
		case "insert":
			op.doc = a.doc("document")
		case "update":
			op.statement = &statement{constants: a.doc("constants")}
			err = readUpdate(op.statement, a, "filter", "updateMods")
		case "delete":
			op.statement = &statement{}
			op.statement.Filter, op.statement.Collation, op.statement.Multi = a.doc("filter"), a.doc("collation"), a.flag("multi")
			op.statement.Hint, err = a.hint()
		}
		if err != nil {
			return nil, err
		}
	}
	return ops, nil
}

func (r *request) readBulkNamespaces() ([]bulkTarget, error) {
	infos, err := r.batch("nsInfo")
	if err != nil {
		return nil, err
	}
	namespaces := make([]bulkTarget, len(infos))
	for i, info := range infos {
		if r.statement, err = namespaceSchema.parse(r.statement[:0], "bulkWrite.nsInfo", info); err != nil {
			return nil, err
		}
		namespaces[i] = bulkTarget{document.ParseNamespace(r.statement.text("ns")), r.statement.get("collectionUUID")}
		if err := namespaces[i].ns.Check(); err != nil {
			return nil, err
		}
		if err := r.op.Permit(r.op.WriteLevel(), nameOf(namespaces[i].ns)); err != nil {
			return nil, err
		}
	}
	return namespaces, nil
}

func (b *bulkRun) runInserts(ns document.Namespace, docs []bson.Doc, first int) bool {
	goOn, next := true, first
	succeedUntil := func(end int) {
		for ; next < end; next++ {
			b.succeeded(next, "n", 1)
		}
	}
	b.inserted += int64(b.op.Insert(ns, docs, first, func(i int, err error) bool {
		succeedUntil(i)
		next++
		goOn = b.failed(i, err, "n", 0)
		return goOn
	}))
	if goOn {
		succeedUntil(first + len(docs))
	}
	return goOn
}

func (b *bulkRun) runStatement(op *bulkOp, i int) (goOn bool) {
	op.statement.Statement = i
	result, err := b.modify(op.ns, op.statement)
	switch {
	case err != nil && op.kind == "delete":
		return b.failed(i, err, "n", 0)
	case err != nil:
		return b.failed(i, err, "n", 0, "nModified", 0)
	case op.kind == "delete":
		b.deleted += result.Matched
		b.succeeded(i, "n", bson.Int(result.Matched))
	case result.Upserted.IsMissing():
		b.matched, b.modified = b.matched+result.Matched, b.modified+result.Modified
		b.succeeded(i, "n", bson.Int(result.Matched), "nModified", bson.Int(result.Modified))
	default:
		b.upserted++
		b.succeeded(i, "n", 1, "nModified", 0, "upserted", bson.D("_id", result.Upserted))
	}
	return true
}

func (b *bulkRun) succeeded(i int, counts ...any) {
	if !b.args.flag("errorsOnly") {
		b.results = append(b.results, bson.D(append([]any{"ok", 1.0, "idx", i}, counts...)...))
	}
}

func (b *bulkRun) failed(i int, err error, counts ...any) (goOn bool) {
	e, goOn := b.failures.note(b.request, err)
	result := bson.NewBuilder(nil)
	result.AddAll(bson.D("ok", 0.0, "idx", i, "code", int32(e.Code), "errmsg", messageOf(e)))
	result.AddAll(e.Extra)
	result.AddAll(bson.D(counts...))
	b.results = append(b.results, result.Doc())
	b.errors++
	return goOn
}
