package mongo

import (
	"math"
	"time"

	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

func scaleOf(a arguments) (int64, error) {
	scale := a.intOr("scale", 1)
	if scale < 1 {
		return 0, errcode.New(errcode.BadValue, "BSON field 'scale' value must be >= 1, actual value '%s'", a.get("scale"))
	}
	return scale, nil
}

// storageStats is the reply of collStats, and the field of that name in $collStats.
func storageStats(s document.Stats, scale int64) bson.Doc {
	scale = min(scale, math.MaxInt32)
	scaled := func(bytes int64) bson.Value { return bson.Int(bytes / scale) }
	var average, maxDocs, maxBytes bson.Value
	if s.Docs > 0 {
		average = bson.Int(s.Bytes / s.Docs)
	}
	capped := s.Options.Get("capped").Truthy()
	if capped {
		maxDocs, maxBytes = bson.Int(s.Options.Get("max").AsInt()), scaled(s.Options.Get("size").AsInt())
	}
	sizes, details := bson.NewBuilder(nil), bson.NewBuilder(nil)
	var building []string
	var indexBytes int64
	for _, ix := range s.Indexes {
		sizes.Add(ix.Name, scaled(ix.Bytes))
		details.Add(ix.Name, bson.Document(bson.Empty))
		indexBytes += ix.Bytes
		if ix.Building {
			building = append(building, ix.Name)
		}
	}
	return bson.D("size", scaled(s.Bytes), "count", bson.Int(s.Docs), "avgObjSize", average, "numOrphanDocs", 0,
		"storageSize", scaled(s.StorageBytes), "freeStorageSize", 0, "capped", capped, "max", maxDocs, "maxSize", maxBytes,
		"nindexes", len(s.Indexes), "indexDetails", details.Doc(), "indexBuilds", building, "totalIndexSize", scaled(indexBytes),
		"indexSizes", sizes.Doc(), "totalSize", scaled(s.StorageBytes+indexBytes), "scaleFactor", bson.Int(scale))
}

func (r *request) collStats() error {
	scale, err := scaleOf(r.args)
	if err != nil {
		return err
	}
	s, err := r.op.Stats(r.ns)
	if err != nil && errcode.Of(err) != errcode.NamespaceNotFound {
		return err
	}
	r.reply.Add("ns", bson.String(r.ns.String()))
	stats := storageStats(s, scale)
	r.reply.AddAll(stats)
	if r.server.engine.ShardKey(r.ns) != nil {
		return r.add("sharded", true, "nchunks", 1, "shards", bson.D(shardName, stats))
	} else if r.server.isMongos() {
		return r.add("sharded", false)
	}
	return nil
}

func (r *request) dbStats() error {
	scale, err := scaleOf(r.args)
	if err != nil {
		return err
	}
	var collections, views, docs, bytes, storageBytes, indexes, indexBytes int64
	for _, info := range r.server.engine.Collections(r.db) {
		s, err := r.op.Stats(document.Namespace{DB: r.db, Collection: info.Get("name").Text()})
		switch {
		case errcode.Of(err) == errcode.CommandNotSupportedOnView:
			views++
		case errcode.Of(err) == errcode.NamespaceNotFound: // dropped meanwhile
		case err != nil:
			return err
		default:
			collections++
		}
		docs, bytes, storageBytes = docs+s.Docs, bytes+s.Bytes, storageBytes+s.StorageBytes
		for _, ix := range s.Indexes {
			indexes, indexBytes = indexes+1, indexBytes+ix.Bytes
		}
	}
	scaled := func(bytes int64) float64 { return float64(bytes) / float64(scale) }
	var free bson.Value // the store keeps no free list: compaction returns space to the disk
	if r.args.flag("freeStorage") {
		free = bson.Double(0)
	}
	return r.add("db", r.db, "collections", collections, "views", views, "objects", docs,
		"avgObjSize", float64(bytes)/float64(max(docs, 1)), "dataSize", scaled(bytes),
		"storageSize", scaled(storageBytes), "freeStorageSize", free, "indexes", indexes,
		"indexSize", scaled(indexBytes), "indexFreeStorageSize", free,
		"totalSize", scaled(storageBytes+indexBytes), "totalFreeStorageSize", free, "scaleFactor", scale)
}

func (r *request) dataSize() error {
	if err := r.requireValue(isString); err != nil {
		return err
	}
	ns, started := document.ParseNamespace(r.value.Text()), time.Now()
	if err := ns.Check(); err != nil {
		return err
	}
	s, err := r.op.Stats(ns)
	if err != nil && errcode.Of(err) != errcode.NamespaceNotFound {
		return err
	}
	return r.add("size", s.Bytes, "numObjects", s.Docs, "millis", time.Since(started).Milliseconds(), "estimate", false)
}

func (r *request) validate() error {
	report, err := r.op.Check(r.ns)
	if err != nil {
		return err
	}
	keys, details := bson.NewBuilder(nil), bson.NewBuilder(nil)
	for _, ix := range report.Indexes {
		keys.Add(ix.Name, bson.Int(ix.Keys))
		details.Add(ix.Name, bson.Document(bson.D("valid", ix.Missing == 0 && ix.Extra == 0)))
	}
	var warnings []string
	if report.NonCompliant > 0 {
		warnings = append(warnings, "Some documents do not pass the collection's validator.")
	}
	return r.add("ns", r.ns.String(), "uuid", report.UUID, "nInvalidDocuments", bson.Int(report.Invalid),
		"nNonCompliantDocuments", bson.Int(report.NonCompliant), "nrecords", bson.Int(report.Docs),
		"nIndexes", len(report.Indexes), "keysPerIndex", keys.Doc(), "indexDetails", details.Doc(),
		"valid", len(report.Problems) == 0, "repaired", false, "warnings", warnings, "errors", report.Problems)
}
