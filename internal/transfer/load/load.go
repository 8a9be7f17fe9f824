// Package load imports files and folders into a running server, as a client of its MongoDB and SQL ports.
//   - Every record ends in one of four ways: stored, refused with a reason, sent with no answer, or not read.
//     The [Summary] accounts for each.
//   - A batch that has been sent is waited for, even after an interrupt, and is never sent again unless the
//     server has said that it stored none of it.
//   - A few batches of bounded size are in memory at a time.
package load

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/transfer/client"
	"github.com/steledb/stele/internal/transfer/records"
	"github.com/steledb/stele/internal/transfer/rows"
)

const (
	batchRecords = 1000
	batchBytes   = 2 << 20
	// maxCauseBytes bounds what is said of a refused record.
	maxCauseBytes = 400
)

// Options says where records go.
type Options struct {
	Server *client.Server
	Into   client.Name
	// Key names the primary key of a new table, or the fields that make a document's _id.
	Key []string
	// FromLine passes over the records that start before it.
	FromLine int64

	// Refused is told of each record or file that is not stored, and Progress of how many are. They are called one at a time.
	Refused  func(where string, cause error)
	Progress func(stored int64)
}

// batch is some records, as the elements of a BSON array.
type batch struct {
	bson.Builder
	lines []int64
}

// outcome is what became of a batch. The records before done were stored, except those that were refused.
type outcome struct {
	done    int
	refused map[int]error
	// err ends the import. The records from done to before unknown may be stored, and the rest are not.
	err     error
	unknown int
}

// target is a collection or a table.
type target interface {
	// describe returns what exists of the target.
	describe(ctx context.Context) (records.Target, error)
	// create makes the target if it does not exist, and returns how many batches it can take at once.
	create(ctx context.Context, columns []rows.Column) (int, error)
	// add adds a record to a batch, unless it refuses it.
	add(b *batch, record bson.Doc) error
	store(ctx context.Context, records bson.Doc, count int) outcome
	close()
}

// File imports every record of an input. It returns no summary if it failed before it could store any.
func File(ctx context.Context, in *records.Input, options Options) (*Summary, error) {
	open := openTable
	if _, ok := options.Into.Mongo(); ok {
		open = openCollection
	}
	to, err := open(ctx, in, options)
	if err != nil {
		return nil, err
	}
	defer to.close()
	existing, err := to.describe(ctx)
	if err != nil {
		return nil, err
	}
	columns, reader, err := in.Start(existing)
	if err != nil {
		return nil, err
	}
	senders, err := to.create(ctx, columns)
	if err != nil {
		return nil, err
	}
	l := &loader{Options: options, to: to, full: make(chan *batch), free: make(chan *batch, senders+1)}
	l.summary = Summary{Into: options.Into, unit: in.Unit}
	for range senders + 1 {
		l.free <- &batch{}
	}
	var running sync.WaitGroup
	for range senders {
		running.Go(func() { l.send(context.WithoutCancel(ctx)) })
	}
	in.Idle = l.flush
	stoppedAt, err := l.read(ctx, reader)
	l.flush()
	close(l.full)
	running.Wait()
	l.summary.Unread, l.summary.midLine = stoppedAt, stoppedAt == l.lastLine
	if l.err != nil {
		err = l.err
	}
	return &l.summary, err
}

type loader struct {
	Options
	to         target
	filling    *batch
	full, free chan *batch
	// lastLine is that of the last record that went into a batch.
	lastLine int64

	mu      sync.Mutex
	summary Summary
	err     error
}

// read fills batches. If it stops early it returns the line of the first record that it left.
func (l *loader) read(ctx context.Context, reader records.Reader) (int64, error) {
	for {
		record, line, err := reader.Next()
		if err != nil && !errors.As(err, new(records.BadRecord)) {
			if errors.Is(err, io.EOF) {
				return 0, nil
			}
			return max(line, 1), err
		}
		if line < l.FromLine {
			continue
		}
		if l.filling != nil && (len(l.filling.lines) == batchRecords || l.filling.Len()+len(record) > batchBytes) {
			l.flush()
		}
		if l.filling == nil {
			if err := errors.Join(ctx.Err(), l.failure()); err != nil {
				return line, err
			}
			l.filling = <-l.free
			l.filling.Builder, l.filling.lines = bson.NewBuilder(l.filling.Buf[:0]), l.filling.lines[:0]
		}
		if err == nil {
			err = l.to.add(l.filling, record)
		}
		if err == nil {
			l.filling.lines, l.lastLine = append(l.filling.lines, line), line
			continue
		}
		l.mu.Lock()
		l.refuse(line, err)
		l.mu.Unlock()
	}
}

func (l *loader) flush() {
	if l.filling != nil && len(l.filling.lines) > 0 {
		l.full <- l.filling
		l.filling = nil
	}
}

func (l *loader) failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

func (l *loader) send(ctx context.Context) {
	for b := range l.full {
		var result outcome
		if l.failure() == nil {
			result = l.to.store(ctx, b.Doc(), len(b.lines))
		}
		l.account(b.lines, result)
		l.free <- b
	}
}

func (l *loader) account(lines []int64, result outcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.summary.Stored += int64(result.done)
	for i := 0; i < result.done && len(result.refused) > 0; i++ {
		if cause := result.refused[i]; cause != nil {
			l.summary.Stored--
			l.refuse(lines[i], cause)
		}
	}
	unknown := max(result.done, result.unknown)
	l.summary.Unknown.addSpan(lines[result.done:unknown])
	l.summary.Unsent.addSpan(lines[unknown:])
	if l.err == nil {
		l.err = result.err
	}
	if l.Progress != nil {
		l.Progress(l.summary.Stored)
	}
}

func (l *loader) refuse(line int64, cause error) {
	l.summary.Refused.addSpan([]int64{line})
	// A server may quote a value whole, and give its reason after that.
	if text, half := cause.Error(), maxCauseBytes/2; len(text) > maxCauseBytes {
		cause = errors.New(strings.ToValidUTF8(text[:half]+"…"+text[len(text)-half:], ""))
	}
	if l.Refused != nil {
		l.Refused(l.summary.place(line, line), cause)
	}
}
