package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	driver "go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/transfer/records"
	"github.com/steledb/stele/internal/transfer/rows"
)

// collectionSenders keeps the server at work on one batch while another waits for its sync.
const collectionSenders = 3

const (
	codeUnauthorized    = 13
	codeNamespaceExists = 48
)

// serverFaults would refuse every later document too: an internal error, a store that is down, and a full disk.
var serverFaults = []int{1, 6, 14031}

var errTooLarge = fmt.Errorf("the record is larger than a document can be, which is %d MiB", bson.MaxDocBytes>>20)

type collection struct {
	*mongo.Collection
	key []string
	// hasHeader says that the input's columns are all known before its records.
	hasHeader bool
	// commands holds a buffer for each sender.
	commands chan []byte
}

func openCollection(ctx context.Context, in *records.Input, options Options) (target, error) {
	connection, err := options.Server.Mongo(ctx)
	if err != nil {
		return nil, err
	}
	database, _ := options.Into.Mongo()
	c := &collection{Collection: connection.Database(database).Collection(options.Into.Table), key: options.Key}
	c.hasHeader = in.Format != rows.JSONArray && in.Format != rows.JSONLines
	c.commands = make(chan []byte, collectionSenders)
	for range collectionSenders {
		c.commands <- nil
	}
	return c, nil
}

func (c *collection) close() { _ = c.Database().Client().Disconnect(context.Background()) }

func hasCode(err error, code int) bool {
	failure, ok := errors.AsType[mongo.ServerError](err)
	return ok && failure.HasErrorCode(code)
}

// describe takes from one document how the fields are spelt, and which are text.
func (c *collection) describe(ctx context.Context) (records.Target, error) {
	var existing records.Target
	first, err := c.FindOne(ctx, driver.D{}).Raw()
	if errors.Is(err, mongo.ErrNoDocuments) || hasCode(err, codeUnauthorized) {
		return records.Target{Columns: []rows.Column{{Name: "_id"}}}, nil
	} else if err != nil {
		return existing, err
	}
	for name, v := range bson.Doc(first).All() {
		column := rows.Column{Name: name}
		if v.Type == bson.TypeString {
			column.Kind = rows.Text
		}
		existing.Columns = append(existing.Columns, column)
	}
	return existing, nil
}

func (c *collection) create(ctx context.Context, columns []rows.Column) (int, error) {
	for _, name := range c.key {
		if c.hasHeader && rows.Find(columns, name) < 0 {
			return 0, fmt.Errorf("--key: the input has no column %q", name)
		}
	}
	err := c.Database().CreateCollection(ctx, c.Name())
	if hasCode(err, codeNamespaceExists) || hasCode(err, codeUnauthorized) { // who may insert need not be allowed to create
		err = nil
	}
	return collectionSenders, err
}

// add makes an _id here and not in the server, so that documents lie in the file's order though batches race.
func (c *collection) add(b *batch, record bson.Doc) error {
	own := record.Get("_id")
	id, err := c.idOf(record, own)
	switch {
	case err != nil:
		return err
	case len(record)+len("_id")+2+id.Size() > bson.MaxDocBytes && (own.IsMissing() || len(record) > bson.MaxDocBytes):
		return errTooLarge
	case len(record) > 7*bson.MaxStoredDepth && record.Depth() > bson.MaxStoredDepth:
		return fmt.Errorf("the record nests more than %d deep", bson.MaxStoredDepth)
	}
	mark := b.OpenElement(len(b.lines), bson.TypeDoc)
	if own.IsMissing() {
		b.Add("_id", id)
	}
	b.AddAll(record)
	b.Close(mark)
	return nil
}

func (c *collection) idOf(record bson.Doc, own bson.Value) (bson.Value, error) {
	if len(c.key) == 0 {
		if own.IsMissing() {
			return bson.NewOID(), nil
		}
		return own, nil
	}
	var id bson.Value
	parts := bson.NewBuilder(nil)
	for _, key := range c.key {
		id = bson.Missing
		for name, v := range record.All() {
			if name == key || id.IsMissing() && strings.EqualFold(name, key) {
				id = v
			}
		}
		if id.IsNullish() {
			return id, fmt.Errorf("the record has no %q, which --key names", key)
		}
		parts.Add(key, id)
	}
	if len(c.key) > 1 {
		id = bson.Document(parts.Doc())
	}
	if !own.IsMissing() && !bson.Identical(own, id) {
		return id, errors.New("the record has an _id of its own, which --key would replace")
	}
	return id, nil
}

func (c *collection) store(ctx context.Context, documents bson.Doc, count int) outcome {
	command := bson.NewBuilder((<-c.commands)[:0])
	defer func() { c.commands <- command.Buf }()
	command.Add("insert", bson.String(c.Name()))
	command.Add("ordered", bson.Bool(false))
	command.Add("documents", bson.Array(documents))
	err := c.Database().RunCommand(ctx, driver.Raw(command.Doc())).Err()
	failure, answered := errors.AsType[mongo.WriteException](err)
	switch {
	case err == nil:
		return outcome{done: count}
	case !answered && (hasCode(err, codeUnauthorized) || errors.As(err, new(topology.ServerSelectionError))):
		return outcome{err: err}
	case !answered || failure.WriteConcernError != nil:
		return outcome{err: fmt.Errorf("the server did not confirm a batch: %w", err), unknown: count}
	}
	result := outcome{done: count, refused: map[int]error{}}
	for _, refusal := range failure.WriteErrors {
		cause := errors.New(cmp.Or(refusal.Message, fmt.Sprint("MongoDB error ", refusal.Code)))
		if result.refused[refusal.Index] = cause; slices.Contains(serverFaults, refusal.Code) {
			result.err = cause
		}
	}
	return result
}
