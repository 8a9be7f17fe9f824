// Package objects has the advisor's rules for Riak. Its fixes are commands of a POSIX shell.
// On a ring, each node judges the copies that it holds.
package objects

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/usage"
)

// keysPerPage is few, since each key is then read by itself.
const keysPerPage = 256

// Model has a subject for each bucket.
func Model(engine *object.Engine) advisor.Model {
	return func(ctx context.Context) ([]advisor.Subject, error) {
		buckets, err := engine.Watched(ctx)
		subjects := make([]advisor.Subject, len(buckets))
		for i, name := range buckets {
			subjects[i] = bucket{name, engine}.subject()
		}
		return subjects, err
	}
}

type bucket struct {
	object.Bucket
	engine *object.Engine
}

func (b bucket) subject() advisor.Subject {
	name := auth.Name{Database: auth.RiakPrefix + b.Type, Table: b.Name}
	s := advisor.Subject{
		ID: b.UsageID(), Target: name.Database + "." + name.Table, Name: name, Unit: "object",
		KeyText: func(key []byte) string { return strconv.Quote(string(key)) }, Walk: b.walk, Measure: b.measure,
	}
	s.Judge = func(e advisor.Evidence) []advisor.Finding {
		siblings := e.EachLargest(func(size usage.Size) (advisor.Finding, bool) { return b.siblingGrowth(s, size) })
		return append(siblings, s.HotKeyFindings(e, hotKeyFix)...)
	}
	return s
}

func (b bucket) walk(ctx context.Context, pause advisor.Pause, visit func(usage.Size) bool) error {
	pager := advisor.Pager{Pause: pause}
	for q := (object.Query{Bucket: b.Bucket, Index: object.BucketIndex, Limit: keysPerPage}); ; {
		page, err := b.engine.Query(ctx, q)
		if err != nil {
			return err
		}
		for _, match := range page {
			size, err := b.measure(ctx, pause, []byte(match.Key))
			if err == nil {
				err = pager.Read(advisor.PageRecords/keysPerPage, int(size.Bytes))
			}
			if err != nil || size.Items > 0 && !visit(size) {
				return err
			}
		}
		if len(page) < q.Limit {
			return nil
		}
		q.After = &page[len(page)-1]
	}
}

// measure counts a data type as one sibling.
func (b bucket) measure(ctx context.Context, _ advisor.Pause, key []byte) (usage.Size, error) {
	state, err := b.engine.Read(ctx, object.ID{Bucket: b.Bucket, Key: string(key)})
	if err != nil || !state.Live() {
		return usage.Size{}, err
	}
	return usage.Size{Key: key, Bytes: int64(len(key) + state.ValueBytes()), Items: int64(max(state.Siblings(), 1))}, nil
}

func (b bucket) siblingGrowth(s advisor.Subject, size usage.Size) (_ advisor.Finding, found bool) {
	if size.Items < object.ManySiblings {
		return advisor.Finding{}, false
	}
	return advisor.Finding{
		Rule: "sibling-growth", Severity: advisor.CriticalIf(size.Items >= object.MaxSiblings/2),
		Evidence: fmt.Sprintf("The object %s has %d siblings, of %s in all. "+
			"Each write without its causal context adds one, and such writes fail once there are %d.",
			s.Describe(size.Key, false), size.Items, advisor.Bytes(size.Bytes), object.MaxSiblings),
		Fix: fmt.Sprintf(`# Have the application read before it writes, and send back the X-Riak-Vclock that it read.
# To resolve this object, set RIAK to the server's URL and read the siblings:
url="$RIAK"'/types/%s/buckets/%s/keys/%s'
vclock=$(curl -sS -H 'Accept: multipart/mixed' -D - -o siblings.txt "$url" | tr -d '\r' | sed -n 's/^X-Riak-Vclock: //p')
# Merge them into the file named merged, and put it back with that context and its content type:
curl -sS -X PUT -H "X-Riak-Vclock: $vclock" -H 'Content-Type: application/json' -T merged "$url"`,
			segment(b.Type), segment(b.Name), segment(string(size.Key))),
	}, true
}

// segment writes a name as a part of a URL's path, in which neither a shell nor curl finds anything to act on.
func segment(name string) string {
	escaped := strings.ReplaceAll(url.QueryEscape(name), "+", "%20")
	if name == "." || name == ".." {
		return strings.ReplaceAll(name, ".", "%2E")
	}
	return escaped
}

func hotKeyFix(key string, writes bool) string {
	if writes {
		return fmt.Sprintf(`# Writes of %s wait for one another, and on a ring they all go to the same nodes.
# Spread them over 16 keys, KEY:0 to KEY:15, picked at random, and read them all:
#   PUT /types/TYPE/buckets/BUCKET/keys/KEY:7`, key)
	}
	return fmt.Sprintf(`# Keep %s in the application's memory for a second or so.
# Or put it under 16 keys, KEY:0 to KEY:15, and get one of them at random.`, key)
}
