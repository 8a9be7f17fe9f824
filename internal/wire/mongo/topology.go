package mongo

import (
	"time"

	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// shardName is the one shard that clients are shown. The store's own shards are not theirs to manage.
const shardName = "stele"

// shard is the field that a mongos adds to statistics.
func (s *Server) shard() bson.Value {
	if s.isMongos() {
		return bson.String(shardName)
	}
	return bson.Missing
}

func (s *Server) shards() []bson.Doc {
	return []bson.Doc{bson.D("_id", shardName, "host", s.Address, "state", 1)}
}

// configContents gives the collections of the config database that sh.status() reads.
func (s *Server) configContents(ns document.Namespace) (docs []bson.Doc, found bool) {
	if ns.DB != "config" {
		return nil, false
	}
	switch ns.Collection {
	case "version":
		return []bson.Doc{bson.D("_id", 1, "clusterId", s.processID)}, true
	case "shards":
		return s.shards(), true
	case "settings": // with no entry, the shell takes the balancer to be on
		return []bson.Doc{bson.D("_id", "balancer", "mode", "off", "stopped", true)}, true
	case "collections":
		for _, c := range s.engine.ShardedCollections() {
			docs = append(docs, configCollection(c))
		}
		return docs, true
	case "chunks":
		for _, c := range s.engine.ShardedCollections() {
			docs = append(docs, configChunk(c))
		}
		return docs, true
	case "databases":
		for _, db := range s.engine.Databases() {
			docs = append(docs, bson.D("_id", db, "primary", shardName))
		}
		return docs, true
	}
	return nil, false
}

// electionID is that of a first term, and stays so: drivers ignore a primary whose id goes down.
var electionID = bson.OID(bson.ObjectID{0x7F, 0xFF, 0xFF, 0xFF, 11: 1})

func (s *Server) opTime() (opTime bson.Doc, date bson.Value) {
	now := s.engine.ClusterTime()
	return bson.D("ts", bson.Timestamp(now), "t", int64(1)), bson.Date(int64(now>>32) * 1000)
}

// replicaSetFields is what hello says of a one-member replica set.
func (s *Server) replicaSetFields(primary string) bson.Doc {
	opTime, date := s.opTime()
	return bson.D("hosts", []string{s.Address}, "setName", s.ReplicaSet, "setVersion", 1, primary, true, "secondary", false,
		"primary", s.Address, "me", s.Address, "electionId", electionID,
		"lastWrite", bson.D("opTime", opTime, "lastWriteDate", date, "majorityOpTime", opTime, "majorityWriteDate", date))
}

var errNoReplicaSet = &errcode.Error{
	Code: errcode.CommandNotSupported, Message: "this command is not supported through mongos; start Stele with --replica-set",
	Extra: bson.D("info", "mongos"),
}

func (r *request) replSetGetStatus() error {
	s := r.server
	if s.isMongos() {
		return errNoReplicaSet
	}
	opTime, date := s.opTime()
	member := bson.D("_id", 0, "name", s.Address, "health", 1.0, "state", 1, "stateStr", "PRIMARY",
		"uptime", int(time.Since(s.started).Seconds()), "optime", opTime, "optimeDate", date, "configVersion", 1, "self", true)
	return r.add("set", s.ReplicaSet, "date", r.now(), "myState", 1, "term", int64(1), "majorityVoteCount", 1,
		"writeMajorityCount", 1, "votingMembersCount", 1, "writableVotingMembersCount", 1, "members", []bson.Doc{member})
}

func (r *request) replSetGetConfig() error {
	s := r.server
	if s.isMongos() {
		return errNoReplicaSet
	}
	member := bson.D("_id", 0, "host", s.Address, "arbiterOnly", false, "buildIndexes", true, "hidden", false,
		"priority", 1.0, "tags", bson.Empty, "secondaryDelaySecs", int64(0), "votes", 1)
	return r.add("config", bson.D("_id", s.ReplicaSet, "version", 1, "term", 1, "members", []bson.Doc{member},
		"protocolVersion", int64(1), "writeConcernMajorityJournalDefault", true))
}

// replSetInitiate answers the start-up scripts that set up a replica set unless there is one.
func (r *request) replSetInitiate() error {
	if r.server.isMongos() {
		return errNoReplicaSet
	}
	return errcode.New(errcode.AlreadyInitialized, "already initialized")
}

func (r *request) isdbgrid() error { return r.add("isdbgrid", 1, "hostname", r.server.Address) }

func (r *request) listShards() error { return r.add("shards", r.server.shards()) }

func (r *request) balancerStatus() error {
	return r.add("mode", "off", "inBalancerRound", false, "numBalancerRounds", int64(0))
}

func (r *request) getDefaultRWConcern() error {
	return r.add("defaultReadConcern", bson.D("level", "local"), "defaultWriteConcern", bson.D("w", "majority", "wtimeout", 0),
		"defaultWriteConcernSource", "implicit", "defaultReadConcernSource", "implicit", "localUpdateWallClockTime", r.now())
}
