package demo

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/steledb/stele/internal/transfer/client"
)

const (
	// firstVisits is past the number of runs at which the advisor calls a query frequent.
	firstVisits = 120
	visitPeriod = 500 * time.Millisecond
)

// Browse plays the shop's customers, who look at their orders. It returns once the advisor has its evidence,
// and goes on at a slow pace until stop is called.
func Browse(ctx context.Context, server *client.Server, log *slog.Logger) (stop func(), _ error) {
	connection, err := server.Mongo(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	collection := connection.Database("shop").Collection("orders")
	for i := 0; i < firstVisits && err == nil; i++ {
		err = visit(ctx, collection)
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for ticks := time.Tick(visitPeriod); ; {
			select {
			case <-ticks:
			case <-ctx.Done():
				return
			}
			if err := visit(ctx, collection); err != nil && ctx.Err() == nil { // as after the user adds a password
				log.Info("the shop's customers have left", "error", err)
				return
			}
		}
	}()
	stop = func() {
		cancel()
		<-ended
		_ = connection.Disconnect(ctx) // the server is about to stop
	}
	if err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

func visit(ctx context.Context, orders *mongo.Collection) error {
	cursor, err := orders.Find(ctx, bson.M{"customer": 1 + rand.IntN(customers)}, options.Find().SetSort(bson.M{"placed": -1}))
	if err != nil {
		return err
	}
	return cursor.Close(ctx)
}
