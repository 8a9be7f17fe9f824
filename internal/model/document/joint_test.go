package document

import (
	"errors"
	"testing"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

func (f *fixture) beginJoint() *kv.Joint {
	tx, err := kv.BeginJoint(f.t.Context(), f.store)
	must(f.t, err)
	f.t.Cleanup(tx.Close)
	return tx
}

// change makes the document with an _id into another, or with nil deletes it.
func (f *fixture) change(tx *kv.Joint, id int, to bson.Doc) {
	record := bson.AppendKey(nil, bson.Int(id), nil)
	must(f.t, f.handle(testNS).Change(f.t.Context(), tx, record, false, func(bson.Doc) (bson.Doc, error) { return to, nil }))
}

func TestAJointsEventsAreThoseOfWhatItKept(t *testing.T) {
	f := newFixture(t)
	f.fill(3, func(i int) bson.Doc { return bson.D("_id", i) })
	stream, err := f.op().Watch(Namespace{DB: testNS.DB}, bson.Of(bson.Empty))
	must(t, err)
	tx := f.beginJoint()
	f.change(tx, 0, bson.D("_id", 0, "a", 1))
	undo := tx.Mark()
	f.change(tx, 1, nil)
	undo()
	f.change(tx, 2, bson.D("_id", 5))
	_, err = tx.Commit(t.Context())
	must(t, err)
	if got, want := f.changes(stream), "update c, delete c, insert c"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAJointAndATransactionCannotBothChangeADocument(t *testing.T) {
	f := newFixture(t)
	must(t, f.insert(bson.D("_id", 0, "n", 0)))
	session, err := f.CheckOut(t.Context(), SessionID{1})
	must(t, err)
	defer session.CheckIn()
	increment := func(number int64, between func()) error {
		op := f.op()
		must(t, session.Transaction(op, number, true))
		_, err := op.Count(testNS, &Query{})
		must(t, err)
		between()
		_, err = op.Modify(testNS, &Modification{Update: bson.Of(bson.D("$inc", bson.D("n", 1)))})
		return err
	}

	tx, committed := f.beginJoint(), make(chan error)
	f.change(tx, 0, bson.D("_id", 0, "n", 10))
	must(t, increment(1, func() {}))
	go func() { _, err := tx.Commit(t.Context()); committed <- err }()
	time.Sleep(10 * time.Millisecond)
	must(t, session.Commit(f.op(), 1, bson.Missing))
	if err := <-committed; !errors.Is(err, kv.ErrConflict) {
		t.Errorf("the joint that came second gave %v", err)
	}

	err = increment(2, func() {
		tx := f.beginJoint()
		f.change(tx, 0, bson.D("_id", 0, "n", 11))
		_, err := tx.Commit(t.Context())
		must(t, err)
	})
	if session.Abort(); errcode.Of(err) != errcode.WriteConflict {
		t.Errorf("the transaction that came second gave %v", err)
	}
	f.wantCount(1, `{"n": 11}`)
}

func TestNoJointCommitsAfterADrop(t *testing.T) {
	f := newFixture(t)
	must(t, f.insert(bson.D("_id", 0)))
	tx := f.beginJoint()
	f.change(tx, 0, bson.D("_id", 0, "n", 1))
	_, err := f.op().Drop(testNS)
	must(t, err)
	if _, err := tx.Commit(t.Context()); !errors.Is(err, kv.ErrConflict) {
		t.Errorf("it gave %v", err)
	}
}
