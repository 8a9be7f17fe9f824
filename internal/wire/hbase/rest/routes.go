package rest

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/wire/hbase"
)

// route is a row of the gateway's table.
type route struct {
	methods string
	// path has fixed parts, and in braces a name, one other part, or with dots any further parts.
	// A part that ends in a star stands for any that does.
	path   string
	access hbase.Access
	// formats are those that the reply can have. The first is for a client that takes any.
	formats []string
	run     func(*request) error
}

// routes are tried in order, so a row that is named like a resource must be percent-encoded.
var routes = []route{
	{"GET", "/", hbase.Reads, listFormats, (*request).listTables},
	{"GET", "/version", hbase.Reads, listFormats, (*request).version},
	{"GET", "/version/rest", hbase.Reads, listFormats, (*request).version},
	{"GET", "/version/cluster", hbase.Reads, listFormats[:3], (*request).clusterVersion},
	{"GET", "/status/cluster", hbase.Reads, listFormats, (*request).clusterStatus},
	{"GET", "/namespaces", hbase.Reads, listFormats, (*request).listNamespaces},
	{"GET", "/namespaces/{name}", hbase.Reads, listFormats, (*request).getNamespace},
	{"PUT POST", "/namespaces/{name}", hbase.Administers, nil, (*request).putNamespace},
	{"DELETE", "/namespaces/{name}", hbase.Administers, nil, (*request).deleteNamespace},
	{"GET", "/namespaces/{name}/tables", hbase.Reads, listFormats, (*request).listNamespace},
	{"GET", "/{name}/exists", hbase.Reads, nil, (*request).exists},
	{"GET", "/{name}/regions", hbase.Reads, listFormats, (*request).listRegions},
	{"GET", "/{name}/schema", hbase.Reads, listFormats, (*request).getSchema},
	{"PUT POST", "/{name}/schema", hbase.Administers, nil, (*request).putSchema},
	{"DELETE", "/{name}/schema", hbase.Administers, nil, (*request).deleteTable},
	{"PUT POST", "/{name}/scanner", hbase.Reads, nil, (*request).openScanner},
	{"GET", "/{name}/scanner/{id}", hbase.Reads, cellFormats, (*request).readScanner},
	{"DELETE", "/{name}/scanner/{id}", hbase.Reads, nil, (*request).closeScanner},
	{"GET", "/{name}/multiget/{columns...}", hbase.Reads, messageFormats, (*request).multiGet},
	{"GET", "/{name}/{prefix}*", hbase.Reads, messageFormats, (*request).scan},
	{"GET", "/{name}/{row}/{columns/times...}", hbase.Reads, cellFormats, (*request).get},
	{"PUT POST", "/{name}/{row}/{columns/times...}", hbase.Writes, messageFormats, (*request).put},
	{"DELETE", "/{name}/{row}/{columns/times...}", hbase.Writes, nil, (*request).delete},
}

// match returns the name and the other open parts of a path that fits.
func (r *route) match(parts []string) (name string, rest []string, fits bool) {
	for pattern := r.path[1:]; pattern != ""; parts = parts[1:] {
		var want string
		if pattern[0] == '{' && strings.Count(pattern, "{") == 1 && strings.HasSuffix(pattern, "...}") {
			return name, append(rest, parts...), true
		} else if want, pattern, _ = strings.Cut(pattern, "/"); len(parts) == 0 {
			return "", nil, false
		}
		switch {
		case want == "{name}":
			name = parts[0]
		case want[0] == '{' && (!strings.HasSuffix(want, "*") || strings.HasSuffix(parts[0], "*")):
			rest = append(rest, parts[0])
		case want != parts[0]:
			return "", nil, false
		}
	}
	return name, rest, len(parts) == 0
}

// route finds the request's route, and sets what the route's handler goes by.
func (r *request) route() (_ *route, err error) {
	// EscapedPath would drop the client's escapes from a path that has a character which it should have escaped.
	path := r.URL.RawPath
	if path == "" {
		path = r.URL.EscapedPath()
	}
	var parts []string
	if path = strings.Trim(path, "/"); path != "" {
		parts = strings.Split(path, "/")
	}
	// A filter may have a semicolon, which Go refuses in a query.
	if r.query, err = url.ParseQuery(strings.ReplaceAll(r.URL.RawQuery, ";", "%3B")); err != nil {
		return nil, badRequest("%v", err)
	}
	method, resource := strings.Replace(r.Method, http.MethodHead, http.MethodGet, 1), ""
	for i := range routes {
		found := &routes[i]
		name, rest, fits := found.match(parts)
		if !fits || resource != "" && resource != found.path {
			continue
		} else if resource = found.path; !slices.Contains(strings.Fields(found.methods), method) {
			continue
		}
		if r.name, err = url.PathUnescape(name); err != nil {
			return nil, badRequest("%v", err)
		}
		r.rest = rest
		r.format, err = negotiate(r.Header.Get("Accept"), found)
		return found, err
	}
	if resource != "" {
		return nil, refusal(http.StatusMethodNotAllowed, "%s does not take %.20s", resource, r.Method)
	}
	return nil, errNotFound
}
