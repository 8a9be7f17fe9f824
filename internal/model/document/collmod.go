package document

import (
	"math"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/feed"
	"github.com/steledb/stele/internal/model/document/index"
)

// Alter applies collMod's options, whose types are known to be right, and returns the fields
// that its reply adds.
func (op *Op) Alter(ns Namespace, changes bson.Doc) (reply bson.Doc, err error) {
	if changes.Get("retention").IsMissing() {
		return op.alter(ns, changes)
	}
	if _, err := op.engine.Handle(op.Env.Context, ns); err != nil { // for a complete record of its _ids
		return nil, err
	}
	// No sweep may go on deleting by the old retention once this returns.
	err = op.whileLocked(op.lock, buildLock(ns), func() (err error) {
		if err = op.deleteHidden(ns, changes.Get("retention")); err == nil {
			reply, err = op.alter(ns, changes)
		}
		return err
	})
	return reply, err
}

func (op *Op) alter(ns Namespace, changes bson.Doc) (reply bson.Doc, err error) {
	c, err := op.lookup(ns)
	if err != nil {
		return nil, err
	}
	if c == nil {
		return nil, errNotFound(ns)
	}
	changes = changes.Clone()
	if err := op.checkValidation(ns, changes, c.collator); err != nil {
		return nil, err
	}
	err = op.edit(c, feed.Events{op.event("modify", c, changes)}, func(c *collection) (err error) {
		for name, v := range changes.All() {
			if forView := name == "viewOn" || name == "pipeline"; forView != c.isView() {
				return errcode.New(errcode.InvalidOptions, "collMod's option '%s' does not apply to %s", name, ns)
			}
			if name == "index" {
				reply, err = c.alterIndex(v.Doc())
			} else {
				err = c.alterOption(name, v)
			}
			if err != nil {
				return err
			}
		}
		if c.isView() {
			on := Namespace{ns.DB, c.options.Get("viewOn").Text()}
			return op.checkView(ns, on, c.options.Get("pipeline").Doc(), c.collation.Spec())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	// Once it replies, no write may still be passing by the old validator.
	return reply, op.engine.catalog.AwaitOlder(op.Env.Context, ns.name())
}

// ForgetPlans makes the planner choose afresh for each shape of query on a collection.
func (op *Op) ForgetPlans(ns Namespace) error {
	c, err := op.lookupCollection(ns)
	if err == nil {
		err = op.edit(c, nil, func(*collection) error { return nil }) // a new version has a new cache
	}
	if errcode.Of(err) == errcode.NamespaceNotFound {
		return nil
	}
	return err
}

func (c *collection) alterOption(name string, v bson.Value) (err error) {
	switch name {
	case "cappedSize", "cappedMax":
		if !c.isCapped() {
			return errcode.New(errcode.InvalidOptions, "Collection must be capped.")
		}
		if name == "cappedSize" {
			name, v, err = "size", bson.Int(v.AsInt()), checkCappedSize(v.AsInt())
		} else {
			name, v, err = "max", cappedMax(v.AsInt()), checkCappedMax(v.AsInt())
		}
	case "validator":
		if v.Doc().IsEmpty() {
			v = bson.Missing
		}
		defer c.defaultOption("validationAction", "error")
		defer c.defaultOption("validationLevel", "strict")
	case "changeStreamPreAndPostImages":
		if !v.Doc().Get("enabled").Truthy() {
			v = bson.Missing
		}
	case "retention":
		v, err = c.alterRetention(v)
		c.idUsage.sweepDue.Store(0)
	case "viewOn":
		if v.Text() == "" {
			return errcode.New(errcode.BadValue, "'viewOn' cannot be empty")
		}
	case "expireAfterSeconds":
		if c.options.Get("clusteredIndex").IsMissing() {
			return errcode.New(errcode.InvalidOptions, "'expireAfterSeconds' is only supported on collections clustered by _id")
		}
		return errcode.Unsupported("expireAfterSeconds on a clustered collection")
	}
	c.options = withField(c.options, name, v)
	return err
}

func (c *collection) defaultOption(name, value string) {
	if c.options.Get(name).IsMissing() {
		c.options = withField(c.options, name, bson.String(value))
	}
}

func (c *collection) alterIndex(change bson.Doc) (bson.Doc, error) {
	name, pattern := change.Get("name"), change.Get("keyPattern")
	seconds, hidden := change.Get("expireAfterSeconds"), change.Get("hidden")
	for _, option := range []string{"unique", "prepareUnique", "forceNonUnique"} {
		if !change.Get(option).IsMissing() {
			return nil, errcode.Unsupported("collMod's index option '" + option + "'")
		}
	}
	switch {
	case name.IsMissing() == pattern.IsMissing():
		return nil, errcode.New(errcode.InvalidOptions, "Must specify either index name or key pattern, and not both.")
	case seconds.IsMissing() && hidden.IsMissing():
		return nil, errcode.New(errcode.InvalidOptions, "no expireAfterSeconds or hidden field")
	case name.IsMissing():
		name = pattern
	}
	if name.Type == bson.TypeString && name.Text() == idIndexName || isIDKey(docOf(name)) {
		if !seconds.IsMissing() {
			return nil, errcode.New(errcode.InvalidOptions, "the _id field does not support TTL indexes")
		}
		return nil, errcode.New(errcode.BadValue, "can't hide _id index")
	}
	ix, err := c.findIndex(name)
	if err != nil {
		return nil, err
	}

	spec, reply := ix.Spec, bson.NewBuilder(nil)
	if !seconds.IsMissing() {
		switch {
		case ix.Key.Len() > 1:
			return nil, errcode.New(errcode.InvalidOptions, "TTL indexes are single-field indexes, compound indexes do not support TTL")
		case seconds.AsInt() < 0:
			return nil, errcode.New(errcode.InvalidOptions, "TTL index 'expireAfterSeconds' option cannot be less than 0")
		case ix.TTL:
			reply.Add("expireAfterSeconds_old", bson.Int64(ix.ExpireAfterSeconds))
		}
		n := min(seconds.AsInt(), math.MaxInt32)
		reply.Add("expireAfterSeconds_new", bson.Int64(n))
		spec = withField(spec, "expireAfterSeconds", bson.Int(n))
	}
	if !hidden.IsMissing() && hidden.Truthy() != ix.Hidden {
		reply.Add("hidden_old", bson.Bool(ix.Hidden))
		reply.Add("hidden_new", bson.Bool(!ix.Hidden))
		if hidden = bson.Bool(true); ix.Hidden {
			hidden = bson.Missing
		}
		spec, ix.usage = withField(spec, "hidden", hidden), newUsage()
	}
	ix.Index, err = index.New(spec, ix.Space, ix.Multikey)
	return reply.Doc(), err
}
