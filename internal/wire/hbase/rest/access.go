package rest

import (
	"strings"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/cell"
	"github.com/steledb/stele/internal/wire/hbase"
)

// permit goes by the route's path. One with no name shows no table, or only those that the caller may read.
func (r *request) permit(found *route) error {
	switch level := found.access.Level(); {
	case strings.HasPrefix(found.path, "/{name}"):
		return r.caller.Check(level, hbase.TableName(r.name))
	case strings.HasPrefix(found.path, "/namespaces/{name}"):
		if name := hbase.NamespaceName(r.name); level > auth.Read || !r.caller.AllowsSome(level, name.Database) {
			return r.caller.Check(level, name)
		}
	case level > auth.Read:
		return r.caller.Check(auth.Admin, auth.Everything)
	}
	return nil
}

func (r *request) tables() ([]*cell.Table, error) {
	tables, err := r.engine.Tables(r.Context())
	return hbase.Readable(r.caller, tables), err
}
