package languages

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/server/languages/mongosh"
	"github.com/steledb/stele/internal/wire/admin/query"
	"github.com/steledb/stele/internal/wire/mongo"
)

// Mongo is what package mongosh reads.
type Mongo struct{ Server *mongo.Server }

// Split implements [query.Language].
func (Mongo) Split(script string) (texts []string, _ error) {
	statements, err := mongosh.Parse(script, "")
	for _, s := range statements {
		if err := refuseMongo(s.Command); err != nil {
			return nil, err
		}
		texts = append(texts, script[s.Start:s.End])
	}
	return texts, err
}

func refuseMongo(command bson.Doc) error {
	const listens = "the console does not run %s, since it listens for changes: use mongosh"
	switch name, _ := command.First(); {
	case slices.Contains([]string{"saslStart", "saslContinue", "authenticate", "logout"}, name):
		return fmt.Errorf("the console does not run %s, since the connection is its own", name)
	case !command.Get("startTransaction").IsMissing():
		return errors.New("the console does not run startTransaction, since the transaction could outlive the script: use mongosh")
	case name == "find" && command.Get("tailable").Truthy():
		return fmt.Errorf(listens, "a tailable cursor")
	case name == "aggregate" && slices.ContainsFunc(items(command.Get("pipeline")), func(stage bson.Value) bool {
		return !fieldsOf(stage).Get("$changeStream").IsMissing()
	}):
		return fmt.Errorf(listens, "$changeStream")
	}
	return nil
}

func fieldsOf(v bson.Value) bson.Doc {
	if !v.IsContainer() {
		return nil
	}
	return v.Doc()
}

func items(v bson.Value) []bson.Value { return fieldsOf(v).Values() }

// Patience is below the time that the server keeps a cursor.
func (Mongo) Patience() time.Duration { return query.KeepTime - time.Minute }

// Connect implements [query.Language].
func (l Mongo) Connect(ctx context.Context, client query.Client, database string) (query.Session, error) {
	return &mongoSession{l, ctx, client, dial(ctx, l.Server, client), cmp.Or(database, "test")}, nil
}

type mongoSession struct {
	Mongo
	ctx      context.Context
	client   query.Client
	pipe     *pipe
	database string
}

func (s *mongoSession) State() (string, bool) { return s.database, false }
func (s *mongoSession) Close()                { s.pipe.Close() }

// command sends one OP_MSG, and gives an error for a reply that is not ok.
func (p *pipe) command(database string, command bson.Doc) (bson.Doc, error) {
	const opMsg, opCodeAt, bodyAt = 2013, 12, 21
	b := bson.NewBuilder(make([]byte, bodyAt))
	b.AddAll(command)
	b.Add("$db", bson.String(database))
	b.Doc()
	binary.LittleEndian.PutUint32(b.Buf, uint32(len(b.Buf)))
	binary.LittleEndian.PutUint32(b.Buf[opCodeAt:], opMsg)
	var reply bson.Doc
	head := make([]byte, bodyAt)
	_, err := p.out.Write(b.Buf)
	if err == nil {
		_, err = io.ReadFull(p.in, head)
	}
	if err == nil {
		reply = make([]byte, binary.LittleEndian.Uint32(head)-bodyAt)
		_, err = io.ReadFull(p.in, reply)
	}
	if err != nil {
		return nil, errNoReply
	} else if !reply.Get("ok").Truthy() {
		return nil, errors.New(reply.Get("errmsg").Text())
	}
	return reply, nil
}

func (s *mongoSession) Run(text string, out *query.Output) error     { return s.run(text, false, out) }
func (s *mongoSession) Explain(text string, out *query.Output) error { return s.run(text, true, out) }

func (s *mongoSession) run(text string, explain bool, out *query.Output) error {
	parsed, err := mongosh.Parse(text, s.database)
	if err != nil {
		return err
	}
	database, command := parsed[0].Database, parsed[0].Command
	name, _ := command.First()
	switch {
	case command == nil:
		s.database = database
		out.Say("Now using %s.", database)
		return nil
	case explain && name != "explain":
		name, command = "explain", bson.D("explain", command, "verbosity", "executionStats")
	}
	reply, err := s.pipe.command(database, command)
	switch {
	case err != nil:
		return err
	case name == "explain":
		return showMongoPlan(reply, out)
	case reply.Get("cursor").Type == bson.TypeDoc:
		return s.sendCursor(reply.Get("cursor").Doc(), out)
	}
	return showMongoReply(name, reply, out)
}

func (s *mongoSession) sendCursor(cursor bson.Doc, out *query.Output) error {
	ns, id := document.ParseNamespace(cursor.Get("ns").Text()), cursor.Get("id")
	defer func() {
		if id.AsInt() != 0 { // on another connection, since the session's may have ended
			ctx, disconnect := context.WithCancel(context.WithoutCancel(s.ctx))
			p := dial(ctx, s.Server, s.client)
			_, _ = p.command(ns.DB, bson.D("killCursors", ns.Collection, "cursors", []bson.Value{id})) // else it times out
			disconnect()
			p.Close()
		}
	}()
	for batch := cursor.Get("firstBatch"); ; batch, id = cursor.Get("nextBatch"), cursor.Get("id") {
		if err := sendDocuments(items(batch), out); err != nil || id.AsInt() == 0 {
			return err
		}
		reply, err := s.pipe.command(ns.DB, bson.D("getMore", id, "collection", ns.Collection, "batchSize", query.PageRows))
		if err != nil {
			return err
		}
		cursor = reply.Get("cursor").Doc()
	}
}
