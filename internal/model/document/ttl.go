package document

import (
	"context"
	"errors"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// expiryBatchDocs is how many documents one index gives up before the next has its turn.
const expiryBatchDocs = 10_000

// expireDocuments deletes the documents whose TTL indexes say that their time has passed.
func (e *Engine) expireDocuments(ctx context.Context) (failures error) {
	for more := true; more && ctx.Err() == nil; {
		more = false
		for c := range e.allCollections() {
			for _, ix := range c.indexes {
				if !ix.TTL || ix.state != readable {
					continue
				}
				deleted, err := e.NewOp(ctx).expire(c, ix)
				if err != nil && e.currentIn(c) == c {
					failures = errors.Join(failures, errcode.New(errcode.Of(err), "%s: %v", c.ns, err))
				}
				more = more || err == nil && deleted >= expiryBatchDocs
			}
		}
	}
	return failures
}

func (op *Op) expire(c *collection, ix indexDef) (int64, error) {
	field, _ := ix.Key.First()
	filter := bson.D(field, bson.D("$lte", bson.Date(op.Env.Now-ix.ExpireAfterSeconds*1000)))
	if partial := ix.Spec.Get("partialFilterExpression"); !partial.IsMissing() {
		filter = bson.D("$and", []any{filter, partial})
	}
	query := Query{Filter: filter, Limit: expiryBatchDocs, Collation: ix.Collation.Spec(), Hint: bson.String(ix.Name), useHidden: true}
	if query.Collation == nil {
		query.Collation = bson.D("locale", "simple")
	}
	result, err := op.Modify(c.ns, &Modification{Query: query, Multi: true, expiring: c})
	return result.Matched, err
}
