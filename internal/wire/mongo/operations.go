package mongo

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/feed"
)

// maxShownCommandBytes is the largest command that currentOp shows whole.
const maxShownCommandBytes = 1 << 10

// operations describes each running command and, with idle, each connection that has none.
// One who is no admin is shown only its own.
func (s *Server) operations(viewer auth.Caller, idle bool) []bson.Doc {
	conns, builds := s.connections(), s.engine.Builds()
	if !viewer.IsAdmin() {
		builds = nil
	}
	slices.SortFunc(conns, func(a, b *conn) int { return cmp.Compare(a.id, b.id) })
	var all []bson.Doc
	for _, c := range conns {
		if d := c.describe(viewer, idle, &builds); d != nil {
			all = append(all, d)
		}
	}
	for _, build := range builds { // resumed after a restart, so no client is waiting
		b := bson.NewBuilder(nil)
		b.AddAll(bson.D("type", "op", "host", s.Address, "desc", "index build", "active", true, "op", "command",
			"ns", build.Namespace.String(), "command", bson.D("createIndexes", build.Namespace.Collection, "indexes", build.Specs)))
		b.AddAll(describeProgress(build))
		all = append(all, b.Doc())
	}
	return all
}

// describe takes from builds the one that the connection is running, if any.
func (c *conn) describe(viewer auth.Caller, idle bool, builds *[]*document.Build) bson.Doc {
	c.mu.Lock()
	defer c.mu.Unlock()
	op := &c.running
	if op.command == nil && !idle || c.caller != viewer && !viewer.IsAdmin() {
		return nil
	}
	b := bson.NewBuilder(nil)
	b.AddAll(bson.D("type", "op", "host", c.server.Address, "desc", fmt.Sprint("conn", c.id), "connectionId", bson.Int(c.id),
		"client", c.socket.RemoteAddr().String(), "appName", c.metadata.Lookup("application.name"), "clientMetadata", c.metadata,
		"active", op.command != nil, "currentOpTime", time.Now().Format("2006-01-02T15:04:05.000-07:00")))
	if op.command == nil {
		return b.Doc()
	}
	if op.opID == 0 {
		op.opID = c.server.lastOpID.Add(1)
	}
	ns := document.Namespace{DB: op.db, Collection: "$cmd"}
	if _, target := op.body.First(); target.Type == bson.TypeString {
		ns.Collection = target.Text()
	} else if target := op.body.Get("collection"); target.Type == bson.TypeString {
		ns.Collection = target.Text()
	}
	kind := opKindNames[op.command.kind]
	if op.command.kind == opDelete {
		kind = "remove"
	}
	elapsed := meter.Since(op.started)
	b.AddAll(bson.D("opid", bson.Int(op.opID), "lsid", op.body.Get("lsid"), "secs_running", int64(elapsed.Seconds()),
		"microsecs_running", elapsed.Microseconds(), "op", kind, "ns", ns.String(), "command", shownCommand(withoutSecrets(op.body)),
		"numYields", 0, "waitingForLock", false))
	if c.ctx.Err() != nil {
		b.Add("killPending", bson.Bool(true))
	}
	if i := slices.IndexFunc(*builds, func(b *document.Build) bool { return b.Namespace == ns }); i >= 0 && op.command.name == "createIndexes" {
		b.AddAll(describeProgress((*builds)[i]))
		*builds = slices.Delete(*builds, i, i+1)
	}
	return b.Doc()
}

// idleTransactions describes the open transactions that are between statements, to an admin.
func (s *Server) idleTransactions(viewer auth.Caller) (all []bson.Doc) {
	if !viewer.IsAdmin() {
		return nil
	}
	for _, t := range s.engine.IdleTransactions() {
		all = append(all, bson.D("type", "idleSession", "host", s.Address, "desc", "inactive transaction", "active", false,
			"lsid", feed.SessionDoc(t.Session[:]), "transaction", bson.D("parameters", bson.D("txnNumber", t.Number, "autocommit", false),
				"timeOpenMicros", s.engine.Now().Sub(t.Started).Microseconds())))
	}
	return all
}

func (s *Server) idleCursors(viewer auth.Caller) (all []bson.Doc) {
	s.cursors.mu.Lock()
	defer s.cursors.mu.Unlock()
	for id, c := range s.cursors.open {
		if c.interrupt == nil && (c.op.Caller == viewer || viewer.IsAdmin()) {
			_, tailable := c.source.(document.TailingCursor)
			all = append(all, bson.D("type", "idleCursor", "host", s.Address, "ns", c.ns.String(), "cursor", bson.D("cursorId", id,
				"lastAccessDate", bson.Date(c.lastUsed.UnixMilli()), "noCursorTimeout", c.noTimeout, "tailable", tailable, "awaitData", c.awaitData)))
		}
	}
	return all
}

func shownCommand(body bson.Doc) bson.Doc {
	if len(body) <= maxShownCommandBytes {
		return body
	}
	return bson.D("$truncated", messageOf(&errcode.Error{Message: body.String()}), "comment", body.Get("comment"))
}

func describeProgress(build *document.Build) bson.Doc {
	done := build.Done.Load()
	total := max(build.Total, done, 1)
	return bson.D("msg", fmt.Sprintf("Index Build: scanning collection: %d/%d %d%%", done, total, 100*done/total),
		"progress", bson.D("done", bson.Int(done), "total", bson.Int(total)))
}

func (r *request) currentOp() error {
	filter := bson.NewBuilder(nil)
	for name, v := range r.body.All() {
		if _, isOption := r.command.schema.rules[name]; !isOption && name != r.name {
			filter.Add(name, v)
		}
	}
	ops, err := r.filtered(filter.Doc(), append(r.server.operations(r.caller, r.args.flag("$all")), r.server.idleTransactions(r.caller)...))
	r.reply.Add("inprog", bson.Of(ops))
	return err
}

func (r *request) killOp() error {
	v := r.args.get("op")
	id, whole := v.ExactInt()
	switch {
	case v.IsMissing():
		return errcode.New(errcode.NoSuchKey, `Missing expected field "op"`)
	case !v.IsNumber():
		return errWrongType("killOp.op", v, isNumber)
	case !whole:
		return errcode.New(errcode.BadValue, "op must be a whole number, not %s", v)
	}
	for _, c := range r.server.connections() {
		c.interrupt(errKilled, func(op *running) bool {
			return id != 0 && op.opID == id && (op.caller == r.caller || r.caller.IsAdmin())
		})
	}
	return r.add("info", "attempting to kill op")
}
