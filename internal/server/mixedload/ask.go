package mixedload

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/steledb/stele/internal/wire/redis/resp"
)

// askSQL is replaced in a build that has SQL.
var askSQL = func(context.Context, *Session, string) (string, error) { return "", errors.ErrUnsupported }

// Asker returns a function that makes a request which is written as text, and returns its answer as text.
// MongoDB's is a command for the database "fixture", CQL's reads select JSON, and memcached's is a meta command.
func (s *Session) Asker(ctx context.Context) func(protocol, request string) (string, error) {
	redis, cache, cells := newKeys(s, "").(keys), newItems(s, "").(items), newThriftCells(s, "").(thriftCells)
	return func(protocol, request string) (answer string, err error) {
		switch protocol {
		case "mongo":
			return s.askMongo(ctx, request)
		case "cql":
			result := s.cql.Query(request).IterContext(ctx)
			for row := ""; result.Scan(&row); {
				answer += row + "\n"
			}
			return answer, result.Close()
		case "redis":
			if _, err := fmt.Fprint(redis.conn, request, "\r\n"); err != nil {
				return "", err
			}
			reply, err := resp.Read(redis.replies)
			if reply.Kind == resp.Error {
				err = errors.New(string(reply.Text))
			}
			return reply.String(), err
		case "memcached":
			if answer, err = cache.ask(strings.ReplaceAll(request, `\r\n`, "\r\n") + "\r\n"); strings.HasPrefix(answer, "VA ") {
				value, err := cache.ask("")
				return answer + "\n" + value, err
			} else if err == nil && answer != "HD" {
				err = errors.New(answer)
			}
			return answer, err
		case "sql":
			return askSQL(ctx, s, request)
		case "riak":
			return newObjects(s, "").(objects).ask(ctx, request)
		case "hbase":
			return cells.call("%s", request)
		}
		return "", fmt.Errorf("no protocol is named %q", protocol)
	}
}

func (s *Session) askMongo(ctx context.Context, request string) (string, error) {
	var command bson.D
	if err := bson.UnmarshalExtJSON([]byte(request), false, &command); err != nil {
		return "", err
	}
	database := "fixture"
	if command[0].Key == "shardCollection" {
		database = "admin"
	}
	reply, err := s.mongo.Database(database).RunCommand(ctx, command).Raw()
	if batch, missing := reply.LookupErr("cursor", "firstBatch"); missing == nil {
		return batch.String(), err
	}
	return "", err
}
