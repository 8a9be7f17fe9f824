package mongo

import (
	"cmp"
	"slices"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/pipeline"
)

// aggregateCursorName stands for the collection in the namespace of an aggregation that has none.
const aggregateCursorName = "$cmd.aggregate"

// stageRules holds what a stage forbids of the command around it.
var stageRules = map[string]struct {
	writes, unstable, noTransaction bool
	// levels are the read concerns that it takes, or nil if it takes all.
	levels []string
}{
	"$out":                {writes: true, noTransaction: true, levels: []string{"local", "available", "majority", "snapshot"}},
	"$merge":              {writes: true, noTransaction: true, levels: []string{"local", "available", "majority", "snapshot"}},
	"$changeStream":       {noTransaction: true, levels: []string{"majority"}},
	"$collStats":          {noTransaction: true},
	"$indexStats":         {noTransaction: true, unstable: true},
	"$listSessions":       {noTransaction: true, unstable: true},
	"$currentOp":          {noTransaction: true, unstable: true, levels: []string{"local"}},
	"$listLocalSessions":  {noTransaction: true, unstable: true, levels: []string{"local"}},
	"$listClusterCatalog": {noTransaction: true, unstable: true, levels: []string{}},
	"$querySettings":      {noTransaction: true, unstable: true},
	"$search":             {unstable: true},
}

func (r *request) readAggregation() (a *document.Aggregation, err error) {
	r.ns = document.Namespace{DB: r.db}
	switch {
	case r.value.Type == bson.TypeString:
		r.ns.Collection = r.value.Text()
		if err = r.ns.Check(); r.ns.Collection == aggregateCursorName {
			err = errcode.New(errcode.InvalidNamespace, "Invalid namespace specified '%s'", r.ns)
		}
	case !r.value.IsNumber():
		err = errcode.New(errcode.BadValue, "collection name has invalid type %s", r.value.Type)
	case r.value.AsDouble() != 1:
		err = errcode.New(errcode.BadValue, "the 'aggregate' field must specify a collection name or 1")
	}
	if err != nil {
		return nil, err
	}
	// The pipeline asks too, but only after it has looked the collection up.
	if r.ns.Collection != "" {
		if err := r.op.Permit(auth.Read, nameOf(r.ns)); err != nil {
			return nil, err
		}
	}
	a = &document.Aggregation{Collation: r.args.doc("collation"), NoDisk: !r.args.flagOr("allowDiskUse", true), Source: r.sourceOpener()}
	if a.Hint, err = r.args.hint(); err != nil {
		return nil, err
	}
	if a.Stages, err = pipeline.ParseStages(r.args.get("pipeline")); err != nil {
		return nil, err
	}
	for _, stage := range a.Stages {
		if err := r.checkStage(stage.First()); err != nil {
			return nil, err
		}
	}
	return a, nil
}

func (r *request) checkStage(name string, spec bson.Value) error {
	rules, level := stageRules[name], r.args.doc("readConcern").Get("level").Text()
	if name == "$collStats" && spec.Type == bson.TypeDoc {
		rules.unstable = spec.Doc().Len() > 1 || !spec.Doc().IsEmpty() && spec.Doc().Get("count").IsMissing()
	}
	switch r.wrote = r.wrote || rules.writes; {
	case rules.unstable && r.args.flag("apiStrict"):
		return errcode.New(errcode.APIStrictError, "%s is not allowed with 'apiStrict: true' in API Version 1", name)
	case rules.noTransaction && r.session.inTransaction:
		return errcode.New(errcode.OperationNotSupportedInTransaction, "%s cannot be used in a multi-document transaction", name)
	case rules.levels != nil && level != "" && !slices.Contains(rules.levels, level):
		return errcode.New(errcode.InvalidOptions, "%s cannot run with a readConcern level of '%s'", name, level)
	}
	return nil
}

// sourceOpener returns the hook that opens source stages. One within $lookup or $unionWith may open
// during a getMore, when r is serving another command, so the hook has a request of its own.
func (r *request) sourceOpener() func(document.Namespace, string, bson.Value) (document.Cursor, error) {
	own := &request{
		conn: r.conn, server: r.server, caller: r.caller, command: r.command, name: r.name, db: r.db, ns: r.ns,
		args: slices.Clone(r.args), op: r.op, session: r.session,
	}
	return func(ns document.Namespace, name string, spec bson.Value) (document.Cursor, error) {
		if open := sourceStages[name]; open != nil {
			if err := own.permitSource(ns, name); err != nil {
				return nil, err
			}
			return open(own, ns, spec)
		}
		return nil, errcode.Unsupported(name)
	}
}

func (r *request) aggregate() error {
	a, err := r.readAggregation()
	if err != nil {
		return err
	}
	batch, err := cursorSchema.parse(nil, "aggregate.cursor", r.args.doc("cursor"))
	switch {
	case err != nil:
		return err
	case r.args.flag("explain") && r.args.flag("apiStrict"):
		return errcode.New(errcode.APIStrictError, "The 'explain' option is not allowed with 'apiStrict: true' in API Version 1")
	case r.args.flag("explain"):
		return r.explained(r.body, "queryPlanner")
	case !r.args.has("cursor"):
		return errcode.New(errcode.FailedToParse, "The 'cursor' option is required, except for aggregate with the explain argument")
	}
	source, err := r.op.Aggregate(r.ns, a)
	if err != nil {
		return err
	}
	options := cursorOptions{batchSize: batch.intOr("batchSize", -1)}
	if r.wrote {
		options.batchSize = 1 // the write must happen now, under this command's write concern
	}
	_, options.awaitData = source.(document.TailingCursor)
	return r.openCursor(document.Namespace{DB: r.db, Collection: cmp.Or(r.ns.Collection, aggregateCursorName)}, source, options)
}

func (r *request) explainAggregate(verbosity string) error {
	a, err := r.readAggregation()
	switch {
	case err != nil:
		return err
	case r.args.has("writeConcern"):
		return errcode.New(errcode.FailedToParse, "Aggregation explain does not support the 'writeConcern' option")
	case r.session.inTransaction:
		return errcode.New(errcode.OperationNotSupportedInTransaction, "Cannot explain an aggregation in a multi-document transaction")
	}
	e, err := r.op.ExplainAggregate(r.ns, a, verbosity)
	return r.addExplanation(e, err, "")
}
