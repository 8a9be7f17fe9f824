//go:build compat

package compat

import (
	"errors"
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/bson/bsontest"
	"github.com/steledb/stele/internal/model/document/errcode"
)

var rewriteFlag = flag.Bool("rewrite", false, "record mongod's answers in the files of cases")

// oldAnswer matches the end of a case's line, from its answer if it has one.
var oldAnswer = regexp.MustCompile(`(, "(want|code)":.*)?\}$`)

// recordedFiles says how to put each file's cases to a server.
var recordedFiles = map[string]func(db database, c bson.Doc) (bson.Value, error){
	"regex/testdata/patterns.jsonl":      askPattern,
	"testdata/pipelines.jsonl":           askPipeline,
	"match/testdata/filters.jsonl":       askFilter,
	"match/testdata/validators.jsonl":    askValidator,
	"schema/testdata/schemas.jsonl":      askValidator,
	"update/testdata/updates.jsonl":      askUpdate,
	"project/testdata/projections.jsonl": askProjection,
}

// TestRecordedCases checks that the answers which the unit tests expect are mongod's. To add
// a case, write its line without an answer and run this test with -rewrite.
func TestRecordedCases(t *testing.T) {
	db := connect(t, startMongod(t), "recorded")
	for file, ask := range recordedFiles {
		file = "../internal/model/document/" + file
		if !*rewriteFlag {
			bsontest.Cases(t, file, func(c bson.Doc) (bson.Value, error) { return ask(db, c) })
			continue
		}
		var text strings.Builder
		for _, line := range bsontest.Lines(t, file) {
			if line.Case != nil {
				want, err := ask(db, line.Case)
				answer := bson.D("want", want)
				if err != nil {
					answer = bson.D("code", int32(errcode.Of(err)))
				}
				line.Text = oldAnswer.ReplaceAllString(line.Text, "") + ", " + relaxedJSON(answer)[1:]
			}
			text.WriteString(line.Text + "\n")
		}
		if err := os.WriteFile(file, []byte(text.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// askPattern answers with each match in a text, as an array of the match and its groups.
func askPattern(db database, c bson.Doc) (bson.Value, error) {
	db.fill("c", bson.D("text", c.Get("text")))
	pattern, options := c.Get("pattern"), c.Get("options")
	if _, err := db.run(bson.D("find", "c", "filter", bson.D("text", bson.D("$regex", pattern, "$options", options)))); err != nil {
		return bson.Missing, err
	}
	findAll := bson.D("$regexFindAll", bson.D("input", "$text", "regex", bson.D("$literal", pattern), "options", options))
	var matches []bson.Value
	for _, m := range bsontest.Docs(firstBatch(db.must("find", "c", "projection", bson.D("all", findAll)))[0].Get("all")) {
		matches = append(matches, bson.ArrayOf(append([]bson.Value{m.Get("match")}, m.Get("captures").Doc().Values()...)...))
	}
	return bson.ArrayOf(matches...), nil
}

// askFilter answers with the indexes of the documents that pass.
func askFilter(db database, c bson.Doc) (bson.Value, error) {
	docs := bsontest.Docs(c.Get("docs"))
	for i, doc := range docs {
		docs[i] = bsontest.WithID(i, doc)
	}
	db.fill("c", docs...)
	reply, err := db.run(bson.D("find", "c", "filter", c.Get("filter")))
	var passed []bson.Value
	for _, doc := range firstBatch(reply) {
		passed = append(passed, doc.Get("_id"))
	}
	return bson.ArrayOf(passed...), err
}

// askValidator answers with true, or with the details of why a document is not valid.
func askValidator(db database, c bson.Doc) (bson.Value, error) {
	validator := c.Get("validator")
	if validator.IsMissing() {
		validator = bson.Document(bson.D("$jsonSchema", c.Get("schema")))
	}
	if _, err := db.run(bson.D("create", "validated", "validator", validator)); err != nil {
		return bson.Missing, err
	}
	defer db.must("drop", "validated")
	_, err := db.run(bson.D("insert", "validated", "documents", []bson.Doc{bsontest.WithID(1, c.Get("doc").Doc())}))
	if e, ok := errors.AsType[*errcode.Error](err); ok && e.Code == errcode.DocumentValidationFailure {
		return e.Extra.Lookup("errInfo.details"), nil
	}
	return bson.Bool(true), err
}

// askUpdate answers with the updated document or, if the case has none, the upserted one.
// An _id of 1 or a generated one is left out.
func askUpdate(db database, c bson.Doc) (bson.Value, error) {
	db.fill("c")
	if doc := c.Get("doc"); !doc.IsMissing() {
		db.fill("c", bsontest.WithID(1, doc.Doc()))
	}
	update := bson.D("q", orEmpty(c.Get("filter")), "u", c.Get("update"), "arrayFilters", c.Get("arrayFilters"), "upsert", c.Get("doc").IsMissing())
	if _, err := db.run(bson.D("update", "c", "updates", []bson.Doc{update})); err != nil {
		return bson.Missing, err
	}
	doc := firstBatch(db.must("find", "c"))[0]
	if id := doc.Get("_id"); id.Type == bson.TypeObjectID || bson.Identical(id, bson.Int32(1)) {
		doc = bsontest.Without(doc, "_id")
	}
	return bson.Document(doc), nil
}

// askProjection answers with the projected document, or null if it does not pass the filter.
func askProjection(db database, c bson.Doc) (bson.Value, error) {
	db.fill("c", bsontest.WithID(1, c.Get("doc").Doc()))
	command := bson.D("find", "c", "filter", orEmpty(c.Get("filter")), "projection", c.Get("find"))
	if c.Get("find").IsMissing() {
		stage := bson.D("$project", c.Get("project"), "$addFields", c.Get("addFields"))
		command = bson.D("aggregate", "c", "pipeline", []bson.Doc{stage}, "cursor", bson.Empty)
	}
	reply, err := db.run(command)
	if docs := firstBatch(reply); len(docs) > 0 {
		return bson.Document(docs[0]), nil
	}
	return bson.Null, err
}

func orEmpty(v bson.Value) bson.Value {
	if v.IsMissing() {
		return bson.Document(bson.Empty)
	}
	return v
}
