package mapreduce

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/model/object"
)

// Map is the [object.Mapper] of the phases that a [Job] sends.
func Map(ctx context.Context, task object.MapTask, read func(object.ID) (object.Object, error)) ([]object.MapOutput, error) {
	var p phase
	if err := json.Unmarshal(task.Phase, &p); err != nil {
		return nil, invalid("a forwarded phase is damaged: %v", err)
	}
	outputs, size := make([]object.MapOutput, len(task.Inputs)), 0
	each := func(apply func(object.MapInput, object.Object) ([][]byte, error)) error {
		for i, input := range task.Inputs {
			o, err := read(input.ID)
			if outputs[i].Found = len(o.Siblings) > 0; err == nil && outputs[i].Found {
				outputs[i].Results, err = apply(input, o)
			}
			if size += sizeOf(outputs[i].Results); size > MaxHeldBytes {
				return errTooMuch
			} else if err = cmp.Or(err, ctx.Err(), headroom.Check(size)); err != nil {
				return err
			}
		}
		return nil
	}
	if p.Kind == "link" {
		return outputs, each(p.follow)
	} else if p.Language == "erlang" {
		return outputs, each(p.mapErlang)
	}
	return outputs, withScript(ctx, p.Source, func(call caller) error {
		return each(func(input object.MapInput, o object.Object) ([][]byte, error) {
			return call(objectJSON(input.ID, o), keyData(input), p.Arg), nil
		})
	})
}

// keyData is the word "undefined" for an input that has none, as in Riak.
func keyData(input object.MapInput) json.RawMessage {
	if len(input.KeyData) == 0 {
		return json.RawMessage(`"undefined"`)
	}
	return input.KeyData
}

func (p *phase) follow(input object.MapInput, o object.Object) (links [][]byte, _ error) {
	fits := func(wanted, got string) bool { return wanted == "" || wanted == "_" || wanted == got }
	for _, s := range o.Siblings {
		for _, l := range s.Links {
			if fits(p.Bucket, l.Bucket) && fits(p.Tag, l.Tag) {
				links = append(links, marshal([]string{l.Bucket, l.Key, l.Tag}))
			}
		}
	}
	return links, nil
}

// missing returns what a phase makes of an input that has no object.
func (p *phase) missing(input object.MapInput) [][]byte {
	switch arg := string(p.Arg); {
	case p.Kind == "link" || p.Language == "erlang" && arg == `"filter_notfound"`:
		return nil
	case p.Language == "erlang" && arg == `"include_keydata"`:
		return [][]byte{keyData(input)}
	case p.Language == "erlang":
		var substitute struct{ Sub json.RawMessage }
		if json.Unmarshal(p.Arg, &substitute) == nil && substitute.Sub != nil {
			return [][]byte{substitute.Sub}
		}
	}
	where := map[string]any{"bucket_type": input.ID.Type, "bucket": input.ID.Name, "key": input.ID.Key, "keydata": keyData(input)}
	return [][]byte{marshal(map[string]any{"not_found": where})}
}

func isNotFound(value []byte) bool {
	var marker struct {
		NotFound json.RawMessage `json:"not_found"`
	}
	return value[0] == '{' && json.Unmarshal(value, &marker) == nil && marker.NotFound != nil
}

const metaPrefix = "X-Riak-Meta-"

// objectJSON returns an object as a map function sees it.
func objectJSON(id object.ID, o object.Object) []byte {
	values := make([]any, len(o.Siblings))
	for i, s := range o.Siblings {
		meta, indexes, links := map[string]string{}, map[string]any{}, [][]string{}
		for _, p := range s.Meta {
			meta[http.CanonicalHeaderKey(metaPrefix+strings.TrimPrefix(p.Name, metaPrefix))] = p.Value
		}
		for _, p := range s.Indexes {
			var term any = p.Value
			if strings.HasSuffix(p.Name, "_int") {
				term = json.Number(p.Value)
			}
			switch earlier := indexes[p.Name].(type) {
			case nil:
				indexes[p.Name] = term
			case []any:
				indexes[p.Name] = append(earlier, term)
			default:
				indexes[p.Name] = []any{earlier, term}
			}
		}
		for _, l := range s.Links {
			links = append(links, []string{l.Bucket, l.Key, l.Tag})
		}
		metadata := map[string]any{
			"X-Riak-VTag": s.VTag(), "X-Riak-Last-Modified": s.Modified.UTC().Format(http.TimeFormat),
			"content-type": s.Type, "X-Riak-Meta": meta, "index": indexes, "Links": links,
		}
		if s.Charset != "" {
			metadata["charset"] = s.Charset
		}
		if s.Deleted {
			metadata["X-Riak-Deleted"] = "true"
		}
		values[i] = map[string]any{"metadata": metadata, "data": string(s.Value)}
	}
	vclock := base64.StdEncoding.EncodeToString(o.Clock.AppendContext(nil))
	return marshal(map[string]any{"bucket_type": id.Type, "bucket": id.Name, "key": id.Key, "vclock": vclock, "values": values})
}
