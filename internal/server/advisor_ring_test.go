//go:build gms_pure_go

package server

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/item"
	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/ring/ringstore"
)

func TestAdviceOnARing(t *testing.T) {
	var nodes []advised
	config := Config{Ring: true, Periodic: true, Only: []string{"http"}, Ports: map[string]int{"http": 0, "ring": 0}}
	for range 2 {
		s := start(t, config)
		config.Join = []string{s.ringEndpoint.Address}
		at := slices.IndexFunc(s.Endpoints(), func(e Endpoint) bool { return e.Protocol == "http" })
		nodes = append(nodes, advised{sqlUser{t: t}, s, "http://" + s.Endpoints()[at].Address})
	}
	first, carts := nodes[0].server, object.Bucket{Type: object.DefaultType, Name: "carts"}
	_, err := first.riak.Define(t.Context(), object.Change{Bucket: carts, Set: map[string]any{"allow_mult": true}})
	check(t, err)
	put := func(key string, context object.Clock) {
		_, err := first.riak.Write(t.Context(), object.ID{Bucket: carts, Key: key}, &object.Write{Context: context}, object.Quorums{})
		check(t, err)
	}
	get := func(key string) object.Clock {
		state, err := first.riak.Get(t.Context(), object.ID{Bucket: carts, Key: key}, object.Quorums{})
		check(t, err)
		return state.Clock
	}
	run := func(kind item.Kind, key string) {
		_, err := ringstore.Items{Store: first.ring}.Apply(t.Context(), []item.Op{{Kind: kind, Key: []byte(key)}})
		check(t, err)
	}
	for i := range 20 {
		put("shared", nil)
		put(fmt.Sprint(i), nil)
		run(item.Set, fmt.Sprint(i))
	}
	for _, node := range nodes {
		node.await("sibling-growth", "riak_default.carts", true)
	}
	put("shared", get("shared"))
	for _, node := range nodes {
		node.await("sibling-growth", "riak_default.carts", false)
	}
	for range 2000 {
		get("7")
		run(item.Get, "7")
	}
	for _, target := range []string{"riak_default.carts", "memcached.items"} {
		if found := nodes[0].await("hot-key", target, true); !strings.Contains(found.Evidence, `"7"`) {
			t.Errorf("%+v", found)
		}
	}
}
