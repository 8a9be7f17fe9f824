// Package cqlerr holds the errors that a CQL client can be told.
//   - Drivers choose an exception class, and whether to retry, by the Code.
//   - Applications match fragments of messages, so those follow Cassandra's.
//   - Any other error that leaves the model is a fault of the server.
package cqlerr

import (
	"errors"
	"fmt"
)

// Code is an error code of the native protocol.
type Code int32

// The codes that Stele sends.
const (
	CodeServer          Code = 0x0000
	CodeProtocol        Code = 0x000A
	CodeOverloaded      Code = 0x1001
	CodeFunctionFailure Code = 0x1400
	CodeSyntax          Code = 0x2000
	CodeUnauthorized    Code = 0x2100
	CodeInvalid         Code = 0x2200
	CodeConfig          Code = 0x2300
	CodeAlreadyExists   Code = 0x2400
	CodeUnprepared      Code = 0x2500
)

// Error is a refusal, with the details that the protocol sends for its code.
type Error struct {
	Code     Code
	Message  string
	Keyspace string   // CodeAlreadyExists, CodeFunctionFailure
	Table    string   // CodeAlreadyExists; empty for a keyspace
	ID       []byte   // CodeUnprepared
	Function string   // CodeFunctionFailure
	ArgTypes []string // CodeFunctionFailure
}

func (e *Error) Error() string { return e.Message }

// CodeOf returns the code of err, or CodeServer if it has none.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return CodeServer
}

// New returns an error with the given code.
func New(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Invalid refuses a statement that parses but cannot be run.
func Invalid(format string, args ...any) error { return New(CodeInvalid, format, args...) }

// Syntax refuses a statement that does not parse.
func Syntax(format string, args ...any) error { return New(CodeSyntax, format, args...) }

// Config refuses the options of a keyspace, table or index.
func Config(format string, args ...any) error { return New(CodeConfig, format, args...) }

// Unauthorized refuses what the client may not do.
func Unauthorized(format string, args ...any) error { return New(CodeUnauthorized, format, args...) }

// Protocol refuses a message that breaks the native protocol.
func Protocol(format string, args ...any) error { return New(CodeProtocol, format, args...) }

// AlreadyExists refuses to create a table again, or a keyspace if table is empty.
func AlreadyExists(keyspace, table string) error {
	message := fmt.Sprintf(`Cannot add already existing table "%s" to keyspace "%s"`, table, keyspace)
	if table == "" {
		message = fmt.Sprintf(`Cannot add existing keyspace "%s"`, keyspace)
	}
	return &Error{Code: CodeAlreadyExists, Message: message, Keyspace: keyspace, Table: table}
}

// Unprepared tells a driver to prepare the statement with this ID again.
func Unprepared(id []byte) error {
	return &Error{Code: CodeUnprepared, Message: fmt.Sprintf("Prepared query with ID %x not found", id), ID: id}
}

// FunctionFailure reports that a function failed on the values that it was given.
func FunctionFailure(keyspace, function string, argTypes []string, format string, args ...any) error {
	return &Error{
		Code: CodeFunctionFailure, Message: fmt.Sprintf(format, args...),
		Keyspace: keyspace, Function: function, ArgTypes: argTypes,
	}
}
