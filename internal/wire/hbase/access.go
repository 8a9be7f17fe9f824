package hbase

import (
	"slices"
	"strings"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/cell"
)

// Level returns the grant that a call needs on its table.
func (a Access) Level() auth.Level { return [...]auth.Level{auth.Read, auth.Write, auth.Admin}[a] }

// NamespaceName returns what grants call all the tables of a namespace.
func NamespaceName(namespace string) auth.Name {
	return auth.Name{Database: auth.HBasePrefix + namespace, Table: auth.All}
}

// TableName returns what grants call a table, which is "table" or "namespace:table".
func TableName(table string) auth.Name {
	if namespace, name, found := strings.Cut(table, ":"); found {
		return auth.Name{Database: auth.HBasePrefix + namespace, Table: name}
	}
	return auth.Name{Database: auth.HBasePrefix + cell.DefaultNamespace, Table: table}
}

// Readable returns those of some tables that a listing shows to a caller.
func Readable(caller auth.Caller, tables []*cell.Table) []*cell.Table {
	return slices.DeleteFunc(slices.Clone(tables), func(t *cell.Table) bool { return !caller.Allows(auth.Read, TableName(t.Name)) })
}
