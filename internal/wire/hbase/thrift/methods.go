package thrift

import (
	"fmt"

	"github.com/steledb/stele/internal/wire/hbase"
)

// method is a row of the service's table. Its handler adds nothing to the reply if it fails.
type method struct {
	access     hbase.Access
	subject    subject
	run        func(*conn) error
	parameters []parameter
	// throwsIllegal is set if it declares IllegalArgument beside IOError.
	throwsIllegal bool
	// refused is set if it is not built.
	refused bool
}

func reads(run func(*conn) error, parameters ...parameter) *method {
	return &method{access: hbase.Reads, run: run, parameters: parameters}
}

func writes(run func(*conn) error, parameters ...parameter) *method {
	return &method{access: hbase.Writes, run: run, parameters: parameters}
}

func administers(run func(*conn) error, parameters ...parameter) *method {
	return &method{access: hbase.Administers, run: run, parameters: parameters}
}

func refused(access hbase.Access) *method {
	return &method{access: access, subject: theServer, refused: true, run: func(c *conn) error { return fmt.Errorf("%s is %w", c.name, hbase.ErrUnsupported) }}
}

func (m *method) orIllegal() *method {
	m.throwsIllegal = true
	return m
}

var methods = map[string]*method{
	"createTable":  administers((*conn).createTable, table, families).orIllegal(),
	"deleteTable":  administers((*conn).deleteTable, table),
	"enableTable":  administers((*conn).enableTable, table),
	"disableTable": administers((*conn).disableTable, table),
	"compact":      administers((*conn).compact, table),
	"majorCompact": administers((*conn).majorCompact, table),
	"grant":        refused(hbase.Administers),
	"revoke":       refused(hbase.Administers),

	"getTableNames":                   reads((*conn).getTableNames).on(noTable),
	"getTableNamesWithIsTableEnabled": reads((*conn).getTableStates).on(noTable),
	"isTableEnabled":                  reads((*conn).isTableEnabled, table),
	"isTableAvailable":                reads((*conn).isTableAvailable, table),
	"getColumnDescriptors":            reads((*conn).getColumnDescriptors, table),
	"getTableRegions":                 reads((*conn).getTableRegions, table),
	"getRegionInfo":                   reads((*conn).getRegionInfo, row).on(itsRegion),
	"getThriftServerType":             reads((*conn).getThriftServerType).on(noTable),

	"get":                  reads((*conn).getCells, table, row, column, attributes),
	"getVer":               reads((*conn).getCells, table, row, column, count, attributes),
	"getVerTs":             reads((*conn).getCells, table, row, column, timestamp, count, attributes),
	"getRow":               reads((*conn).getRow, table, row, attributes),
	"getRowTs":             reads((*conn).getRow, table, row, timestamp, attributes),
	"getRowWithColumns":    reads((*conn).getRow, table, row, columns, attributes),
	"getRowWithColumnsTs":  reads((*conn).getRow, table, row, columns, timestamp, attributes),
	"getRows":              reads((*conn).getRows, table, rows, attributes),
	"getRowsTs":            reads((*conn).getRows, table, rows, timestamp, attributes),
	"getRowsWithColumns":   reads((*conn).getRows, table, rows, columns, attributes),
	"getRowsWithColumnsTs": reads((*conn).getRows, table, rows, columns, timestamp, attributes),

	"mutateRow":       writes((*conn).mutateRow, table, row, mutations, attributes).orIllegal(),
	"mutateRowTs":     writes((*conn).mutateRow, table, row, mutations, timestamp, attributes).orIllegal(),
	"mutateRows":      writes((*conn).mutateRows, table, batches, attributes).orIllegal(),
	"mutateRowsTs":    writes((*conn).mutateRows, table, batches, timestamp, attributes).orIllegal(),
	"deleteAll":       writes((*conn).deleteAll, table, row, column, attributes),
	"deleteAllTs":     writes((*conn).deleteAll, table, row, column, timestamp, attributes),
	"deleteAllRow":    writes((*conn).deleteAllRow, table, row, attributes),
	"deleteAllRowTs":  writes((*conn).deleteAllRow, table, row, timestamp, attributes),
	"atomicIncrement": writes((*conn).atomicIncrement, table, row, column, amount).orIllegal(),
	"increment":       writes((*conn).incrementRows, oneIncrement).on(itsIncrements),
	"incrementRows":   writes((*conn).incrementRows, listOf(oneIncrement)).on(itsIncrements),
	"append":          writes((*conn).append, structOf(table, row, columns, values)),
	"checkAndPut":     writes((*conn).checkAndPut, table, row, column, unused, value, mutation, attributes).orIllegal(),

	"scannerOpenWithScan":   reads((*conn).scannerOpen, table, scan, attributes),
	"scannerOpen":           reads((*conn).scannerOpen, table, startRow, columns, attributes),
	"scannerOpenTs":         reads((*conn).scannerOpen, table, startRow, columns, timestamp, attributes),
	"scannerOpenWithStop":   reads((*conn).scannerOpen, table, startRow, stopRow, columns, attributes),
	"scannerOpenWithStopTs": reads((*conn).scannerOpen, table, startRow, stopRow, columns, timestamp, attributes),
	"scannerOpenWithPrefix": reads((*conn).scannerOpen, table, prefix, columns, attributes),
	"scannerGet":            reads((*conn).scannerGetList, scannerID).orIllegal().on(itsScanner),
	"scannerGetList":        reads((*conn).scannerGetList, scannerID, count).orIllegal().on(itsScanner),
	"scannerClose":          reads((*conn).scannerClose, scannerID).orIllegal().on(itsScanner),
}
