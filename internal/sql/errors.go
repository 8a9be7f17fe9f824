//go:build gms_pure_go

package sql

import (
	"context"
	"errors"
	"fmt"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer/analyzererrors"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/sql/source"
)

// Error is a failure as MySQL numbers it. Every error of a [Session] is one.
type Error struct {
	Code    uint16
	State   string
	Message string
}

func (e *Error) Error() string { return e.Message }

// MySQL's numbers for errors and warnings.
const (
	codeDatabaseExists  = 1007
	codeNoDatabaseDrop  = 1008
	codeOutOfMemory     = 1038
	codeNoDatabaseUsed  = 1046
	codeNull            = 1048
	codeUnknownDatabase = 1049
	codeTableExists     = 1050
	codeUnknownTable    = 1051
	codeAmbiguous       = 1052
	codeUnknownColumn   = 1054
	codeNotGrouped      = 1055
	codeDuplicateColumn = 1060
	codeDuplicateIndex  = 1061
	codeDuplicateKey    = 1062
	codeSyntax          = 1064
	codeEmptyQuery      = 1065
	codeNoKeyColumn     = 1072
	codeCannotDrop      = 1091
	codeUnknownThread   = 1094
	codeUnknown         = 1105
	codeFull            = 1114
	codeTooManyTables   = 1116
	codeValueCount      = 1136
	codeNoTable         = 1146
	codeManyRows        = 1172
	codeUnsafeUpdate    = 1175
	codeCommit          = 1180
	codeNoFullText      = 1191
	codeUnknownVariable = 1193
	codeTooLarge        = 1197
	codeArguments       = 1210
	codeConflict        = 1213
	codeUnsupported     = 1235
	codeNoStatement     = 1243
	codeCut             = 1260
	codeOutOfRange      = 1264
	codeTruncated       = 1265
	codeBadTime         = 1292
	codeResultTooLarge  = 1301
	codeNoSuchThing     = 1305
	codeInterrupted     = 1317
	codeNoDefault       = 1364
	codeDivisionByZero  = 1365
	codeBadValue        = 1366
	codeTooManyMarkers  = 1390
	codeTooLong         = 1406
	codeStale           = 1412
	codeTooDeep         = 1436
	codeTooManyPrepared = 1461
	codeReadOnly        = 1792
	codeTimeout         = 3024
	codeDerived         = 3105
	codeBadJSON         = 3140
	codeRecursion       = 3636
	codeCheck           = 3819
	codeCheckExists     = 3822
	codeCheckUsesColumn = 3959
)

var codesOfStates = map[string][]uint16{
	"21S01": {codeValueCount},
	"22001": {codeTooLong},
	"22003": {codeOutOfRange},
	"22007": {codeBadTime},
	"22012": {codeDivisionByZero},
	"22032": {codeBadJSON},
	"23000": {codeNull, codeAmbiguous, codeDuplicateKey},
	"25006": {codeReadOnly},
	"3D000": {codeNoDatabaseUsed},
	"40001": {codeConflict},
	"42000": {
		codeUnknownDatabase, codeNotGrouped, codeDuplicateIndex, codeSyntax, codeEmptyQuery, codeNoKeyColumn, codeCannotDrop,
		codeUnsupported, codeNoSuchThing, codeTooManyPrepared,
	},
	"42S01": {codeTableExists},
	"42S02": {codeUnknownTable, codeNoTable},
	"42S21": {codeDuplicateColumn},
	"42S22": {codeUnknownColumn},
	"70100": {codeInterrupted},
	"HY001": {codeOutOfMemory},
}

func failf(code uint16, format string, args ...any) *Error {
	e := &Error{Code: code, State: "HY000", Message: fmt.Sprintf(format, args...)}
	for state, codes := range codesOfStates {
		for _, listed := range codes {
			if listed == code {
				e.State = state
			}
		}
	}
	return e
}

func unsupported(format string, args ...any) *Error {
	return failf(codeUnsupported, "Stele does not support "+format, args...)
}

// ErrTooManyPrepared means that a connection holds as many prepared statements as it may.
var ErrTooManyPrepared = failf(codeTooManyPrepared,
	"Can't keep more than %d prepared statements, or %d MiB of them", MaxPrepared, MaxStatementBytes>>20)

var (
	errInterrupted = failf(codeInterrupted, "Query execution was interrupted")
	errReadOnly    = failf(codeReadOnly, "Cannot execute statement in a READ ONLY transaction.")
	errTimeout     = failf(codeTimeout, "Query execution was interrupted, maximum statement execution time exceeded")
)

var storeCodes = []struct {
	err    error
	code   uint16
	format string
}{
	{kv.ErrUnknownOutcome, codeCommit, "The commit may or may not have happened: %v"},
	{kv.ErrConflict, codeConflict, "Conflict with another transaction; try restarting transaction: %v"},
	{kv.ErrRetryable, codeConflict, "Nothing was committed; try restarting transaction: %v"},
	{kv.ErrTooLarge, codeTooLarge, "A transaction may write 128 MiB, index entries included; change fewer rows at a time: %v"},
	{kv.ErrNoSpace, codeFull, "%v"},
	{headroom.ErrShort, codeOutOfMemory, "Out of memory: %v"},
	{source.ErrStale, codeStale, "Table definition has changed, please retry transaction: %v"},
	{source.ErrNoDatabase, codeUnknownDatabase, "%v"},
	{source.ErrNoTable, codeNoTable, "%v"},
	{source.ErrNoIndex, codeCannotDrop, "%v"},
	{source.ErrExists, codeTableExists, "%v"},
	{source.ErrBadValue, codeBadValue, "%v"},
	{source.ErrUnsupported, codeUnsupported, "%v"},
	{context.Canceled, codeInterrupted, "Query execution was interrupted: %v"},
}

// libraryCodes numbers the errors that go-mysql-server leaves unnumbered, or numbers unlike MySQL.
var libraryCodes = []struct {
	kind interface{ Is(error) bool }
	code uint16
}{
	{gms.ErrSyntaxError, codeSyntax},
	{gms.ErrUnsupportedFeature, codeUnsupported},
	{gms.ErrUnsupportedSyntax, codeUnsupported},
	{gms.ErrNoDatabaseSelected, codeNoDatabaseUsed},
	{gms.ErrTableAlreadyExists, codeTableExists},
	{gms.ErrColumnNotFound, codeUnknownColumn},
	{gms.ErrTableColumnNotFound, codeUnknownColumn},
	{gms.ErrColumnExists, codeDuplicateColumn},
	{gms.ErrAmbiguousColumnName, codeAmbiguous},
	{gms.ErrFunctionNotFound, codeNoSuchThing},
	{gms.ErrUnknownSystemVariable, codeUnknownVariable},
	{gms.ErrInsertIntoMismatchValueCount, codeValueCount},
	{gms.ErrColValCountMismatch, codeValueCount},
	{gms.ErrInsertIntoNonNullableDefaultNullColumn, codeNoDefault},
	{gms.ErrCheckConstraintViolated, codeCheck},
	{gms.ErrValueOutOfRange, codeOutOfRange},
	{gms.ErrInvalidJson, codeBadJSON},
	{gms.ErrMoreThanOneRow, codeManyRows},
	{types.ErrBadCharsetString, codeBadValue},
	{types.ErrConvertingToEnum, codeTruncated},
	{types.ErrLengthBeyondLimit, codeTooLong},
	{types.ErrConvertToDecimalLimit, codeOutOfRange},
	{types.ErrConvertingToTime, codeBadTime},
	{types.ErrDataTruncatedForColumnAtRow, codeTruncated},
	{analyzererrors.ErrValidationGroupBy, codeNotGrouped},
}

// numbered gives any error its number.
func numbered(err error) *Error {
	err = gms.UnwrapError(err)
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if duplicate, ok := errors.AsType[*source.DuplicateError](err); ok {
		return failf(codeDuplicateKey, "%v", duplicate)
	}
	for _, row := range storeCodes {
		if errors.Is(err, row.err) {
			return failf(row.code, row.format, err)
		}
	}
	for _, row := range libraryCodes {
		if row.kind.Is(err) {
			return failf(row.code, "%v", err)
		}
	}
	return failf(uint16(gms.CastSQLError(err).Num), "%v", err)
}
