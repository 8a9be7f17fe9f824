CREATE TABLE system.local (
    key text PRIMARY KEY, bootstrapped text, broadcast_address inet, broadcast_port int, cluster_name text,
    cql_version text, data_center text, gossip_generation int, host_id uuid, listen_address inet, listen_port int,
    native_protocol_version text, partitioner text, rack text, release_version text, rpc_address inet, rpc_port int,
    schema_version uuid, tokens set<text>, truncated_at map<uuid, blob>
) WITH comment = 'this node';

CREATE TABLE system.peers (
    peer inet PRIMARY KEY, data_center text, host_id uuid, preferred_ip inet, rack text, release_version text,
    rpc_address inet, schema_version uuid, tokens set<text>
) WITH comment = 'other nodes, for older drivers';

CREATE TABLE system.peers_v2 (
    peer inet, peer_port int, data_center text, host_id uuid, native_address inet, native_port int, preferred_ip inet,
    preferred_port int, rack text, release_version text, schema_version uuid, tokens set<text>,
    PRIMARY KEY (peer, peer_port)
) WITH comment = 'other nodes';

CREATE TABLE system.size_estimates (
    keyspace_name text, table_name text, range_start text, range_end text, mean_partition_size bigint,
    partitions_count bigint,
    PRIMARY KEY (keyspace_name, table_name, range_start, range_end)
) WITH comment = 'estimated sizes of tables, for older tools';

CREATE TABLE system.table_estimates (
    keyspace_name text, table_name text, range_type text, range_start text, range_end text,
    mean_partition_size bigint, partitions_count bigint,
    PRIMARY KEY (keyspace_name, table_name, range_type, range_start, range_end)
) WITH comment = 'estimated sizes of tables';

CREATE TABLE system.built_views (
    keyspace_name text, view_name text, status_replicated boolean,
    PRIMARY KEY (keyspace_name, view_name)
) WITH comment = 'views that are fully built';

CREATE TABLE system."IndexInfo" (
    table_name text, index_name text, value blob,
    PRIMARY KEY (table_name, index_name)
) WITH comment = 'indexes that are fully built, by keyspace';

CREATE TABLE system_auth.roles (
    role text PRIMARY KEY, can_login boolean, is_superuser boolean, member_of set<text>, salted_hash text
)

CREATE TABLE system_auth.role_permissions (
    role text, resource text, permissions set<text>,
    PRIMARY KEY (role, resource)
)

CREATE TABLE system_distributed.view_build_status (
    keyspace_name text, view_name text, host_id uuid, status text,
    PRIMARY KEY ((keyspace_name, view_name), host_id)
) WITH comment = 'how far each view is built';

CREATE TABLE system_schema.keyspaces (
    keyspace_name text PRIMARY KEY, durable_writes boolean, replication frozen<map<text, text>>
) WITH comment = 'keyspaces';

CREATE TABLE system_schema.tables (
    keyspace_name text, table_name text, flags frozen<set<text>>, $options,
    PRIMARY KEY (keyspace_name, table_name)
) WITH comment = 'tables';

CREATE TABLE system_schema.views (
    keyspace_name text, view_name text, base_table_id uuid, base_table_name text, include_all_columns boolean,
    where_clause text, $options,
    PRIMARY KEY (keyspace_name, view_name)
) WITH comment = 'materialized views';

CREATE TABLE system_schema.columns (
    keyspace_name text, table_name text, column_name text, clustering_order text, column_name_bytes blob, kind text,
    position int, type text,
    PRIMARY KEY (keyspace_name, table_name, column_name)
) WITH comment = 'columns of tables and views';

CREATE TABLE system_schema.dropped_columns (
    keyspace_name text, table_name text, column_name text, dropped_time timestamp, kind text, type text,
    PRIMARY KEY (keyspace_name, table_name, column_name)
) WITH comment = 'columns that were dropped';

CREATE TABLE system_schema.indexes (
    keyspace_name text, table_name text, index_name text, kind text, options frozen<map<text, text>>,
    PRIMARY KEY (keyspace_name, table_name, index_name)
) WITH comment = 'secondary indexes';

CREATE TABLE system_schema.types (
    keyspace_name text, type_name text, field_names frozen<list<text>>, field_types frozen<list<text>>,
    PRIMARY KEY (keyspace_name, type_name)
) WITH comment = 'user types';

CREATE TABLE system_schema.column_masks (
    keyspace_name text, table_name text, column_name text, function_argument_nulls frozen<list<boolean>>,
    function_argument_types frozen<list<text>>, function_argument_values frozen<list<text>>, function_keyspace text,
    function_name text,
    PRIMARY KEY (keyspace_name, table_name, column_name)
) WITH comment = 'always empty';

CREATE TABLE system_schema.functions (
    keyspace_name text, function_name text, argument_types frozen<list<text>>, argument_names frozen<list<text>>,
    body text, called_on_null_input boolean, language text, return_type text,
    PRIMARY KEY (keyspace_name, function_name, argument_types)
) WITH comment = 'always empty';

CREATE TABLE system_schema.aggregates (
    keyspace_name text, aggregate_name text, argument_types frozen<list<text>>, final_func text, initcond text,
    return_type text, state_func text, state_type text,
    PRIMARY KEY (keyspace_name, aggregate_name, argument_types)
) WITH comment = 'always empty';

CREATE TABLE system_schema.triggers (
    keyspace_name text, table_name text, trigger_name text, options frozen<map<text, text>>,
    PRIMARY KEY (keyspace_name, table_name, trigger_name)
) WITH comment = 'always empty';

CREATE TABLE system_traces.sessions (
    session_id uuid PRIMARY KEY, client inet, command text, coordinator inet, coordinator_port int, duration int,
    request text, started_at timestamp, parameters map<text, text>
) WITH comment = 'always empty';

CREATE TABLE system_traces.events (
    session_id uuid, event_id timeuuid, activity text, source inet, source_elapsed int, source_port int, thread text,
    PRIMARY KEY (session_id, event_id)
) WITH comment = 'always empty';

CREATE TABLE system_virtual_schema.keyspaces (
    keyspace_name text PRIMARY KEY
) WITH comment = 'virtual keyspaces';

CREATE TABLE system_virtual_schema.tables (
    keyspace_name text, table_name text, comment text,
    PRIMARY KEY (keyspace_name, table_name)
) WITH comment = 'virtual tables';

CREATE TABLE system_virtual_schema.columns (
    keyspace_name text, table_name text, column_name text, clustering_order text, column_name_bytes blob, kind text,
    position int, type text,
    PRIMARY KEY (keyspace_name, table_name, column_name)
) WITH comment = 'columns of virtual tables';
