//go:build vitess

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

const accountsPerDatabase = 3

// bank moves money between databases on different shards, and keeps a ledger in the same transactions.
type bank struct {
	outcomes
	databases []*mongo.Database
}

type account struct{ Database, Number int }

type transfer struct {
	ID       string `bson:"_id"`
	From, To account
	Amount   int
}

func newBank(t *testing.T, client *mongo.Client) *bank {
	b := &bank{databases: quarters(client, "bank")}
	for _, db := range b.databases {
		check(t, db.CreateCollection(t.Context(), "ledger"))
		for number := range accountsPerDatabase {
			_, err := db.Collection("accounts").InsertOne(t.Context(), bson.M{"_id": number, "balance": 0})
			check(t, err)
		}
	}
	return b
}

func (b *bank) balance(ctx context.Context, a account) (int, error) {
	var found struct{ Balance int }
	err := b.databases[a.Database].Collection("accounts").FindOne(ctx, bson.M{"_id": a.Number}).Decode(&found)
	return found.Balance, err
}

// step reads each balance and then sets it, so that a missed conflict loses money.
func (b *bank) step(ctx context.Context, client, n int, random *rand.Rand) error {
	from := account{random.IntN(4), random.IntN(accountsPerDatabase)}
	row := transfer{fmt.Sprint(client, "-", n), from, account{from.Database ^ 2, random.IntN(accountsPerDatabase)}, 1 + random.IntN(50)}
	session, err := b.databases[0].Client().StartSession()
	if err != nil {
		return err
	}
	defer session.EndSession(ctx)
	_, err = session.WithTransaction(ctx, func(ctx context.Context) (any, error) {
		for a, gain := range map[account]int{row.From: -row.Amount, row.To: row.Amount} {
			balance, err := b.balance(ctx, a)
			if err == nil {
				_, err = b.databases[a.Database].Collection("accounts").UpdateByID(ctx, a.Number, bson.M{"$set": bson.M{"balance": balance + gain}})
			}
			if err != nil {
				return nil, err
			}
		}
		return b.databases[from.Database].Collection("ledger").InsertOne(ctx, row)
	})
	return b.note(row.ID, err)
}

func readAll[T any](t *testing.T, collection *mongo.Collection) (all []T) {
	cursor, err := collection.Find(t.Context(), bson.M{})
	check(t, err)
	check(t, cursor.All(t.Context(), &all))
	return all
}

func (b *bank) verify(t *testing.T) {
	stored, want, sum := map[string]bool{}, map[account]int{}, 0
	for _, db := range b.databases {
		for _, row := range readAll[transfer](t, db.Collection("ledger")) {
			stored[row.ID] = true
			want[row.From] -= row.Amount
			want[row.To] += row.Amount
		}
	}
	b.requireStored(t, func(id string) bool { return stored[id] })
	for a := range want {
		balance, err := b.balance(t.Context(), a)
		if sum += balance; err != nil || balance != want[a] {
			t.Errorf("account %v holds %d (%v), and by the ledger %d", a, balance, err, want[a])
		}
	}
	if sum != 0 {
		t.Errorf("the accounts add up to %d", sum)
	}
}

// journal inserts documents on every shard, and follows them in one change stream.
type journal struct {
	outcomes
	databases []*mongo.Database
	events    map[string]int
	ended     chan struct{}
}

type entry struct {
	ID string `bson:"_id"`
}

const lastEntry = "last"

func newJournal(t *testing.T, client *mongo.Client) *journal {
	j := &journal{databases: quarters(client, "journal"), events: map[string]int{}, ended: make(chan struct{})}
	for _, db := range j.databases {
		check(t, db.CreateCollection(t.Context(), "entries"))
	}
	pipeline := []bson.M{{"$match": bson.M{"ns.coll": "entries", "operationType": "insert"}}}
	stream, err := client.Watch(t.Context(), pipeline)
	check(t, err)
	go func() {
		defer close(j.ended)
		// The driver resumes once by itself. If that fails too, the application opens the stream again.
		for token := stream.ResumeToken(); t.Context().Err() == nil; time.Sleep(thinkTime) {
			for err == nil && stream.Next(t.Context()) {
				id := stream.Current.Lookup("documentKey", "_id").StringValue()
				if j.events[id]++; id == lastEntry {
					return
				}
				token = append(bson.Raw(nil), stream.ResumeToken()...)
			}
			stream, err = client.Watch(t.Context(), pipeline, options.ChangeStream().SetResumeAfter(token))
		}
	}()
	return j
}

func (j *journal) step(ctx context.Context, client, n int, _ *rand.Rand) error {
	id := fmt.Sprint(client, "-", n)
	_, err := j.databases[n%len(j.databases)].Collection("entries").InsertOne(ctx, entry{id})
	return j.note(id, err)
}

func (j *journal) verify(t *testing.T) {
	_, err := j.databases[0].Collection("entries").InsertOne(t.Context(), entry{lastEntry})
	check(t, err)
	select {
	case <-j.ended:
	case <-time.After(stallTimeout):
		t.Fatal("the change stream never reached the last entry")
	}
	stored := map[string]bool{}
	for _, db := range j.databases {
		for _, e := range readAll[entry](t, db.Collection("entries")) {
			if stored[e.ID] = true; j.events[e.ID] != 1 {
				t.Errorf("%s was in the change stream %d times", e.ID, j.events[e.ID])
			}
		}
	}
	if j.requireStored(t, func(id string) bool { return stored[id] }); len(j.events) != len(stored) {
		t.Errorf("the change stream had %d entries, and %d are stored", len(j.events), len(stored))
	}
}
