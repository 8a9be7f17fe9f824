package mongo

import (
	"errors"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/expr"
)

const (
	maxWriteBatch = 100_000
	// maxErrorDetailBytes is how much of a reply its write errors may fill with messages.
	// Later ones have only their index and code.
	maxErrorDetailBytes = 1 << 20
)

var (
	updateSchema = newSchema(map[string]rule{
		"q": isDoc | required, "u": isAnything | required | notNull, "c": isDoc, "arrayFilters": isArray, "hint": isAnything | notNull,
		"multi": isBool, "upsert": isBool, "collation": isDoc, "sort": isDoc,
	})
	deleteSchema = newSchema(map[string]rule{
		"q": isDoc | required, "limit": isAnything | required | notNull, "hint": isAnything | notNull, "collation": isDoc,
	})
)

func errBatchSize(n int) error {
	return errcode.New(errcode.InvalidLength, "Write batch sizes must be between 1 and %d. Got %d operations.", maxWriteBatch, n)
}

func (r *request) writeBatchOf(name string) ([]bson.Doc, error) {
	docs, err := r.batch(name)
	if err == nil && (len(docs) == 0 || len(docs) > maxWriteBatch) {
		err = errBatchSize(len(docs))
	}
	r.statements = len(docs)
	return docs, err
}

// writeErrors collects the failures of a batch.
type writeErrors struct {
	list        []bson.Doc
	detailBytes int
	// fatal is one that fails the whole command.
	fatal error
}

// note returns a statement's failure as it goes in the reply, and whether the batch goes on.
func (w *writeErrors) note(r *request, err error) (e *errcode.Error, goOn bool) {
	if errors.Is(err, kv.ErrUnknownOutcome) {
		w.fatal = err
		return &errcode.Error{}, false
	}
	e = r.clientError(err)
	if r.failsCommand(e.Code) {
		w.fatal = e
	}
	if w.detailBytes > maxErrorDetailBytes {
		e = &errcode.Error{Code: e.Code}
	} else if len(e.Extra) > bson.MaxDocBytes/2 {
		e = &errcode.Error{Code: e.Code, Message: e.Message}
	}
	w.detailBytes += len(e.Message) + len(e.Extra)
	r.session.failed, r.failed = true, true
	return e, w.fatal == nil && !r.args.flagOr("ordered", true) && !r.session.inTransaction
}

func (w *writeErrors) add(r *request, index int, err error) (goOn bool) {
	e, goOn := w.note(r, err)
	b := bson.NewBuilder(nil)
	b.AddAll(bson.D("index", index, "code", int32(e.Code), "errmsg", messageOf(e)))
	b.AddAll(e.Extra)
	w.list = append(w.list, b.Doc())
	return goOn
}

func (w *writeErrors) finish(r *request) error {
	if len(w.list) > 0 {
		r.reply.Add("writeErrors", bson.Of(w.list))
	}
	return w.fatal
}

func (r *request) insert() error {
	docs, err := r.writeBatchOf("documents")
	if err != nil {
		return err
	}
	var failures writeErrors
	n := r.op.Insert(r.ns, docs, 0, func(i int, err error) bool { return failures.add(r, i, err) })
	r.reply.Add("n", bson.Int(n))
	return failures.finish(r)
}

// statement is one update or delete of a batch.
type statement struct {
	document.Modification
	// constants are variables of its own, for a pipeline.
	constants bson.Doc
}

// readUpdate fills s from arguments that name the filter and the update as given.
func readUpdate(s *statement, a arguments, filter, update string) (err error) {
	s.Filter, s.Sort, s.Collation = a.doc(filter), a.doc("sort"), a.doc("collation")
	s.Update, s.Upsert, s.Multi = a.get(update), a.flag("upsert"), a.flag("multi")
	if !s.Update.IsContainer() {
		return errcode.New(errcode.FailedToParse, "Update argument must be either an object or an array")
	}
	if s.Update.Type == bson.TypeArray {
		if _, err := a.docs(update); err != nil {
			return err
		}
	}
	if s.ArrayFilters, err = a.docs("arrayFilters"); err != nil {
		return err
	}
	s.Hint, err = a.hint()
	return err
}

func (r *request) readUpdateStatement(s *statement, d bson.Doc) (err error) {
	if r.statement, err = updateSchema.parse(r.statement[:0], "update.updates", d); err != nil {
		return err
	}
	s.constants = r.statement.doc("c")
	return readUpdate(s, r.statement, "q", "u")
}

func (r *request) readDeleteStatement(s *statement, d bson.Doc) (err error) {
	if r.statement, err = deleteSchema.parse(r.statement[:0], "delete.deletes", d); err != nil {
		return err
	}
	a := r.statement
	limit := 0.0 // what MongoDB makes of anything but a number
	if v := a.get("limit"); v.IsNumber() {
		limit = v.AsDouble()
	}
	if limit != 0 && limit != 1 {
		return errcode.New(errcode.FailedToParse, "The limit field in delete objects must be 0 or 1. Got %v", limit)
	}
	s.Filter, s.Collation, s.Multi = a.doc("q"), a.doc("collation"), limit == 0
	s.Hint, err = a.hint()
	return err
}

// modify runs one statement.
func (r *request) modify(ns document.Namespace, s *statement) (result document.WriteResult, err error) {
	if s.Multi && !s.Sort.IsEmpty() {
		return result, errcode.New(errcode.FailedToParse, "Cannot specify sort with multi=true")
	}
	if s.constants != nil {
		if s.Update.Type != bson.TypeArray {
			return result, errcode.New(51198, "Constant values may only be specified for pipeline updates")
		}
		outer := r.op.Env.Variables
		defer func() { r.op.Env.Variables = outer }()
		literals := bson.NewBuilder(nil)
		for name, v := range s.constants.All() {
			literals.Add(name, bson.Document(bson.D("$literal", v)))
		}
		if err := expr.Let(literals.Doc(), &r.op.Env); err != nil {
			return result, err
		}
	}
	return r.op.Modify(ns, &s.Modification)
}

// modifyAll runs a batch of updates or deletes. A malformed statement fails the command before
// any is run, so a batch is read twice rather than held.
func (r *request) modifyAll(name string, read func(*request, *statement, bson.Doc) error) error {
	docs, err := r.writeBatchOf(name)
	if err != nil {
		return err
	}
	s := &r.conn.statement
	defer func() { *s = statement{} }()
	for _, d := range docs[1:] {
		if err := read(r, s, d); err != nil {
			return err
		}
	}
	var failures writeErrors
	var upserted []bson.Doc
	var matched, modified int64
	for i, d := range docs {
		*s = statement{Modification: document.Modification{Statement: i}}
		if err := read(r, s, d); err != nil {
			return err
		}
		result, err := r.modify(r.ns, s)
		if err != nil {
			if failures.add(r, i, err) {
				continue
			}
			break
		}
		matched, modified = matched+result.Matched, modified+result.Modified
		if !result.Upserted.IsMissing() {
			upserted = append(upserted, bson.D("index", i, "_id", result.Upserted))
		}
	}
	r.reply.Add("n", bson.Int(matched+int64(len(upserted))))
	if len(upserted) > 0 {
		r.reply.Add("upserted", bson.Of(upserted))
	}
	err = failures.finish(r)
	if name == "updates" {
		r.reply.Add("nModified", bson.Int(modified))
	}
	return err
}

func (r *request) update() error { return r.modifyAll("updates", (*request).readUpdateStatement) }

func (r *request) delete() error { return r.modifyAll("deletes", (*request).readDeleteStatement) }

func (r *request) readFindAndModify(s *statement) (err error) {
	a := r.args
	switch remove := a.flag("remove"); {
	case !remove && !a.has("update"):
		return errcode.New(errcode.FailedToParse, "Either an update or remove=true must be specified")
	case remove && (a.has("update") || a.flag("upsert") || a.flag("new") || a.has("arrayFilters")):
		return errcode.New(errcode.FailedToParse, "Cannot specify remove=true with an update, upsert=true, new=true or arrayFilters")
	case remove:
		s.Query, err = r.countQuery()
		s.Sort = a.doc("sort")
	default:
		err = readUpdate(s, a, "query", "update")
	}
	if s.Projection, s.Return = a.doc("fields"), document.ImageBefore; a.flag("new") {
		s.Return = document.ImageAfter
	}
	return err
}

func (r *request) findAndModify() error {
	var s statement
	if err := r.readFindAndModify(&s); err != nil {
		return err
	}
	result, err := r.modify(r.ns, &s)
	if err != nil {
		return err
	}
	mark := r.reply.OpenDoc("lastErrorObject")
	if result.Upserted.IsMissing() {
		r.reply.Add("n", bson.Int(result.Matched))
	} else {
		r.reply.Add("n", bson.Int32(1))
	}
	if !s.Update.IsMissing() {
		r.reply.Add("updatedExisting", bson.Bool(result.Matched > 0))
	}
	r.reply.Add("upserted", result.Upserted)
	r.reply.Close(mark)
	if result.Doc == nil {
		r.reply.Add("value", bson.Null)
	} else {
		r.reply.Add("value", bson.Document(result.Doc))
	}
	return nil
}
