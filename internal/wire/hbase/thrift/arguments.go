package thrift

import (
	"fmt"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/steledb/stele/internal/model/cell"
	"github.com/steledb/stele/internal/wire/hbase"
)

// arguments has room for those of every method. The bytes last until the next request.
type arguments struct {
	table             string
	row, value        []byte
	rows, values      [][]byte
	columns           []cell.Column
	timestamp, amount int64
	// count is a number of versions or of rows.
	count   int32
	scanner int32

	// changes backs those of the mutations, which hold only their lengths until all are read.
	changes    []cell.Change
	mutations  []cell.Mutation
	increments []increment
	families   []cell.Family

	scan       cell.Scan
	filterText []byte
	sorted     bool

	// lastTable spares a connection that stays with one table from making its name again.
	lastTable string
	// problem is what is wrong with a request that could be read.
	problem error
}

type increment struct {
	table, row, column []byte
	amount             int64
}

// emptied keeps a slice's room, unless that is large.
func emptied[T any](s []T) []T {
	const maxKeptElements = 4096
	if cap(s) > maxKeptElements {
		return nil
	}
	clear(s)
	return s[:0]
}

func (a *arguments) reset() {
	*a = arguments{
		timestamp: cell.Latest, count: 1, lastTable: a.lastTable,
		rows: emptied(a.rows), columns: emptied(a.columns), changes: emptied(a.changes), mutations: emptied(a.mutations),
	}
}

// parameter reads one of a method's arguments. Its place among them is its field's number, from 1.
type parameter struct {
	kind thrift.TType
	read func(*arguments, *decoder)
}

// read takes a struct whose fields are parameters. Some of those add to a list, so a field that came
// again would be applied twice, and escape the limit on elements.
func (a *arguments) read(d *decoder, parameters []parameter) {
	var seen uint64
	d.fields(func(f field) bool {
		known := f.id >= 1 && int(f.id) <= len(parameters) && parameters[f.id-1].kind == f.kind
		if known && seen&(1<<f.id) != 0 {
			d.check(fmt.Errorf("field %d is given twice", f.id))
		} else if known {
			seen |= 1 << f.id
			parameters[f.id-1].read(a, d)
		}
		return known
	})
}

func structOf(parameters ...parameter) parameter {
	return parameter{thrift.STRUCT, func(a *arguments, d *decoder) { a.read(d, parameters) }}
}

func listOf(element parameter) parameter {
	return parameter{thrift.LIST, func(a *arguments, d *decoder) { d.list(element.kind, func() { element.read(a, d) }) }}
}

// The parameters.
var (
	// unused is one that changes no result, such as a hint about caching.
	unused parameter

	table      = parameter{thrift.STRING, (*arguments).readTable}
	row        = parameter{thrift.STRING, func(a *arguments, d *decoder) { a.row = d.bytes() }}
	rows       = parameter{thrift.LIST, func(a *arguments, d *decoder) { a.rows = d.strings(a.rows) }}
	column     = parameter{thrift.STRING, func(a *arguments, d *decoder) { a.columns = append(a.columns, cell.ParseColumn(d.bytes())) }}
	columns    = listOf(column)
	value      = parameter{thrift.STRING, func(a *arguments, d *decoder) { a.value = d.bytes() }}
	values     = parameter{thrift.LIST, func(a *arguments, d *decoder) { a.values = d.strings(a.values) }}
	timestamp  = parameter{thrift.I64, func(a *arguments, d *decoder) { a.timestamp = d.i64() }}
	amount     = parameter{thrift.I64, func(a *arguments, d *decoder) { a.amount = d.i64() }}
	count      = parameter{thrift.I32, func(a *arguments, d *decoder) { a.count = d.i32() }}
	scannerID  = parameter{thrift.I32, func(a *arguments, d *decoder) { a.scanner = d.i32() }}
	attributes = parameter{thrift.MAP, (*arguments).readAttributes}

	mutation     = parameter{thrift.STRUCT, (*arguments).readChange}
	mutations    = listOf(mutation)
	batches      = listOf(parameter{thrift.STRUCT, (*arguments).readBatch})
	oneIncrement = parameter{thrift.STRUCT, (*arguments).readIncrement}
	families     = listOf(parameter{thrift.STRUCT, (*arguments).readFamily})

	startRow = parameter{thrift.STRING, func(a *arguments, d *decoder) { a.scan.Start = d.bytes() }}
	stopRow  = parameter{thrift.STRING, func(a *arguments, d *decoder) { a.scan.Stop = d.bytes() }}
	prefix   = parameter{thrift.STRING, func(a *arguments, d *decoder) { a.scan.Prefix = d.bytes() }}
	scan     = structOf(startRow, stopRow, timestamp, columns, unused,
		parameter{thrift.STRING, func(a *arguments, d *decoder) { a.filterText = d.bytes() }},
		parameter{thrift.I32, func(a *arguments, d *decoder) { a.scan.Batch = int(d.i32()) }},
		parameter{thrift.BOOL, func(a *arguments, d *decoder) { a.sorted = d.flag() }},
		parameter{thrift.BOOL, func(a *arguments, d *decoder) { a.scan.Reverse = d.flag() }})

	batchFields = []parameter{row, mutations}
)

func (a *arguments) readTable(d *decoder) {
	if name := d.bytes(); string(name) != a.lastTable {
		a.lastTable = string(name)
	}
	a.table = a.lastTable
}

// readAttributes refuses those that HBase acts on. The others are for coprocessors, and there are none.
func (a *arguments) readAttributes(d *decoder) {
	d.stringMap(func(name, _ []byte) {
		switch string(name) {
		case "_ttl", "VISIBILITY", "acl", "_raw_":
			a.problem = fmt.Errorf("the attribute %s is %w", name, hbase.ErrUnsupported)
		}
	})
}

// readChange passes over writeToWAL, since every write is logged.
func (a *arguments) readChange(d *decoder) {
	var change cell.Change
	d.fields(func(f field) bool {
		switch f {
		case field{1, thrift.BOOL}:
			if d.flag() {
				change.Kind = cell.Delete
			}
		case field{2, thrift.STRING}:
			change.Column = cell.ParseColumn(d.bytes())
		case field{3, thrift.STRING}:
			change.Value = d.bytes()
		default:
			return false
		}
		return true
	})
	a.changes = append(a.changes, change)
}

func (a *arguments) readBatch(d *decoder) {
	first := len(a.changes)
	a.row = nil
	a.read(d, batchFields)
	a.mutations = append(a.mutations, cell.Mutation{Row: a.row, Changes: a.changes[first:]})
}

func (a *arguments) readIncrement(d *decoder) {
	var step increment
	d.fields(func(f field) bool {
		switch f {
		case field{1, thrift.STRING}:
			step.table = d.bytes()
		case field{2, thrift.STRING}:
			step.row = d.bytes()
		case field{3, thrift.STRING}:
			step.column = d.bytes()
		case field{4, thrift.I64}:
			step.amount = d.i64()
		default:
			return false
		}
		return true
	})
	a.increments = append(a.increments, step)
}
