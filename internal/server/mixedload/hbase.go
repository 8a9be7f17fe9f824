package mixedload

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/wire/hbase/hbasetest"
)

// thriftCells keeps each slot in two families of one row.
type thriftCells struct {
	client *hbasetest.Client
	table  string
}

func newThriftCells(s *Session, id string) lane {
	return thriftCells{hbasetest.NewClient(s.t, s.dial("hbase"), false, id == "own"), "thrift_" + id}
}

func (h thriftCells) call(format string, args ...any) (string, error) {
	reply, err := h.client.Try(fmt.Sprintf(format, args...))
	if err == nil && reply != "{}" && !strings.HasPrefix(reply, "{0:") {
		err = errors.New(reply)
	}
	return reply, err
}

func (h thriftCells) create(context.Context) error {
	_, err := h.call(`createTable {1:%q 2:[{1:"a"} {1:"b" 2:1}]}`, h.table)
	return err
}

func (h thriftCells) apply(_ context.Context, c change) error {
	_, err := h.call(`mutateRow {1:%q 2:"row" 3:[{1:%t 2:"a:%d" 3:%q} {1:%[2]t 2:"b:%d" 3:%q}]}`, h.table, c.deletes(), c.slot, c.value)
	return err
}

var thriftCell = regexp.MustCompile(`"([ab]):(\d+)":\{1:"([^"]*)"`)

func (h thriftCells) read(context.Context) (reading, error) {
	reply, err := h.call(`getRow {1:%q 2:"row"}`, h.table)
	found := reading{views: map[string]contents{"a": {}, "b": {}}}
	for _, cell := range thriftCell.FindAllStringSubmatch(reply, -1) {
		slot, _ := strconv.Atoi(cell[2]) // they are digits
		found.views[cell[1]][slot] = cell[3]
	}
	return found, err
}

// restCells keeps a row for each slot.
type restCells struct {
	client *http.Client
	table  string
}

func newRESTCells(s *Session, id string) lane {
	return restCells{s.http, "http://" + s.addresses["hbase-rest"] + "/rest_" + id + "/"}
}

const jsonType = "application/json"

func (h restCells) call(ctx context.Context, method, path, format, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, h.table+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {format}, "Accept": {format}}
	reply, err := h.client.Do(request)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(reply.Body)
	if err = cmp.Or(err, reply.Body.Close()); err == nil && reply.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s", reply.Status, text)
	}
	return text, err
}

func (h restCells) create(ctx context.Context) error {
	_, err := h.call(ctx, http.MethodPost, "schema", jsonType, `{"ColumnSchema":[{"name":"a"}]}`)
	return err
}

func (h restCells) apply(ctx context.Context, c change) (err error) {
	if c.deletes() {
		_, err = h.call(ctx, http.MethodDelete, strconv.Itoa(c.slot), jsonType, "")
	} else {
		_, err = h.call(ctx, http.MethodPut, fmt.Sprint(c.slot, "/a:value"), "application/octet-stream", c.value)
	}
	return err
}

func (h restCells) read(ctx context.Context) (reading, error) {
	var set struct {
		Row []struct {
			Key  []byte
			Cell []struct {
				Value []byte `json:"$"`
			}
		}
	}
	text, err := h.call(ctx, http.MethodGet, "*", jsonType, "")
	err = cmp.Or(err, json.Unmarshal(text, &set))
	view := contents{}
	for _, row := range set.Row {
		slot, _ := strconv.Atoi(string(row.Key)) // any other row spoils slot 0
		view[slot] += string(row.Cell[0].Value)
	}
	return reading{views: map[string]contents{"the rows": view}}, err
}
