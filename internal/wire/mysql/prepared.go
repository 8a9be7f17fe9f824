//go:build gms_pure_go

package mysql

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/steledb/stele/internal/sql"
)

// statement is a prepared statement, and what has been sent towards its next execution.
type statement struct {
	*sql.Prepared
	textBytes int
	// types has two bytes for each parameter. A client sends them only when they change.
	types     []byte
	long      map[int][]byte
	longBytes int
	// failure waits for the next execution, since long data gets no reply.
	failure error
}

func (c *conn) prepare(ctx context.Context, text string) error {
	if len(c.statements) >= sql.MaxPrepared || c.heldBytes+len(text) > sql.MaxStatementBytes {
		return sql.ErrTooManyPrepared
	}
	prepared, err := c.session.Prepare(ctx, text)
	if err != nil {
		return err
	}
	c.lastStatement++
	c.statements[c.lastStatement] = &statement{Prepared: prepared, textBytes: len(text), long: map[int][]byte{}}
	c.heldBytes += len(text)
	b := binary.LittleEndian.AppendUint32(append(c.start(), 0), c.lastStatement)
	b = binary.LittleEndian.AppendUint16(b, uint16(len(prepared.Columns)))
	c.finish(append(binary.LittleEndian.AppendUint16(b, uint16(prepared.Parameters)), 0, 0, 0))
	c.writeColumns(slices.Repeat([]sql.Column{{Name: "?", Type: typeVarString, Text: true}}, prepared.Parameters))
	c.writeColumns(prepared.Columns)
	return nil
}

func (c *conn) statement(f *fields) (*statement, error) {
	id := uint32(f.number(4))
	if s := c.statements[id]; s != nil {
		return s, nil
	}
	return nil, &sql.Error{Code: 1243, State: "HY000", Message: fmt.Sprintf("Unknown prepared statement handler (%d)", id)}
}

// execute sends every row even if a cursor is asked for. The reply's status tells the client that there is none.
func (c *conn) execute(ctx context.Context, f *fields) error {
	s, err := c.statement(f)
	if err != nil {
		return err
	}
	defer c.dropLongData(s)
	if s.failure != nil {
		return s.failure
	}
	f.take(1 + 4) // the kind of cursor, and a count that is always 1
	arguments, err := s.arguments(f)
	if err != nil {
		return err
	}
	defer c.watch(ctx)()
	r := c.newResult(true)
	outcome, err := c.session.Execute(ctx, s.Prepared, arguments, r)
	return r.end(outcome, false, err)
}

func (s *statement) arguments(f *fields) ([]any, error) {
	if s.Parameters == 0 {
		return nil, nil
	}
	nulls := f.take(uint64(s.Parameters+7) / 8)
	if f.number(1) == 1 {
		s.types = bytes.Clone(f.take(uint64(2 * s.Parameters)))
	}
	if f.short || s.types == nil {
		return nil, errMalformed
	}
	arguments := make([]any, s.Parameters)
	for i := range arguments {
		if long, sent := s.long[i]; sent {
			arguments[i] = stringArgument(s.types[2*i], long)
		} else if nulls[i/8]&(1<<(i%8)) == 0 {
			arguments[i] = readArgument(f, s.types[2*i], s.types[2*i+1]&0x80 != 0)
		}
	}
	if f.short {
		return nil, errMalformed
	}
	return arguments, nil
}

func (c *conn) takeLongData(f *fields) {
	s, err := c.statement(f)
	if err != nil {
		return // its execution will fail in the same way
	}
	switch i := int(f.number(2)); {
	case f.short || i >= s.Parameters:
		s.failure = errMalformed
	case c.heldBytes+len(f.rest) > 2*sql.MaxStatementBytes || s.longBytes+len(f.rest) > sql.MaxStatementBytes:
		s.failure = errTooLarge
	default:
		s.long[i] = append(s.long[i], f.rest...)
		s.longBytes, c.heldBytes = s.longBytes+len(f.rest), c.heldBytes+len(f.rest)
	}
}

func (c *conn) dropLongData(s *statement) {
	clear(s.long)
	c.heldBytes -= s.longBytes
	s.longBytes, s.failure = 0, nil
}

func (c *conn) resetStatement(f *fields) error {
	s, err := c.statement(f)
	if err == nil {
		c.dropLongData(s)
	}
	return c.acknowledge(err)
}

func (c *conn) closeStatement(f *fields) {
	id := uint32(f.number(4))
	if s := c.statements[id]; s != nil {
		c.heldBytes -= s.textBytes + s.longBytes
		delete(c.statements, id)
	}
}
