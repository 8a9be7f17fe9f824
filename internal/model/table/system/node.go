package system

import (
	"context"

	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
)

// hostID follows from the address, so it outlasts a restart and differs between nodes on one store.
func (r *reading) hostID() []byte {
	id := schema.NameUUID([]byte(r.node.Address().String()))
	return id[:]
}

func (r *reading) local(context.Context) error {
	address, version := r.node.Address(), r.schema.Version()
	host, port := address.Addr().Unmap().AsSlice(), types.IntValue(int32(address.Port()))
	r.add(row{
		"key": text("local"), "bootstrapped": text("COMPLETED"), "cluster_name": text(ClusterName),
		"data_center": text(schema.DataCenter), "rack": text("rack1"), "host_id": r.hostID(),
		"broadcast_address": host, "listen_address": host, "rpc_address": host,
		"broadcast_port": port, "listen_port": port, "rpc_port": port,
		"release_version": text(ReleaseVersion), "cql_version": text(CQLVersion), "native_protocol_version": text("5"),
		"partitioner": text("org.apache.cassandra.dht." + Partitioner), "tokens": texts(Token),
		"schema_version": version[:],
	})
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
	r.add(about(table, row{"host_id": r.hostID(), "status": text(status)}))
}

func (r *reading) builtIndexes(context.Context) error {
	for keyspace := range r.keyspaces() {
		for _, table := range keyspace.Tables {
			for _, index := range table.Indexes {
				if index.State == schema.Readable {
					// Cassandra too keeps the keyspace under this name.
					r.add(row{"table_name": text(keyspace.Name), "index_name": text(index.Name)})
				}
			}
		}
	}
	return nil
}
