package mixedload

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// objects keeps a Riak object for each slot, with its step in a secondary index.
type objects struct {
	client         *http.Client
	server, bucket string
}

func newObjects(s *Session, id string) lane {
	return objects{s.http, "http://" + s.addresses["riak"], id}
}

func (objects) create(context.Context) error { return nil }

func (o objects) call(ctx context.Context, method, path, body string, step int, into any) error {
	request, err := http.NewRequestWithContext(ctx, method, o.server+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {jsonType}, "X-Riak-Index-Step_int": {strconv.Itoa(step)}}
	reply, err := o.client.Do(request)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(reply.Body)
	if err = cmp.Or(err, reply.Body.Close()); err == nil && reply.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s: %s", reply.Status, text)
	} else if err != nil || into == nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func (o objects) apply(ctx context.Context, c change) error {
	method := http.MethodPut
	if c.deletes() {
		method = http.MethodDelete
	}
	return o.call(ctx, method, fmt.Sprintf("/buckets/%s/keys/%d", o.bucket, c.slot), c.value, c.step, nil)
}

func (o objects) read(ctx context.Context) (reading, error) {
	var values []string
	var index struct{ Results []map[int]string }
	job := fmt.Sprintf(`{"inputs": %q, "query": [{"map": {"language": "erlang", "module": "riak_kv_mapreduce", "function": "map_object_value"}}]}`, o.bucket)
	err := cmp.Or(o.call(ctx, http.MethodPost, "/mapred", job, 0, &values),
		o.call(ctx, http.MethodGet, "/buckets/"+o.bucket+"/index/step_int/0/9999999999?return_terms=true", "", 0, &index))
	stored, indexed := contents{}, contents{}
	for _, value := range values {
		var step int
		_, _ = fmt.Sscanf(value, "%d:", &step) // any other value spoils slot 0
		stored[step%slots] += value
	}
	for _, match := range index.Results {
		for step, key := range match {
			slot, _ := strconv.Atoi(key)
			indexed[slot] += valueOf(step)
		}
	}
	return reading{views: map[string]contents{"the objects": stored, "the secondary index": indexed}}, err
}

// ask takes a method, a path and perhaps a body. Only a GET has an answer, which must be JSON.
func (o objects) ask(ctx context.Context, request string) (string, error) {
	method, rest, _ := strings.Cut(request, " ")
	path, body, _ := strings.Cut(rest, " ")
	if method != http.MethodGet {
		return "", o.call(ctx, method, path, body, -1, nil)
	}
	var answer json.RawMessage
	err := o.call(ctx, method, path, "", 0, &answer)
	return string(answer), err
}
