//go:build vitess

package faults

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/steledb/stele/internal/kv"
)

// quarters returns a database in each quarter of the tokens, so on each of 2 or 4 shards.
func quarters(client *mongo.Client, prefix string) (databases []*mongo.Database) {
	for n := 0; len(databases) < 4; n++ {
		if name := fmt.Sprint(prefix, n); int(kv.TokenOf([]byte(name))>>62) == len(databases) {
			databases = append(databases, client.Database(name))
		}
	}
	return databases
}

// registers are single documents that are read, set and incremented through either node.
type registers struct {
	databases []*mongo.Database
	began     time.Time
	mu        sync.Mutex
	history   []porcupine.Operation
}

type request struct {
	register int
	operator string // none for a read
	operand  int64
}

func newRegisters(t *testing.T, client *mongo.Client) *registers {
	r := &registers{databases: quarters(client, "registers"), began: time.Now()}
	for _, db := range r.databases {
		_, err := db.Collection("r").InsertOne(t.Context(), bson.M{"_id": 0, "value": 0})
		check(t, err)
	}
	return r
}

func (r *registers) step(ctx context.Context, client, _ int, random *rand.Rand) (err error) {
	in := request{random.IntN(len(r.databases)), []string{"", "$set", "$inc"}[random.IntN(3)], 1 + random.Int64N(1<<30)}
	collection, operation := r.databases[in.register].Collection("r"), porcupine.Operation{ClientId: client, Input: in}
	var before struct{ Value int64 }
	operation.Call = int64(time.Since(r.began))
	if in.operator == "" {
		err = collection.FindOne(ctx, bson.M{"_id": 0}).Decode(&before)
	} else {
		err = collection.FindOneAndUpdate(ctx, bson.M{"_id": 0}, bson.M{in.operator: bson.M{"value": in.operand}}).Decode(&before)
	}
	operation.Return, operation.Output = int64(time.Since(r.began)), before.Value
	if err != nil { // it may take effect at any later time, or after everything else, which is never
		operation.Return, operation.Output = math.MaxInt64, nil
	}
	if r.mu.Lock(); err == nil || in.operator != "" {
		r.history = append(r.history, operation)
	}
	r.mu.Unlock()
	return err
}

var registerModel = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byRegister := map[int][]porcupine.Operation{}
		for _, operation := range history {
			register := operation.Input.(request).register
			byRegister[register] = append(byRegister[register], operation)
		}
		return slices.Collect(maps.Values(byRegister))
	},
	Init: func() any { return int64(0) },
	Step: func(state, input, output any) (bool, any) {
		in, next := input.(request), state.(int64)
		switch in.operator {
		case "$set":
			next = in.operand
		case "$inc":
			next += in.operand
		}
		return output == nil || output == state, next
	},
}

func (r *registers) verify(t *testing.T) {
	if result := porcupine.CheckOperationsTimeout(registerModel, r.history, time.Minute); result != porcupine.Ok {
		t.Errorf("the history of %d operations is %s", len(r.history), result)
	}
}
