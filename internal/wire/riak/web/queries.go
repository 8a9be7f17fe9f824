package web

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/model/object/mapreduce"
	"github.com/steledb/stele/internal/wire/riak"
)

// listing returns the list that a parameter asks for, or nil.
func (r *request) listing(name string) *list {
	if how := r.query.Get(name); how == "true" || how == "stream" {
		return &list{request: r, name: name, stream: how == "stream"}
	}
	return nil
}

func (r *request) listBuckets() error {
	l := r.listing("buckets")
	if l == nil {
		return r.sendJSON(http.StatusOK, map[string]any{"buckets": []string{}})
	}
	return l.conclude("", r.service.EachBucketPage(r.ctx, r.caller, r.id.Type, func(names []string) error { return l.add(names) }))
}

func (r *request) listKeys() error { return r.sendKeys(r.listing("keys")) }

func (r *request) sendKeys(l *list) error {
	if l == nil {
		return r.sendJSON(http.StatusOK, struct{}{})
	}
	query := &riak.IndexRequest{Query: object.Query{Bucket: r.id.Bucket, Index: object.BucketIndex}}
	return l.conclude(r.service.Search(r.ctx, query, func(page []object.Match) error { return l.add(results(query, page)) }))
}

func (r *request) getOldBucket() error {
	l := r.listing("keys")
	if r.query.Get("props") == "false" {
		return r.sendKeys(l)
	} else if l == nil {
		return r.getProps()
	}
	props, err := r.props()
	if err != nil {
		return err
	}
	l.preface = `"props":` + string(marshal(props)) + ","
	return r.sendKeys(l)
}

func results(query *riak.IndexRequest, page []object.Match) []any {
	items := make([]any, len(page))
	for i, match := range page {
		if items[i] = match.Key; query.WithTerms() {
			items[i] = map[string]string{match.Term: match.Key}
		}
	}
	return items
}

func (r *request) index() error {
	query := &riak.IndexRequest{
		Query: object.Query{
			Bucket: r.id.Bucket, Index: r.names["INDEX"], Min: r.names["MIN"], Max: cmp.Or(r.names["MAX"], r.names["MIN"]),
			Regex: r.query.Get("term_regex"), Limit: int(r.number("max_results")),
		},
		Ranged: r.names["MAX"] != "", ReturnTerms: r.flag("return_terms"), Continuation: r.query.Get("continuation"),
	}
	l, stream := &list{request: r, name: "keys"}, r.flag("stream")
	if query.WithTerms() {
		l.name = "results"
	}
	if query.Limit == 0 && r.query.Has("max_results") {
		r.refuse("max_results", "a positive integer")
	}
	if r.err != nil {
		return r.err
	} else if !stream {
		return l.conclude(r.service.Search(r.ctx, query, func(page []object.Match) error { return l.add(results(query, page)) }))
	}
	parts := r.multipart(http.StatusOK)
	continuation, err := r.service.Search(r.ctx, query, func(page []object.Match) error {
		return parts.addJSON(marshal(map[string]any{l.name: results(query, page)}))
	})
	if continuation != "" {
		err = parts.addJSON(marshal(map[string]string{"continuation": continuation}))
	}
	return parts.conclude(err)
}

func (r *request) mapReduce() error {
	chunked := r.flag("chunked")
	text, err := r.text()
	if err != nil {
		return err
	}
	job, err := mapreduce.Parse(r.ctx, r.service, text, func(b object.Bucket) error { return riak.Permit(r.caller, auth.Read, b) })
	if err != nil {
		return err
	} else if chunked {
		parts := r.multipart(http.StatusOK)
		return parts.conclude(job.Run(r.ctx, func(phase int, results [][]byte) error {
			return parts.addJSON(append(mapreduce.AppendList(fmt.Appendf(nil, `{"phase":%d,"data":`, phase), results), '}'))
		}))
	}
	kept, size := map[int][][]byte{}, 0
	err = job.Run(r.ctx, func(phase int, results [][]byte) error {
		list := mapreduce.AppendList(nil, results)
		if kept[phase], size = append(kept[phase], list[1:len(list)-1]), size+len(list); size > riak.MaxReplyBytes {
			return riak.ErrTooLong
		}
		return headroom.Check(size)
	})
	if err != nil {
		fault := r.faultOf(err)
		return r.sendJSON(fault.Status, map[string]string{"error": fault.Message})
	}
	var lists [][]byte
	for _, phase := range job.Kept() {
		lists = append(lists, mapreduce.AppendList(nil, kept[phase]))
	}
	if len(lists) == 1 {
		return r.send(http.StatusOK, jsonType, lists[0])
	}
	return r.send(http.StatusOK, jsonType, mapreduce.AppendList(nil, lists))
}
