package ddl

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/types"
)

func (e *edit) createIndex(s *syntax.CreateIndex) error {
	table := e.table(s.Table.Name)
	switch {
	case s.Index.Keyspace != "" && s.Index.Keyspace != e.Name:
		return cqlerr.Invalid("Keyspace name '%s' doesn't match index name '%s'", e.Name, s.Index)
	case e.keyspace == nil:
		return e.missingKeyspace()
	case table == nil:
		return cqlerr.Invalid("Table '%s' doesn't exist", s.Table.Name)
	case e.hasIndex(s.Index.Name):
		return unless(s.IfNotExists, cqlerr.Invalid("Index '%s' already exists", s.Index.Name))
	case table.HasCounters():
		return cqlerr.Invalid("Secondary indexes on counter tables aren't supported")
	case table.View != nil:
		return cqlerr.Invalid("Secondary indexes on materialized views aren't supported")
	}
	index, err := e.newIndex(table, s)
	if err != nil {
		return err
	}
	for _, other := range table.Indexes {
		switch same := other.Column == index.Column && other.Target == index.Target && other.Kind == schema.CQLIndex; {
		case other.Name == index.Name:
			return unless(s.IfNotExists, cqlerr.Invalid("Index '%s' already exists: it was made in SQL", index.Name))
		case same && maps.Equal(other.Options, index.Options):
			return unless(s.IfNotExists, cqlerr.Invalid("Index %s is a duplicate of existing index %s", index.Name, other.Name))
		case same && other.StorageAttached && index.StorageAttached:
			return cqlerr.Invalid("Cannot create more than one storage-attached index on the same column: %s", s.Targets[0].Column)
		}
	}
	if len(table.Indexes) >= maxIndexes {
		return cqlerr.Invalid("A table cannot have more than %d indexes", maxIndexes)
	}
	table = table.Clone()
	table.Indexes = append(table.Indexes, index)
	slices.SortFunc(table.Indexes, func(a, b *schema.Index) int { return strings.Compare(a.Name, b.Name) })
	e.put(stmt.Updated, table)
	return nil
}

func (e *edit) hasIndex(name string) bool {
	_, index := e.keyspace.FindIndex(name)
	return index != nil
}

func (e *edit) newIndex(table *schema.Table, s *syntax.CreateIndex) (*schema.Index, error) {
	attached, err := isStorageAttached(s)
	if err == nil {
		err = checkProperties(s.Properties, func(name string) (isMap, known bool) { return true, name == "options" })
	}
	switch {
	case err != nil:
		return nil, err
	case !attached && len(s.Properties) > 0:
		return nil, cqlerr.Invalid("Cannot specify options for a non-CUSTOM index")
	case !attached && len(s.Targets) == 0:
		return nil, cqlerr.Invalid("Only CUSTOM indexes can be created without specifying a target column")
	case !attached && len(s.Targets) > 1:
		return nil, cqlerr.Invalid("Only CUSTOM indexes support multiple columns")
	case len(s.Targets) != 1:
		return nil, cqlerr.Invalid("A storage-attached index cannot be created over multiple columns, or over none")
	}
	column, err := findColumn(table, s.Targets[0].Column)
	if err != nil {
		return nil, err
	}
	if err := checkCompactIndex(table, column); err != nil {
		return nil, err
	}
	index := &schema.Index{Name: s.Index.Name, Column: column.ID, StorageAttached: attached, State: schema.DeleteOnly}
	if index.Target, err = indexTarget(table, column, s.Targets[0].Part); err != nil {
		return nil, err
	}
	if index.Name == "" {
		index.Name = e.indexName(table, column)
	} else if !plainName.MatchString(index.Name) || len(index.Name) > maxTableNameBytes {
		return nil, cqlerr.Config("Illegal index name %s", index.Name)
	}
	if !attached {
		return index, nil
	}
	index.Options = map[string]string{}
	for _, p := range s.Properties {
		maps.Copy(index.Options, p.Map)
	}
	err = setFolding(index, column)
	index.Options[schema.IndexClassOption] = s.Using
	return index, err
}

func isStorageAttached(s *syntax.CreateIndex) (bool, error) {
	switch class := strings.ToLower(s.Using); {
	case class == "sai" || class == "storageattachedindex" || s.Using == "org.apache.cassandra.index.sai.StorageAttachedIndex":
		return true, nil
	case class == "" && s.Custom:
		return false, cqlerr.Config("CUSTOM index requires specifying the index class")
	case class == "" || class == "legacy_local_table":
		return false, nil
	case strings.HasSuffix(class, "sasiindex"):
		return false, cqlerr.Invalid("SASI indexes are not supported: use a storage-attached index (USING 'sai')")
	}
	return false, cqlerr.Config("Unable to find custom indexer class '%s': custom index classes are not supported", s.Using)
}

var indexParts = [...]struct {
	word   string
	target schema.IndexTarget
}{
	syntax.IndexSimple:  {"values", schema.Values},
	syntax.IndexValues:  {"values", schema.Values},
	syntax.IndexKeys:    {"keys", schema.Keys},
	syntax.IndexEntries: {"entries", schema.Entries},
	syntax.IndexFull:    {"full", schema.Whole},
}

func indexTarget(table *schema.Table, column *schema.Column, part syntax.IndexPart) (schema.IndexTarget, error) {
	t, name, word := column.Type, syntax.Quote(column.Name), indexParts[part].word
	var err error
	switch frozenCollection := t.IsCollection() && t.Frozen; {
	case t.Kind == types.KindDuration:
		err = cqlerr.Invalid("Secondary indexes are not supported on duration columns")
	case t.HasDuration():
		holder := map[types.Kind]string{types.KindTuple: "tuples", types.KindUser: "UDTs"}[t.Kind]
		if holder == "" {
			holder = "collections"
		}
		err = cqlerr.Invalid("Secondary indexes are not supported on %s containing durations", holder)
	case column.Kind == schema.PartitionKey && len(table.PartitionKey) == 1:
		err = cqlerr.Invalid("Cannot create secondary index on the only partition key column %s", name)
	case frozenCollection && part != syntax.IndexFull:
		err = cqlerr.Invalid("Cannot create %s() index on frozen column %s. Frozen collections are immutable and must be fully indexed by using the 'full(%[2]s)' modifier", word, name)
	case !frozenCollection && part == syntax.IndexFull:
		err = cqlerr.Invalid("full() indexes can only be created on frozen collections")
	case !t.IsCollection() && part != syntax.IndexSimple:
		err = cqlerr.Invalid("Cannot create %s() index on %s. Non-collection columns only support simple indexes", word, name)
	case t.Kind != types.KindMap && (part == syntax.IndexKeys || part == syntax.IndexEntries):
		err = cqlerr.Invalid("Cannot create index on %s of column %s with non-map type", word, name)
	case t.Kind == types.KindUser && t.MultiCell():
		err = cqlerr.Invalid("Cannot create index on non-frozen UDT column %s", name)
	case t.IsCollection():
		return indexParts[part].target, nil
	}
	return schema.Whole, err
}

// setFolding reads the options of a storage-attached index.
func setFolding(index *schema.Index, column *schema.Column) error {
	indexed := column.Type
	switch index.Target {
	case schema.Keys:
		indexed = indexed.Elems[0]
	case schema.Values:
		indexed = indexed.Elems[len(indexed.Elems)-1]
	}
	if indexed.Kind == types.KindVector {
		return cqlerr.Invalid("Approximate vector search is not supported, nor are storage-attached indexes on vectors")
	}
	for _, name := range slices.Sorted(maps.Keys(index.Options)) {
		value := strings.ToLower(index.Options[name])
		switch name {
		case "case_sensitive":
			index.Folding.Case = value == "false"
		case "normalize":
			index.Folding.Normalize = value == "true"
		case "ascii":
			index.Folding.ASCII = value == "true"
		case "target", schema.IndexClassOption:
			return cqlerr.Invalid("Cannot specify %s as a CUSTOM option", name)
		default:
			return cqlerr.Config("Properties specified [%s] are not understood by StorageAttachedIndex", name)
		}
		switch {
		case column.InPrimaryKey():
			return cqlerr.Invalid("Analysis options are not supported on primary key columns")
		case value != "true" && value != "false":
			return cqlerr.Invalid("Illegal value for boolean option '%s': %s", name, value)
		case !indexed.IsString():
			return cqlerr.Invalid("CQL type %s cannot be analyzed.", indexed)
		}
	}
	return nil
}

var notInNames = regexp.MustCompile(`\W`)

func (e *edit) indexName(table *schema.Table, column *schema.Column) string {
	base := notInNames.ReplaceAllString(table.Name+"_"+column.Name, "")
	// The name must be one that CREATE INDEX takes, with room for a suffix.
	base = base[:min(len(base), maxTableNameBytes-len("_idx_00000"))] + "_idx"
	name := base
	for n := 1; e.hasIndex(name); n++ {
		name = base + "_" + strconv.Itoa(n)
	}
	return name
}

func (e *edit) dropIndex(name string, ifExists bool) error {
	if e.keyspace == nil || !e.hasIndex(name) {
		return unless(ifExists, e.missing("Index", name))
	}
	table, _ := e.keyspace.FindIndex(name)
	table = table.Clone()
	table.Indexes = slices.DeleteFunc(table.Indexes, func(index *schema.Index) bool { return index.Name == name })
	e.put(stmt.Updated, table)
	return nil
}
