package ddl

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
)

const (
	simpleStrategy   = schema.StrategyPackage + "SimpleStrategy"
	topologyStrategy = schema.StrategyPackage + "NetworkTopologyStrategy"
	factorOption     = "replication_factor"
)

// systemKeyspaces are Cassandra's. Those that Stele lacks are kept free too.
var systemKeyspaces = []string{"system", "system_auth", "system_distributed", "system_schema", "system_traces", "system_views", "system_virtual_schema"}

func (e *edit) createKeyspace(s *syntax.CreateKeyspace) error {
	if !plainName.MatchString(e.Name) || len(e.Name) > maxKeyspaceNameBytes {
		return cqlerr.Invalid(`Keyspace name must not be empty, more than %d characters long, or contain non-alphanumeric-underscore characters (got "%s")`,
			maxKeyspaceNameBytes, e.Name)
	}
	if slices.Contains(systemKeyspaces, strings.ToLower(e.Name)) {
		return cqlerr.Invalid("System keyspace '%s' is not user-modifiable", e.Name)
	}
	keyspace := (&schema.Keyspace{Name: e.Name, DurableWrites: true}).Clone()
	if err := setKeyspaceProperties(keyspace, s.Properties); err != nil {
		return err
	}
	if keyspace.Replication == nil {
		return cqlerr.Invalid("Missing mandatory option 'replication'")
	}
	if e.keyspace != nil {
		return unless(s.IfNotExists, cqlerr.AlreadyExists(e.Name, ""))
	}
	e.keyspace = keyspace
	e.report(stmt.Created, stmt.KeyspaceTarget, "")
	return nil
}

func (e *edit) alterKeyspace(s *syntax.AlterKeyspace) error {
	if e.keyspace == nil {
		return unless(s.IfExists, e.missingKeyspace())
	}
	e.report(stmt.Updated, stmt.KeyspaceTarget, "")
	return setKeyspaceProperties(e.keyspace, s.Properties)
}

func (e *edit) dropKeyspace(_ string, ifExists bool) error {
	if e.keyspace == nil {
		return unless(ifExists, e.missingKeyspace())
	}
	for _, table := range schema.Sorted(e.keyspace.Tables) {
		e.report(stmt.Dropped, stmt.TableTarget, table.Name)
	}
	for _, t := range schema.Sorted(e.keyspace.Types) {
		e.report(stmt.Dropped, stmt.TypeTarget, t.Name)
	}
	e.keyspace = nil
	e.report(stmt.Dropped, stmt.KeyspaceTarget, "")
	return nil
}

func setKeyspaceProperties(keyspace *schema.Keyspace, properties []syntax.Property) error {
	err := checkProperties(properties, func(name string) (isMap, known bool) {
		return name == "replication", name == "replication" || name == "durable_writes"
	})
	if err != nil {
		return err
	}
	for _, p := range properties {
		if p.IsMap {
			keyspace.Replication, err = replication(keyspace, p.Map)
		} else {
			keyspace.DurableWrites, err = boolProperty(p.Name, p.Value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// replication checks the options given for a keyspace, and completes them.
func replication(keyspace *schema.Keyspace, given map[string]string) (map[string]string, error) {
	class, found := given["class"]
	if !found {
		return nil, cqlerr.Config("Missing replication strategy class")
	}
	class = qualify(schema.StrategyPackage, class)
	factor, hasFactor := given[factorOption]
	var option string
	switch class {
	case simpleStrategy:
		option = factorOption
	case topologyStrategy:
		option = schema.DataCenter
	case schema.StrategyPackage + "LocalStrategy":
		return nil, cqlerr.Invalid("Unable to use given strategy class: LocalStrategy is reserved for internal use.")
	default:
		return nil, cqlerr.Config("Unable to find replication strategy class '%s'", class)
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if name == "class" {
			continue
		}
		if name != option && name != factorOption {
			return nil, cqlerr.Config("Unrecognized strategy option {%s} passed to %s for keyspace %s", name, strings.TrimPrefix(class, schema.StrategyPackage), keyspace.Name)
		}
		if err := checkFactor(given[name]); err != nil {
			return nil, err
		}
	}
	previous, hadOption := keyspace.Replication[option]
	switch own, hasOption := given[option]; {
	case hasOption:
		factor = own
	case hadOption:
		// As in Cassandra, replication_factor sets only the data centres that have no factor yet.
		factor = previous
	case !hasFactor:
		factor = "1"
	}
	if class == topologyStrategy && factor == "0" {
		return map[string]string{"class": class}, nil
	}
	return map[string]string{"class": class, option: factor}, nil
}

func checkFactor(text string) error {
	all, transient, split := strings.Cut(text, "/")
	switch n, err := strconv.ParseInt(all, 10, 32); {
	case err != nil:
		return cqlerr.Config(`Replication factor must be numeric. For input string: "%s"`, text)
	case n < 0:
		return cqlerr.Config("Replication factor must be non-negative, found %d", n)
	case split && transient != "0":
		return cqlerr.Config("Transient replication is not supported")
	}
	return nil
}

// qualify puts a Java class with no package into the given one.
func qualify(pkg, class string) string {
	if strings.Contains(class, ".") {
		return class
	}
	return pkg + class
}
