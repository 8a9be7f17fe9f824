package stele_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.uber.org/goleak"

	"github.com/steledb/stele"
)

// addAndCount starts a server, inserts a document, and returns how many the collection then has.
func addAndCount(ctx context.Context, settings stele.Options) (count int64, err error) {
	server, err := stele.Start(ctx, settings)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	client, err := mongo.Connect(options.Client().ApplyURI(server.MongoURI()))
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, client.Disconnect(ctx)) }()
	visits := client.Database("site").Collection("visits")
	if _, err := visits.InsertOne(ctx, bson.M{"page": "/"}); err != nil {
		return 0, err
	}
	return visits.CountDocuments(ctx, bson.M{"page": "/"})
}

func ExampleStart() {
	server, err := stele.Start(context.Background(), stele.Options{Only: []string{"mongo"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(server.MongoURI() == "mongodb://"+server.Addr("mongo")+"/", server.Addr("http") == "")
	if err := server.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: true true
}

func TestOnlyAFolderOutlivesTheServer(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	dir := t.TempDir()
	for i, test := range []struct {
		options stele.Options
		want    int64
	}{
		{stele.Options{}, 1},
		{stele.Options{ReplicaSet: "rs0"}, 1},
		{stele.Options{Dir: dir, Periodic: true}, 1},
		{stele.Options{Dir: dir}, 2},
	} {
		if count, err := addAndCount(t.Context(), test.options); err != nil || count != test.want {
			t.Errorf("server %d has %d documents, want %d: %v", i, count, test.want, err)
		}
	}
}
