package mongo

import (
	"strings"

	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/expr"
)

func (r *request) findQuery(q *document.Query) (err error) {
	a := r.args
	*q = document.Query{
		Filter: a.doc("filter"), Sort: a.doc("sort"), Projection: a.doc("projection"), Collation: a.doc("collation"),
		Skip: a.int("skip"), Limit: a.int("limit"), ReturnKey: a.flag("returnKey"), ShowRecordID: a.flag("showRecordId"),
		NoDisk: !a.flagOr("allowDiskUse", true), Tailable: a.flag("tailable"),
	}
	if bound := a.doc("min"); !bound.IsEmpty() {
		q.Min = bound
	}
	if bound := a.doc("max"); !bound.IsEmpty() {
		q.Max = bound
	}
	switch {
	case a.flag("awaitData") && !q.Tailable:
		return errcode.New(errcode.FailedToParse, "Cannot set 'awaitData' without also setting 'tailable'")
	case q.Tailable && a.flag("singleBatch"):
		return errcode.New(errcode.BadValue, "cannot use tailable option with the 'singleBatch' option")
	case q.Tailable && !q.Sort.IsEmpty() && q.Sort.Get("$natural").AsInt() != 1:
		return errcode.New(errcode.BadValue, "cannot use tailable option with a sort other than {$natural: 1}")
	case q.Tailable && r.session.inTransaction:
		return errcode.New(errcode.OperationNotSupportedInTransaction, "Cannot open a tailable cursor in a multi-document transaction")
	}
	q.Hint, err = a.hint()
	return err
}

func (r *request) find() error {
	var q document.Query
	if err := r.findQuery(&q); err != nil {
		return err
	}
	source, err := r.op.Find(r.ns, &q)
	if err != nil {
		return err
	}
	return r.openCursor(r.ns, source, cursorOptions{
		batchSize: r.args.intOr("batchSize", -1), singleBatch: r.args.flag("singleBatch"),
		awaitData: r.args.flag("awaitData"), noTimeout: r.args.flag("noCursorTimeout"),
	})
}

// countQuery reads the query of count, distinct or findAndModify.
func (r *request) countQuery() (q document.Query, err error) {
	q = document.Query{Filter: r.args.doc("query"), Collation: r.args.doc("collation"), Skip: r.args.int("skip")}
	if limit := r.args.get("limit"); !limit.IsMissing() {
		n, whole := limit.ExactInt()
		if !whole && limit.IsNumber() {
			return q, errcode.New(errcode.FailedToParse, "limit must be a whole number of 64 bits, not %s", limit)
		}
		if q.Limit = max(n, -n); !whole || q.Limit < 0 {
			return q, errcode.New(errcode.BadValue, "limit value is not a valid number")
		}
	}
	q.Hint, err = r.args.hint()
	return q, err
}

func (r *request) count() error {
	q, err := r.countQuery()
	if err != nil {
		return err
	}
	n, err := r.op.Count(r.ns, &q)
	r.reply.Add("n", bson.Int(n))
	return err
}

func (r *request) distinctQuery() (key string, q document.Query, err error) {
	key = r.args.text("key")
	if strings.Contains(key, "\x00") {
		return key, q, errcode.New(31032, "Key field cannot contain an embedded null byte")
	}
	if key == "" {
		return key, q, expr.CheckPath(key)
	}
	q, err = r.countQuery()
	return key, q, err
}

func (r *request) distinct() error {
	key, q, err := r.distinctQuery()
	if err != nil {
		return err
	}
	values, err := r.op.Distinct(r.ns, key, &q)
	r.reply.Add("values", bson.ArrayOf(values...))
	r.concern.addSnapshotTime(&r.reply)
	return err
}
