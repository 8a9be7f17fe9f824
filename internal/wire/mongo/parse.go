package mongo

import (
	"math"
	"time"

	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

func (r *request) parse() (err error) {
	legacy := r.message.opCode == opQuery
	if legacy {
		err = r.readLegacyQuery(r.message.payload)
	} else if err = r.readSections(r.message.payload); err == nil {
		db := r.body.Get("$db")
		if db.Type != bson.TypeString {
			return errcode.New(40571, "OP_MSG requests require a $db argument")
		}
		r.db = db.Text()
	}
	if err != nil {
		return err
	}
	if err := r.findCommand(r.body); err != nil {
		return err
	}
	if legacy && !r.command.is(handshake) {
		return errcode.New(errcode.UnsupportedOpQueryCommand,
			"Unsupported OP_QUERY command: %s. The client driver may require an upgrade.", r.name)
	}
	return nil
}

func (r *request) findCommand(body bson.Doc) error {
	name, value := body.First()
	command := r.server.commands[name]
	if command == nil || command.is(mongosOnly) && !r.server.isMongos() {
		return errcode.New(errcode.CommandNotFound, "no such command: '%.100s'", name)
	}
	r.command, r.name, r.value = command, name, value
	return nil
}

// readArguments checks a command's fields against its row of the table.
func (r *request) readArguments(body bson.Doc) (err error) {
	c := r.command
	if c.run == nil {
		return errcode.New(errcode.CommandNotSupported, "the command %s is not supported by Stele: %s", c.name, c.note)
	}
	if err := r.readTarget(); err != nil {
		return err
	}
	fields := body.Fields()
	fields.Next()
	for name, v := fields.Next(); !v.IsMissing(); name, v = fields.Next() {
		if r.args, err = c.schema.add(r.args, c.name, name, v); err != nil {
			return err
		}
	}
	for _, s := range r.sequences {
		if !batchNames[string(s.name)] {
			return errcode.New(40472, "%s does not take '%.100s' as a document sequence", c.name, s.name)
		}
		if r.args, err = c.schema.add(r.args, c.name, string(s.name), emptyArray); err != nil {
			return err
		}
	}
	if err := c.schema.checkRequired(r.args, c.name); err != nil {
		return err
	}
	return r.checkAPIVersion()
}

// requireValue checks the value that follows the command's name.
func (r *request) requireValue(want rule) error {
	if r.value.IsNullish() {
		return errMissing(r.name, r.name)
	}
	if !want.allows(r.value.Type) {
		return errWrongType(r.name+"."+r.name, r.value, want)
	}
	return nil
}

// emptyArray stands among the arguments for a document sequence.
var emptyArray = bson.ArrayOf()

// batchNames are the arguments that commands read with [request.batch].
var batchNames = map[string]bool{"documents": true, "updates": true, "deletes": true, "ops": true, "nsInfo": true, "indexes": true}

// batch returns an array of documents, whether it came in the body or as a sequence.
func (r *request) batch(name string) ([]bson.Doc, error) {
	for _, s := range r.sequences {
		if string(s.name) == name {
			return s.docs, nil
		}
	}
	return r.args.docs(name)
}

func (r *request) readTarget() error {
	c := r.command
	if err := document.CheckDatabaseName(r.db); err != nil {
		return err
	}
	if c.is(adminOnly) && r.db != "admin" {
		return errcode.New(errcode.Unauthorized, "%s may only be run against the admin database.", c.name)
	}
	if !c.is(onCollection) {
		return nil
	}
	if !r.value.IsText() {
		code := errcode.TypeMismatch
		if c.is(badNameIsNamespaceError) {
			code = errcode.InvalidNamespace
		}
		return errcode.New(code, "collection name has invalid type %s", r.value.Type)
	}
	r.ns = document.Namespace{DB: r.db, Collection: r.value.Text()}
	return r.ns.Check()
}

func (r *request) checkAPIVersion() error {
	switch version := r.args.get("apiVersion"); {
	case version.IsMissing() && (r.args.has("apiStrict") || r.args.has("apiDeprecationErrors")):
		return errcode.New(4886600, "Provided apiStrict and/or apiDeprecationErrors without passing apiVersion")
	case !version.IsMissing() && version.Text() != "1":
		return errcode.New(errcode.APIVersionError, "Cannot accept API version %s", version)
	case r.args.flag("apiStrict") && !r.command.is(stable):
		return errcode.New(errcode.APIStrictError, "Provided apiStrict:true, but the command %s is not in API Version 1", r.name)
	}
	return nil
}

func (r *request) readMaxTime() error {
	v := r.args.get("maxTimeMS")
	if v.IsMissing() {
		return nil
	}
	ms, whole := v.ExactInt()
	if !whole || ms > math.MaxInt32 {
		return errcode.New(errcode.BadValue, "maxTimeMS must be a whole number from 0 to %d, not %s", math.MaxInt32, v)
	}
	r.maxTime = time.Duration(ms) * time.Millisecond
	return nil
}
