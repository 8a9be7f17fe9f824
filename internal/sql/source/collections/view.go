package collections

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/fields"
)

// view is when a view's columns were found. Nothing writes its documents, so only running it can tell what they have.
type view struct {
	handle document.Handle
	rows   int64
	// under is the record of the collection under it, and at the cluster time, when the run began.
	under *fields.Record
	at    uint64
	until time.Time
	// outgrown is set by a scan that meets a field or a type that the run did not.
	outgrown atomic.Bool
}

// restRatio keeps the runs that find a view's columns to a small share of the time.
const restRatio = 20

func (v *view) isFresh(engine *document.Engine) bool {
	return !v.outgrown.Load() && v.under == v.handle.Fields() && (v.at == engine.ClusterTime() || time.Now().Before(v.until))
}

func surveyView(ctx context.Context, engine *document.Engine, handle document.Handle) (*table, error) {
	v, began := &view{handle: handle, under: handle.Fields(), at: engine.ClusterTime()}, time.Now()
	var record *fields.Record
	var news fields.News
	cursor, err := engine.NewOp(ctx).Find(handle.Namespace(), &document.Query{})
	if err == nil {
		defer cursor.Close()
		_, err = cursor.Run(func(doc bson.Doc) bool {
			if news.Observe(record, doc, fields.Free); !news.Empty() {
				record, news = record.With(&news), fields.News{}
			}
			v.rows++
			return true
		})
	}
	// A fault in the pipeline is for the scan that meets it to report, and must not stop a listing of all columns.
	if err != nil && (errcode.Of(err) == 0 || ctx.Err() != nil) {
		return nil, err
	}
	t := newTable(handle, record)
	t.view, v.until = v, time.Now().Add(restRatio*time.Since(began))
	return t, nil
}
