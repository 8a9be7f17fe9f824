package web

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/wire/riak"
)

// operations reads an update of a data type. It takes the JSON a token at a time, since Riak applies each use of a name
// that an object has twice, where a map would keep the last.
type operations struct {
	riak.Update
	decoder *json.Decoder
}

func parseUpdate(body []byte, kind object.Kind) (*object.Write, error) {
	if err := json.Unmarshal(body, new(json.RawMessage)); err != nil {
		return nil, riak.Invalid("the operation is not JSON: %v", err)
	}
	o := &operations{decoder: json.NewDecoder(bytes.NewReader(body))}
	o.Kind = kind
	o.decoder.UseNumber()
	return &o.Write, o.read(object.Root(kind), kind)
}

func (o *operations) next() json.Token {
	token, _ := o.decoder.Token() // the text is valid
	return token
}

// each gives visit the elements of the list, or the names of the object, that has just opened.
func (o *operations) each(visit func(json.Token) error) error {
	for o.decoder.More() {
		if err := visit(o.next()); err != nil {
			return err
		}
	}
	o.next()
	return nil
}

func shown(token json.Token) string {
	if opening, ok := token.(json.Delim); ok {
		return map[json.Delim]string{'[': "[...]", '{': "{...}"}[opening]
	}
	return string(marshal(token))
}

func misfit(kind object.Kind, op string) error {
	return riak.Invalid("%.200s is not an operation on a %s", op, kind)
}

// read takes the operation on one value.
func (o *operations) read(path object.Path, kind object.Kind) error {
	switch op := o.next(); {
	case op == json.Delim('{'):
		if err := o.Add(object.Step{Path: path}); err != nil {
			return err
		}
		return o.each(func(verb json.Token) error { return o.readVerb(path, kind, verb.(string), o.next()) })
	case kind == object.Flag && op == "enable":
		return o.Add(object.Step{Path: path.Member("")})
	case kind == object.Flag && op == "disable":
		return o.Add(object.Step{Action: object.Remove, Path: path.Member("")})
	case kind == object.Counter && (op == "increment" || op == "decrement"):
		return o.readVerb(path, kind, op.(string), json.Number("1"))
	case kind == object.Counter:
		return o.readVerb(path, kind, "increment", op)
	case kind == object.Register:
		return o.readVerb(path, kind, "assign", op)
	default:
		return misfit(kind, shown(op))
	}
}

var actions = map[string]object.Action{"add": object.Touch, "remove": object.Remove}

func (o *operations) readVerb(path object.Path, kind object.Kind, verb string, arg json.Token) (err error) {
	text, isText := arg.(string)
	number, _ := arg.(json.Number)
	single := strings.TrimSuffix(verb, "_all")
	action, known := actions[single]
	known = known && kind != object.Counter && kind != object.Register && kind != object.Flag
	switch {
	case verb == "context" && len(path) == 1:
		if o.Context, err = parseContext(text); err != nil || !isText && arg != nil {
			return object.ErrBadContext
		}
		return nil
	case kind == object.Counter:
		if amount, err := number.Int64(); err == nil && verb == "increment" {
			return o.Add(object.Step{Action: object.Increment, Path: path, Amount: amount})
		} else if err == nil && verb == "decrement" && (amount == 0 || amount != -amount) {
			return o.Add(object.Step{Action: object.Increment, Path: path, Amount: -amount})
		}
	case known && arg == json.Delim('['):
		return o.each(func(item json.Token) error {
			if _, ok := item.(string); !ok {
				return misfit(kind, shown(item))
			}
			return o.readVerb(path, kind, single, item)
		})
	case kind == object.Map && verb == "update" && arg == json.Delim('{'):
		return o.each(func(name json.Token) error {
			inner, innerKind, err := fieldOf(path, name.(string))
			if err != nil {
				return err
			}
			return o.read(inner, innerKind)
		})
	case !isText || verb != single:
	case kind == object.Register && verb == "assign":
		return o.Add(object.Step{Action: object.Assign, Path: path, Value: []byte(text)})
	case kind == object.HLL && verb == "add":
		return o.Add(object.Step{Action: object.Observe, Path: path, Value: []byte(text)})
	case known && (kind == object.Set || kind == object.GSet):
		return o.Add(object.Step{Action: action, Path: path.Member(text)})
	case known && kind == object.Map:
		inner, _, err := fieldOf(path, text)
		if err != nil {
			return err
		}
		return o.Add(object.Step{Action: action, Path: inner})
	}
	return misfit(kind, "{"+shown(verb)+":"+shown(arg)+"}")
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
