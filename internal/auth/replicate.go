package auth

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/steledb/stele/internal/catalog"
)

// Version is the last that a store knows of a name. Nodes that each have their own store agree by keeping the later of two.
type Version struct {
	// Name is empty for the record that seeds made-up salts.
	Name    string
	Removed bool
	// Record holds verifiers, and no password.
	Record []byte
}

func current(edit *catalog.Edit[*record], name string) (r *record, removed bool) {
	if name == "" {
		r, _ = edit.Get(secretName)
		return r, false
	} else if r, found := edit.Get(catalog.Name{Database: userDatabase, Object: name}); found {
		return r, false
	}
	return edit.Get(catalog.Name{Database: removedDatabase, Object: name})
}

func nextStamp(edit *catalog.Edit[*record], name string) uint64 {
	last, _ := current(edit, name)
	return max(cmp.Or(last, new(record)).Stamp+1, uint64(time.Now().UnixMicro()))
}

// place makes r the one record of a name.
func place(edit *catalog.Edit[*record], name string, r *record, removed bool) {
	to, from := catalog.Name{Database: userDatabase, Object: name}, catalog.Name{Database: removedDatabase, Object: name}
	if name == "" {
		to = secretName
	} else if removed {
		to, from = from, to
	}
	edit.Delete(from)
	edit.Put(to, r)
}

// Replicate has each change call spread once it is durable here. It must come before any change.
func (u *Users) Replicate(spread func() error) { u.spread = spread }

// Versions returns one for each name that ever had a user. Stores that have the same return them in the same order.
func (u *Users) Versions() (all []Version) {
	u.catalog.BetweenChanges(func() {
		for _, database := range []string{secretName.Database, userDatabase, removedDatabase} {
			for _, entry := range u.catalog.List(database) {
				all = append(all, Version{entry.Name.Object, database == removedDatabase, codec{}.Encode(entry.Value)})
			}
		}
	})
	return all
}

// Adopt takes those of another store's versions that are later than this one's. It is not synced.
func (u *Users) Adopt(ctx context.Context, versions []Version) error {
	_, err := u.catalog.Change(ctx, func(edit *catalog.Edit[*record]) error {
		for _, v := range versions {
			name := strings.Clone(v.Name)
			theirs, err := codec{}.Decode(catalog.Name{Object: name}, v.Record)
			if err != nil {
				return fmt.Errorf("another node's record of the user %.130q: %w", name, err)
			}
			mine, _ := current(edit, name)
			if mine == nil || cmp.Or(cmp.Compare(theirs.Stamp, mine.Stamp), bytes.Compare(codec{}.Encode(theirs), codec{}.Encode(mine))) > 0 {
				place(edit, name, theirs, v.Removed)
			}
		}
		edit.Published = u.adopt
		return nil
	})
	return err
}
