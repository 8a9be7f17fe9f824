//go:build compat

package compat

import (
	"os"
	"strings"
	"testing"

	driver "go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/steledb/stele/internal/model/document/bson"
)

const earthquakes = 1707

// TestEarthquakes does the main job on the real binary: import, index, restart, and ask.
func TestEarthquakes(t *testing.T) {
	server, mongod := buildAndServe(t), startMongod(t)
	for _, uri := range []string{server.uri, mongod} {
		importEarthquakes(t, uri)
		connect(t, uri, "usgs").must("createIndexes", "quakes", "indexes", []bson.Doc{
			bson.D("name", "strength", "key", bson.D("properties.mag", -1, "properties.time", 1)),
			bson.D("name", "event", "key", bson.D("id", 1), "unique", true),
			bson.D("name", "epicentre", "key", bson.D("geometry", "2dsphere")),
		})
	}
	check(t, server.stop(os.Interrupt))
	server.start()

	for client, ask := range map[string]func(*testing.T, string) string{"Go": askInGo, "PyMongo": askInPython} {
		want := ask(t, mongod)
		if lines := strings.Count(want, "\n"); lines <= earthquakes {
			t.Errorf("%s got only %d lines from mongod", client, lines)
		}
		sameLines(t, client, want, ask(t, server.uri))
	}

	stats := connect(t, server.uri, "usgs").must("explain", bson.D("find", "quakes", "filter", bson.D("properties.mag", bson.D("$gte", 6))))
	if returned := stats.Lookup("executionStats.nReturned").AsInt(); returned == 0 || returned != stats.Lookup("executionStats.totalDocsExamined").AsInt() {
		t.Errorf("the index was not used: %v", stats)
	}
}

func importEarthquakes(t *testing.T, uri string) {
	t.Helper()
	output(t, "mongoimport", "--uri", withDatabase(t, uri, "usgs"), "--collection", "quakes", "testdata/earthquakes.jsonl")
}

func askInPython(t *testing.T, uri string) string {
	return output(t, "python3", "python/earthquakes.py", withDatabase(t, uri, "usgs"))
}

func askInGo(t *testing.T, uri string) string {
	quakes := connect(t, uri, "usgs").Collection("quakes")
	var answers strings.Builder
	tokyo := bson.D("type", "Point", "coordinates", []any{139.7, 35.7})
	for _, question := range []struct{ filter, sort bson.Doc }{
		{bson.Empty, bson.D("id", 1)},
		{bson.D("id", "ci37868143"), bson.Empty},
		{bson.D("properties.mag", bson.D("$gt", 2, "$lte", 2.5)), bson.D("properties.mag", 1, "properties.time", -1)},
		{bson.D("$or", []bson.Doc{bson.D("properties.tsunami", 1), bson.D("properties.alert", bson.D("$ne", nil))}), bson.D("id", -1)},
		{bson.D("geometry", bson.D("$near", bson.D("$geometry", tokyo, "$maxDistance", 2_000_000))), bson.Empty},
	} {
		// mongoimport makes up new ids each time.
		how := options.Find().SetSort(driver.Raw(question.sort)).SetProjection(driver.M{"_id": 0})
		cursor, err := quakes.Find(t.Context(), driver.Raw(question.filter), how)
		check(t, err)
		found := drain(t, cursor)
		if len(found) == 0 {
			t.Errorf("nothing matches %v", question.filter)
		}
		for _, doc := range found {
			answers.WriteString(doc.JSON() + "\n")
		}
	}
	return answers.String()
}

// drain returns all that is left of a cursor.
func drain(t *testing.T, cursor *mongo.Cursor) (docs []bson.Doc) {
	t.Helper()
	for cursor.Next(t.Context()) {
		docs = append(docs, append(bson.Doc{}, cursor.Current...))
	}
	check(t, cursor.Err())
	return docs
}

// sameLines reports the first line on which two texts differ.
func sameLines(t *testing.T, what, want, got string) {
	t.Helper()
	for line := 1; want != "" || got != ""; line++ {
		var a, b string
		a, want, _ = strings.Cut(want, "\n")
		b, got, _ = strings.Cut(got, "\n")
		if a != b {
			t.Errorf("%s, line %d:\nwant %s\ngot  %s", what, line, a, b)
			return
		}
	}
}
