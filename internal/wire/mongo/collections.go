package mongo

import (
	"slices"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/match"
)

var (
	imagesSchema      = newSchema(map[string]rule{"enabled": isBool | required})
	indexChangeSchema = newSchema(map[string]rule{
		"name": isString, "keyPattern": isDoc, "expireAfterSeconds": isNumber, "hidden": isFlag,
		"unique": isFlag, "prepareUnique": isFlag, "forceNonUnique": isFlag,
	})
)

// checkCollectionOptions checks the insides of the options that create and collMod share.
func (r *request) checkCollectionOptions() error {
	if d := r.args.doc("changeStreamPreAndPostImages"); d != nil {
		if _, err := imagesSchema.parse(nil, r.name+".changeStreamPreAndPostImages", d); err != nil {
			return err
		}
	}
	for name, engine := range r.args.doc("storageEngine").All() {
		if engine.Type != bson.TypeDoc {
			return errcode.New(errcode.BadValue, "'storageEngine.%.100s' has to be an embedded document.", name)
		}
	}
	_, err := r.args.docs("pipeline")
	return err
}

func (r *request) create() error {
	if err := r.checkCollectionOptions(); err != nil {
		return err
	}
	return r.op.Create(r.ns, r.args.only("capped", "size", "max", "validator", "validationLevel", "validationAction",
		"collation", "viewOn", "pipeline", "idIndex", "clusteredIndex", "expireAfterSeconds", "storageEngine",
		"indexOptionDefaults", "changeStreamPreAndPostImages", "retention"))
}

func (r *request) collMod() error {
	if err := r.checkCollectionOptions(); err != nil {
		return err
	}
	for i, arg := range r.args {
		if arg.name == "index" {
			change, err := indexChangeSchema.parse(nil, "collMod.index", arg.value.Doc())
			if err != nil {
				return err
			}
			r.args[i].value = bson.Document(change.all())
		}
	}
	reply, err := r.op.Alter(r.ns, r.args.only("index", "validator", "validationLevel", "validationAction",
		"viewOn", "pipeline", "cappedSize", "cappedMax", "expireAfterSeconds", "changeStreamPreAndPostImages", "retention"))
	r.reply.AddAll(reply)
	return err
}

func (r *request) drop() error {
	switch indexes, err := r.op.Drop(r.ns); {
	case err != nil || indexes < 0:
		return err
	case indexes == 0:
		return r.add("ns", r.ns.String())
	default:
		return r.add("nIndexesWas", indexes, "ns", r.ns.String())
	}
}

func (r *request) dropDatabase() error {
	if err := r.requireValue(isNumber); err != nil {
		return err
	}
	if r.value.AsDouble() != 1 {
		return errcode.New(5255100, "Have to pass 1 as 'drop' parameter")
	}
	if r.db == "admin" {
		return errcode.New(errcode.IllegalOperation, "Dropping the 'admin' database is prohibited.")
	}
	return r.op.DropDatabase(r.db)
}

func (r *request) renameCollection() error {
	if err := r.requireValue(isString); err != nil {
		return err
	}
	from, to := document.ParseNamespace(r.value.Text()), document.ParseNamespace(r.args.text("to"))
	for _, ns := range []document.Namespace{from, to} {
		if err := ns.Check(); err != nil {
			return err
		}
	}
	dropTarget := r.args.get("dropTarget")
	if dropTarget.Type == bson.TypeBinary {
		if _, err := uuidOf("renameCollection.dropTarget", dropTarget); err != nil {
			return err
		}
		if !bson.Identical(r.server.engine.Describe(to).Lookup("info.uuid"), dropTarget) {
			return errcode.New(errcode.CollectionUUIDMismatch, "the UUID of %s is not that given as dropTarget", to)
		}
	}
	return r.op.Rename(from, to, dropTarget.Truthy())
}

// filtered returns those of docs that match a filter.
func (r *request) filtered(filter bson.Doc, docs []bson.Doc) ([]bson.Doc, error) {
	f, err := match.CompileWith(filter, &r.op.Env, match.AllowExpr|match.AllowSchema)
	docs = slices.DeleteFunc(docs, func(d bson.Doc) (drop bool) {
		matches := false
		if err == nil {
			matches, err = f.Matches(d)
		}
		return !matches
	})
	return docs, err
}

func (r *request) listCollections() error {
	if err := r.op.AwaitCatalog(); err != nil {
		return err
	}
	if name := wholeDatabase(r.db); !r.caller.AllowsSome(auth.Read, name.Database) {
		return r.caller.Refusal(auth.Read, name)
	}
	var infos []bson.Doc
	// Object mappers ask about one collection at a time, in databases that may have thousands.
	if name := r.args.doc("filter").Get("name"); name.Type != bson.TypeString {
		infos = r.server.engine.Collections(r.db)
	} else if info := r.server.engine.Describe(document.Namespace{DB: r.db, Collection: name.Text()}); info != nil {
		infos = append(infos, info)
	}
	infos = slices.DeleteFunc(infos, func(info bson.Doc) bool {
		return !r.caller.Allows(auth.Read, auth.Collection(r.db, info.Get("name").Text()))
	})
	if r.args.flag("nameOnly") {
		for i, info := range infos {
			infos[i] = bson.D("name", info.Get("name"), "type", info.Get("type"))
		}
	}
	infos, err := r.filtered(r.args.doc("filter"), infos)
	if err != nil {
		return err
	}
	return r.replyWithList(document.Namespace{DB: r.db, Collection: "$cmd.listCollections"}, infos)
}

func (r *request) listDatabases() error {
	if err := r.op.AwaitCatalog(); err != nil {
		return err
	}
	names := r.server.engine.Databases()
	if !slices.Contains(names, "admin") { // tools take its presence for granted
		names = append(names, "admin")
		slices.Sort(names)
	}
	var infos []bson.Doc
	for _, name := range names {
		if !r.caller.AllowsSome(auth.Read, wholeDatabase(name).Database) {
			continue
		}
		if r.args.flag("nameOnly") {
			infos = append(infos, bson.D("name", name))
			continue
		}
		size, err := r.op.DatabaseSize(name)
		if err != nil {
			return err
		}
		infos = append(infos, bson.D("name", name, "sizeOnDisk", size, "empty", len(r.server.engine.Collections(name)) == 0))
	}
	infos, err := r.filtered(r.args.doc("filter"), infos)
	if err != nil {
		return err
	}
	r.reply.Add("databases", bson.Of(infos))
	if r.args.flag("nameOnly") {
		return nil
	}
	var total int64
	for _, info := range infos {
		total += info.Get("sizeOnDisk").Int()
	}
	return r.add("totalSize", total, "totalSizeMb", total>>20)
}

func (r *request) planCacheClear() error { return r.op.ForgetPlans(r.ns) }

func (r *request) createIndexes() error {
	specs, err := r.batch("indexes")
	if err != nil {
		return err
	}
	if len(specs) == 0 {
		return errcode.New(errcode.BadValue, "Must specify at least one index to create")
	}
	quorum := r.args.get("commitQuorum")
	switch {
	case quorum.IsMissing():
		quorum = bson.String("votingMembers")
	case quorum.IsNumber() && quorum.AsInt() > 1:
		return errcode.New(errcode.UnsatisfiableCommitQuorum, "Not enough data-bearing voting nodes to satisfy commit quorum")
	case !quorum.IsNumber() && quorum.Type != bson.TypeString || quorum.IsNumber() && quorum.AsInt() < 0:
		return errcode.New(errcode.FailedToParse, "commitQuorum has to be a name or a number that is not negative")
	}
	result, err := r.op.CreateIndexes(r.ns, specs, r.args.flag("ignoreUnknownIndexOptions"))
	if err != nil {
		return err
	}
	if result.Before == result.After && !result.CreatedCollection {
		return r.add("numIndexesBefore", result.Before, "numIndexesAfter", result.After, "commitQuorum", quorum, "note", "all indexes already exist")
	}
	return r.add("numIndexesBefore", result.Before, "numIndexesAfter", result.After,
		"createdCollectionAutomatically", result.CreatedCollection, "commitQuorum", quorum)
}

func (r *request) listIndexes() error {
	specs, err := r.op.Indexes(r.ns)
	if err != nil {
		return err
	}
	return r.replyWithList(r.ns, specs)
}

func (r *request) dropIndexes() error {
	which := r.args.get("index")
	if which.Type == bson.TypeArray {
		for i, name := range which.Doc().All() {
			if name.Type != bson.TypeString {
				return errWrongType("dropIndexes.index."+i, name, isString)
			}
		}
	}
	before, err := r.op.DropIndexes(r.ns, which)
	r.reply.Add("nIndexesWas", bson.Int(before))
	if which.Type == bson.TypeString && which.Text() == "*" {
		r.reply.Add("msg", bson.String("non-_id indexes dropped for collection"))
	}
	return err
}
