package web

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/wire/riak"
)

const (
	vclockHeader  = "X-Riak-Vclock"
	deletedHeader = "X-Riak-Deleted"
	metaPrefix    = "X-Riak-Meta-"
	indexPrefix   = "X-Riak-Index-"
)

func parseContext(text string) (object.Clock, error) {
	raw, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, fmt.Errorf("%w: it is not base64", object.ErrBadContext)
	}
	return object.ParseContext(raw)
}

func contextText(clock object.Clock) string {
	return base64.StdEncoding.EncodeToString(clock.AppendContext(nil))
}

// linkPattern matches one link at the start of a header.
var linkPattern = regexp.MustCompile(`^[\s,]*<(?:/riak/([^/>]+)/([^/>]+)|/buckets/([^/>]+)/keys/([^/>]+)|[^>]*)>\s*;\s*(riaktag|rel)="([^"]*)"`)

// unescape leaves alone a tag that was not escaped, as the Python client's are not.
func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}

func parseLinks(header string) (links []object.Link, err error) {
	for header = strings.TrimRight(header, " \t,"); header != ""; {
		m := linkPattern.FindStringSubmatch(header)
		if m == nil || m[5] == "riaktag" && m[1]+m[3] == "" {
			return nil, riak.Invalid(`a link has the form </buckets/BUCKET/keys/KEY>; riaktag="TAG", and not %.100q`, header)
		}
		if header = header[len(m[0]):]; m[5] == "riaktag" {
			links = append(links, object.Link{Bucket: unescape(m[1] + m[3]), Key: unescape(m[2] + m[4]), Tag: unescape(m[6])})
		}
	}
	return links, nil
}

// contentOf returns the metadata of a request's object.
func contentOf(header http.Header) (c object.Content, err error) {
	if c.Type, c.Encoding = header.Get("Content-Type"), header.Get("Content-Encoding"); c.Type == "" {
		return c, riak.Invalid("Missing Content-Type request header")
	}
	if base, params, err := mime.ParseMediaType(c.Type); err == nil && params["charset"] != "" {
		c.Charset = params["charset"]
		delete(params, "charset")
		c.Type = mime.FormatMediaType(base, params)
	}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if field, ok := strings.CutPrefix(name, metaPrefix); ok {
			c.Meta = append(c.Meta, object.Pair{Name: strings.ToLower(field), Value: strings.Join(header[name], ", ")})
		} else if field, ok := strings.CutPrefix(name, indexPrefix); ok {
			terms := strings.Join(header[name], ", ")
			if strings.HasSuffix(field, "_int") {
				terms = strings.ReplaceAll(strings.ReplaceAll(terms, ", ", ","), ",", ", ")
			}
			for term := range strings.SplitSeq(terms, ", ") {
				c.Indexes = append(c.Indexes, object.Pair{Name: field, Value: term})
			}
		}
	}
	c.Links, err = parseLinks(strings.Join(header["Link"], ","))
	return c, err
}

// pathOf returns the path of a bucket, or of an object if there is a key.
func (r *request) pathOf(id object.ID, collection string) string {
	path := "/buckets/" + url.QueryEscape(id.Name)
	if r.old {
		path, collection = "/riak/"+url.QueryEscape(id.Name), ""
	} else if id.Type != object.DefaultType {
		path = "/types/" + url.QueryEscape(id.Type) + path
	}
	if id.Key != "" {
		path += collection + "/" + url.QueryEscape(id.Key)
	}
	return path
}

// describe adds the headers of a sibling but for its type, which it returns. Writing a header drops a name that is not
// valid, and the line breaks of a value.
func (r *request) describe(header http.Header, s *object.Sibling) (contentType string) {
	links := []string{"<" + r.pathOf(object.ID{Bucket: r.id.Bucket}, "") + `>; rel="up"`}
	for _, l := range s.Links {
		to := object.ID{Bucket: object.Bucket{Type: object.DefaultType, Name: l.Bucket}, Key: l.Key}
		links = append(links, "<"+r.pathOf(to, "/keys")+`>; riaktag="`+url.QueryEscape(l.Tag)+`"`)
	}
	header.Set("Link", strings.Join(links, ", "))
	header.Set("Last-Modified", s.Modified.UTC().Format(http.TimeFormat))
	for _, p := range s.Meta {
		// Riak sends a name from the protocol buffers as it is, so a client that wants it seen here writes the prefix too.
		name := metaPrefix + strings.TrimPrefix(p.Name, metaPrefix)
		header[name] = append(header[name], p.Value)
	}
	terms := map[string][]string{}
	for _, p := range s.Indexes {
		terms[p.Name] = append(terms[p.Name], p.Value)
	}
	for name, values := range terms {
		header["x-riak-index-"+name] = []string{strings.Join(values, ", ")}
	}
	if s.Encoding != "" {
		header.Set("Content-Encoding", s.Encoding)
	}
	if s.Deleted {
		header.Set(deletedHeader, "true")
	}
	if contentType = cmp.Or(s.Type, "application/octet-stream"); s.Charset != "" {
		contentType += "; charset=" + s.Charset
	}
	return contentType
}
