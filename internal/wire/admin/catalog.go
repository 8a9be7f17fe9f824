package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/table"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/sql/source"
)

// namesInPage is how many of a database's tables one reply lists.
const namesInPage = 200

// catalog lists every model's data by its names in SQL, as far as a caller may read it.
type catalog struct {
	sources []source.Source
	tables  *table.Engine
	// advisor is nil if sampling is off.
	advisor *advisor.Advisor
}

// HandleCatalog adds the routes of the data browser. The last source must own every name.
func (s *Server) HandleCatalog(sources []source.Source, tables *table.Engine, a *advisor.Advisor) {
	c := catalog{sources, tables, a}
	route := func(pattern string, get func(context.Context, url.Values) (any, error)) {
		s.Handle(pattern, LoggedIn, func(w http.ResponseWriter, r *http.Request) {
			switch found, err := get(r.Context(), r.URL.Query()); {
			case errors.Is(err, source.ErrNoDatabase), errors.Is(err, source.ErrNoTable):
				http.Error(w, err.Error(), http.StatusNotFound)
			case errors.Is(err, source.ErrBadValue), errors.Is(err, source.ErrUnsupported):
				http.Error(w, err.Error(), http.StatusConflict)
			case err != nil:
				s.conclude(w, err)
			default:
				reply(w, found)
			}
		})
	}
	route("GET /api/databases", c.databases)
	route("GET /api/tables", c.tableNames)
	route("GET /api/table", c.describe)
}

func (c catalog) owner(database string) source.Source {
	return c.sources[slices.IndexFunc(c.sources, func(s source.Source) bool { return s.Owns(database) })]
}

// modelOf names a database's model by its protocol.
func (c catalog) modelOf(database string) string {
	if c.owner(database) == c.sources[len(c.sources)-1] {
		return table.Protocol
	}
	prefix, _, _ := strings.Cut(database, "_")
	return prefix
}

type databaseName struct {
	Name  string `json:"name"`
	Model string `json:"model"`
}

func (c catalog) databases(ctx context.Context, _ url.Values) (any, error) {
	all := []databaseName{}
	for _, s := range c.sources {
		names, err := s.Databases(ctx)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if c.owner(name) == s && auth.From(ctx).AllowsSome(auth.Read, name) {
				all = append(all, databaseName{name, c.modelOf(name)})
			}
		}
	}
	return all, nil
}

func (c catalog) tableNames(ctx context.Context, asked url.Values) (any, error) {
	caller, database := auth.From(ctx), asked.Get("database")
	if !caller.AllowsSome(auth.Read, database) {
		return nil, caller.Refusal(auth.Read, auth.Name{Database: database, Table: auth.All})
	}
	all, err := c.owner(database).Tables(ctx, database)
	names, after, part := []string{}, asked.Get("after"), strings.ToLower(asked.Get("containing"))
	for _, name := range all {
		if name > after && strings.Contains(strings.ToLower(name), part) && caller.Allows(auth.Read, auth.Name{Database: database, Table: name}) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return map[string]any{"tables": names[:min(len(names), namesInPage)], "more": len(names) > namesInPage}, err
}

type description struct {
	Model       string   `json:"model"`
	Columns     []column `json:"columns"`
	Indexes     []index  `json:"indexes"`
	KeepSeconds float64  `json:"keepSeconds,omitempty"`
	// Target is the name under which the advisor measures it, if it does and the caller may see that.
	Target string `json:"target,omitempty"`
}

type column struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Role string `json:"role,omitempty"`
}

type index struct {
	Name    string   `json:"name"`
	Kind    string   `json:"kind"`
	Columns []string `json:"columns"`
	Unique  bool     `json:"unique"`
}

var (
	kindNames = map[source.Kind]string{
		source.Text: "text", source.Bytes: "bytes", source.Bool: "boolean", source.Int: "integer", source.Uint: "unsigned integer",
		source.Float: "double", source.Decimal: "decimal", source.Date: "date", source.DateTime: "datetime", source.Time: "time", source.JSON: "json",
	}
	indexKinds = map[source.IndexKind]string{source.Ordered: "ordered", source.Hashed: "hashed", source.FullText: "full text", source.NGram: "n-gram"}
	roles      = map[schema.ColumnKind]string{schema.PartitionKey: "partition key", schema.Clustering: "clustering", schema.Static: "static"}
)

func (c catalog) describe(ctx context.Context, asked url.Values) (any, error) {
	name := auth.Name{Database: asked.Get("database"), Table: asked.Get("table")}
	if name.Database == "" || name.Table == "" {
		return nil, fmt.Errorf("%w: give a database and a table", source.ErrNoTable)
	} else if err := auth.From(ctx).Check(auth.Read, name); err != nil {
		return nil, err
	}
	found, err := c.owner(name.Database).Table(ctx, name.Database, name.Table)
	if err != nil {
		return nil, err
	}
	definition := found.Definition()
	d := description{Model: c.modelOf(name.Database), Indexes: []index{}, KeepSeconds: definition.Retention.Keep.Seconds()}
	var key []string
	for _, x := range definition.Indexes {
		shown := index{x.Name, indexKinds[x.Kind], slices.Clone(x.Columns), x.Unique}
		for i, descending := range x.Descending {
			if descending {
				shown.Columns[i] += " DESC"
			}
		}
		if d.Indexes = append(d.Indexes, shown); x.Name == source.PrimaryIndex {
			key = x.Columns
		}
	}
	if d.Columns = c.nativeColumns(name, d.Model); d.Columns == nil {
		for _, one := range definition.Columns {
			shown := column{Name: one.Name, Type: kindNames[one.Kind]}
			if slices.Contains(key, one.Name) {
				shown.Role = "key"
			}
			if !one.Hidden {
				d.Columns = append(d.Columns, shown)
			}
		}
	}
	d.Target = c.targetOf(ctx, name, d.Model)
	return d, nil
}

// targetOf knows that a Redis database is measured as a whole.
func (c catalog) targetOf(ctx context.Context, name auth.Name, model string) string {
	if c.advisor == nil {
		return ""
	} else if model == "redis" {
		name.Table = "keys"
	}
	if _, err := c.advisor.HotKeys(ctx, auth.From(ctx), name.String()); err != nil {
		return ""
	}
	return name.String()
}

// nativeColumns describes a CQL table in CQL's terms, and any other not at all.
func (c catalog) nativeColumns(name auth.Name, model string) (columns []column) {
	stored, err := c.tables.Schema().Table(name.Database, name.Table)
	if err != nil || model != table.Protocol {
		return nil
	}
	for _, one := range stored.Columns {
		shown := column{one.Name, one.Type.String(), roles[one.Kind]}
		if one.Descending {
			shown.Role += ", descending"
		}
		columns = append(columns, shown)
	}
	return columns
}
