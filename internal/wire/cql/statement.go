package cql

import (
	"bytes"
	"math"

	"github.com/steledb/stele/internal/model/table"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/term"
)

// The flags of QUERY, EXECUTE and BATCH.
const (
	withValues = 1 << iota
	withoutColumns
	withPageSize
	withPagingState
	withSerialConsistency
	withTimestamp
	withNames
	withKeyspace
	withNow
)

func (r *request) query() error {
	text := r.decoder.longString()
	keyspace, err := r.parameters()
	if err != nil {
		return err
	}
	r.account.keyspace, r.account.statement.Text = keyspace, text
	return r.noteKeyspace(r.server.engine.Query(r.ctx, keyspace, text, &r.options, &r.result))
}

func (r *request) prepare() (err error) {
	const withKeyspace = 1
	d := &r.decoder
	text, keyspace := d.longString(), *r.keyspace.Load()
	if r.version >= v5 && d.int()&withKeyspace != 0 {
		keyspace = d.string()
	}
	if d.err != nil {
		return d.err
	}
	r.account.keyspace, r.account.statement.Text = keyspace, text
	if r.prepared, err = r.server.engine.Prepare(keyspace, text); err != nil {
		return err
	}
	return r.prepared.Permit(*r.caller.Load()) // the reply describes the table
}

func (r *request) execute() (err error) {
	id := r.decoder.shortBytes()
	var resultID []byte
	if r.version >= v5 {
		resultID = r.decoder.shortBytes()
	}
	if _, err := r.parameters(); err != nil {
		return err
	}
	if r.prepared, err = r.server.engine.Lookup(id); err != nil {
		return err
	}
	r.account.statement.Prepared = r.prepared
	// The columns of a condition's result depend on its outcome, so they go with each reply.
	known := len(r.prepared.Columns) > 0
	r.staleColumns = known && r.version >= v5 && !bytes.Equal(resultID, r.prepared.ResultID[:])
	r.skipColumns = known && r.skipColumns && !r.staleColumns
	return r.noteKeyspace(r.server.engine.Execute(r.ctx, r.prepared, &r.options, &r.result))
}

func (r *request) noteKeyspace(err error) error {
	if err == nil && r.result.Kind == stmt.SetKeyspace {
		r.keyspace.Store(new(r.result.Keyspace))
	}
	return err
}

func (r *request) batch() error {
	const byText, byID = 0, 1
	d := &r.decoder
	kind := stmt.BatchKind(d.byte())
	if kind > stmt.Counter {
		d.fail("Invalid BATCH message type %d", kind)
	}
	var entries []table.BatchEntry
	d.each(func() {
		var entry table.BatchEntry
		switch form := d.byte(); form {
		case byText:
			entry.Text = d.longString()
		case byID:
			if id := d.shortBytes(); d.err == nil {
				entry.Prepared, d.err = r.server.engine.Lookup(id)
			}
		default:
			d.fail("Invalid query kind in BATCH messages. Must be 0 or 1 but got %d", form)
		}
		entry.Values = r.readValues(false)
		entries = append(entries, entry)
	})
	keyspace, err := r.parameters()
	if err != nil {
		return err
	}
	if r.account.keyspace, r.account.batched = keyspace, len(entries); len(entries) > 0 {
		r.account.statement = table.BatchEntry{Text: entries[0].Text, Prepared: entries[0].Prepared}
	}
	r.skipColumns = false
	return r.server.engine.Batch(r.ctx, keyspace, kind, entries, &r.options, &r.result)
}

func (r *request) readValues(named bool) []term.Bound {
	d, start := &r.decoder, len(r.values)
	d.each(func() {
		if named {
			r.options.Names = append(r.options.Names, d.string())
		}
		r.values = append(r.values, d.value(r.version))
	})
	return r.values[start:len(r.values):len(r.values)]
}

// parameters reads the end of a QUERY, EXECUTE or BATCH into the options.
func (r *request) parameters() (keyspace string, err error) {
	d, o := &r.decoder, &r.options
	o.Caller, o.Consistency = *r.caller.Load(), r.consistency()
	var flags int
	if r.version >= v5 {
		flags = d.int()
	} else {
		flags = d.byte() &^ withKeyspace
	}
	if r.op == opBatch && flags&withNames != 0 {
		d.fail("Named values are not supported in a BATCH message")
	}
	r.skipColumns = flags&withoutColumns != 0
	if flags&withValues != 0 {
		o.Values = r.readValues(flags&withNames != 0)
	}
	if flags&withPageSize != 0 {
		o.PageSize = d.int()
	}
	if flags&withPagingState != 0 {
		if state := d.bytes(); len(state) > 0 {
			o.PagingState = state
		}
	}
	if flags&withSerialConsistency != 0 {
		o.SerialConsistency = r.consistency()
	}
	if o.HasTimestamp = flags&withTimestamp != 0; o.HasTimestamp {
		if o.Timestamp = d.long(); o.Timestamp == math.MinInt64 {
			d.fail("Out of bound timestamp, must be in [%d, %d]", int64(math.MinInt64+1), int64(math.MaxInt64))
		}
	}
	keyspace = *r.keyspace.Load()
	if flags&withKeyspace != 0 {
		keyspace = d.string()
	}
	if o.HasNowSeconds = flags&withNow != 0; o.HasNowSeconds {
		o.NowSeconds = int64(uint32(d.int()))
	}
	return keyspace, d.err
}

func (r *request) consistency() stmt.Consistency {
	level := stmt.Consistency(r.decoder.short())
	if !level.Valid() {
		r.decoder.fail("Unknown code %d for a consistency level", level)
	}
	return level
}
