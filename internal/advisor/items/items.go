// Package items has the advisor's rule for memcached.
package items

import (
	"context"
	"fmt"
	"iter"
	"strconv"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/item"
	"github.com/steledb/stele/internal/usage"
)

// Model takes the scan of the items that this node holds.
func Model(scan func(context.Context) iter.Seq2[item.Entry, error]) advisor.Model {
	s := advisor.Subject{
		ID: item.UsageID, Target: auth.Items.String(), Name: auth.Items, Unit: "key",
		KeyText: func(key []byte) string { return strconv.Quote(string(key)) },
	}
	s.Walk = func(ctx context.Context, pause advisor.Pause, visit func(usage.Size) bool) error {
		pager := advisor.Pager{Pause: pause}
		for entry, err := range scan(ctx) {
			size := len(entry.Key) + len(entry.Value)
			if err == nil {
				err = pager.Read(1, size)
			}
			if err != nil || !visit(usage.Size{Key: entry.Key, Bytes: int64(size), Items: 1}) {
				return err
			}
		}
		return nil
	}
	s.Judge = func(e advisor.Evidence) []advisor.Finding { return s.HotKeyFindings(e, hotKeyFix) }
	return func(context.Context) ([]advisor.Subject, error) { return []advisor.Subject{s}, nil }
}

func hotKeyFix(key string, writes bool) string {
	if writes {
		return fmt.Sprintf(`# Writes of %s wait for one another. Spread them over 16 keys, KEY:0 to KEY:15, picked at random.
# For a counter, change one part and add them all up:
#   incr KEY:7 1
#   get KEY:0 KEY:1 ... KEY:15`, key)
	}
	return fmt.Sprintf(`# Keep %s in the application's memory for a second or so.
# Or set it under 16 keys, KEY:0 to KEY:15, and get one of them at random.`, key)
}
