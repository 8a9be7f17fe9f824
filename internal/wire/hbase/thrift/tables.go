package thrift

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/steledb/stele/internal/model/cell"
	"github.com/steledb/stele/internal/wire/hbase"
)

var (
	compressions = strings.Fields("NONE GZ LZO SNAPPY LZ4 BZIP2 ZSTD LZMA BROTLI")
	bloomFilters = strings.Fields("NONE ROW ROWCOL ROWPREFIX_FIXED_LENGTH")
)

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", cell.ErrInvalid, fmt.Sprintf(format, args...))
}

// readFamily reads a ColumnDescriptor, whose defaults are not those of HBase's other interfaces.
func (a *arguments) readFamily(d *decoder) {
	family := cell.Family{Versions: 3}
	compression, bloomFilter, inMemory, blockCache := "NONE", "NONE", false, false
	d.fields(func(f field) bool {
		switch f {
		case field{1, thrift.STRING}:
			family.Name = string(cell.ParseColumn(d.bytes()).Family)
		case field{2, thrift.I32}:
			family.Versions = int(d.i32())
		case field{3, thrift.STRING}:
			compression = strings.ToUpper(string(d.bytes()))
		case field{4, thrift.BOOL}:
			inMemory = d.flag()
		case field{5, thrift.STRING}:
			bloomFilter = string(d.bytes())
		case field{8, thrift.BOOL}:
			blockCache = d.flag()
		case field{9, thrift.I32}:
			family.TTL = int64(max(0, d.i32()) % hbase.Forever)
		default:
			return false
		}
		return true
	})
	switch {
	case !slices.Contains(compressions, compression):
		a.problem = invalid("unsupported compression algorithm name %.100q", compression)
	case !slices.Contains(bloomFilters, bloomFilter):
		a.problem = invalid("no bloom filter is named %.100q", bloomFilter)
	case len(a.families) <= cell.MaxFamilies: // one more is enough to be refused
		family.Settings = map[string]string{
			hbase.Compression: compression, hbase.BloomFilter: bloomFilter,
			hbase.InMemory: strconv.FormatBool(inMemory), hbase.BlockCache: strconv.FormatBool(blockCache),
		}
		a.families = append(a.families, family)
	}
}

func (c *conn) createTable() error {
	return c.engine.CreateTable(c.ctx, c.args.table, cell.Schema{Families: c.args.families})
}

func (c *conn) deleteTable() error  { return c.engine.DeleteTable(c.ctx, c.args.table, false) }
func (c *conn) enableTable() error  { return c.engine.SetEnabled(c.ctx, c.args.table, true) }
func (c *conn) disableTable() error { return c.engine.SetEnabled(c.ctx, c.args.table, false) }
func (c *conn) compact() error      { return c.engine.Compact(c.ctx, tableOfRegion(c.args.table), false) }
func (c *conn) majorCompact() error {
	return c.engine.Compact(c.ctx, tableOfRegion(c.args.table), true)
}

// tableOfRegion takes the name of a region or of a table.
func tableOfRegion(name string) string {
	table, _, _ := strings.Cut(name, ",")
	return table
}

func (c *conn) getTableNames() error {
	tables, err := c.tables()
	if err == nil {
		c.out.list(returned, thrift.STRING, len(tables))
		for _, t := range tables {
			c.out.element([]byte(t.Name))
		}
	}
	return err
}

func (c *conn) getTableStates() error {
	tables, err := c.tables()
	if err == nil {
		c.out.stringMap(returned, thrift.BOOL, len(tables))
		for _, t := range tables {
			c.out.element([]byte(t.Name))
			c.out.flagElement(!t.Disabled)
		}
	}
	return err
}

func (c *conn) isTableEnabled() error {
	t, err := c.engine.Table(c.ctx, c.args.table)
	if err == nil {
		c.out.flag(returned, !t.Disabled)
	}
	return err
}

func (c *conn) isTableAvailable() error {
	err := c.isTableEnabled()
	if errors.Is(err, cell.ErrNoTable) {
		c.out.flag(returned, false)
		return nil
	}
	return err
}

func (c *conn) getThriftServerType() error {
	const thriftOne = 1
	c.out.i32(returned, thriftOne)
	return nil
}

func (c *conn) getColumnDescriptors() error {
	t, err := c.engine.Table(c.ctx, c.args.table)
	if err != nil {
		return err
	}
	c.out.stringMap(returned, thrift.STRUCT, len(t.Families))
	for _, f := range t.Families {
		setting := func(name string) string { return strings.ToUpper(cmp.Or(f.Settings[name], hbase.FamilyDefaults[name])) }
		c.out.element([]byte(f.Name + ":"))
		c.out.begin()
		c.out.text(1, f.Name+":")
		c.out.i32(2, int32(f.Versions))
		c.out.text(3, setting(hbase.Compression))
		c.out.flag(4, setting(hbase.InMemory) == "TRUE")
		c.out.text(5, setting(hbase.BloomFilter))
		c.out.i32(6, 0) // the bloom filter's size and hashes, which HBase no longer fills in
		c.out.i32(7, 0)
		c.out.flag(8, setting(hbase.BlockCache) == "TRUE")
		c.out.i32(9, int32(cmp.Or(f.TTL, hbase.Forever)))
		c.out.end()
	}
	return nil
}

// getTableRegions lists none for a table that does not exist, as HBase does.
func (c *conn) getTableRegions() error {
	var regions []cell.Region
	if t, err := c.engine.Table(c.ctx, c.args.table); err == nil {
		regions = c.engine.Regions(t)
	} else if !errors.Is(err, cell.ErrNoTable) {
		return err
	}
	c.out.list(returned, thrift.STRUCT, len(regions))
	for _, region := range regions {
		c.out.begin()
		c.writeRegion(region)
	}
	return nil
}

// getRegionInfo takes a key of HBase's meta table: "table,row,number".
func (c *conn) getRegionInfo() error {
	name, row, _ := bytes.Cut(c.args.row, []byte(","))
	if end := bytes.LastIndexByte(row, ','); end >= 0 {
		row = row[:end]
	}
	t, err := c.engine.Table(c.ctx, string(name))
	if err != nil {
		return err
	}
	regions := c.engine.Regions(t)
	c.out.structField(returned)
	c.writeRegion(regions[slices.IndexFunc(regions, func(r cell.Region) bool { return len(r.End) == 0 || bytes.Compare(row, r.End) < 0 })])
	return nil
}

// writeRegion fills and ends a TRegionInfo. Any node serves any region, so its server is this one.
func (c *conn) writeRegion(region cell.Region) {
	c.out.bytes(1, region.Start)
	c.out.bytes(2, region.End)
	c.out.i64(3, region.ID)
	c.out.bytes(4, region.Name)
	c.out.i8(5, 1)
	c.out.text(6, c.Host)
	c.out.i32(7, int32(c.Port))
	c.out.end()
}
