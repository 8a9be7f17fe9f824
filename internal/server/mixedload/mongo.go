package mixedload

import (
	"cmp"
	"context"
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// documents keeps a document for each slot, with a unique and a multikey index.
type documents struct{ *mongo.Collection }

func newDocuments(s *Session, id string) lane {
	return documents{s.mongo.Database("load").Collection(id)}
}

func (d documents) create(ctx context.Context) error {
	_, err := d.Indexes().CreateMany(ctx, []mongo.IndexModel{
		{Keys: bson.M{"step": 1}, Options: options.Index().SetUnique(true)}, {Keys: bson.M{"tags": 1}},
	})
	return err
}

func (d documents) apply(ctx context.Context, c change) (err error) {
	if id := (bson.M{"_id": c.slot}); c.deletes() {
		_, err = d.DeleteOne(ctx, id)
	} else {
		fields := bson.M{"step": c.step, "tags": bson.A{c.step, -c.step, "x"}, "value": c.value}
		_, err = d.UpdateOne(ctx, id, bson.M{"$set": fields}, options.UpdateOne().SetUpsert(true))
	}
	return err
}

func (d documents) read(ctx context.Context) (reading, error) {
	found := reading{views: map[string]contents{}}
	for _, index := range []string{"_id_", "step_1", "tags_1"} {
		var docs []struct {
			Slot  int `bson:"_id"`
			Value string
		}
		cursor, err := d.Find(ctx, bson.M{"tags": "x"}, options.Find().SetHint(index))
		if err == nil {
			err = cursor.All(ctx, &docs)
		}
		if err != nil {
			return found, err
		}
		view := contents{}
		for _, doc := range docs {
			view[doc.Slot] += doc.Value
		}
		found.views[d.Name()+" by "+index] = view
	}
	return found, nil
}

// transactions changes a document and counts the step in another collection.
type transactions struct {
	documents
	counts *mongo.Collection
}

func newTransactions(s *Session, id string) lane {
	db := s.mongo.Database("transactions")
	return transactions{documents{db.Collection(id)}, db.Collection(id + "_counts")}
}

func (t transactions) create(ctx context.Context) error {
	_, err := t.counts.InsertOne(ctx, bson.M{"steps": 0})
	return cmp.Or(err, t.documents.create(ctx))
}

func (t transactions) apply(ctx context.Context, c change) error {
	return t.Database().Client().UseSession(ctx, func(ctx context.Context) error {
		session := mongo.SessionFromContext(ctx)
		if err := errors.Join(session.StartTransaction(), t.documents.apply(ctx, c)); err != nil {
			return err
		}
		if _, err := t.counts.UpdateOne(ctx, bson.M{}, bson.M{"$inc": bson.M{"steps": 1}}); err != nil {
			return err
		}
		return session.CommitTransaction(ctx)
	})
}

func (t transactions) read(ctx context.Context) (reading, error) {
	var counted struct{ Steps int }
	found, err := t.documents.read(ctx)
	err = cmp.Or(err, t.counts.FindOne(ctx, bson.M{}).Decode(&counted))
	found.counts = []int{counted.Steps}
	return found, err
}
