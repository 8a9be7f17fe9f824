//go:build gms_pure_go

package mysql

import (
	"encoding/binary"
	"errors"

	"github.com/steledb/stele/internal/sql"
)

const (
	statusInTransaction = 1 << 0
	statusAutocommit    = 1 << 1
	statusMoreResults   = 1 << 3

	textCollation   = 255 // utf8mb4_0900_ai_ci, which is how clients know UTF-8
	binaryCollation = 63

	null = 0xfb
)

// result writes one statement's rows. It implements [sql.Results].
type result struct {
	conn    *conn
	binary  bool
	columns []sql.Column
	// from and sequence are the connection's state before the result, unless some of it has been sent.
	from     int
	sequence byte
	sent     bool
}

func (c *conn) newResult(binary bool) *result {
	return &result{conn: c, binary: binary, from: len(c.out), sequence: c.sequence}
}

func (r *result) Columns(columns []sql.Column) {
	r.columns = columns
	r.conn.finish(appendLength(r.conn.start(), uint64(len(columns))))
	r.conn.writeColumns(columns)
}

func (r *result) Row(values [][]byte) (err error) {
	c := r.conn
	b := c.start()
	if r.binary {
		if b, err = appendBinaryRow(b, r.columns, values); err != nil {
			return err
		}
	} else {
		for _, value := range values {
			if value == nil {
				b = append(b, null)
			} else {
				b = appendCounted(b, value)
			}
		}
	}
	if c.finish(b); len(c.out) < bufferBytes {
		return nil
	}
	r.sent = true
	return c.flush()
}

func (r *result) Retract() bool {
	if !r.sent {
		r.conn.out, r.conn.sequence, r.columns = r.conn.out[:r.from], r.sequence, nil
	}
	return !r.sent
}

// end finishes the result, or leaves it ready for the error that it returns.
func (r *result) end(outcome sql.Outcome, more bool, err error) error {
	var status uint16
	if more {
		status = statusMoreResults
	}
	switch {
	case err != nil:
		r.Retract()
	case r.columns == nil:
		r.conn.writeOK(0x00, outcome, status)
	default:
		r.conn.endRows(outcome, status)
	}
	return err
}

func (c *conn) writeColumns(columns []sql.Column) {
	for _, column := range columns {
		c.finish(appendColumn(c.start(), column))
	}
	if len(columns) > 0 && c.can&canDeprecateEOF == 0 {
		c.endRows(sql.Outcome{}, 0)
	}
}

func appendColumn(b []byte, column sql.Column) []byte {
	for _, name := range []string{"def", column.Database, column.Table, column.Table, column.Name, column.Name} {
		b = appendCounted(b, name)
	}
	collation := byte(binaryCollation)
	if column.Text {
		collation = textCollation
	}
	b = binary.LittleEndian.AppendUint32(append(b, 0x0c, collation, 0), column.Length)
	b = binary.LittleEndian.AppendUint16(append(b, column.Type), column.Flags)
	return append(b, column.Decimals, 0, 0)
}

func (c *conn) status(more uint16) uint16 {
	state := c.session.Status()
	if state.InTransaction {
		more |= statusInTransaction
	}
	if state.Autocommit {
		more |= statusAutocommit
	}
	return more
}

func (c *conn) writeOK(header byte, outcome sql.Outcome, status uint16) {
	b := appendLength(appendLength(append(c.start(), header), outcome.Affected), outcome.InsertID)
	b = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(b, c.status(status)), outcome.Warnings)
	if outcome.Info != "" {
		b = appendCounted(b, outcome.Info)
	}
	c.finish(b)
}

func (c *conn) endRows(outcome sql.Outcome, status uint16) {
	if c.can&canDeprecateEOF != 0 {
		c.writeOK(0xfe, outcome, status)
		return
	}
	b := binary.LittleEndian.AppendUint16(append(c.start(), 0xfe), outcome.Warnings)
	c.finish(binary.LittleEndian.AppendUint16(b, c.status(status)))
}

func (c *conn) writeError(err error) {
	failure, ok := errors.AsType[*sql.Error](err)
	if !ok {
		failure = &sql.Error{Code: 1105, State: "HY000", Message: err.Error()}
	}
	b := binary.LittleEndian.AppendUint16(append(c.start(), 0xff), failure.Code)
	c.finish(append(b, "#"+failure.State+failure.Message...))
}
