package importer

import (
	"fmt"
	"math"
	"time"

	"github.com/steledb/stele/internal/wire/redis/rdb"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

func parseID(reply resp.Value) (id rdb.ID) {
	_, _ = fmt.Sscanf(string(reply.Text), "%d-%d", &id.Time, &id.Sequence) // One that an old Redis lacks is 0-0.
	return id
}

func formatID(id rdb.ID) string { return fmt.Sprintf("%d-%d", id.Time, id.Sequence) }

// pages calls visit with each page of a command whose items start with an ID. It does without
// exclusive ranges, which Redis 5 lacks.
func (d draft) pages(command func(from string) []any, visit func(items []resp.Value) error) error {
	for from := (rdb.ID{}); ; {
		page, err := d.source.do(command(formatID(from))...)
		if err == nil {
			err = visit(page.Items)
		}
		if err != nil || len(page.Items) < pieceItems {
			return err
		}
		from = parseID(item(page.Items[len(page.Items)-1], 0))
		if from.Sequence++; from.Sequence == 0 {
			if from.Time == math.MaxUint64 {
				return nil
			}
			from.Time++
		}
	}
}

// fillStream restores the groups first, as a stream with no entries. No command could make a
// pending entry of one that has been deleted.
func (d draft) fillStream() error {
	groups, err := d.source.do("XINFO", "GROUPS", d.key)
	if err != nil {
		return err
	}
	skeleton := &rdb.Stream{Groups: make([]rdb.Group, len(groups.Items))}
	for i, about := range groups.Items {
		if skeleton.Groups[i], err = d.readGroup(about); err != nil {
			return err
		}
	}
	// Entries that are added from now on are left out, so that a busy stream's copy ends.
	about, err := d.source.do("XINFO", "STREAM", d.key)
	if err != nil {
		return err
	}
	last := field(about, "last-generated-id").Text
	d.target.queue("RESTORE", d.name, 0, rdb.Append(nil, skeleton))
	if err := d.send(); err != nil {
		return err
	}
	err = d.pages(func(from string) []any { return []any{"XRANGE", d.key, from, last, "COUNT", pieceItems} }, d.addEntries)
	if err != nil {
		return err
	}
	command := []any{"XSETID", d.name, last}
	if added := field(about, "entries-added"); added.Kind == resp.Integer {
		command = append(command, "ENTRIESADDED", added.Int, "MAXDELETEDID", field(about, "max-deleted-entry-id").Text)
	}
	_, err = d.target.do(command...)
	return err
}

func (d draft) addEntries(entries []resp.Value) error {
	for _, entry := range entries {
		command := []any{"XADD", d.name, item(entry, 0).Text}
		for _, part := range item(entry, 1).Items {
			command = append(command, part.Text)
		}
		d.target.queue(command...)
	}
	return d.send()
}

func (d draft) readGroup(about resp.Value) (rdb.Group, error) {
	g := rdb.Group{Name: field(about, "name").Text, LastID: parseID(field(about, "last-delivered-id")), EntriesRead: -1}
	if read := field(about, "entries-read"); read.Kind == resp.Integer {
		g.EntriesRead = read.Int
	}
	// ago turns an age in milliseconds into a time. An age of -1 means never.
	ago := func(age resp.Value, never int64) int64 {
		if age.Int < 0 {
			return never
		}
		return time.Now().UnixMilli() - age.Int
	}
	consumers, err := d.source.do("XINFO", "CONSUMERS", d.key, g.Name)
	if err != nil {
		return g, err
	}
	places := map[string]int{}
	place := func(c rdb.Consumer) int {
		if _, known := places[string(c.Name)]; !known {
			places[string(c.Name)], g.Consumers = len(g.Consumers), append(g.Consumers, c)
		}
		return places[string(c.Name)]
	}
	for _, c := range consumers.Items {
		idle, inactive := field(c, "idle"), field(c, "inactive")
		if inactive.Kind != resp.Integer {
			inactive = idle
		}
		place(rdb.Consumer{Name: field(c, "name").Text, SeenAt: ago(idle, 0), ActiveAt: ago(inactive, -1)})
	}
	command := func(from string) []any { return []any{"XPENDING", d.key, g.Name, from, "+", pieceItems} }
	err = d.pages(command, func(entries []resp.Value) error {
		for _, entry := range entries {
			at := ago(item(entry, 2), 0)
			owner := place(rdb.Consumer{Name: item(entry, 1).Text, SeenAt: at, ActiveAt: at})
			g.Pending = append(g.Pending,
				rdb.Pending{ID: parseID(item(entry, 0)), Consumer: owner, DeliveredAt: at, Deliveries: uint64(item(entry, 3).Int)})
		}
		return nil
	})
	return g, err
}
