package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/wire/riak"
)

func (r *request) fetch() (object.Object, error) {
	return object.Fetch(r.ctx, r.service, r.id, r.quorums)
}

func (r *request) get() error {
	o, err := r.fetch()
	if err != nil {
		return err
	}
	if len(o.Siblings) == 0 && len(o.Clock) > 0 {
		r.out.Header().Set(vclockHeader, contextText(o.Clock))
		r.out.Header().Set(deletedHeader, "true")
	} else if vtag := r.query.Get("vtag"); vtag != "" {
		o.Siblings = slices.DeleteFunc(o.Siblings, func(s object.Sibling) bool { return s.VTag() != vtag })
	}
	switch changed, unchanged := r.conditions(o); {
	case len(o.Siblings) == 0:
		return errNotFound
	case changed:
		return errPrecondition
	case unchanged:
		r.identify(o)
		r.out.WriteHeader(http.StatusNotModified)
		return nil
	}
	return r.sendObject(http.StatusOK, o)
}

func (r *request) identify(o object.Object) {
	tag, modified := validators(o)
	header := r.out.Header()
	header.Set(vclockHeader, contextText(o.Clock))
	header.Set("Last-Modified", modified.UTC().Format(http.TimeFormat))
	header["ETag"] = []string{`"` + tag + `"`}
}

func (r *request) sendObject(status int, o object.Object) error {
	if r.identify(o); len(o.Siblings) == 1 {
		return r.send(status, r.describe(r.out.Header(), &o.Siblings[0]), o.Siblings[0].Value)
	}
	r.out.Header().Set("Vary", "Accept")
	if !strings.Contains(strings.Join(r.Header["Accept"], ","), "multipart/mixed") {
		list := []byte("Siblings:\n")
		for _, s := range o.Siblings {
			list = append(s.AppendVTag(list), '\n')
		}
		return r.send(http.StatusMultipleChoices, textType, list)
	}
	parts := r.multipart(http.StatusMultipleChoices)
	for _, s := range o.Siblings {
		header := http.Header{"Etag": {s.VTag()}}
		header.Set("Content-Type", r.describe(header, &s))
		if err := parts.add(header, s.Value); err != nil {
			return err
		}
	}
	return parts.end()
}

// chooseKey gives a key to a request that has none, and reports whether it did.
func (r *request) chooseKey() bool {
	if r.id.Key != "" {
		return false
	}
	r.id.Key = riak.NewKey()
	return true
}

func (r *request) put() (err error) {
	var write object.Write
	wanted, created := r.flag("returnbody"), r.chooseKey()
	if write.Content, err = contentOf(r.Header); err != nil {
		return err
	} else if write.Content.Value, err = r.body(); err != nil {
		return err
	}
	var o object.Object
	err = r.guarded(write, func(write object.Write) (err error) {
		o, err = r.service.Put(r.ctx, r.id, &write, r.quorums, wanted)
		return err
	})
	if err != nil {
		return err
	}
	status := r.written(created, wanted, "/keys")
	if len(o.Siblings) > 0 {
		return r.sendObject(status, o)
	}
	r.out.WriteHeader(status)
	return nil
}

// written returns the status of a write, and gives the place of an object whose key the server chose.
func (r *request) written(created, withBody bool, collection string) int {
	if created {
		r.out.Header().Set("Location", r.pathOf(r.id, collection))
		return http.StatusCreated
	} else if withBody {
		return http.StatusOK
	}
	return http.StatusNoContent
}

func (r *request) delete() error {
	return r.done(r.guarded(object.Write{Delete: true}, r.bury))
}

func (r *request) bury(write object.Write) error {
	var outcome error
	if len(write.Context) == 0 {
		o, err := r.fetch()
		if err != nil || len(o.Clock) == 0 {
			return cmp.Or[error](err, errNotFound)
		}
		// A tombstone is written again: the one that was read may not be durable yet, and a 404 acknowledges it.
		if write.Context = o.Clock; len(o.Siblings) == 0 {
			outcome = errNotFound
		}
	}
	_, err := r.service.Write(r.ctx, r.id, &write, r.quorums)
	return cmp.Or(err, outcome)
}

func (r *request) preflist() error {
	list, err := r.service.Preflist(r.ctx, r.id)
	if err != nil {
		return err
	}
	items := make([]any, len(list))
	for i, p := range list {
		items[i] = map[string]any{"partition": p.Partition, "node": p.Node, "primary": p.Primary}
	}
	return r.sendJSON(http.StatusOK, map[string]any{"preflist": items})
}
