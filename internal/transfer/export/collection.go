package export

import (
	"context"
	"fmt"

	driver "go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/transfer/records"
	"github.com/steledb/stele/internal/transfer/rows"
)

func (e *exporter) collection(ctx context.Context) error {
	connection, err := e.Server.Mongo(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = connection.Disconnect(context.WithoutCancel(ctx)) }()
	database, _ := e.From.Mongo()
	from := connection.Database(database).Collection(e.From.Table)
	// A find would take a misspelt name for an empty collection.
	if names, err := from.Database().ListCollectionNames(ctx, driver.M{"name": from.Name()}); err == nil && len(names) == 0 {
		return fmt.Errorf("there is no collection %v", e.From)
	}
	if e.Format == rows.JSONArray || e.Format == rows.JSONLines {
		return e.documents(ctx, from)
	}
	return e.columns(ctx, from)
}

func each(ctx context.Context, from *mongo.Collection, use func(bson.Doc) error) error {
	cursor, err := from.Find(ctx, driver.D{})
	if err != nil {
		return err
	}
	defer func() { _ = cursor.Close(context.WithoutCancel(ctx)) }() // the server drops an idle cursor anyway
	for cursor.Next(ctx) {
		if err := use(bson.Doc(cursor.Current)); err != nil {
			return err
		}
	}
	return cursor.Err()
}

func (e *exporter) documents(ctx context.Context, from *mongo.Collection) error {
	list := rows.NewList(e.out, e.Format)
	var text []byte
	err := each(ctx, from, func(document bson.Doc) (err error) {
		if text, err = bson.Document(document).AppendJSON(text[:0], e.Canonical); err != nil {
			return err
		}
		e.count()
		return list.Add(text)
	})
	if err != nil {
		return err
	}
	return list.Close()
}

func (e *exporter) columns(ctx context.Context, from *mongo.Collection) error {
	var fields records.Fields
	if err := each(ctx, from, fields.Add); err != nil {
		return err
	}
	columns, places := fields.Columns(), map[string]int{}
	if len(columns) == 0 {
		columns = []rows.Column{{Name: "_id", Kind: rows.ObjectID}}
	}
	for i, c := range columns {
		places[c.Name] = i
	}
	w, err := e.newWriter(columns)
	if err != nil {
		return err
	}
	row, text := make([][]byte, len(columns)), []byte{}
	err = each(ctx, from, func(document bson.Doc) (err error) {
		clear(row)
		text = text[:0]
		for name, v := range document.All() {
			at, known := places[name]
			if !known || v.Type != bson.TypeNull && !holds(columns[at].Kind, v) {
				return fmt.Errorf("field %q changed during the export: run it again, or export as JSON Lines, which takes one pass", name)
			}
			start := len(text)
			switch {
			case v.Type == bson.TypeNull:
				continue
			case columns[at].Kind == rows.JSON:
				text, err = v.AppendJSON(text, e.Canonical)
			default:
				text, err = records.AppendText(text, v)
			}
			if row[at] = text[start:]; err != nil {
				return err
			}
		}
		e.count()
		return w.Write(row)
	})
	if err != nil {
		return err
	}
	return w.Close()
}

func holds(column rows.Kind, v bson.Value) bool {
	kind, whole, _ := records.KindOf(v)
	return kind == column || column == rows.JSON || kind == rows.Int && (column == rows.Decimal || column == rows.Float && whole <= 15)
}
