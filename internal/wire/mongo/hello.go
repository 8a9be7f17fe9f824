package mongo

import (
	"slices"
	"time"

	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

const (
	// wireVersion is MongoDB 8.0's. Drivers choose their commands by it.
	wireVersion           = 25
	sessionTimeoutMinutes = int(document.SessionTimeout / time.Minute)
	maxMetadataBytes      = 1024
	// maxHelloWait bounds maxAwaitTimeMS. A monitor that is answered early just waits again.
	maxHelloWait = time.Hour
)

func (r *request) hello() error {
	if err := r.awaitTopologyChange(); err != nil {
		return err
	}
	if client := r.args.doc("client"); client != nil && len(client) <= maxMetadataBytes {
		r.conn.mu.Lock()
		r.conn.metadata = client.Clone()
		r.conn.mu.Unlock()
	}
	s, primary := r.server, "ismaster"
	if r.name == "hello" {
		primary = "isWritablePrimary"
	}
	if r.args.flag("helloOk") {
		r.reply.Add("helloOk", bson.Bool(true))
	}
	if s.isMongos() {
		_ = r.add(primary, true, "msg", "isdbgrid")
	} else {
		r.reply.AddAll(s.replicaSetFields(primary))
	}
	_ = r.add("topologyVersion", bson.D("processId", s.processID, "counter", int64(0)),
		"maxBsonObjectSize", bson.MaxDocBytes, "maxMessageSizeBytes", maxMessageBytes, "maxWriteBatchSize", maxWriteBatch,
		"localTime", r.now(), "logicalSessionTimeoutMinutes", sessionTimeoutMinutes, "connectionId", bson.Int(r.conn.id),
		"minWireVersion", 0, "maxWireVersion", wireVersion, "readOnly", false)

	r.offerLogin()

	var shared []string
	for _, offered := range r.args.doc("compression").All() {
		isOffered := func(c compressor) bool { return bson.Identical(offered, bson.String(c.name)) }
		if slices.ContainsFunc(compressors, isOffered) && !slices.Contains(shared, offered.Text()) {
			shared = append(shared, offered.Text())
		}
	}
	if len(shared) > 0 {
		r.reply.Add("compression", bson.Of(shared))
	}
	return nil
}

// awaitTopologyChange holds a monitor's hello for as long as it asks, since the topology of a
// running server does not change. A monitor that allows it is then answered again, unasked.
func (r *request) awaitTopologyChange() error {
	version, wait := r.args.doc("topologyVersion"), r.args.get("maxAwaitTimeMS")
	if (version == nil) != wait.IsMissing() {
		return errcode.New(31368, "A request with 'topologyVersion' or 'maxAwaitTimeMS' must have both")
	}
	if version == nil || !bson.Identical(version.Get("processId"), r.server.processID) {
		return nil
	}
	defer r.waitedSince(meter.Now())
	select {
	case <-time.After(time.Duration(min(wait.AsInt(), maxHelloWait.Milliseconds())) * time.Millisecond):
		r.moreToCome = r.message.flags&(flagExhaustAllowed|flagMoreToCome) == flagExhaustAllowed
		return nil
	case <-r.context().Done():
		return r.op.Env.Check()
	}
}
