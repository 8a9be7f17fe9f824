//go:build compat

package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	driver "go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/bson/bsontest"
)

// TestDumpAndRestore moves a whole mongod into Stele, and from there into a new mongod.
func TestDumpAndRestore(t *testing.T) {
	origin := startMongod(t)
	furnish(t, connect(t, origin, "moving"))
	want, folder := inventory(t, origin), t.TempDir()
	output(t, "mongodump", "--uri", origin, "--out", folder)

	inEachPresentation(t, func(t *testing.T, uri string) {
		output(t, "mongorestore", "--uri", uri, "--stopOnError", folder)
		sameLines(t, "restored into Stele", want, inventory(t, uri))
		output(t, "mongorestore", "--uri", uri, "--stopOnError", "--drop", folder)
		sameLines(t, "restored over itself", want, inventory(t, uri))

		archive, back := "--archive="+filepath.Join(t.TempDir(), "dump"), startMongod(t)
		output(t, "mongodump", "--uri", uri, "--gzip", archive)
		output(t, "mongorestore", "--uri", back, "--stopOnError", "--gzip", archive)
		sameLines(t, "restored into mongod", want, inventory(t, back))
	})
}

// furnish makes every kind of value, index and collection, and enough documents for several batches.
func furnish(t *testing.T, db database) {
	commands, err := os.ReadFile("testdata/dump.jsonl")
	check(t, err)
	for line := range strings.Lines(string(commands)) {
		var command driver.Raw
		check(t, driver.UnmarshalExtJSON([]byte(line), false, &command))
		_, err := db.run(bson.Doc(command))
		check(t, err)
	}
	r, docs := bsontest.New(*seedFlag), make([]bson.Doc, 3000)
	for i := range docs {
		docs[i] = bsontest.WithID(i, r.Doc(3))
	}
	db.fill("random", docs...)
}

// inventory lists each collection's options, indexes and documents, one a line.
func inventory(t *testing.T, uri string) string {
	t.Helper()
	db := connect(t, uri, "moving")
	var lines []string
	for _, collection := range firstBatch(db.must("listCollections", 1, "filter", bson.D("name", bson.D("$ne", "system.views")))) {
		name := collection.Get("name").Text()
		add := func(kind string, doc bson.Doc) {
			lines = append(lines, fmt.Sprintf("%s %s %s", name, kind, doc.JSON()))
		}
		add("options", sortedFields(collection.Get("options").Doc()))
		if collection.Get("type").Text() != "view" {
			for _, index := range firstBatch(db.must("listIndexes", name)) {
				add("index", sortedFields(index))
			}
			if report := db.must("validate", name); !bson.Identical(report.Get("valid"), bson.Bool(true)) {
				t.Errorf("validate says %v", report)
			}
		}
		order := options.Find()
		if collection.Lookup("options.capped").IsMissing() {
			order.SetSort(driver.M{"_id": 1})
		}
		cursor, err := db.Collection(name).Find(t.Context(), driver.M{}, order)
		check(t, err)
		for i, doc := range drain(t, cursor) {
			add(fmt.Sprintf("document %04d", i), doc)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// sortedFields orders options by name, since mongorestore sends them in any order.
func sortedFields(doc bson.Doc) bson.Doc {
	var names []string
	for name := range doc.All() {
		names = append(names, name)
	}
	slices.Sort(names)
	sorted := bson.NewBuilder(nil)
	for _, name := range names {
		sorted.Add(name, doc.Get(name))
	}
	return sorted.Doc()
}
