// Package system has the keyspaces through which drivers and tools learn of the node and the schema.
//   - Their tables have Cassandra's columns. Their rows are computed for each read, and nothing is stored.
//   - They say what Stele is: nodes that each answer for every token, with no functions, triggers or traces.
package system

import (
	"context"
	_ "embed"
	"net/netip"
	"strings"
	"sync"

	"github.com/steledb/stele/internal/model/table/ddl"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/syntax"
)

// What the node says of itself.
const (
	ClusterName = "Stele"
	// ReleaseVersion is the Cassandra whose behaviour Stele has. Drivers choose their queries by it.
	ReleaseVersion = "5.0.9"
	CQLVersion     = "3.4.7"
	Partitioner    = "Murmur3Partitioner"
	// Token is the only one of a node that has its store to itself, so its range is the whole ring.
	Token = "0"
)

//go:embed tables.cql
var declarations string

var propertyTypes = [...]string{
	schema.TextProperty: "text", schema.BoolProperty: "boolean", schema.IntProperty: "int",
	schema.DoubleProperty: "double", schema.MapProperty: "frozen<map<text, text>>",
}

// Schema returns a snapshot with the system keyspaces and no others.
var Schema = sync.OnceValue(func() *schema.Snapshot {
	options := "id uuid, read_repair_chance double, dclocal_read_repair_chance double, extensions frozen<map<text, blob>>"
	for _, property := range schema.Properties {
		if property.Name != "extensions" {
			options += ", " + property.Name + " " + propertyTypes[property.Kind]
		}
	}
	keyspaces := map[string]*schema.Keyspace{}
	for text := range strings.SplitSeq(strings.ReplaceAll(declarations, "$options", options), "\n\n") {
		if err := declare(keyspaces, text); err != nil {
			panic("system: " + err.Error())
		}
	}
	for name, keyspace := range keyspaces {
		keyspace.System, keyspace.Virtual = true, name == "system_virtual_schema"
	}
	return &schema.Snapshot{Keyspaces: keyspaces}
})

func declare(keyspaces map[string]*schema.Keyspace, text string) error {
	parsed, err := syntax.Parse(text)
	if err != nil {
		return err
	}
	name := parsed.Statement.(*syntax.CreateTable).Table
	if keyspaces[name.Keyspace] == nil {
		replication := map[string]string{"class": schema.StrategyPackage + "LocalStrategy"}
		keyspaces[name.Keyspace] = &schema.Keyspace{Name: name.Keyspace, Replication: replication, DurableWrites: true}
	}
	outcome, err := ddl.Apply(ddl.Env{Schema: &schema.Snapshot{Keyspaces: keyspaces}}, parsed.Statement)
	if err != nil {
		return err
	}
	outcome.Keyspace.Tables[name.Name].ID = schema.NameUUID([]byte(name.Keyspace + name.Name))
	keyspaces[name.Keyspace] = outcome.Keyspace
	return nil
}

// Node is what the tables are computed from.
type Node interface {
	Schema() *schema.Snapshot
	// Address is where clients reach the node.
	Address() netip.AddrPort
	// Shared reports whether other nodes may use the store, and Peers where clients reach those that do.
	Shared() bool
	Peers() (peers []netip.AddrPort, stale <-chan struct{})
	// Estimate returns about how many partitions a table has, and bytes in storage.
	Estimate(ctx context.Context, table *schema.Table) (partitions, bytes int64, err error)
}

// Source reads the tables of the system keyspaces.
type Source struct{ Node Node }

// Read implements [rows.Source].
func (s Source) Read(ctx context.Context, q *rows.Query, visit func(*rows.Row) (rows.Step, error)) error {
	r := &reading{node: s.Node, schema: s.Node.Schema(), query: q, memory: rows.NewMemory(q.Table)}
	if fill := fillers[q.Table.Keyspace+"."+q.Table.Name]; fill != nil {
		if err := fill(r, ctx); err != nil {
			return err
		}
	}
	return r.memory.Read(ctx, q, visit)
}

// fillers has the function that computes each table that is not always empty.
var fillers = map[string]func(*reading, context.Context) error{
	"system.local":                         (*reading).local,
	"system.peers":                         (*reading).peers,
	"system.peers_v2":                      (*reading).peers,
	"system.size_estimates":                (*reading).estimates,
	"system.table_estimates":               (*reading).estimates,
	"system.built_views":                   eachTable(builtViews),
	"system.IndexInfo":                     (*reading).builtIndexes,
	"system_auth.roles":                    (*reading).roles,
	"system_auth.role_permissions":         (*reading).rolePermissions,
	"system_distributed.view_build_status": eachTable(viewBuildStatus),
	"system_schema.keyspaces":              (*reading).keyspaceRows,
	"system_schema.types":                  (*reading).typeRows,
	"system_schema.tables":                 eachTable(tableRow),
	"system_schema.views":                  eachTable(viewRow),
	"system_schema.columns":                eachTable(columnRows),
	"system_schema.dropped_columns":        eachTable(droppedRows),
	"system_schema.indexes":                eachTable(indexRows),
	"system_virtual_schema.keyspaces":      (*reading).keyspaceRows,
	"system_virtual_schema.tables":         eachTable(tableRow),
	"system_virtual_schema.columns":        eachTable(columnRows),
}
