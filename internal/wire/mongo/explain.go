package mongo

import (
	"net"
	"strconv"

	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

func (r *request) explain() error {
	verbosity := "allPlansExecution"
	if r.args.has("verbosity") {
		verbosity = r.args.text("verbosity")
	}
	if verbosity != "queryPlanner" && verbosity != "executionStats" && verbosity != "allPlansExecution" {
		return errcode.New(errcode.BadValue, "Enumeration value '%.100s' for field 'explain.verbosity' is not a valid value.", verbosity)
	}
	if err := r.requireValue(isDoc); err != nil {
		return err
	}

	// From here the request stands for the inner command, but still counts as one that only reads.
	inner, outer := r.value.Doc(), r.command
	defer func() { r.command = outer }()
	if err := r.findCommand(inner); err != nil {
		return err
	}
	r.args = r.args[:0]
	if err := r.readArguments(inner); err != nil {
		return err
	}
	if r.command.explain == nil {
		return errcode.New(errcode.IllegalOperation, "Cannot explain cmd: %s", r.name)
	}
	if err := r.configureOp(); err != nil {
		return err
	}
	return r.explained(inner, verbosity)
}

// explained replies with the explanation of the request's command, which was sent as inner.
func (r *request) explained(inner bson.Doc, verbosity string) error {
	r.reply.Add("explainVersion", bson.String("1"))
	if err := r.command.explain(r, verbosity); err != nil {
		return err
	}
	command := bson.NewBuilder(nil)
	command.AddAll(inner)
	if inner.Get("$db").IsMissing() {
		command.Add("$db", bson.String(r.db))
	}
	host, portText, _ := net.SplitHostPort(r.server.Address)
	port, _ := strconv.Atoi(portText)
	return r.add("command", command.Doc(),
		"serverInfo", bson.D("host", host, "port", port, "version", mongoVersion, "gitVersion", gitVersion),
		"serverParameters", bson.Empty)
}

// addExplanation adds a query's plan to the reply, under a top stage if that has a name.
func (r *request) addExplanation(e document.Explanation, err error, stage string, counts ...any) error {
	if err != nil {
		return err
	}
	if stage != "" {
		e = e.Under(stage, bson.D(counts...))
	}
	r.reply.AddAll(e.Fields())
	return nil
}

func (r *request) explainFind(verbosity string) error {
	var q document.Query
	if err := r.findQuery(&q); err != nil {
		return err
	}
	e, err := r.op.Explain(r.ns, &q, verbosity)
	return r.addExplanation(e, err, "")
}

func (r *request) explainCount(verbosity string) error {
	q, err := r.countQuery()
	if err != nil {
		return err
	}
	e, err := r.op.ExplainFields(r.ns, &q, verbosity)
	return r.addExplanation(e, err, "COUNT", "nCounted", bson.Int(e.Returned()), "nSkipped", bson.Int(q.Skip))
}

func (r *request) explainDistinct(verbosity string) error {
	key, q, err := r.distinctQuery()
	if err != nil {
		return err
	}
	e, err := r.op.ExplainFields(r.ns, &q, verbosity, key)
	return r.addExplanation(e, err, "")
}

func (r *request) explainStatement(s *statement, verbosity string) error {
	e, would, err := r.op.ExplainModify(r.ns, &s.Modification, verbosity)
	if s.Update.IsMissing() {
		return r.addExplanation(e, err, "DELETE", "nWouldDelete", bson.Int(would.Matched))
	}
	upserts := 0
	if s.Upsert && would.Matched == 0 {
		upserts = 1
	}
	return r.addExplanation(e, err, "UPDATE",
		"nMatched", bson.Int(would.Matched), "nWouldModify", bson.Int(would.Modified), "nWouldUpsert", upserts)
}

func (r *request) explainBatch(name string, read func(*request, *statement, bson.Doc) error, verbosity string) error {
	docs, err := r.writeBatchOf(name)
	if err != nil {
		return err
	}
	if len(docs) > 1 {
		return errcode.New(errcode.InvalidLength, "explained write batches must be of size 1")
	}
	var s statement
	if err := read(r, &s, docs[0]); err != nil {
		return err
	}
	return r.explainStatement(&s, verbosity)
}

func (r *request) explainUpdate(verbosity string) error {
	return r.explainBatch("updates", (*request).readUpdateStatement, verbosity)
}

func (r *request) explainDelete(verbosity string) error {
	return r.explainBatch("deletes", (*request).readDeleteStatement, verbosity)
}

func (r *request) explainFindAndModify(verbosity string) error {
	var s statement
	if err := r.readFindAndModify(&s); err != nil {
		return err
	}
	return r.explainStatement(&s, verbosity)
}
