package mongo

import (
	"math"

	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// enableSharding only checks its arguments: as in MongoDB, any database may have sharded collections.
func (r *request) enableSharding() error {
	if err := r.requireValue(isString); err != nil {
		return err
	}
	switch db := r.value.Text(); {
	case db == "admin" || db == "local":
		return errcode.New(errcode.InvalidOptions, "cannot shard the database %s", db)
	case r.args.has("primaryShard") && r.args.text("primaryShard") != shardName:
		return errcode.New(errcode.ShardNotFound, "the only shard is %s", shardName)
	default:
		return document.CheckDatabaseName(db)
	}
}

func (r *request) shardCollection() error {
	if err := r.requireValue(isString); err != nil {
		return err
	}
	ns := document.ParseNamespace(r.value.Text())
	err := r.op.Shard(ns, document.ShardOptions{
		Key: r.args.doc("key"), Collation: r.args.doc("collation"), Unique: r.args.flag("unique"),
		Buckets: int(min(r.args.int("numInitialChunks"), math.MaxInt32)),
	})
	if err != nil {
		return err
	}
	return r.add("collectionsharded", ns.String())
}

// configCollection is a sharded collection's entry in config.collections.
func configCollection(c document.Sharded) bson.Doc {
	return bson.D("_id", c.Namespace.String(), "lastmod", bson.Date(int64(c.Since>>32)*1000), "timestamp", bson.Timestamp(c.Since),
		"uuid", c.UUID, "key", c.Key, "unique", c.Unique, "noBalance", false)
}

// configChunk is its entry in config.chunks: the one shard that clients are shown has all of it.
func configChunk(c document.Sharded) bson.Doc {
	low, high := bson.NewBuilder(nil), bson.NewBuilder(nil)
	for path := range c.Key.All() {
		low.Add(path, bson.MinKey)
		high.Add(path, bson.MaxKey)
	}
	return bson.D("_id", c.UUID, "uuid", c.UUID, "min", low.Doc(), "max", high.Doc(), "shard", shardName, "lastmod", bson.Timestamp(1<<32))
}

func (r *request) distributionStage(document.Namespace, bson.Value) (docs []bson.Doc, _ error) {
	if !r.server.isMongos() {
		return nil, errcode.New(6789101, "The $shardedDataDistribution stage can only be run on mongos")
	}
	for _, c := range r.server.engine.ShardedCollections() {
		s, err := r.op.Stats(c.Namespace)
		if errcode.Of(err) == errcode.NamespaceNotFound { // dropped meanwhile
			continue
		} else if err != nil {
			return nil, err
		}
		docs = append(docs, bson.D("ns", c.Namespace.String(), "shards", []bson.Doc{bson.D("shardName", shardName, "numOrphanedDocs", 0,
			"numOwnedDocuments", bson.Int(s.Docs), "ownedSizeBytes", bson.Int(s.Bytes), "orphanedSizeBytes", 0)}))
	}
	return docs, nil
}
