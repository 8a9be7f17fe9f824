package schema

import "strconv"

const (
	// DataCenter is the name of the only data centre.
	DataCenter = "datacenter1"
	// StrategyPackage starts the class of each replication strategy.
	StrategyPackage = "org.apache.cassandra.locator."
	// IndexClassOption is where [Index.Options] keeps the class that USING named.
	IndexClassOption = "class_name"
)

// PropertyKind is the type of a table's property.
type PropertyKind uint8

// The kinds of property.
const (
	TextProperty PropertyKind = iota
	BoolProperty
	IntProperty
	DoubleProperty
	MapProperty
)

// Property is something that WITH can set on a table.
type Property struct {
	Name string
	Kind PropertyKind
	// Default is empty for a map, and for a field of [Options].
	Default string
}

// The properties that are fields of [Options].
const (
	DefaultTTLProperty = "default_time_to_live"
	GCGraceProperty    = "gc_grace_seconds"
)

// Properties lists them all, in the order of DESCRIBE.
var Properties = []Property{
	{"additional_write_policy", TextProperty, "99p"},
	{"allow_auto_snapshot", BoolProperty, "true"},
	{"bloom_filter_fp_chance", DoubleProperty, "0.01"},
	{"caching", MapProperty, ""},
	{"cdc", BoolProperty, "false"},
	{"comment", TextProperty, ""},
	{"compaction", MapProperty, ""},
	{"compression", MapProperty, ""},
	{"memtable", TextProperty, "default"},
	{"crc_check_chance", DoubleProperty, "1.0"},
	{DefaultTTLProperty, IntProperty, ""},
	{"extensions", MapProperty, ""},
	{GCGraceProperty, IntProperty, ""},
	{"incremental_backups", BoolProperty, "true"},
	{"max_index_interval", IntProperty, "2048"},
	{"memtable_flush_period_in_ms", IntProperty, "0"},
	{"min_index_interval", IntProperty, "128"},
	{"read_repair", TextProperty, "BLOCKING"},
	{"speculative_retry", TextProperty, "99p"},
}

var defaultMaps = map[string]map[string]string{
	"caching":     {"keys": "ALL", "rows_per_partition": "NONE"},
	"compaction":  {"class": "org.apache.cassandra.db.compaction.SizeTieredCompactionStrategy", "max_threshold": "32", "min_threshold": "4"},
	"compression": {"chunk_length_in_kb": "16", "class": "org.apache.cassandra.io.compress.LZ4Compressor"},
}

// DefaultOptions returns the options of a table that sets none.
func DefaultOptions() Options { return Options{GCGrace: 10 * 24 * 60 * 60} }

// Scalar returns the text of a property that is not a map, as it was set or by default.
func (o *Options) Scalar(name string) string {
	switch name {
	case DefaultTTLProperty:
		return strconv.Itoa(int(o.DefaultTTL))
	case GCGraceProperty:
		return strconv.Itoa(int(o.GCGrace))
	}
	if value, set := o.Scalars[name]; set {
		return value
	}
	property, _ := FindProperty(name)
	return property.Default
}

// Map returns a property that is a map, as it was set or by default.
func (o *Options) Map(name string) map[string]string {
	if value, set := o.Maps[name]; set {
		return value
	}
	return defaultMaps[name]
}

// FindProperty returns the property of that name.
func FindProperty(name string) (Property, bool) {
	for _, property := range Properties {
		if property.Name == name {
			return property, true
		}
	}
	return Property{}, false
}
