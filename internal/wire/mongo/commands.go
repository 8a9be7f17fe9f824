package mongo

import (
	"maps"
	"slices"
)

type fields = map[string]rule

func with(base, more fields) fields {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}

// commandTable lists every command that Stele runs, or refuses by name.
func commandTable() []command {
	return slices.Concat(dataCommands(), schemaCommands(), sessionCommands(), serverCommands(), userCommands(), refusedCommands())
}

func dataCommands() []command {
	const (
		read   = reads | transactional | onCollection | stable
		write  = writes | retryable | transactional | onCollection | stable
		option = isBool | notNull
		object = isDoc | notNull
		hint   = isAnything | notNull
	)
	writeFields := fields{
		"bypassDocumentValidation": isFlag, "bypassEmptyTsReplacement": option, "ordered": isBool, "collectionUUID": isBinary,
		"stmtIds": isArray | refused, "encryptionInformation": isDoc | refused,
	}
	return []command{
		{name: "find", run: (*request).find, explain: (*request).explainFind, traits: read, kind: opFind, fields: fields{
			"filter": object, "sort": object, "projection": object, "collation": object, "hint": hint, "min": object, "max": object,
			"skip": isCount, "limit": isCount, "batchSize": isCount, "singleBatch": option, "let": isDoc,
			"returnKey": option, "showRecordId": option, "tailable": option, "awaitData": option, "noCursorTimeout": option,
			"allowPartialResults": option, "allowDiskUse": option, "oplogReplay": option, "collectionUUID": isBinary,
			"encryptionInformation": isDoc | refused,
		}, note: "Natural order is `_id` order, except in a capped collection."},
		{name: "aggregate", run: (*request).aggregate, explain: (*request).explainAggregate, traits: read&^onCollection | writes, fields: fields{
			"pipeline": isArray | notNull | required, "cursor": object, "explain": option, "allowDiskUse": option, "collation": isDoc,
			"hint": hint, "let": isDoc, "bypassDocumentValidation": isFlag, "collectionUUID": isBinary, "encryptionInformation": isDoc | refused,
		}},
		{name: "getMore", run: (*request).getMore, traits: transactional | stable | ownsMaxTime, kind: opGetMore, fields: fields{
			"collection": isString | required, "batchSize": isCount,
		}},
		{name: "killCursors", run: (*request).killCursors, traits: transactional | onCollection | stable, fields: fields{
			"cursors": isArray | required,
		}},
		{name: "count", run: (*request).count, explain: (*request).explainCount, traits: read&^transactional | badNameIsNamespaceError, fields: fields{
			"query": isDoc, "limit": isAnything | notNull | unrounded, "skip": isCount, "hint": hint, "collation": isDoc, "fields": isAnything,
		}, note: "Always exact, and so reads the collection even with no query."},
		{name: "distinct", run: (*request).distinct, explain: (*request).explainDistinct, traits: read&^stable | badNameIsNamespaceError, fields: fields{
			"key": isString | required, "query": isDoc, "collation": isDoc, "hint": hint,
		}},
		{name: "insert", run: (*request).insert, traits: write | keepsNothing, kind: opInsert, fields: with(writeFields, fields{
			"documents": isArray | required,
		})},
		{name: "update", run: (*request).update, explain: (*request).explainUpdate, traits: write, kind: opUpdate, fields: with(writeFields, fields{
			"updates": isArray | required, "let": isDoc,
		})},
		{name: "delete", run: (*request).delete, explain: (*request).explainDelete, traits: write, kind: opDelete, fields: with(writeFields, fields{
			"deletes": isArray | required, "let": isDoc,
		})},
		{name: "findAndModify", aliases: []string{"findandmodify"}, run: (*request).findAndModify, explain: (*request).explainFindAndModify, traits: write, fields: fields{
			"query": isDoc, "sort": isDoc, "fields": isDoc, "update": hint, "remove": isFlag, "new": isFlag, "upsert": isFlag,
			"arrayFilters": isArray, "collation": isDoc, "hint": hint, "let": isDoc, "bypassDocumentValidation": isFlag,
			"bypassEmptyTsReplacement": option, "encryptionInformation": isDoc | refused,
		}},
		{name: "bulkWrite", run: (*request).bulkWrite, traits: write&^onCollection | adminOnly, fields: fields{
			"ops": isArray | required, "nsInfo": isArray | required, "ordered": isBool, "errorsOnly": isBool, "let": isDoc,
			"cursor": isDoc, "bypassDocumentValidation": isFlag, "bypassEmptyTsReplacement": option,
		}},
		{name: "explain", run: (*request).explain, traits: stable, fields: fields{"verbosity": isString},
			note: "Always in the shape of a single mongod's classic engine."},
	}
}

func schemaCommands() []command {
	const change = writes | onCollection | stable
	optionFields := fields{
		"validator": isDoc, "validationLevel": isString, "validationAction": isString, "viewOn": isString, "pipeline": isArray,
		"changeStreamPreAndPostImages": isDoc, "timeseries": isDoc | refused, "retention": isDoc | isString,
	}
	return []command{
		{name: "create", run: (*request).create, traits: change | transactional, fields: with(optionFields, fields{
			"capped": isFlag, "size": isNumber, "max": isNumber, "collation": isDoc, "idIndex": isDoc, "autoIndexId": isFlag, "flags": isNumber,
			"clusteredIndex": isDoc | isFlag, "expireAfterSeconds": isNumber, "storageEngine": isDoc, "indexOptionDefaults": isDoc,
			"encryptedFields": isDoc | refused,
		}), note: "`storageEngine` and `indexOptionDefaults` are kept and have no effect."},
		{name: "collMod", run: (*request).collMod, traits: change, fields: with(optionFields, fields{
			"index": isDoc, "cappedSize": isNumber, "cappedMax": isNumber, "expireAfterSeconds": isNumber | isString,
			"collectionUUID": isBinary, "dryRun": isBool | refused,
		}), note: "An index cannot be converted to a unique one."},
		{name: "drop", run: (*request).drop, traits: change, fields: fields{"collectionUUID": isBinary}},
		{name: "dropDatabase", run: (*request).dropDatabase, traits: writes | stable},
		{name: "renameCollection", run: (*request).renameCollection, traits: writes | adminOnly, fields: fields{
			"to": isString | required, "dropTarget": isBool | isBinary | notNull, "stayTemp": isBool, "collectionUUID": isBinary,
		}},
		{name: "listCollections", run: (*request).listCollections, traits: stable, fields: fields{
			"filter": isDoc, "nameOnly": isBool, "authorizedCollections": isBool, "cursor": isDoc,
		}, note: "There is no `system.views`."},
		{name: "listDatabases", run: (*request).listDatabases, traits: stable | adminOnly, fields: fields{
			"filter": isDoc, "nameOnly": isFlag, "authorizedDatabases": isBool,
		}},
		{name: "createIndexes", run: (*request).createIndexes, traits: change | transactional, fields: fields{
			"indexes": isArray | required, "ignoreUnknownIndexOptions": isFlag, "commitQuorum": isAnything, "collectionUUID": isBinary, "v": isNumber,
		}},
		{name: "listIndexes", run: (*request).listIndexes, traits: onCollection | stable | badNameIsNamespaceError, fields: fields{
			"cursor": isDoc, "includeBuildUUIDs": isFlag | refused, "includeIndexBuildInfo": isFlag | refused,
		}},
		{name: "dropIndexes", aliases: []string{"deleteIndexes"}, run: (*request).dropIndexes, traits: change, fields: fields{
			"index": isString | isDoc | isArray | required, "collectionUUID": isBinary,
		}},
		{name: "enableSharding", aliases: []string{"enablesharding"}, run: (*request).enableSharding, traits: writes | adminOnly | mongosOnly,
			fields: fields{"primaryShard": isString}, note: "Without `--replica-set`. It is not needed, and makes no database."},
		{name: "shardCollection", aliases: []string{"shardcollection"}, run: (*request).shardCollection, traits: writes | adminOnly | mongosOnly, fields: fields{
			"key": isDoc | required, "unique": isFlag, "numInitialChunks": isCount, "collation": isDoc, "collectionUUID": isBinary,
			"presplitHashedZones": isFlag | refused, "timeseries": isDoc | refused,
		}, note: "Without `--replica-set`. See [sharded collections](#sharded-collections)."},
		{name: "planCacheClear", run: (*request).planCacheClear, traits: onCollection | badNameIsNamespaceError | anyFields,
			note: "Always forgets all of the collection's plans."},
		{name: "collStats", aliases: []string{"collstats"}, run: (*request).collStats, traits: onCollection, fields: fields{
			"scale": isNumber, "verbose": isFlag,
		}, note: "Reads the collection and its indexes. Index sizes are before compression."},
		{name: "dbStats", aliases: []string{"dbstats"}, run: (*request).dbStats, fields: fields{"scale": isNumber, "freeStorage": isFlag},
			note: "Reads the whole database."},
		{name: "dataSize", aliases: []string{"datasize"}, run: (*request).dataSize, fields: fields{
			"keyPattern": isDoc, "estimate": isFlag, "min": isDoc | refused, "max": isDoc | refused,
		}},
		{name: "validate", run: (*request).validate, traits: onCollection | badNameIsNamespaceError | anyFields, fields: fields{
			"repair": isAnything | refused, "fixMultikey": isAnything | refused,
		}, note: "Always full, on a snapshot, without blocking writes."},
	}
}

func sessionCommands() []command {
	const end = writes | transactional | endsTransaction | adminOnly | stable
	return []command{
		{name: "commitTransaction", run: (*request).commitTransaction, traits: end, fields: fields{"recoveryToken": isDoc}},
		{name: "abortTransaction", run: (*request).abortTransaction, traits: end, fields: fields{"recoveryToken": isDoc}},
		{name: "startSession", run: (*request).startSession, traits: anyFields},
		{name: "refreshSessions", run: (*request).refreshSessions, traits: stable | anyFields},
		{name: "endSessions", run: (*request).endSessions, traits: stable | anyFields},
		{name: "killSessions", run: (*request).killSessions, traits: anyFields},
		{name: "killAllSessions", run: (*request).killAllSessions, traits: anyFields},
		{name: "killAllSessionsByPattern", run: (*request).killAllSessionsByPattern, traits: anyFields},
	}
}

func serverCommands() []command {
	const admin = adminOnly | anyFields
	helloFields := fields{"helloOk": isFlag, "client": isDoc, "compression": isArray, "topologyVersion": isDoc, "maxAwaitTimeMS": isCount}
	return []command{
		{name: "hello", run: (*request).hello, traits: handshake | anyFields | stable, fields: helloFields},
		{name: "isMaster", aliases: []string{"ismaster"}, run: (*request).hello, traits: handshake | anyFields, fields: helloFields},
		{name: "ping", run: (*request).ping, traits: stable},
		{name: "buildInfo", aliases: []string{"buildinfo"}, run: (*request).buildInfo, traits: handshake | anyFields},
		{name: "hostInfo", run: (*request).hostInfo},
		{name: "connectionStatus", run: (*request).connectionStatus, fields: fields{"showPrivileges": isFlag}},
		{name: "whatsmyuri", run: (*request).whatsmyuri, traits: anyFields},
		{name: "listCommands", run: (*request).listCommands, traits: anyFields},
		{name: "getCmdLineOpts", run: (*request).getCmdLineOpts, traits: admin},
		{name: "getLog", run: (*request).getLog, traits: adminOnly, note: "Only `startupWarnings`. The log goes to standard error."},
		{name: "getParameter", run: (*request).getParameter, traits: admin, note: "Only the parameters that drivers and tools read."},
		{name: "getDefaultRWConcern", run: (*request).getDefaultRWConcern, traits: admin},
		{name: "serverStatus", run: (*request).serverStatus, traits: anyFields, note: "Only the sections that apply to Stele."},
		{name: "currentOp", run: (*request).currentOp, traits: admin, fields: fields{"$all": isAnything, "$ownOps": isAnything, "$truncateOps": isAnything}},
		{name: "killOp", run: (*request).killOp, traits: admin, fields: fields{"op": isAnything | notNull}},
		{name: "fsync", run: (*request).fsync, traits: admin, fields: fields{"lock": isAnything | refused}},
		{name: "replSetGetStatus", run: (*request).replSetGetStatus, traits: admin, note: "With `--replica-set`."},
		{name: "replSetGetConfig", run: (*request).replSetGetConfig, traits: admin, note: "With `--replica-set`."},
		{name: "replSetInitiate", run: (*request).replSetInitiate, traits: admin, note: "With `--replica-set`: always already initialized."},
		{name: "isdbgrid", run: (*request).isdbgrid, traits: mongosOnly | anyFields, note: "Without `--replica-set`."},
		{name: "listShards", run: (*request).listShards, traits: mongosOnly | admin, note: "Without `--replica-set`: one shard."},
		{name: "balancerStatus", run: (*request).balancerStatus, traits: mongosOnly | admin, note: "Without `--replica-set`: off."},
	}
}

func refusedCommands() (all []command) {
	for _, group := range []struct {
		note  string
		names []string
	}{
		{"use an aggregation pipeline", []string{"mapReduce"}},
		{"copy the documents into a new capped collection", []string{"convertToCapped", "cloneCollectionAsCapped"}},
		{"the store compacts itself", []string{"compact", "autoCompact", "reIndex"}},
		{"log in with SCRAM", []string{"authenticate"}},
		{"users belong to the whole server, so drop each by name", []string{"dropAllUsersFromDatabase"}},
		{"give users the built-in roles, or finer grants with `stele user grant`", []string{
			"createRole", "updateRole", "dropRole", "dropAllRolesFromDatabase", "rolesInfo",
			"grantRolesToRole", "revokeRolesFromRole", "grantPrivilegesToRole", "revokePrivilegesFromRole",
		}},
		{"copy the documents into a new collection with $merge", []string{"reshardCollection", "refineCollectionShardKey", "unshardCollection"}},
		{"the store places the buckets", []string{
			"addShard", "removeShard", "movePrimary", "moveCollection", "moveChunk", "moveRange", "split", "mergeChunks",
			"balancerStart", "addShardToZone", "updateZoneKeyRange",
		}},
		{"it needs Atlas Search", []string{"createSearchIndexes", "updateSearchIndex", "dropSearchIndex", "listSearchIndexes"}},
		{"steer the planner with hint, or hide an index", []string{
			"planCacheSetFilter", "planCacheListFilters", "planCacheClearFilters", "setQuerySettings", "removeQuerySettings",
		}},
		{"list the indexes and views, and look for those outside the Stable API", []string{"validateDBMetadata"}},
		{"use currentOp and serverStatus", []string{"profile", "top"}},
		{"the server is set by its flags and stopped by a signal", []string{"setParameter", "setDefaultRWConcern", "logRotate", "shutdown"}},
		{"there is no oplog; use a change stream", []string{"applyOps"}},
	} {
		for _, name := range group.names {
			all = append(all, command{name: name, note: group.note})
		}
	}
	return all
}
