package mongo

import (
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
)

var (
	clusterCatalogSchema = newSchema(fields{"shards": isBool | notNull, "tracked": isBool | notNull, "balancingConfiguration": isBool | notNull})
	querySettingsSchema  = newSchema(fields{"showDebugQueryShape": isBool | notNull})
)

// clusterCatalogStage describes the collections of a database, or from admin those of them all.
func (r *request) clusterCatalogStage(ns document.Namespace, spec bson.Value) (docs []bson.Doc, _ error) {
	a, err := clusterCatalogSchema.parseStage("$listClusterCatalog", spec, 9621302)
	if err != nil {
		return nil, err
	}
	databases := []string{ns.DB}
	if ns.DB == "admin" {
		databases = r.server.engine.Databases()
	}
	for _, db := range databases {
		for _, c := range r.server.engine.Collections(db) {
			b, key := bson.NewBuilder(nil), r.server.engine.ShardKey(document.Namespace{DB: db, Collection: c.Get("name").Text()})
			b.AddAll(bson.D("ns", db+"."+c.Get("name").Text(), "db", db, "type", c.Get("type"), "options", c.Get("options"),
				"info", c.Get("info"), "idIndex", c.Get("idIndex"), "sharded", key != nil, "shardKey", key))
			if a.flag("tracked") {
				b.Add("tracked", bson.Bool(key != nil))
			}
			if a.flag("shards") && key != nil {
				b.Add("shards", bson.Of([]string{shardName}))
			} else if a.flag("shards") {
				b.Add("shards", emptyArray)
			}
			docs = append(docs, b.Doc())
		}
	}
	return docs, nil
}

// querySettingsStage lists nothing, since setQuerySettings is refused.
func (r *request) querySettingsStage(_ document.Namespace, spec bson.Value) ([]bson.Doc, error) {
	_, err := querySettingsSchema.parseStage("$querySettings", spec, 7746800)
	return nil, err
}
