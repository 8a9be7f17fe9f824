package web

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/wire/riak"
)

type route struct {
	// methods are separated by spaces. GET stands for HEAD too.
	methods string
	// path has its blanks in capitals. One that starts with /buckets may follow /types/TYPE.
	path string
	// level is what it needs on its bucket or type.
	level auth.Level
	// run is nil for a path that is refused, with all that lies below it.
	run  func(*request) error
	note string
}

var routes = []route{
	{"GET", "/buckets/BUCKET/keys/KEY", auth.Read, (*request).get, ""},
	{"PUT POST", "/buckets/BUCKET/keys/KEY", auth.Write, (*request).put, ""},
	{"DELETE", "/buckets/BUCKET/keys/KEY", auth.Write, (*request).delete, ""},
	{"POST", "/buckets/BUCKET/keys", auth.Write, (*request).put, "The server chooses the key."},
	{"GET", "/buckets/BUCKET/keys", auth.Read, (*request).listKeys, ""},
	{"GET", "/buckets/BUCKET/keys/KEY/preflist", auth.Read, (*request).preflist, ""},
	{"GET", "/buckets", auth.Read, (*request).listBuckets, ""},
	{"GET", "/buckets/BUCKET/index/INDEX/MIN", auth.Read, (*request).index, ""},
	{"GET", "/buckets/BUCKET/index/INDEX/MIN/MAX", auth.Read, (*request).index, ""},
	{"GET", "/buckets/BUCKET/props", auth.Read, (*request).getProps, ""},
	{"PUT", "/buckets/BUCKET/props", auth.Admin, (*request).setProps, ""},
	{"DELETE", "/buckets/BUCKET/props", auth.Admin, (*request).resetProps, ""},
	{"GET", "/buckets/BUCKET/counters/KEY", auth.Read, (*request).getCounter, ""},
	{"POST", "/buckets/BUCKET/counters/KEY", auth.Write, (*request).addCounter, ""},
	{"GET", "/buckets/BUCKET/datatypes/KEY", auth.Read, (*request).fetchData, ""},
	{"POST", "/buckets/BUCKET/datatypes/KEY", auth.Write, (*request).updateData, ""},
	{"POST", "/buckets/BUCKET/datatypes", auth.Write, (*request).updateData, "The server chooses the key."},
	{"GET", "/types/TYPE/props", auth.Read, (*request).getProps, ""},
	{"PUT", "/types/TYPE/props", auth.Admin, (*request).setProps, ""},
	{"GET", "/types", 0, (*request).listTypes, "Stele's own: lists the types."},
	{"GET", "/types/TYPE", auth.Read, (*request).typeStatus, "Stele's own: shows a type, active or not."},
	{"PUT", "/types/TYPE", auth.Admin, (*request).createType, "Stele's own: creates a type."},
	{"POST", "/types/TYPE/activate", auth.Admin, (*request).activateType, "Stele's own: activates a type."},
	{"POST", "/mapred", 0, (*request).mapReduce, "It needs `read` on each bucket that it reads."},
	{"GET", "/ping", 0, (*request).ping, ""},
	{"GET", "/stats", 0, (*request).stats, ""},
	{"GET", "/", 0, (*request).resources, "Always JSON."},
	{"GET", "/riak", auth.Read, (*request).listBuckets, ""},
	{"GET", "/riak/BUCKET", auth.Read, (*request).getOldBucket, "Its properties, its keys, or both."},
	{"PUT", "/riak/BUCKET", auth.Admin, (*request).setProps, ""},
	{"POST", "/riak/BUCKET", auth.Write, (*request).put, ""},
	{"GET", "/riak/BUCKET/KEY", auth.Read, (*request).get, ""},
	{"PUT POST", "/riak/BUCKET/KEY", auth.Write, (*request).put, ""},
	{"DELETE", "/riak/BUCKET/KEY", auth.Write, (*request).delete, ""},

	{path: "/buckets/BUCKET/keys/KEY/STEP", note: "link walking by URL"},
	{path: "/riak/BUCKET/KEY/STEP", note: "link walking by URL"},
	{path: "/search", note: "Riak Search"},
	{path: "/solr", note: "Riak Search"},
	{path: "/cachedtrees", note: "folding over anti-entropy trees"},
	{path: "/rangetrees", note: "folding over anti-entropy trees"},
	{path: "/queuename", note: "replication between clusters"},
}

func segments(path string) []string { return strings.Split(strings.Trim(path, "/"), "/") }

var patterns = func() (all [][]string) {
	for _, r := range routes {
		all = append(all, segments(r.path))
	}
	return all
}()

func isBlank(segment string) bool { return segment != "" && segment[0] <= 'Z' }

func fits(pattern, segment string) bool {
	return pattern == segment || isBlank(pattern) && segment != ""
}

// route finds the request's row, and fills in its blanks.
func (r *request) route() (*route, error) {
	// EscapedPath would drop the client's escapes from a path that has a character which it should have escaped.
	path := segments(cmp.Or(r.URL.RawPath, r.URL.EscapedPath()))
	for i := range path {
		var err error
		// Riak reads a plus sign in a path as a space, and its clients write one.
		if path[i], err = url.QueryUnescape(path[i]); err != nil {
			return nil, riak.Invalid("%v", err)
		}
	}
	r.names, r.old = map[string]string{}, path[0] == "riak"
	if len(path) > 2 && path[0] == "types" && path[2] == "buckets" {
		r.names["TYPE"], path = path[1], path[2:]
	}
	method, allowed := r.Method, []string(nil)
	if method == http.MethodHead {
		method = http.MethodGet
	}
	for i, pattern := range patterns {
		row := &routes[i]
		if row.run == nil && allowed == nil && slices.EqualFunc(pattern, path[:min(len(path), len(pattern))], fits) {
			return nil, riak.Unsupported(row.note)
		} else if !slices.EqualFunc(pattern, path, fits) {
			continue
		} else if allowed = append(allowed, strings.Fields(row.methods)...); !slices.Contains(allowed, method) {
			continue
		}
		for n, segment := range pattern {
			if isBlank(segment) {
				r.names[segment] = path[n]
			}
		}
		r.id = object.ID{Bucket: object.Bucket{Type: cmp.Or(r.names["TYPE"], object.DefaultType), Name: r.names["BUCKET"]}, Key: r.names["KEY"]}
		return row, nil
	}
	if allowed == nil {
		return nil, errNotFound
	}
	r.out.Header().Set("Allow", strings.Join(allowed, ", "))
	return nil, &statusError{http.StatusMethodNotAllowed, "the method is not allowed here"}
}

func (r *request) ping() error  { return r.send(http.StatusOK, textType, []byte("OK")) }
func (r *request) stats() error { return r.sendJSON(http.StatusOK, r.service.Stats()) }

// resources tells clients which features they may use.
func (r *request) resources() error {
	paths := map[string]string{"riak_kv_wm_bucket_type": "/types", "riak_kv_wm_crdt": "/types"}
	for _, name := range []string{"buckets", "counter", "index", "keylist", "object", "preflist", "props"} {
		paths["riak_kv_wm_"+name] = "/buckets"
	}
	for _, name := range []string{"mapred", "ping", "stats"} {
		paths["riak_kv_wm_"+name] = "/" + name
	}
	var links []string
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		links = append(links, "<"+paths[name]+`>; rel="`+name+`"`)
	}
	r.out.Header().Set("Link", strings.Join(links, ","))
	return r.sendJSON(http.StatusOK, paths)
}
