package mongosh

import (
	"cmp"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
)

// method reads its arguments in order, and returns its command. The server judges the options.
type method func(*chain) bson.Doc

func (c *chain) filter() bson.Doc { return merged(c.options()) }

// onCollection is a command on the chain's collection, with the options that come next.
func (c *chain) onCollection(name string, pairs ...any) bson.Doc {
	return merged(bson.D(name, c.collection), bson.D(pairs...), c.options())
}

func plain(name string) method {
	return func(c *chain) bson.Doc { return merged(bson.D(name, 1), c.options()) }
}

func simple(name string) method { return func(c *chain) bson.Doc { return c.onCollection(name) } }

func onAdmin(m method) method {
	return func(c *chain) bson.Doc {
		c.Database = "admin"
		return m(c)
	}
}

var databaseMethods = map[string]method{
	"runCommand": runCommand, "adminCommand": onAdmin(runCommand),
	"stats": plain("dbStats"), "dropDatabase": plain("dropDatabase"), "hello": plain("hello"), "getUsers": plain("usersInfo"),
	"serverStatus": onAdmin(plain("serverStatus")), "currentOp": onAdmin(plain("currentOp")),
	"aggregate":          func(c *chain) bson.Doc { return aggregate(c, 1) },
	"getCollectionNames": func(*chain) bson.Doc { return bson.D("listCollections", 1, "nameOnly", true) },
	"getCollectionInfos": func(c *chain) bson.Doc { return bson.D("listCollections", 1, "filter", c.options()) },
	"createCollection":   func(c *chain) bson.Doc { return merged(bson.D("create", c.text()), c.options()) },
	"createView": func(c *chain) bson.Doc {
		return merged(bson.D("create", c.text(), "viewOn", c.text(), "pipeline", c.array()), c.options())
	},
}

var shardingMethods = map[string]method{
	"enableSharding": onAdmin(func(c *chain) bson.Doc { return bson.D("enableSharding", c.text()) }),
	"shardCollection": onAdmin(func(c *chain) bson.Doc {
		return merged(bson.D("shardCollection", c.text(), "key", c.doc(), "unique", c.optional("true or false", isAnything)), c.options())
	}),
}

var collectionMethods = map[string]method{
	"find": func(c *chain) bson.Doc {
		return c.onCollection("find", "filter", c.filter(), "projection", c.options())
	},
	"findOne": func(c *chain) bson.Doc {
		return c.onCollection("find", "filter", c.filter(), "projection", c.options(), "limit", 1)
	},
	"aggregate": func(c *chain) bson.Doc { return aggregate(c, c.collection) },
	"count":     count, "countDocuments": count, "estimatedDocumentCount": simple("count"),
	"distinct": func(c *chain) bson.Doc { return c.onCollection("distinct", "key", c.text(), "query", c.filter()) },

	"insertOne":  func(c *chain) bson.Doc { return c.onCollection("insert", "documents", []bson.Doc{merged(c.doc())}) },
	"insertMany": func(c *chain) bson.Doc { return c.onCollection("insert", "documents", c.array()) },
	"updateOne":  func(c *chain) bson.Doc { return c.write("update", "q", c.doc(), "u", c.operators()) },
	"updateMany": func(c *chain) bson.Doc { return c.write("update", "q", c.doc(), "u", c.operators(), "multi", true) },
	"replaceOne": func(c *chain) bson.Doc { return c.write("update", "q", c.doc(), "u", c.replacement()) },
	"deleteOne":  func(c *chain) bson.Doc { return c.write("delete", "q", c.doc(), "limit", 1) },
	"deleteMany": func(c *chain) bson.Doc { return c.write("delete", "q", c.doc(), "limit", 0) },

	"findAndModify":     simple("findAndModify"),
	"findOneAndUpdate":  func(c *chain) bson.Doc { return c.findAndModify("query", c.doc(), "update", c.operators()) },
	"findOneAndReplace": func(c *chain) bson.Doc { return c.findAndModify("query", c.doc(), "update", c.replacement()) },
	"findOneAndDelete":  func(c *chain) bson.Doc { return c.findAndModify("query", c.doc(), "remove", true) },

	"createIndex":   func(c *chain) bson.Doc { return c.createIndexes(c.required("an object", isDoc)) },
	"createIndexes": func(c *chain) bson.Doc { return c.createIndexes(docOf(c.array()).Values()...) },
	"getIndexes":    simple("listIndexes"), "hideIndex": hideIndex(true), "unhideIndex": hideIndex(false),
	"dropIndex": func(c *chain) bson.Doc { return bson.D("dropIndexes", c.collection, "index", c.index()) },
	"dropIndexes": func(c *chain) bson.Doc {
		return merged(bson.D("dropIndexes", c.collection, "index", "*"), bson.D("index", c.optional("indexes", isAnything)))
	},

	"drop": simple("drop"), "stats": simple("collStats"), "validate": simple("validate"),
	"renameCollection": func(c *chain) bson.Doc {
		prefix := c.Database + "."
		c.Database = "admin"
		return bson.D("renameCollection", prefix+c.collection, "to", prefix+c.text(), "dropTarget", c.optional("true or false", isAnything))
	},
}

func runCommand(c *chain) bson.Doc {
	v := c.required("an object or a name", func(v bson.Value) bool { return isDoc(v) || v.IsText() })
	if v.IsText() && !strings.ContainsRune(v.Text(), 0) {
		return bson.D(v.Text(), 1)
	}
	return merged(docOf(v))
}

func count(c *chain) bson.Doc { return c.onCollection("count", "query", c.filter()) }

// aggregate takes a pipeline and its options, or else each stage as an argument.
func aggregate(c *chain, target any) bson.Doc {
	if args := c.call.args; len(args) == 0 || !isArray(args[0]) {
		c.used = len(args)
		return bson.D("aggregate", target, "pipeline", args, "cursor", bson.Empty)
	}
	return merged(bson.D("aggregate", target, "pipeline", c.array(), "cursor", bson.Empty), c.options())
}

func hasOperators(v bson.Value) bool {
	name, _ := docOf(v).First()
	return isArray(v) || strings.HasPrefix(name, "$")
}

// operators refuses what the command would take for a replacement, and so lose the other fields.
func (c *chain) operators() bson.Value {
	return c.required("a pipeline, or an object of operators such as $set", hasOperators)
}

func (c *chain) replacement() bson.Value {
	return c.required("an object with no operators", func(v bson.Value) bool { return isDoc(v) && !hasOperators(v) })
}

// write shares the options that come next between an update or a delete and its one statement.
func (c *chain) write(name string, pairs ...any) bson.Doc {
	outer, inner := bson.NewBuilder(nil), bson.NewBuilder(nil)
	for option, v := range c.options().All() {
		if slices.Contains([]string{"upsert", "arrayFilters", "hint", "collation", "sort"}, option) {
			inner.Add(option, v)
		} else {
			outer.Add(option, v)
		}
	}
	return merged(bson.D(name, c.collection, name+"s", []bson.Doc{merged(bson.D(pairs...), inner.Doc())}), outer.Doc())
}

func (c *chain) findAndModify(pairs ...any) bson.Doc {
	options := bson.NewBuilder(nil)
	for option, v := range c.options().All() {
		switch {
		case option == "projection":
			option = "fields"
		case option == "returnNewDocument":
			option = "new"
		case option == "returnDocument" && v.IsText() && (v.Text() == "before" || v.Text() == "after"):
			option, v = "new", bson.Bool(v.Text() == "after")
		}
		options.Add(option, v)
	}
	return merged(bson.D("findAndModify", c.collection), bson.D(pairs...), options.Doc())
}

// maxIndexes is above what a collection can have, and bounds the copies of the options.
const maxIndexes = 100

func (c *chain) createIndexes(keys ...bson.Value) bson.Doc {
	if len(keys) > maxIndexes {
		c.fail("%s takes at most %d indexes", c.call.name, maxIndexes)
		return nil
	}
	options, indexes := c.options(), []bson.Doc{}
	for _, key := range keys {
		var parts []string
		for field, kind := range docOf(key).All() {
			parts = append(parts, field, textAt([]bson.Value{kind}, 0))
		}
		indexes = append(indexes, merged(bson.D("key", key, "name", strings.Join(parts, "_")), options))
	}
	return bson.D("createIndexes", c.collection, "indexes", indexes)
}

func (c *chain) index() bson.Value {
	return c.required("an index's name or keys", func(v bson.Value) bool { return isDoc(v) || v.IsText() && v.Text() != "*" })
}

func hideIndex(hidden bool) method {
	return func(c *chain) bson.Doc {
		index, by := c.index(), "name"
		if isDoc(index) {
			by = "keyPattern"
		}
		return bson.D("collMod", c.collection, "index", bson.D(by, index, "hidden", hidden))
	}
}

// cursorOptions are the methods of a cursor that set a field of its command, which has their name unless one is given.
var cursorOptions = map[string]string{
	"sort": "", "limit": "", "skip": "", "projection": "", "project": "projection", "hint": "", "collation": "",
	"min": "", "max": "", "comment": "", "maxTimeMS": "", "batchSize": "",
}

// maxRefinements bounds the copies of a command.
const maxRefinements = 32

// refine applies a method of a cursor.
func (c *chain) refine() {
	name := c.call.name
	command, collection := c.Command.First()
	field, sets := cursorOptions[name]
	switch {
	case len(c.links) > maxRefinements:
		c.fail("a cursor takes at most %d methods", maxRefinements)
	case !c.call.called:
		c.fail("the console runs no JavaScript, and so cannot take .%.100s of a result", name)
	case name == "toArray" || name == "pretty":
	case sets && command == "find":
		c.Command = merged(c.Command, bson.D(cmp.Or(field, name), c.required("a value", isAnything)))
	case name == "allowDiskUse" && (command == "find" || command == "aggregate"):
		c.Command = merged(c.Command, bson.D(name, true), bson.D(name, c.optional("true or false", isAnything)))
	case (name == "count" || name == "size" || name == "itcount") && command == "find":
		get := c.Command.Get
		c.Command = bson.D("count", collection, "query", get("filter"), "skip", get("skip"), "limit", get("limit"),
			"hint", get("hint"), "collation", get("collation"), "maxTimeMS", get("maxTimeMS"))
	default:
		c.fail("the console has no method %.100s after %s", name, command)
	}
}
