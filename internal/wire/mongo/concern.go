package mongo

import (
	"math"
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

const maxWriteConcernNodes = 50

var (
	writeConcernSchema = newSchema(map[string]rule{
		"w": isAnything | notNull, "j": isFlag, "fsync": isFlag, "wtimeout": isAnything,
		"provenance": isString, "getLastError": isAnything, "wOpTime": isAnything, "wElectionId": isAnything,
	})
	readConcernSchema = newSchema(map[string]rule{
		"level": isString, "afterClusterTime": isTimestamp | notNull, "atClusterTime": isTimestamp | notNull, "afterOpTime": isDoc, "provenance": isString,
	})
)

// concern is what a command's read and write concerns come to.
type concern struct {
	// relaxed lets a write's reply go before the sync, and journaled forbids that.
	relaxed, journaled bool
	// unsatisfied is a w that asks for more copies than the one that a client can see.
	unsatisfied bson.Value
	// durableRead makes a read's reply wait until what it saw cannot be lost.
	durableRead bool
	// snapshotTime is the time that a snapshot read sees, and endSnapshot lets go of it.
	snapshotTime uint64
	endSnapshot  func()
}

func (r *request) mustSync() bool {
	if r.session.inTransaction && !r.command.is(endsTransaction) {
		return false
	}
	writing := r.command.is(writes) && (!r.command.is(reads) || r.wrote)
	if writing {
		return r.concern.journaled || !r.concern.relaxed && !r.server.Periodic
	}
	return r.concern.durableRead
}

func (r *request) readConcerns() error {
	if d := r.args.doc("writeConcern"); d != nil {
		if err := r.readWriteConcern(d); err != nil {
			return err
		}
	}
	if d := r.args.doc("readConcern"); !d.IsEmpty() {
		return r.readReadConcern(d)
	}
	return nil
}

func (r *request) readWriteConcern(d bson.Doc) (err error) {
	if r.statement, err = writeConcernSchema.parse(r.statement[:0], "WriteConcernOptions", d); err != nil {
		return err
	}
	a, c := r.statement, &r.concern
	switch {
	case !r.command.is(writes):
		return errcode.New(errcode.InvalidOptions, "Command does not support writeConcern")
	case r.session.inTransaction && !r.command.is(endsTransaction):
		return errcode.New(errcode.InvalidOptions, "writeConcern is not allowed within a multi-statement transaction")
	case a.get("wtimeout").IsNumber() && a.int("wtimeout") > math.MaxInt32:
		return errcode.New(errcode.FailedToParse, "wtimeout must be a 32-bit integer")
	case a.flag("j") && a.flag("fsync"):
		return errcode.New(errcode.FailedToParse, "fsync and j options cannot be used together")
	}
	c.journaled, c.relaxed = a.flag("j") || a.flag("fsync"), a.has("j") && !a.flag("j")
	switch w := a.get("w"); {
	case w.IsNullish() || w.Type == bson.TypeString && w.Text() == "majority":
	case w.IsNumber() && !w.IsNaN() && w.AsInt() >= 0 && w.AsInt() <= maxWriteConcernNodes:
		c.relaxed = c.relaxed || w.AsInt() == 0
		if w.AsInt() > 1 {
			c.unsatisfied = w
		}
	case w.Type == bson.TypeString || isTagSet(w):
		c.unsatisfied = w
	default:
		return errcode.New(errcode.FailedToParse, "w has to be a name, tags or a number from 0 to %d; found: %s", maxWriteConcernNodes, w)
	}
	return nil
}

func isTagSet(w bson.Value) bool {
	return w.Type == bson.TypeDoc && !w.Doc().IsEmpty() &&
		!slices.ContainsFunc(w.Doc().Values(), func(nodes bson.Value) bool { return !nodes.IsNumber() })
}

func (c *concern) addError(reply *bson.Builder) {
	if c.unsatisfied.IsMissing() {
		return
	}
	code, message := errcode.UnsatisfiableWriteConcern, "Not enough data-bearing nodes"
	if !c.unsatisfied.IsNumber() {
		code, message = errcode.UnknownReplWriteConcern, "No write concern mode named "+c.unsatisfied.String()+" found in replica set configuration"
	}
	reply.Add("writeConcernError", bson.Document(bson.D("code", int32(code), "codeName", code.Name(), "errmsg", message,
		"errInfo", bson.D("writeConcern", bson.D("w", c.unsatisfied, "wtimeout", 0, "provenance", "clientSupplied")))))
}

func (r *request) readReadConcern(d bson.Doc) (err error) {
	if r.statement, err = readConcernSchema.parse(r.statement[:0], "readConcern", d); err != nil {
		return err
	}
	a := r.statement
	level, at := a.text("level"), a.get("atClusterTime")
	switch level {
	case "local", "available", "majority", "linearizable", "snapshot":
	default:
		if a.has("level") {
			return errcode.New(errcode.BadValue, "Enumeration value '%.100s' for field 'readConcern.level' is not a valid value.", level)
		}
		level = "local"
	}
	switch {
	case !at.IsMissing() && (level != "snapshot" || a.has("afterClusterTime") || at.Timestamp() == 0):
		return errcode.New(errcode.InvalidOptions, "atClusterTime needs level snapshot, a time other than zero, and no afterClusterTime")
	case a.has("afterClusterTime") && (level == "available" || level == "linearizable" || a.get("afterClusterTime").Timestamp() == 0):
		return errcode.New(errcode.InvalidOptions, "afterClusterTime needs level local, majority or snapshot, and a time other than zero")
	case r.session.inTransaction:
		return r.checkTransactionReadConcern(level, at)
	case level == "local":
		return nil
	case !r.command.is(reads):
		return errcode.New(errcode.InvalidOptions, "Command %s does not support read concern level %s: read concern not supported", r.name, level)
	case level == "snapshot" && r.command.name == "count":
		return errcode.New(errcode.InvalidOptions, "Command count does not support read concern level snapshot")
	case level == "snapshot":
		r.concern.snapshotTime, r.concern.endSnapshot, err = r.op.ReadAt(at.Timestamp())
	}
	r.concern.durableRead = level != "available"
	return err
}

// checkTransactionReadConcern only checks: every transaction reads a snapshot, and its commit syncs.
func (r *request) checkTransactionReadConcern(level string, at bson.Value) error {
	switch {
	case !r.args.flag("startTransaction"):
		return errcode.New(errcode.InvalidOptions, "Only the first command in a transaction may specify a readConcern")
	case level == "available" || level == "linearizable":
		return errcode.New(errcode.InvalidOptions,
			"The readConcern level must be either 'local' (default), 'majority' or 'snapshot' in order to run in a transaction")
	case !at.IsMissing():
		return errcode.Unsupported("atClusterTime in a transaction")
	}
	return nil
}

func (c *concern) addSnapshotTime(reply *bson.Builder) {
	if c.snapshotTime != 0 {
		reply.Add("atClusterTime", bson.Timestamp(c.snapshotTime))
	}
}

func (c *concern) release() {
	if c.endSnapshot != nil {
		c.endSnapshot()
		c.endSnapshot = nil
	}
}
