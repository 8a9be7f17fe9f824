package languages

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/server/languages/mongosh"
	"github.com/steledb/stele/internal/wire/admin/query"
)

func mongoCell(v bson.Value) query.Cell {
	switch {
	case v.IsMissing() || v.Type == bson.TypeNull:
		return query.Cell{Kind: query.Null}
	case v.Type == bson.TypeString && utf8.ValidString(v.Text()):
		return query.Words(v.Text())
	case v.IsNumber():
		return query.CellOf(query.Number, mongosh.Append(nil, v))
	}
	return query.CellOf(query.Literal, mongosh.Append(nil, v))
}

func sendDocuments(docs []bson.Value, out *query.Output) error {
	out.Documents()
	for _, doc := range docs {
		var cells []query.Cell
		for name, v := range fieldsOf(doc).All() {
			cell := mongoCell(v)
			cell.Name = strings.Clone(name)
			cells = append(cells, cell)
		}
		if err := out.Row(cells...); err != nil {
			return err
		}
	}
	return nil
}

func sendValues(column string, values []bson.Value, out *query.Output) error {
	out.Columns(query.Column{Name: column})
	for _, v := range values {
		if err := out.Row(mongoCell(v)); err != nil {
			return err
		}
	}
	return nil
}

// showMongoReply shows the reply to a command that has no cursor.
func showMongoReply(command string, reply bson.Doc, out *query.Output) error {
	documents := func(field string) string { return query.Count(reply.Get(field).AsInt(), "document") }
	switch command {
	case "count":
		return sendValues("count", []bson.Value{reply.Get("n")}, out)
	case "distinct":
		return sendValues("value", items(reply.Get("values")), out)
	case "listDatabases":
		return sendDocuments(items(reply.Get("databases")), out)
	case "usersInfo":
		return sendDocuments(items(reply.Get("users")), out)
	case "findAndModify":
		return sendDocuments(slices.DeleteFunc([]bson.Value{reply.Get("value")}, bson.Value.IsNullish), out)
	case "insert":
		out.Say("Inserted %s.", documents("n"))
	case "delete":
		out.Say("Deleted %s.", documents("n"))
	case "update":
		if upserted := items(reply.Get("upserted")); len(upserted) > 0 {
			out.Say("Upserted %s, with the _id %s.", query.Count(int64(len(upserted)), "document"), mongosh.Append(nil, upserted[0].Doc().Get("_id")))
		} else {
			out.Say("Matched %s, and changed %d.", documents("n"), reply.Get("nModified").AsInt())
		}
	default:
		rest := withoutEnvelope(reply)
		if out.Say("Done."); !rest.IsEmpty() {
			return sendDocuments([]bson.Value{bson.Document(rest)}, out)
		}
	}
	if failures := append(items(reply.Get("writeErrors")), reply.Get("writeConcernError")); !failures[0].IsMissing() {
		return errors.New(failures[0].Doc().Get("errmsg").Text())
	}
	return nil
}

func withoutEnvelope(reply bson.Doc) bson.Doc {
	rest := bson.NewBuilder(nil)
	for name, v := range reply.All() {
		if name != "ok" && name != "$clusterTime" && name != "operationTime" {
			rest.Add(name, v)
		}
	}
	return rest.Doc()
}

// showMongoPlan gives a row for each stage, in the order in which documents pass them.
func showMongoPlan(reply bson.Doc, out *query.Output) error {
	out.Detail(string(mongosh.Append(nil, bson.Document(withoutEnvelope(reply)))))
	out.Columns(query.Column{Name: "stage"}, query.Column{Name: "index"}, query.Column{Name: "keys examined"},
		query.Column{Name: "documents examined"}, query.Column{Name: "returned"})
	stages := items(reply.Get("stages"))
	if stages == nil {
		stages = []bson.Value{bson.Document(bson.D("$cursor", reply))}
	}
	for _, stage := range stages {
		name, spec := stage.Doc().First()
		var err error
		if plan := fieldsOf(spec).Lookup("executionStats.executionStages"); name != "$cursor" {
			err = sendStage(bson.String(name), stage.Doc(), out)
		} else if !plan.IsMissing() {
			err = sendStages(plan, out)
		} else {
			err = sendStages(spec.Doc().Lookup("queryPlanner.winningPlan"), out)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func sendStages(top bson.Value, out *query.Output) error {
	if top.IsMissing() {
		return nil
	}
	stage := top.Doc()
	for _, input := range append(items(stage.Get("inputStages")), stage.Get("inputStage")) {
		if err := sendStages(input, out); err != nil {
			return err
		}
	}
	return sendStage(stage.Get("stage"), stage, out)
}

func sendStage(name bson.Value, stage bson.Doc, out *query.Output) error {
	count := func(field, total string) query.Cell {
		v := stage.Get(field)
		if v.IsMissing() {
			v = stage.Get(total)
		}
		if v.IsNumber() {
			v = bson.Int(v.AsInt())
		}
		return mongoCell(v)
	}
	return out.Row(mongoCell(name), mongoCell(stage.Get("indexName")),
		count("keysExamined", "totalKeysExamined"), count("docsExamined", "totalDocsExamined"), count("nReturned", "nReturned"))
}
