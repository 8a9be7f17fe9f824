package web

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/wire/riak"
)

func (r *request) sendData(status int, kind object.Kind, state object.State, withContext bool) error {
	value := state.Value(kind)
	if value.Kind == 0 {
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
	body, err := r.body()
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

func parseUpdate(body []byte, kind object.Kind) (_ *object.Write, err error) {
	var op any
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if err := decoder.Decode(&op); err != nil {
		return nil, riak.Invalid("the operation is not JSON: %v", err)
	} else if _, err := decoder.Token(); err != io.EOF {
		return nil, riak.Invalid("more follows the operation")
	}
	update := &riak.Update{Write: object.Write{Kind: kind}}
	if fields, ok := op.(map[string]any); ok && fields["context"] != nil {
		text, ok := fields["context"].(string)
		if update.Context, err = parseContext(text); err != nil || !ok {
			return nil, object.ErrBadContext
		}
		delete(fields, "context")
	}
	return &update.Write, readOp(update, object.Root(kind), kind, op)
}

func misfit(kind object.Kind, op any) error {
	return riak.Invalid("%.200s is not an operation on a %s", marshal(op), kind)
}

func readOp(u *riak.Update, path object.Path, kind object.Kind, op any) error {
	fields, isObject := op.(map[string]any)
	switch {
	case isObject:
	case kind == object.Flag && op == "enable":
		return u.Add(object.Step{Path: path.Member("")})
	case kind == object.Flag && op == "disable":
		return u.Add(object.Step{Action: object.Remove, Path: path.Member("")})
	case kind == object.Counter && (op == "increment" || op == "decrement"):
		fields = map[string]any{op.(string): json.Number("1")}
	case kind == object.Counter:
		fields = map[string]any{"increment": op}
	case kind == object.Register:
		fields = map[string]any{"assign": op}
	default:
		return misfit(kind, op)
	}
	err := u.Add(object.Step{Path: path})
	for _, verb := range slices.Sorted(maps.Keys(fields)) {
		if err == nil {
			err = readVerb(u, path, kind, verb, fields[verb])
		}
	}
	return err
}

func readVerb(u *riak.Update, path object.Path, kind object.Kind, verb string, arg any) error {
	switch arg := arg.(type) {
	case json.Number:
		if amount, err := arg.Int64(); err == nil && kind == object.Counter && verb == "increment" {
			return u.Add(object.Step{Action: object.Increment, Path: path, Amount: amount})
		} else if err == nil && kind == object.Counter && verb == "decrement" && (amount == 0 || amount != -amount) {
			return u.Add(object.Step{Action: object.Increment, Path: path, Amount: -amount})
		}
	case []any:
		for _, item := range arg {
			if _, ok := item.(string); !ok {
				return misfit(kind, item)
			} else if err := readVerb(u, path, kind, strings.TrimSuffix(verb, "_all"), item); err != nil {
				return err
			}
		}
		return nil
	case map[string]any:
		if kind != object.Map || verb != "update" {
			break
		}
		for _, name := range slices.Sorted(maps.Keys(arg)) {
			inner, innerKind, err := fieldOf(path, name)
			if err == nil {
				err = readOp(u, inner, innerKind, arg[name])
			}
			if err != nil {
				return err
			}
		}
		return nil
	case string:
		action, known := map[string]object.Action{"add": object.Touch, "remove": object.Remove}[verb]
		switch {
		case kind == object.Register && verb == "assign":
			return u.Add(object.Step{Action: object.Assign, Path: path, Value: []byte(arg)})
		case kind == object.HLL && verb == "add":
			return u.Add(object.Step{Action: object.Observe, Path: path, Value: []byte(arg)})
		case known && (kind == object.Set || kind == object.GSet):
			return u.Add(object.Step{Action: action, Path: path.Member(arg)})
		case known && kind == object.Map:
			inner, _, err := fieldOf(path, arg)
			if err != nil {
				return err
			}
			return u.Add(object.Step{Action: action, Path: inner})
		}
	}
	return misfit(kind, map[string]any{verb: arg})
}

// fieldOf reads a name that ends in its type.
func fieldOf(path object.Path, name string) (object.Path, object.Kind, error) {
	cut := strings.LastIndexByte(name, '_')
	kind := object.KindNamed(name[cut+1:])
	if cut < 0 || kind == 0 || kind > object.Map {
		return nil, 0, riak.Invalid("the field %.100q must end in _counter, _set, _register, _flag or _map", name)
	}
	return path.Field(kind, name[:cut]), kind, nil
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
	body, err := r.body()
	if err != nil {
		return err
	}
	amount, err := strconv.ParseInt(string(bytes.TrimSpace(body)), 10, 64)
	if err != nil {
		return riak.Invalid("the body must be an integer of 64 bits")
	}
	state, err := r.service.Write(r.ctx, r.id, riak.Increment(amount), r.quorums)
	if err != nil || !wanted {
		return r.done(err)
	}
	return r.send(http.StatusOK, textType, state.Value(object.Counter).AppendJSON(nil))
}
