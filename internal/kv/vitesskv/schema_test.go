package vitesskv

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"testing"
)

// refuser is a vtgate that gives each statement the next of some errors.
type refuser struct {
	driver.Conn
	driver.Connector
	errs []error
}

func (r *refuser) Connect(context.Context) (driver.Conn, error) { return r, nil }
func (r *refuser) Close() error                                 { return nil }

func (r *refuser) ExecContext(context.Context, string, []driver.NamedValue) (_ driver.Result, err error) {
	err, r.errs = r.errs[0], r.errs[1:]
	return driver.ResultNoRows, err
}

func TestOnlyAStaleVSchemaIsChangedAgain(t *testing.T) {
	stale := errors.New("Error 1105 (HY000): failed to update vschema as the session's version was stale; please try again")
	for _, want := range []error{nil, errors.New("not authorized")} {
		db := sql.OpenDB(&refuser{errs: []error{stale, stale, want}})
		if err := errors.Join((&Store{db: db}).addVindex(t.Context()), db.Close()); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
