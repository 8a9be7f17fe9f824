package transfer

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/kv"
)

const keys = 9000

type codec struct{}

func (codec) Encode(kv.Space) []byte                        { return nil }
func (codec) Decode(catalog.Name, []byte) (kv.Space, error) { return 0, nil }
func (codec) Spaces(space kv.Space) []kv.Space              { return []kv.Space{space} }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func numbered(i int) kv.Key {
	return kv.Key{Space: kv.FirstDataSpace, Token: kv.Token(i), Bytes: fmt.Append(nil, i)}
}

func set(t *testing.T, store kv.Store, key kv.Key, value string) {
	_, err := store.Commit(t.Context(), &kv.Batch{Writes: []kv.Write{{Key: key, Value: []byte(value)}}})
	check(t, err)
}

func filled(t *testing.T) kv.Store {
	store := clustertest.Store(t)
	c, err := catalog.Open[kv.Space](t.Context(), store, "m", codec{}, nil)
	check(t, err)
	defer c.Close()
	space, err := c.NewSpace(t.Context())
	check(t, err)
	_, err = c.Change(t.Context(), func(e *catalog.Edit[kv.Space]) error {
		e.Put(catalog.Name{Database: "a", Object: "b"}, space)
		for i := range keys {
			e.Batch.Set(numbered(i), []byte("value"))
		}
		return nil
	})
	check(t, err)
	return store
}

// migrate runs until its first report of a stage, if stopAt names one, and returns the first count that it copied to.
func migrate(t *testing.T, source, target kv.Store, stopAt string) (firstCopied int64, err error) {
	node := clustertest.Join(t, target)
	defer node.Leave()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err = Migrate(ctx, source, node.Node, func(stage string, done Tally, _ int64) {
		if stage == "copying" && firstCopied == 0 {
			firstCopied = done.Keys
		} else if stage == stopAt {
			node.Cut(true)
			cancel()
		}
	})
	return firstCopied, err
}

func fails(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error with %q", err, want)
	}
}

func TestAMigrationResumesAndIsNotServedMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, target := filled(t), clustertest.Store(t)
		first, err := migrate(t, source, target, "copying")
		fails(t, err, "again")
		fails(t, CheckServable(t.Context(), target), "unfinished migration")

		resumed, err := migrate(t, source, target, "")
		check(t, err)
		check(t, CheckServable(t.Context(), target))
		if last, _ := target.Get(t.Context(), numbered(keys-1)); resumed <= first || string(last.Value) != "value" {
			t.Fatalf("the runs first reached %d and %d keys, and the last key holds %q", first, resumed, last.Value)
		}
		_, err = migrate(t, source, target, "")
		fails(t, err, "already holds data")
		check(t, CheckServable(t.Context(), target))
	})
}

func TestAFolderThatChangedIsCopiedAfresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, target := filled(t), clustertest.Store(t)
		_, _ = migrate(t, source, target, "copying")
		_, err := source.Commit(t.Context(), &kv.Batch{Writes: []kv.Write{{Key: numbered(1), Delete: true}}})
		check(t, err)
		_, err = migrate(t, source, target, "")
		check(t, err)
		if item, _ := target.Get(t.Context(), numbered(1)); item.Exists() {
			t.Fatal("a deleted key came back")
		}
	})
}

func TestTheComparisonCatchesADifference(t *testing.T) {
	for _, key := range []kv.Key{numbered(5), numbered(keys)} {
		synctest.Test(t, func(t *testing.T) {
			source, target := filled(t), clustertest.Store(t)
			_, _ = migrate(t, source, target, "copying")
			set(t, target, key, "other")
			_, err := migrate(t, source, target, "")
			fails(t, err, "differs")
			_, err = migrate(t, source, target, "")
			check(t, err)
		})
	}
}

func TestAClusterInUseIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		target := clustertest.Store(t)
		clustertest.Join(t, target)
		_, err := migrate(t, filled(t), target, "")
		fails(t, err, "is using the cluster")
		check(t, CheckServable(t.Context(), target))
	})
}
