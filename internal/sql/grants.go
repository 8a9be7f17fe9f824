//go:build gms_pure_go

package sql

import (
	"cmp"
	"errors"
	"net"
	"regexp"
	"strings"

	gms "github.com/dolthub/go-mysql-server/sql"

	"github.com/steledb/stele/internal/auth"
)

// MySQL's numbers for what concerns users.
const (
	codeDatabaseDenied = 1044
	codeLoginDenied    = 1045
	codeNoSuchGrant    = 1141
	codeTableDenied    = 1142
	codeNeedsPrivilege = 1227
	codeCannotUser     = 1396
)

var accessLevels = [...]auth.Level{See: auth.Read, Read: auth.Read, Write: auth.Write, Admin: auth.Admin}

// allow is where every access passes.
func (s *Session) allow(database, table string, access Access) error {
	caller := s.client.Caller
	if !caller.Checked() {
		return nil
	}
	level, name := accessLevels[access], auth.Name{Database: cmp.Or(database, auth.All), Table: cmp.Or(table, auth.All)}
	// The tables of information_schema are made of what the session may see.
	seesSome := access == See && table == "" && (caller.AllowsSome(level, database) || strings.EqualFold(database, gms.InformationSchemaDatabaseName))
	if seesSome || caller.Allows(level, name) {
		return nil
	}
	code := uint16(codeTableDenied)
	if database == "" {
		code = codeNeedsPrivilege
	} else if table == "" {
		code = codeDatabaseDenied
	}
	return &Error{Code: code, State: "42000", Message: "Access denied: " + caller.Refusal(level, name).Error()}
}

// LoginDenied is the error of a client that has not proved to be a user.
func LoginDenied(user, address string, usedPassword bool) *Error {
	host, _, _ := net.SplitHostPort(address)
	used := "NO"
	if usedPassword {
		used = "YES"
	}
	e := failf(codeLoginDenied, "Access denied for user '%.130s'@'%s' (using password: %s)", user, host, used)
	e.State = "28000"
	return e
}

// numberedRefusal numbers one of package auth's errors.
func numberedRefusal(err error) error {
	switch {
	case errors.Is(err, auth.ErrDenied), errors.Is(err, auth.ErrLoginNeeded):
		return &Error{Code: codeNeedsPrivilege, State: "42000", Message: "Access denied: " + err.Error()}
	case auth.IsRefusal(err):
		return failf(codeCannotUser, "Operation failed: %v", err)
	}
	return err
}

// beforePassword finds the words after which a statement may have a password.
var beforePassword = regexp.MustCompile(`(?i)\bIDENTIFIED\b|\bSET\s+PASSWORD\b`)

// withoutPassword returns a statement as others may see it.
func withoutPassword(text string) string {
	if at := beforePassword.FindStringIndex(text); at != nil {
		return text[:at[1]] + " <secret>"
	}
	return text
}

var errPasswordSyntax = failf(codeSyntax, "You have an error in your SQL syntax, which is not quoted since it may have a password. "+
	"The forms are CREATE USER name IDENTIFIED BY '...', the same with ALTER, and SET PASSWORD [FOR name] = '...'")

// hidePassword keeps the error of a statement that may have a password from quoting it.
func hidePassword(failure *Error, text string) *Error {
	if failure.Code == codeSyntax && beforePassword.MatchString(text) {
		return errPasswordSyntax
	}
	return failure
}
