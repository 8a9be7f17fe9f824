package items

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele/internal/advisor/advisortest"
	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/model/item"
)

func TestHotKey(t *testing.T) {
	const rule, target = "hot-key", "memcached.items"
	for name, kind := range map[string]item.Kind{"reads": item.Get, "writes": item.Set} {
		t.Run(name, func(t *testing.T) {
			k := advisortest.New(t)
			engine, err := item.Open(t.Context(), storetest.Open(t), item.Options{Usage: k.Usage})
			if err != nil {
				t.Fatal(err)
			}
			defer engine.Close()
			k.Watch(Model(engine.Scan))
			run := func(kind item.Kind, n int, format string, keys int) {
				ops := make([]item.Op, n)
				for i := range ops {
					ops[i] = item.Op{Kind: kind, Key: fmt.Appendf(nil, format, i%keys), Value: []byte("value")}
				}
				if _, err := engine.Apply(t.Context(), ops); err != nil {
					t.Fatal(err)
				}
			}
			run(item.Set, 100, "k%d", 100)
			run(kind, 2000, "k%d", 100)
			k.Quiet(target)
			if reports, err := k.Advisor.Sizes(t.Context(), auth.Caller{}, target); err != nil || reports[0].Keys != 100 {
				t.Errorf("%+v: %v", reports, err)
			}

			run(kind, 10_000, "k\n%d", 1)
			found := k.Cures(rule, target, func(string) { run(kind, 30_000, "k\n0:%d", 16) })
			if !strings.Contains(found.Evidence, name) || !strings.Contains(found.Fix, `"k\n0"`) {
				t.Errorf("%+v", found)
			}

			k.Advance(time.Hour)
			run(item.Set, 100, "k%d", 100)
			run(kind, 300_000, "k%d", 1)
			k.Cures(rule, target, func(string) {
				if err := engine.Flush(t.Context(), 0); err != nil {
					t.Fatal(err)
				}
				k.Advance(5 * time.Second)
			})
		})
	}
}
