package thrift

import (
	"bytes"
	"crypto/tls"
	"fmt"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/cell"
	"github.com/steledb/stele/internal/wire/hbase"
)

// subject says which tables a method needs its access to.
type subject uint8

const (
	// itsTable is the table among its arguments.
	itsTable subject = iota
	// noTable is for a method that shows no table, or only those that the caller may read.
	noTable
	itsScanner
	itsIncrements
	itsRegion
	theServer
)

func (m *method) on(s subject) *method {
	m.subject = s
	return m
}

var errNoCertificate = fmt.Errorf("%w: connect with TLS and a client certificate whose common name is a user's", auth.ErrLoginNeeded)

// identify is asked again until it finds a user, who may be added while the connection is open.
func (c *conn) identify() {
	c.caller = c.Users.Anonymous()
	if secured, ok := c.socket.(interface{ ConnectionState() tls.ConnectionState }); ok {
		c.caller = c.Users.LogInCertified(secured.ConnectionState())
	}
}

// maxAnonymousBytes is the longest call from a client that is no user, and so can only be refused.
const maxAnonymousBytes = 64 << 10

func (c *conn) requestLimit() int {
	if !c.caller.Admitted() {
		if c.identify(); !c.caller.Admitted() {
			return maxAnonymousBytes
		}
	}
	return maxRequestBytes
}

func (c *conn) permit(m *method) error {
	if !c.caller.Checked() {
		return nil
	}
	if !c.caller.Admitted() {
		if c.identify(); !c.caller.Admitted() {
			return errNoCertificate
		}
	}
	check := func(table string) error { return c.caller.Check(m.access.Level(), hbase.TableName(table)) }
	switch a := &c.args; m.subject {
	case itsTable:
		return check(a.table)
	case itsRegion:
		name, _, _ := bytes.Cut(a.row, []byte(","))
		return check(string(name))
	case itsScanner:
		scanner, note, _ := c.engine.Scanner(a.scanner)
		if form, ours := note.(scannerForm); !ours || form.owner != c.caller {
			return cell.ErrNoScanner
		}
		return check(scanner.Table())
	case itsIncrements:
		for _, step := range a.increments {
			if err := check(string(step.table)); err != nil {
				return err
			}
		}
	case theServer:
		return c.caller.Check(auth.Admin, auth.Everything)
	}
	return nil
}

func (c *conn) tables() ([]*cell.Table, error) {
	tables, err := c.engine.Tables(c.ctx)
	return hbase.Readable(c.caller, tables), err
}
