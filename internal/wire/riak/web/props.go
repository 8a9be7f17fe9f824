package web

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/wire/riak"
)

func (r *request) getProps() error {
	all, err := r.props()
	if err != nil {
		return err
	}
	return r.sendJSON(http.StatusOK, map[string]any{"props": all})
}

func (r *request) props() (map[string]any, error) {
	props, err := r.service.Props(r.ctx, r.id.Bucket)
	if err != nil {
		return nil, err
	}
	all := maps.Clone(props.All)
	if r.id.Name != "" {
		all["name"] = r.id.Name
	}
	if r.id.Name == "" || r.id.Type != object.DefaultType {
		all["active"] = true
	}
	return all, nil
}

// define makes a change that sets the properties in the body.
func (r *request) define(change object.Change) error {
	body, err := r.text()
	if err != nil {
		return err
	}
	var given struct{ Props map[string]any }
	if optional := change.Create && len(body) == 0; !optional && (json.Unmarshal(body, &given) != nil || given.Props == nil) {
		return riak.Invalid(`the body must be JSON of the form {"props": {...}}`)
	}
	change.Bucket, change.Set = r.id.Bucket, given.Props
	return r.change(change)
}

func (r *request) change(change object.Change) error {
	_, err := r.service.Define(r.ctx, change)
	return r.done(err)
}

func (r *request) setProps() error { return r.define(object.Change{}) }
func (r *request) resetProps() error {
	return r.change(object.Change{Bucket: r.id.Bucket, Reset: true})
}
func (r *request) activateType() error {
	return r.change(object.Change{Bucket: r.id.Bucket, Activate: true})
}

func (r *request) createType() error {
	return r.define(object.Change{Create: true, Activate: r.flag("activate")})
}

// types returns the definitions of the types that the caller may know of.
func (r *request) types() []object.Definition {
	all, standard := r.service.Definitions(), object.Bucket{Type: object.DefaultType}
	if !slices.ContainsFunc(all, func(d object.Definition) bool { return d.Bucket == standard }) {
		all = slices.Insert(all, 0, object.Definition{Bucket: standard, Active: true, Settings: []byte("{}")})
	}
	return slices.DeleteFunc(all, func(d object.Definition) bool {
		return d.Bucket.Name != "" || riak.Permit(r.caller, auth.Read, d.Bucket) != nil
	})
}

func (r *request) listTypes() error {
	types := []any{}
	for _, d := range r.types() {
		types = append(types, map[string]any{"name": d.Bucket.Type, "active": d.Active})
	}
	return r.sendJSON(http.StatusOK, map[string]any{"types": types})
}

func (r *request) typeStatus() error {
	for _, d := range r.types() {
		if d.Bucket == r.id.Bucket {
			props, err := d.Props()
			if err != nil {
				return err
			}
			return r.sendJSON(http.StatusOK, map[string]any{"name": d.Bucket.Type, "active": d.Active, "props": props.All})
		}
	}
	return &statusError{http.StatusNotFound, fmt.Sprintf("there is no bucket type %q", r.id.Type)}
}
