package main

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/pebblekv"
	"github.com/steledb/stele/internal/server"
	"github.com/steledb/stele/internal/server/mixedload"
)

// harm changes the keys that choose picks from a stopped store.
func harm(t *testing.T, disk vfs.FS, choose func(kv.Pair, *kv.Batch)) {
	store, err := pebblekv.Open(pebblekv.Options{FS: disk})
	check(t, err)
	var batch kv.Batch
	for space := kv.FirstDataSpace; space < 2048; space++ {
		for pair, err := range store.Scan(t.Context(), kv.Whole(space)) {
			check(t, err)
			pair.Key = pair.Key.Clone()
			choose(pair, &batch)
		}
	}
	_, err = store.Commit(t.Context(), &batch)
	check(t, err)
	check(t, store.Close())
}

func TestCheckReadsTheUsers(t *testing.T) {
	config := inMemory(vfs.NewMem())
	config.Users = []server.User{{Name: "ada", Password: "a password", Grants: []string{"admin:*"}}}
	running, _ := startHere(t, config)
	check(t, running.Close())
	store, err := pebblekv.Open(pebblekv.Options{FS: config.FS})
	check(t, err)
	var batch kv.Batch
	for pair, err := range store.Scan(t.Context(), kv.Whole(kv.FirstSpace+1)) {
		if check(t, err); strings.Contains(string(pair.Key.Bytes), "ada") {
			batch.Set(pair.Key.Clone(), []byte("\x00{"))
		}
	}
	_, err = store.Commit(t.Context(), &batch)
	check(t, errors.Join(err, store.Close()))
	if found, err := server.Check(t.Context(), config, nil); err != nil || !strings.Contains(fmt.Sprint(found.Problems), "the users") {
		t.Errorf("the check gives %v, %v", found.Problems, err)
	}
}

func TestARingMembersFolderCanBeRepaired(t *testing.T) {
	config := inMemory(vfs.NewMem())
	member := config
	member.Ring, member.Ports = true, maps.Clone(config.Ports)
	member.Ports["ring"] = 0
	running, _ := startHere(t, member)
	check(t, running.Close())
	if failures, err := server.Repair(t.Context(), config, nil); err != nil || len(failures) > 0 {
		t.Error(failures, err)
	}
	if _, err := server.Start(t.Context(), config); !strings.Contains(fmt.Sprint(err), "ring member") {
		t.Errorf("serving it alone gives %v", err)
	}
}

func TestCheckFindsAndRepairMendsWhatIsDerived(t *testing.T) {
	load, disk, ctx := mixedload.New(), vfs.NewMem(), t.Context()
	running, addresses := startHere(t, inMemory(disk))
	session := load.Connect(t, addresses)
	session.Create(ctx)
	check(t, session.Run(ctx, 180))
	session.Close()
	check(t, running.Close())

	// Each space of entries that have no value loses its first, as does each kind of Redis's derived keys.
	seen := map[string]bool{}
	harm(t, disk, func(pair kv.Pair, batch *kv.Batch) {
		key, kind := pair.Key.Bytes, ""
		switch isRedis := pair.Key.Token == kv.TokenOf([]byte("redis_0")); {
		case isRedis && (key[0] == 'c' || key[0] == 'x'):
			kind = string(key[:1])
		case isRedis && key[0] == 'm' && key[13] == 'o' && len(key) > 14 && key[14] >= 0x80:
			kind = "order"
		case !isRedis && len(pair.Value) < 10 && len(key) > 0 && pair.Key.Token != kv.TokenOf([]byte("redis_9")):
			kind = fmt.Sprint(pair.Key.Space)
		}
		if kind != "" && !seen[kind] && !strings.HasPrefix(string(key), "row") && pair.Key.Token>>56-'0' > 9 {
			seen[kind] = true
			batch.Delete(pair.Key)
		}
	})
	found, err := server.Check(ctx, inMemory(disk), nil)
	check(t, err)
	for _, want := range []string{"mongo_load.own: index ", "load_own.spread: ", "redis_0: "} {
		if !strings.Contains(fmt.Sprint(found.Problems), want) {
			t.Errorf("the check does not name %q among %v", want, found.Problems)
		}
	}
	if failures, err := server.Repair(ctx, inMemory(disk), found.Problems); err != nil || len(failures) > 0 {
		t.Fatal(failures, err)
	}
	requireSound(t, inMemory(disk))
	running, addresses = startHere(t, inMemory(disk))
	session = load.Connect(t, addresses)
	check(t, session.Verify(ctx, load.Record()))
	session.Close()
	check(t, running.Close())

	// Nothing else holds a record itself.
	harm(t, disk, func(pair kv.Pair, batch *kv.Batch) {
		if strings.Contains(string(pair.Value), "179:") {
			batch.Set(pair.Key, []byte{0xff})
			batch.Set(kv.Key{Space: kv.FirstDataSpace + 255}, nil)
			batch.Set(kv.Key{Space: pair.Key.Space, Token: pair.Key.Token + 1, Bytes: pair.Key.Bytes}, []byte{0xff})
		}
	})
	found, err = server.Check(ctx, inMemory(disk), nil)
	check(t, err)
	_, err = server.Repair(ctx, inMemory(disk), found.Problems)
	check(t, err)
	found, err = server.Check(ctx, inMemory(disk), nil)
	check(t, err)
	for _, want := range []string{"mongo_load.own: ", "load_own.wide: ", "redis_0: ", "memcached.items: ", "hbase_default.rest_own: ", "spaces [319]"} {
		if !strings.Contains(fmt.Sprint(found.Problems), want) {
			t.Errorf("the check does not name %q among %v", want, found.Problems)
		}
	}
	wantFailure(t, "not a data folder", "check", "--data", t.TempDir())
}
