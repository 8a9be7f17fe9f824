package mixedload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

// relay deals the slots out among the models. A step begins only once the last is acknowledged, so a gap
// shows that the models are not of one moment.
type relay []lane

func newRelay(s *Session, _ string) lane {
	const id = "relay"
	return relay{newDocuments(s, id), newRows(s, id), newItems(s, id), newThriftCells(s, id), hashOnly{newKeys(s, id).(keys)}}
}

func (r relay) create(ctx context.Context) (err error) {
	for _, part := range r {
		err = errors.Join(err, part.create(ctx))
	}
	return err
}

func (r relay) apply(ctx context.Context, c change) error { return r[c.slot%len(r)].apply(ctx, c) }

func (r relay) read(ctx context.Context) (reading, error) {
	all := contents{}
	for _, part := range r {
		found, err := part.read(ctx)
		if err != nil {
			return found, err
		}
		maps.Copy(all, found.views[slices.Min(slices.Collect(maps.Keys(found.views)))])
	}
	return reading{views: map[string]contents{"the models": all}}, nil
}

// hashOnly is for a lane that sees only some of the steps, and so cannot count them.
type hashOnly struct{ keys }

func (h hashOnly) read(context.Context) (reading, error) {
	replies, err := h.exec("HGETALL $hash")
	if err != nil {
		return reading{}, err
	}
	return reading{views: map[string]contents{"the hash": hashOf(replies[0])}}, nil
}

// churn builds and drops indexes and fills and empties tables, so that a crash may come in the middle of
// that. Its data is judged only by the store's own check. Each step can be made twice.
type churn struct {
	documents *mongo.Collection
	rows      rows
	keys      keys
}

func newChurn(s *Session, _ string) lane {
	return churn{s.mongo.Database("churn").Collection("c"), rows{s.cql, "churn"}, newKeys(s, "churn").(keys)}
}

func (c churn) create(ctx context.Context) error {
	return c.rows.run(ctx, createKeyspace, `CREATE TABLE $.t (k int PRIMARY KEY, v int)`)
}

func (c churn) apply(ctx context.Context, next change) (err error) {
	switch next.step % 20 {
	case 5:
		return c.rows.run(ctx, `TRUNCATE $.t`)
	case 10:
		return c.documents.Drop(ctx)
	case 15:
		_, err = c.keys.exec("SELECT 9", "FLUSHDB")
	case 0:
		return c.rows.run(ctx, `DROP INDEX IF EXISTS $.by_v`)
	case 4:
		_, err = c.documents.Indexes().CreateOne(ctx, mongo.IndexModel{Keys: bson.M{"v": 1}})
	case 14:
		return c.rows.run(ctx, `CREATE INDEX IF NOT EXISTS by_v ON $.t (v)`)
	case 1, 6, 11, 16:
		_, err = c.documents.InsertMany(ctx, slices.Repeat([]bson.M{{"v": bson.A{next.step, next.slot}}}, 30))
	case 2, 7, 12, 17:
		_, err = c.keys.exec("SELECT 9", "DEL $list", fmt.Sprint("RPUSH $list ", noise[:5000]), fmt.Sprint("SET $", next.slot, " v PX 20"))
	default: // the driver prepares each text, so new ones would look like a leak until the server's cache of them was full
		return c.rows.run(ctx, fmt.Sprintf(`INSERT INTO $.t (k, v) VALUES (%d, %d)`, next.slot, next.step%3))
	}
	return err
}

func (churn) read(context.Context) (reading, error) { return reading{}, nil }

// Empty drops, truncates and flushes the data of every lane but the one that changes the schema.
func (s *Session) Empty(ctx context.Context) (err error) {
	for _, id := range []string{"own", "relay"} {
		tables, cells := newRows(s, id).(rows), newThriftCells(s, id).(thriftCells)
		_, disabled := cells.call(`disableTable {1:%q}`, cells.table)
		_, deleted := cells.call(`deleteTable {1:%q}`, cells.table)
		err = errors.Join(err, disabled, deleted, tables.run(ctx, `TRUNCATE $.spread`, `DROP KEYSPACE $`))
	}
	_, flushed := newKeys(s, "").(keys).exec("FLUSHALL")
	_, dropped := newRESTCells(s, "own").(restCells).call(ctx, http.MethodDelete, "schema", jsonType, "")
	if reply, _ := newItems(s, "").(items).ask("flush_all\r\n"); reply != "OK" {
		err = errors.Join(err, fmt.Errorf("flush_all gives %q", reply))
	}
	return errors.Join(err, flushed, dropped, s.mongo.Database("load").Drop(ctx), s.mongo.Database("transactions").Drop(ctx))
}
