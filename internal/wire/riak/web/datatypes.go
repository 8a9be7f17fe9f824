package web

import (
	"bytes"
	"net/http"
	"strconv"

	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/wire/riak"
)

func (r *request) sendData(status int, kind object.Kind, state object.State, withContext bool) error {
	value := state.Value(kind)
	if value.Kind == 0 {
		if state.Tombstone() {
			r.out.Header().Set(deletedHeader, "true")
		}
		return r.send(http.StatusNotFound, jsonType, []byte(`{"type":"`+kind.String()+`","error":"notfound"}`))
	}
	text := value.AppendJSON([]byte(`{"type":"` + kind.String() + `","value":`))
	if withContext && riak.HasContext(kind) {
		text = append(text, `,"context":"`+contextText(state.Clock)+`"`...)
	}
	return r.send(status, jsonType, append(text, '}'))
}

func (r *request) fetchData() error {
	withContext := r.choice("include_context") != object.No
	kind, err := r.service.KindOf(r.ctx, r.id.Bucket)
	if err != nil {
		return err
	} else if r.err != nil {
		return r.err
	}
	state, err := r.service.Get(r.ctx, r.id, r.quorums)
	if err != nil {
		return err
	}
	return r.sendData(http.StatusOK, kind, state, withContext)
}

func (r *request) updateData() error {
	wanted, withContext, created := r.flag("returnbody"), r.choice("include_context") != object.No, r.chooseKey()
	kind, err := r.service.KindOf(r.ctx, r.id.Bucket)
	if err != nil {
		return err
	}
	body, err := r.text()
	if err != nil {
		return err
	}
	write, err := parseUpdate(body, kind)
	if err != nil {
		return err
	}
	state, err := r.service.Write(r.ctx, r.id, write, r.quorums)
	if err != nil {
		return err
	}
	status := r.written(created, wanted, "/datatypes")
	if wanted {
		return r.sendData(status, kind, state, withContext)
	}
	r.out.WriteHeader(status)
	return nil
}

func (r *request) getCounter() error {
	value, err := r.service.Counter(r.ctx, r.id, r.quorums)
	if err != nil {
		return err
	} else if value.Kind == 0 {
		return errNotFound
	}
	return r.send(http.StatusOK, textType, value.AppendJSON(nil))
}

func (r *request) addCounter() error {
	wanted := r.flag("returnvalue")
	body, err := r.text()
	if err != nil {
		return err
	}
	amount, err := strconv.ParseInt(string(bytes.TrimSpace(body)), 10, 64)
	if err != nil {
		return riak.Invalid("the body must be an integer of 64 bits")
	}
	if props, err := r.service.Props(r.ctx, r.id.Bucket); err != nil {
		return err
	} else if err := props.CheckKind(object.Counter); err != nil && props.Datatype == 0 {
		return &statusError{http.StatusConflict, err.Error()}
	}
	state, err := r.service.Write(r.ctx, r.id, riak.Increment(amount), r.quorums)
	if err != nil || !wanted {
		return r.done(err)
	}
	return r.send(http.StatusOK, textType, state.Value(object.Counter).AppendJSON(nil))
}
