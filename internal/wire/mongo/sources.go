package mongo

import (
	"cmp"
	"slices"

	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/feed"
)

// sourceStages opens the stages that describe the server or its changes.
var sourceStages = map[string]func(r *request, ns document.Namespace, spec bson.Value) (document.Cursor, error){
	"$changeStream": func(r *request, ns document.Namespace, spec bson.Value) (document.Cursor, error) {
		return r.op.Watch(ns, spec)
	},
	"$collStats":               listing((*request).collStatsStage),
	"$indexStats":              listing((*request).indexStatsStage),
	"$currentOp":               listing((*request).currentOpStage),
	"$listLocalSessions":       listing((*request).localSessionsStage),
	"$listClusterCatalog":      listing((*request).clusterCatalogStage),
	"$querySettings":           listing((*request).querySettingsStage),
	"$listSessions":            listing((*request).sessionsStage),
	"$shardedDataDistribution": listing((*request).distributionStage),
}

func listing(list func(*request, document.Namespace, bson.Value) ([]bson.Doc, error)) func(*request, document.Namespace, bson.Value) (document.Cursor, error) {
	return func(r *request, ns document.Namespace, spec bson.Value) (document.Cursor, error) {
		docs, err := list(r, ns, spec)
		cursor := document.ListCursor(docs)
		return &cursor, err
	}
}

// parseStage checks a stage's options. NotObject is its code for anything but an object.
func (s *schema) parseStage(name string, spec bson.Value, notObject errcode.Code) (arguments, error) {
	if spec.Type != bson.TypeDoc {
		return nil, errcode.New(notObject, "%s takes an object, not %s", name, spec.Type)
	}
	return s.parse(nil, name, spec.Doc())
}

var (
	collStatsSchema = newSchema(fields{
		"storageStats": isDoc, "count": isDoc, "latencyStats": isDoc | refused, "queryExecStats": isDoc | refused, "targetAllNodes": isBool,
	})
	storageStatsSchema = newSchema(fields{"scale": isNumber, "verbose": isFlag, "waitForLock": isFlag, "numericOnly": isFlag})
	currentOpSchema    = newSchema(fields{
		"allUsers": isBool | notNull, "idleConnections": isBool | notNull, "idleSessions": isBool | notNull, "localOps": isBool | notNull,
		"truncateOps": isBool | notNull, "backtrace": isBool | notNull, "idleCursors": isBool | notNull, "targetAllNodes": isBool | notNull,
	})
	listSessionsSchema = newSchema(fields{"allUsers": isBool, "users": isArray})
)

func (r *request) collStatsStage(ns document.Namespace, spec bson.Value) ([]bson.Doc, error) {
	a, err := collStatsSchema.parseStage("$collStats", spec, 5447000)
	if err != nil {
		return nil, err
	}
	if !a.doc("count").IsEmpty() {
		return nil, errcode.New(31170, "$collStats's count option must be an empty object")
	}
	options, err := storageStatsSchema.parse(nil, "$collStats.storageStats", a.doc("storageStats"))
	if err != nil {
		return nil, err
	}
	scale, err := scaleOf(options)
	if err != nil {
		return nil, err
	}
	var storage bson.Doc
	var count bson.Value
	if a.has("storageStats") || a.has("count") {
		s, err := r.op.Stats(ns)
		if err != nil {
			return nil, err
		}
		if a.has("storageStats") {
			storage = storageStats(s, scale)
		}
		if a.has("count") {
			count = bson.Int(s.Docs)
		}
	}
	return []bson.Doc{bson.D("ns", ns.String(), "shard", r.server.shard(), "host", r.server.Address, "localTime", r.now(),
		"storageStats", storage, "count", count)}, nil
}

func (r *request) indexStatsStage(ns document.Namespace, spec bson.Value) (docs []bson.Doc, _ error) {
	if spec.Type != bson.TypeDoc || !spec.Doc().IsEmpty() {
		return nil, errcode.New(28803, "The $indexStats stage specification must be an empty object")
	}
	indexes, err := r.op.IndexUsage(ns)
	if errcode.Of(err) == errcode.NamespaceNotFound {
		return nil, nil
	}
	for _, ix := range indexes {
		var building bson.Value
		if ix.Building {
			building = bson.Bool(true)
		}
		docs = append(docs, bson.D("name", ix.Name, "key", ix.Spec.Get("key"), "host", r.server.Address,
			"accesses", bson.D("ops", ix.Ops, "since", bson.Date(ix.Since.UnixMilli())),
			"shard", r.server.shard(), "spec", ix.Spec, "building", building))
	}
	return docs, err
}

func (r *request) currentOpStage(ns document.Namespace, spec bson.Value) ([]bson.Doc, error) {
	a, err := currentOpSchema.parseStage("$currentOp", spec, errcode.TypeMismatch)
	switch {
	case err != nil:
		return nil, err
	case ns.DB != "admin":
		return nil, errcode.New(errcode.InvalidNamespace, "$currentOp must be run against the 'admin' database with {aggregate: 1}")
	case a.flag("targetAllNodes") && (a.flag("localOps") || !r.server.isMongos()):
		return nil, errcode.New(errcode.FailedToParse, "$currentOp supports targetAllNodes only through mongos, and not with localOps")
	}
	ops := r.server.operations(r.caller, a.flag("idleConnections"))
	if a.flagOr("idleSessions", true) {
		ops = append(ops, r.server.idleTransactions(r.caller)...)
	}
	if a.flag("idleCursors") {
		ops = append(ops, r.server.idleCursors(r.caller)...)
	}
	return ops, nil
}

func (r *request) localSessionsStage(_ document.Namespace, spec bson.Value) (docs []bson.Doc, _ error) {
	a, err := listSessionsSchema.parseStage("$listSessions", spec, errcode.TypeMismatch)
	if err != nil {
		return nil, err
	}
	users, err := countUsers("$listSessions.users", a.doc("users"))
	if err == nil && users > 0 && a.flag("allUsers") {
		err = errcode.New(errcode.UnsupportedFormat, "$listSessions may not have both allUsers and users")
	}
	if err == nil && users > 0 && r.caller.Checked() {
		err = errSessionsByUser
	}
	if err != nil || users > 0 { // with no logins, no session has a user
		return nil, err
	}
	if r.args.has("lsid") {
		if _, err := r.server.engine.TouchSession(r.session.id); err != nil {
			return nil, err
		}
	}
	for id, used := range r.server.engine.Sessions() {
		docs = append(docs, bson.D("_id", feed.SessionDoc(id[:]), "lastUse", bson.Date(used.UnixMilli())))
	}
	slices.SortFunc(docs, func(a, b bson.Doc) int { return cmp.Compare(a.Get("lastUse").Int(), b.Get("lastUse").Int()) })
	return docs, nil
}

func (r *request) sessionsStage(ns document.Namespace, spec bson.Value) ([]bson.Doc, error) {
	if ns != (document.Namespace{DB: "config", Collection: "system.sessions"}) {
		return nil, errcode.New(errcode.InvalidNamespace, "$listSessions may only be run against config.system.sessions")
	}
	return r.localSessionsStage(ns, spec)
}
