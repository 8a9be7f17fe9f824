//go:build compat

package compat

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	driver "go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

const (
	accounts       = 10
	openingBalance = 1000
	tellers        = 8
	kills          = 8
	// transfersPerLife is how many transfers are acknowledged, at least, between two kills.
	transfersPerLife = 150
)

// A transfer is a row of the ledger. It is written in the transaction that moves the money.
type transfer struct {
	ID               string `bson:"_id"`
	From, To, Amount int
}

type account struct {
	ID      int `bson:"_id"`
	Balance int
}

// A change is an event of the ledger or of an account.
type change struct {
	Row    transfer   `bson:"fullDocument"`
	Key    driver.Raw `bson:"documentKey"`
	Update struct {
		Fields struct{ Balance int } `bson:"updatedFields"`
	} `bson:"updateDescription"`
}

type bank struct{ accounts, ledger *mongo.Collection }

// TestTransfersUnderKill kills the real binary again and again, while one client with default
// settings moves money in transactions, audits the sum, and follows a change stream.
func TestTransfersUnderKill(t *testing.T) {
	server := buildAndServe(t)
	db := connect(t, server.uri, "bank")
	b := bank{db.Collection("accounts"), db.Collection("ledger")}
	for id := range accounts {
		_, err := b.accounts.InsertOne(t.Context(), account{id, openingBalance})
		check(t, err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), programTimeout)
	stream, err := db.Watch(ctx, mongo.Pipeline{})
	check(t, err)

	var (
		working, watching sync.WaitGroup
		closing           atomic.Bool
		acknowledged      atomic.Int64
		audits            int
		changes           []change
	)
	defer func() { cancel(); working.Wait(); watching.Wait() }()
	work := func(step func(n int) error) {
		working.Go(func() {
			for n := 0; !closing.Load(); n++ {
				if err := step(n); err != nil {
					t.Error(err)
					cancel()
					return
				}
			}
		})
	}
	for teller := range tellers {
		r := rand.New(rand.NewPCG(*seedFlag, uint64(teller)))
		work(func(n int) error {
			from := r.IntN(accounts)
			defer acknowledged.Add(1)
			return b.move(ctx, transfer{fmt.Sprint(teller, "-", n), from, (from + 1 + r.IntN(accounts-1)) % accounts, 1 + r.IntN(50)})
		})
	}
	work(func(int) error { audits++; return b.audit(ctx) })
	watching.Go(func() { changes = follow(ctx, t, db.Database, stream) })

	for life := 0; life <= kills && ctx.Err() == nil; life++ {
		if life > 0 {
			_ = server.stop(syscall.SIGKILL) // a kill always ends in an error
			server.start()
		}
		for enough := acknowledged.Load() + transfersPerLife; acknowledged.Load() < enough && ctx.Err() == nil; {
			time.Sleep(time.Millisecond)
		}
	}
	closing.Store(true)
	working.Wait()
	_, err = db.Collection("closed").InsertOne(ctx, transfer{ID: "closed"})
	check(t, err)
	watching.Wait()

	rows, err := readAll[transfer](ctx, b.ledger)
	check(t, err)
	if len(rows) != int(acknowledged.Load()) {
		t.Errorf("the ledger has %d transfers, and %d were acknowledged", len(rows), acknowledged.Load())
	}
	stored, err := readAll[account](ctx, b.accounts)
	check(t, err)
	if replayed := replay(t, changes, rows); !slices.Equal(stored, replayed) {
		t.Errorf("the accounts are %v, and by the ledger %v", stored, replayed)
	}
	t.Logf("%d transfers, %d audits and %d events across %d kills", len(rows), audits, len(changes), kills)
}

// atomically leaves all retrying to the driver.
func (b bank) atomically(ctx context.Context, body func(context.Context) error) error {
	session, err := b.ledger.Database().Client().StartSession()
	if err != nil {
		return err
	}
	defer session.EndSession(ctx)
	_, err = session.WithTransaction(ctx, func(ctx context.Context) (any, error) { return nil, body(ctx) })
	return err
}

// move reads each balance and then sets it, so that a missed conflict loses money. A transfer that
// is run again after it has committed fails on its id.
func (b bank) move(ctx context.Context, row transfer) error {
	return b.atomically(ctx, func(ctx context.Context) error {
		if _, err := b.ledger.InsertOne(ctx, row); err != nil {
			return err
		}
		for _, side := range []struct{ id, gain int }{{row.From, -row.Amount}, {row.To, row.Amount}} {
			var a account
			if err := b.accounts.FindOne(ctx, driver.M{"_id": side.id}).Decode(&a); err != nil {
				return err
			}
			if _, err := b.accounts.UpdateByID(ctx, side.id, driver.M{"$set": driver.M{"balance": a.Balance + side.gain}}); err != nil {
				return err
			}
		}
		return nil
	})
}

// audit reads the accounts one by one, so that only a snapshot keeps their sum.
func (b bank) audit(ctx context.Context) error {
	return b.atomically(ctx, func(ctx context.Context) error {
		sum := 0
		for id := range accounts {
			var a account
			if err := b.accounts.FindOne(ctx, driver.M{"_id": id}).Decode(&a); err != nil {
				return err
			}
			sum += a.Balance
		}
		if sum != accounts*openingBalance {
			return fmt.Errorf("the accounts hold %d, want %d", sum, accounts*openingBalance)
		}
		return nil
	})
}

// follow returns the changes up to the bank's closing. The driver resumes the stream after a kill,
// but only once: if a second kill meets that attempt, the application has to open it again.
func follow(ctx context.Context, t *testing.T, db *mongo.Database, stream *mongo.ChangeStream) (changes []change) {
	for {
		for stream.Next(ctx) {
			var c change
			if err := stream.Decode(&c); err != nil {
				t.Error(err)
			}
			if c.Row.ID == "closed" {
				return changes
			}
			changes = append(changes, c)
		}
		err, token := stream.Err(), stream.ResumeToken()
		for mongo.IsNetworkError(err) && ctx.Err() == nil {
			stream, err = db.Watch(ctx, mongo.Pipeline{}, options.ChangeStream().SetResumeAfter(token))
		}
		if err != nil {
			t.Errorf("the change stream ended after %d events: %v", len(changes), err)
			return changes
		}
	}
}

// replay checks that the changes are each transfer of the ledger once, in the order of its writes,
// with balances that follow from the transfers before. It returns the accounts that result.
func replay(t *testing.T, changes []change, ledger []transfer) []account {
	t.Helper()
	if len(changes) != 3*len(ledger) {
		t.Fatalf("%d transfers gave %d events, want three each", len(ledger), len(changes))
	}
	unseen := map[transfer]bool{}
	for _, row := range ledger {
		unseen[row] = true
	}
	state := make([]account, accounts)
	for id := range state {
		state[id] = account{id, openingBalance}
	}
	for events := range slices.Chunk(changes, 3) {
		row := events[0].Row
		if !unseen[row] {
			t.Fatalf("%+v is repeated, or not in the ledger", events[0])
		}
		delete(unseen, row)
		state[row.From].Balance -= row.Amount
		state[row.To].Balance += row.Amount
		for i, want := range []account{state[row.From], state[row.To]} {
			event := events[1+i]
			if id, _ := event.Key.Lookup("_id").AsInt64OK(); (account{int(id), event.Update.Fields.Balance}) != want {
				t.Fatalf("%+v is followed by %+v, want %+v", row, event, want)
			}
		}
	}
	return state
}

func readAll[T any](ctx context.Context, collection *mongo.Collection) (all []T, err error) {
	cursor, err := collection.Find(ctx, driver.M{})
	if err == nil {
		err = cursor.All(ctx, &all)
	}
	return all, err
}
