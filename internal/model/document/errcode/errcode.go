// Package errcode is the document model's errors. Applications branch on MongoDB's numbers,
// and most of the several hundred name one check in one operator, so an error carries its
// number from where it is raised. The store's errors get theirs in the wire package.
package errcode

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/steledb/stele/internal/model/document/bson"
)

// Code is one of MongoDB's error numbers. Those without a name are written as literals.
type Code int32

// Name returns the code's name, as the codeName field of a reply spells it.
func (c Code) Name() string {
	if name, ok := names[c]; ok {
		return name
	}
	return "Location" + strconv.Itoa(int(c))
}

// Error is a failure that a client is told about.
type Error struct {
	Code    Code
	Message string
	// Extra holds further fields of the reply, such as keyValue or errInfo.
	Extra bson.Doc
}

func (e *Error) Error() string { return e.Message }

// New returns an [*Error].
func New(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Unsupported refuses, by name, something that MongoDB has and Stele does not.
func Unsupported(what string) error {
	return New(NotImplemented, "%s is not supported by Stele", what)
}

// Of returns the code of err, or 0 if it has none.
func Of(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return 0
}
