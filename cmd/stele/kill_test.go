package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

const (
	killWriters = 8
	kills       = 4
	// stepsBeforeKill is about how many steps each writer has acknowledged when the server dies.
	stepsBeforeKill = 40
)

// step makes a writer's nth write. In each three, it inserts a document, changes all of its indexed
// fields, and deletes the one before. Each may be made twice, since a kill can hide its outcome.
func step(ctx context.Context, items *mongo.Collection, writer, n int) (err error) {
	id := func(n int) bson.M { return bson.M{"_id": fmt.Sprint(writer, "-", n/3)} }
	fields := bson.M{"writer": writer, "n": n, "tags": bson.A{n, -n, "x"}, "pad": strings.Repeat("p", 2000)}
	if n%3 == 2 {
		_, err = items.DeleteOne(ctx, id(n-3))
	} else {
		_, err = items.UpdateOne(ctx, id(n), bson.M{"$set": fields}, options.UpdateOne().SetUpsert(true))
	}
	return err
}

// stateAfter returns the n of each document that a writer has after that many steps.
func stateAfter(steps int) string {
	state := []int{}
	for n := range steps {
		switch n % 3 {
		case 0:
			state = append(state, n)
		case 1:
			state[len(state)-1] = n
		default:
			state = state[len(state)-1:]
		}
	}
	return fmt.Sprint(state)
}

func checkSurvivors(t *testing.T, items *mongo.Collection, acknowledged []int) {
	t.Helper()
	ctx := t.Context()
	for writer, steps := range acknowledged {
		for _, index := range []string{"_id_", "writer_1_n_1", "tags_1"} {
			filter := bson.M{"writer": writer, "tags": "x"}
			cursor, err := items.Find(ctx, filter, options.Find().SetSort(bson.M{"n": 1}).SetHint(index))
			check(t, err)
			state := []int32{}
			for cursor.Next(ctx) {
				state = append(state, cursor.Current.Lookup("n").Int32())
			}
			check(t, cursor.Err())
			if got := fmt.Sprint(state); got != stateAfter(steps) && got != stateAfter(steps+1) {
				t.Fatalf("by %s, writer %d has %s after %d acknowledged steps, want %s", index, writer, got, steps, stateAfter(steps))
			}
		}
	}
	report, err := items.Database().RunCommand(ctx, bson.D{{Key: "validate", Value: items.Name()}}).Raw()
	check(t, err)
	if !report.Lookup("valid").Boolean() {
		t.Fatalf("validate says %s", report)
	}
}

func TestKillUnderLoadLosesNoAcknowledgedWrite(t *testing.T) {
	data, acknowledged := t.TempDir(), make([]int, killWriters)
	for kill := range kills + 1 {
		server := stele(t, nil, "serve", "--data", data, "--only", "mongo", "--port", "mongo=0", "--cache", "16MiB")
		client, err := mongo.Connect(options.Client().ApplyURI(started(t, server)))
		check(t, err)
		items := client.Database("test").Collection("items")
		if kill == 0 {
			_, err := items.Indexes().CreateMany(t.Context(), []mongo.IndexModel{
				{Keys: bson.D{{Key: "writer", Value: 1}, {Key: "n", Value: 1}}, Options: options.Index().SetUnique(true)},
				{Keys: bson.M{"tags": 1}},
			})
			check(t, err)
		}
		checkSurvivors(t, items, acknowledged)

		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		killUnderLoad(t, server, acknowledged, func(writer, n int) error { return step(ctx, items, writer, n) }, stop)
		_ = client.Disconnect(ctx) // its server is gone
	}
}

// killUnderLoad kills a server while each writer makes one step after another, and counts those
// that were acknowledged. Abandon must make the steps under way fail.
func killUnderLoad(t *testing.T, server *exec.Cmd, acknowledged []int, step func(writer, n int) error, abandon func()) {
	var writers, warm sync.WaitGroup
	for writer := range killWriters {
		warm.Add(1)
		writers.Go(func() {
			enough := acknowledged[writer] + stepsBeforeKill
			for ; acknowledged[writer] < enough; acknowledged[writer]++ {
				if err := step(writer, acknowledged[writer]); err != nil {
					t.Error(err)
					break
				}
			}
			warm.Done()
			for step(writer, acknowledged[writer]) == nil {
				acknowledged[writer]++
			}
		})
	}
	warm.Wait()
	check(t, server.Process.Kill())
	if server.Wait() == nil {
		t.Error("the server ended cleanly")
	}
	abandon()
	writers.Wait()
}
