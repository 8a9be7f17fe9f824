package system

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"

	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
)

// hostID follows from the address, so it outlasts a restart and differs between nodes on one store.
func hostID(address netip.AddrPort) []byte {
	id := schema.NameUUID([]byte(address.String()))
	return id[:]
}

// tokens places a node on the ring. It holds no data there: tokens only decide which requests a
// driver sends to it first, and this many give each node a share within about a tenth of even.
func (r *reading) tokens(address netip.AddrPort) []byte {
	if !r.node.Shared() {
		return texts(Token)
	}
	tokens := make([]string, 256)
	for i := range tokens {
		tokens[i] = strconv.FormatInt(types.Token(fmt.Appendf(nil, "%s %d", address, i)), 10)
	}
	slices.Sort(tokens)
	return texts(tokens...)
}

// addNode gives every node this one's schema version: no statement runs under a definition, and no
// change returns, before all the nodes have it.
func (r *reading) addNode(address netip.AddrPort, more row) {
	host, port, version := address.Addr().Unmap().AsSlice(), types.IntValue(int32(address.Port())), r.schema.Version()
	values := row{
		"data_center": text(schema.DataCenter), "rack": text("rack1"), "host_id": hostID(address), "tokens": r.tokens(address),
		"peer": host, "native_address": host, "broadcast_address": host, "listen_address": host, "rpc_address": host,
		"peer_port": port, "native_port": port, "broadcast_port": port, "listen_port": port, "rpc_port": port,
		"release_version": text(ReleaseVersion), "schema_version": version[:],
	}
	maps.Copy(values, more)
	r.add(values)
}

func (r *reading) local(context.Context) error {
	r.addNode(r.node.Address(), row{
		"key": text("local"), "bootstrapped": text("COMPLETED"), "cluster_name": text(ClusterName),
		"cql_version": text(CQLVersion), "native_protocol_version": text("5"),
		"partitioner": text("org.apache.cassandra.dht." + Partitioner),
	})
	return nil
}

func (r *reading) peers(context.Context) error {
	peers, _ := r.node.Peers()
	for _, address := range peers {
		r.addNode(address, nil)
	}
	return nil
}

func (r *reading) estimates(ctx context.Context) error {
	for _, table := range r.tables() {
		if r.schema.Keyspaces[table.Keyspace].System {
			continue
		}
		partitions, size, err := r.node.Estimate(ctx, table)
		if err != nil {
			return err
		}
		r.add(about(table, row{
			"range_type": text("primary"), "range_start": text(Token), "range_end": text(Token),
			"partitions_count": types.BigintValue(partitions), "mean_partition_size": types.BigintValue(size / max(partitions, 1)),
		}))
	}
	return nil
}

func builtViews(r *reading, table *schema.Table) {
	if table.View != nil && table.View.State == schema.Readable {
		r.add(about(table, row{"status_replicated": types.BoolValue(true)}))
	}
}

func viewBuildStatus(r *reading, table *schema.Table) {
	if table.View == nil {
		return
	}
	status := "STARTED"
	if table.View.State == schema.Readable {
		status = "SUCCESS"
	}
	peers, _ := r.node.Peers()
	for _, address := range append(peers, r.node.Address()) {
		r.add(about(table, row{"host_id": hostID(address), "status": text(status)}))
	}
}

func (r *reading) builtIndexes(context.Context) error {
	for keyspace := range r.keyspaces() {
		for _, table := range keyspace.Tables {
			for _, index := range table.CQLIndexes() {
				if index.State == schema.Readable {
					// Cassandra too keeps the keyspace under this name.
					r.add(row{"table_name": text(keyspace.Name), "index_name": text(index.Name)})
				}
			}
		}
	}
	return nil
}
