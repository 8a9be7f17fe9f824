package ringstore

import (
	"bytes"
	"cmp"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/frame"
	"github.com/steledb/stele/internal/model/object"
)

// The kinds of record that every node has.
const (
	definitionRecord = iota
	userRecord
	flushRecord
	recordKinds
)

// host is the [ring.Host] of a store.
type host struct{ *Store }

func (h host) Save(record []byte) error { return h.save(nodeKey, record) }

func (h host) AppendRecords(dst []byte) []byte {
	for _, d := range h.objects.Definitions() {
		dst = frame.Bytes(frame.Bytes(frame.Int(dst, definitionRecord), d.Bucket.Type), d.Bucket.Name)
		dst = frame.Bytes(frame.Flags(frame.Word(dst, uint64(d.Stamp)), d.Active), d.Settings)
	}
	if h.config.Users != nil {
		for _, v := range h.config.Users.Versions() {
			dst = frame.Bytes(frame.Flags(frame.Bytes(frame.Int(dst, userRecord), v.Name), v.Removed), v.Record)
		}
	}
	return frame.Bytes(frame.Int(dst, flushRecord), h.flushes.Load().bytes())
}

func (h host) Adopt(records []byte) error {
	if bytes.Equal(records, h.AppendRecords(nil)) {
		return nil
	}
	var definitions []object.Definition
	var buckets []object.Bucket
	var users []auth.Version
	var flushed []byte
	in := frame.Read(records)
	for in.More() {
		switch in.Below(recordKinds) {
		case definitionRecord:
			d := object.Definition{Bucket: object.Bucket{Type: in.Text(), Name: in.Text()}, Stamp: int64(in.Word())}
			in.Flags(&d.Active)
			d.Settings = in.Bytes()
			definitions, buckets = append(definitions, d), append(buckets, d.Bucket)
		case userRecord:
			v := auth.Version{Name: in.Text()}
			in.Flags(&v.Removed)
			v.Record = in.Bytes()
			users = append(users, v)
		case flushRecord:
			flushed = in.Bytes()
		}
	}
	theirs, err := parseFlushes(flushed)
	if err = cmp.Or(in.Err(), err); err != nil {
		return err
	}
	if h.config.Users != nil {
		err = h.config.Users.Adopt(h.ctx, users)
	}
	return cmp.Or(err, h.redefine(buckets, func() error { return h.objects.Adopt(h.ctx, definitions...) }),
		h.noteFlushes(theirs), h.config.Store.Sync(h.ctx))
}
