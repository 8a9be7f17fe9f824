package mongosh

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/steledb/stele/internal/model/document/bson"
)

func TestCommands(t *testing.T) {
	for script, want := range map[string]string{
		`db.orders.find()`: `shop {find: "orders", filter: {}}`,
		"db.orders.find({qty: {$gt: 2},}, {_id: 0})\n  .sort({at: -1}) // newest\n  .skip(5).limit(2).toArray();": `shop {find: "orders", filter: {qty: {$gt: 2}}, projection: {_id: 0}, sort: {at: -1}, skip: 5, limit: 2}`,
		`db.fs.files.findOne({'a.b': /x\/[/]y/mi})`:                                                               `shop {find: "fs.files", filter: {"a.b": RegExp("x\\/[/]y", "im")}, limit: 1}`,
		`db.getSiblingDB("hr")["a b"].find({}).limit(3).count()`:                                                  `hr {count: "a b", query: {}, limit: 3}`,
		`db.getCollection("stats").explain().count({a: 1})`:                                                       `shop {explain: {count: "stats", query: {a: 1}}, verbosity: "queryPlanner"}`,
		`db.c.find().explain("executionStats")`:                                                                   `shop {explain: {find: "c", filter: {}}, verbosity: "executionStats"}`,
		`db.c.aggregate([{$match: {}}], {allowDiskUse: false})`:                                                   `shop {aggregate: "c", pipeline: [{$match: {}}], cursor: {}, allowDiskUse: false}`,
		`db.c.aggregate({$limit: 1}, {$count: "n"})`:                                                              `shop {aggregate: "c", pipeline: [{$limit: 1}, {$count: "n"}], cursor: {}}`,
		`db.c.distinct("a")`:                                                           `shop {distinct: "c", key: "a", query: {}}`,
		`db.c.insertMany([{a: 1}], {ordered: false})`:                                  `shop {insert: "c", documents: [{a: 1}], ordered: false}`,
		`db.c.updateMany({}, {$inc: {n: 1}}, {upsert: true, comment: "x"})`:            `shop {update: "c", updates: [{q: {}, u: {$inc: {n: 1}}, multi: true, upsert: true}], comment: "x"}`,
		`db.c.deleteOne({a: 1})`:                                                       `shop {delete: "c", deletes: [{q: {a: 1}, limit: 1}]}`,
		`db.c.findOneAndUpdate({}, [], {returnDocument: "after", projection: {a: 1}})`: `shop {findAndModify: "c", query: {}, update: [], new: true, fields: {a: 1}}`,
		`db.c.createIndex({a: 1, "b.c": -1, t: "text"}, {unique: true})`:               `shop {createIndexes: "c", indexes: [{key: {a: 1, "b.c": -1, t: "text"}, name: "a_1_b.c_-1_t_text", unique: true}]}`,
		`db.c.createIndex({a: 1}, {name: "mine"})`:                                     `shop {createIndexes: "c", indexes: [{key: {a: 1}, name: "mine"}]}`,
		`db.c.hideIndex({a: 1})`:                                                       `shop {collMod: "c", index: {keyPattern: {a: 1}, hidden: true}}`,
		`db.c.dropIndexes()`:                                                           `shop {dropIndexes: "c", index: "*"}`,
		"use hr\ndb.a.renameCollection('b')":                                           `admin {renameCollection: "hr.a", to: "hr.b"}`,
		`sh.shardCollection("shop.c", {a: "hashed"})`:                                  `admin {shardCollection: "shop.c", key: {a: "hashed"}}`,
		`db.runCommand({collMod: "c", retention: {seconds: (100 + 80) * 86_400}})`:     `shop {collMod: "c", retention: {seconds: 15552000}}`,
		`/* all */ show dbs;;`:                                                         `admin {listDatabases: 1}`,
	} {
		all, err := Parse(script, "shop")
		if err != nil {
			t.Errorf("%s: %v", script, err)
		} else if last := all[len(all)-1]; last.Database+" "+string(Append(nil, bson.Document(last.Command))) != want {
			t.Errorf("%s\ngives %s %s\n want %s", script, last.Database, Append(nil, bson.Document(last.Command)), want)
		}
	}
}

func read(text string) (bson.Value, error) {
	s := &scanner{src: text}
	v := s.value(0)
	if s.peek(); s.at < len(text) {
		s.expected("the end")
	}
	return v, s.err
}

var values = map[string]string{
	`7`: `7`, `-0x10`: `-16`, `1.0`: `1.0`, `-0.0`: `-0.0`, `.5e1`: `5.0`, `1e300`: `1e+300`, `3000000000`: `3000000000.0`,
	`9007199254740993`: `Long("9007199254740993")`, `-9223372036854775808`: `Long("-9223372036854775808")`,
	`NumberLong(5)`: `Long("5")`, `NumberDecimal("1.10")`: `Decimal128("1.10")`, `Double(2)`: `2.0`, `-Infinity`: `-Infinity`, `NaN`: `NaN`,
	`'é\u00e9\xe9\u{1F600}\ud83d\ude00\0\n"\''`:                                         `"ééé😀😀\u0000\n\"'"`,
	`new Date("2026-03-02")`:                                                            `ISODate("2026-03-02T00:00:00Z")`,
	`ISODate("2026-03-02 10:00:00.25+01:00")`:                                           `ISODate("2026-03-02T09:00:00.25Z")`,
	`new Date(ISODate("1970-01-02") - 1000)`:                                            `ISODate("1970-01-01T23:59:59Z")`,
	`new Date(9223372036854775807)`:                                                     `new Date(9223372036854775807)`,
	`ObjectId("665f1c2e9b1e8a3d4c5b6a79")`:                                              `ObjectId("665f1c2e9b1e8a3d4c5b6a79")`,
	`HexData(128, "00ff")`:                                                              `BinData(128, "AP8=")`,
	`UUID("000102030405060708090a0b0c0d0e0f")`:                                          `UUID("00010203-0405-0607-0809-0a0b0c0d0e0f")`,
	`Timestamp({t: 4294967295, i: 2})`:                                                  `Timestamp(4294967295, 2)`,
	`[MinKey, MaxKey(), undefined, Code("x")]`:                                          `[MinKey(), MaxKey(), null, Code("x")]`,
	`new Map([["2", EJSON.parse('{"$numberLong": "5"}', {relaxed: false})], ["1", 1]])`: `{"2": Long("5"), "1": 1}`,
	`{2: 1, 1: {"": []}}`:                                                               `{"2": 1, "1": {"": []}}`,
}

func TestValues(t *testing.T) {
	for text, want := range values {
		if v, err := read(text); err != nil || string(Append(nil, v)) != want {
			t.Errorf("%s gives %s, %v, want %s", text, Append(nil, v), err, want)
		}
	}
	if got := string(Append(nil, bson.String("a\xffÿ"))); got != `"a\xffÿ"` {
		t.Errorf("text that is not UTF-8 is written as %s", got)
	}
}

var refused = map[string]string{
	"db.c.find()\ndb.c.find({a: b})":          "line 2: b is not a value",
	`db.c.find({a.b: 1})`:                     "needs quotes",
	`db.c.find({a: 1, a: 2})`:                 `"a" is given twice`,
	`db.c.find({a: "x)`:                       "no closing quote",
	`db.c.find({a: 1}`:                        "the text ends",
	`db.c.find() db.c.drop()`:                 "the end of the statement",
	`db.c.find().forEach(printjson)`:          "runs no JavaScript",
	`var x = 1`:                               "runs no JavaScript",
	"db.c.find({a: `${1}`})":                  "runs no JavaScript",
	`db.c.watch()`:                            "no method watch",
	`db.c.drop().limit(1)`:                    "no method limit after drop",
	`db.c`:                                    "must end in a call",
	`db.c.deleteMany()`:                       "deleteMany needs an object",
	`db.c.deleteMany("x")`:                    "must be an object",
	`db.c.updateOne({}, {a: 1})`:              "operators such as $set",
	`db.c.replaceOne({}, {$set: {a: 1}})`:     "no operators",
	`db.c.dropIndex("*")`:                     "name or keys",
	`db.c.find({}, {}, {}, {})`:               "at most 3 arguments",
	`db.c.find({a: ObjectId("x")})`:           "ObjectId cannot be made",
	`db.c.find({a: NumberInt(3000000000)})`:   "NumberInt cannot be made",
	`db.c.find({a: 9007199254740993 + 1})`:    "holds exactly",
	`db.c.find({"\0": 1})`:                    "zero byte",
	`db.c.find(` + strings.Repeat("[", 1<<20): "nests more than",
	`db.c.find(` + strings.Repeat("-", 1<<20): "nests more than",
}

func TestRefusals(t *testing.T) {
	for script, want := range refused {
		if _, err := Parse(script, "shop"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s gives %v, want %q", script, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range values {
		f.Add(text)
		f.Add("use x; db.c.insertOne({a: " + text + "})\nshow dbs")
	}
	for script := range refused {
		f.Add(script[:min(len(script), 100)])
	}
	f.Fuzz(func(t *testing.T, text string) {
		all, _ := Parse(text, "shop")
		for _, statement := range all {
			if again, err := Parse(text[statement.Start:statement.End], "shop"); err != nil || len(again) != 1 {
				t.Fatalf("%q is not one statement: %v", text[statement.Start:statement.End], err)
			}
		}
		v, err := read(text)
		if err != nil || !utf8.ValidString(text) || bson.D("v", v).Depth() > bson.MaxDepth/2 {
			return
		}
		written := string(Append(nil, v))
		if again, err := read(written); err != nil || string(Append(nil, again)) != written || again.Type != v.Type {
			t.Fatalf("%s reads back as %v, %v", written, again, err)
		}
	})
}
