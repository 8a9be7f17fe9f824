package vitesskv

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

const (
	scheme           = "vitess://"
	defaultTable     = "kv"
	defaultSnapshots = 8 // with the commits, under a tablet's default of 20 transactions
)

// Address says how to reach a keyspace. It prints without its password.
type Address struct {
	User     string
	Gates    []string // each a host and port of vtgate's MySQL service
	Keyspace string
	Table    string
	// Snapshots is how many this process may hold open.
	Snapshots int
	// TLS is on if any of the files is named. With no CAFile the system's roots are trusted.
	TLS                       bool
	CAFile, CertFile, KeyFile string

	password string
}

var identifier = regexp.MustCompile(`^[\w-]{1,64}$`)

// errShape never quotes the URL, in which a stray character may have moved the password anywhere.
var errShape = errors.New("a store's URL looks like vitess://user:password@host:port,host:port/keyspace, " +
	"with any @ : / ? # or % in the password percent-encoded")

// ParseAddress reads the URL that --store takes.
func ParseAddress(text string) (Address, error) {
	rest, isVitess := strings.CutPrefix(text, scheme)
	authority, path, _ := strings.Cut(rest, "/")
	login := authority[:strings.LastIndexByte(authority, '@')+1]
	// A list of hosts is no URL, so the library gets the rest.
	u, err := url.Parse(scheme + login + "host/" + path)
	if !isVitess || err != nil || u.Host != "host" || strings.ContainsAny(path, "@#") {
		return Address{}, errShape
	}
	a := Address{
		User: u.User.Username(), Gates: strings.Split(authority[len(login):], ","), Keyspace: u.Path[1:],
		Table: defaultTable, Snapshots: defaultSnapshots,
	}
	a.password, _ = u.User.Password()
	for _, gate := range a.Gates {
		host, port, err := net.SplitHostPort(gate)
		if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || host == "" {
			return Address{}, errShape
		}
	}
	options, err := url.ParseQuery(u.RawQuery)
	if err != nil || !identifier.MatchString(a.Keyspace) {
		return Address{}, errShape
	}
	for name := range options {
		if err := a.set(name, options.Get(name)); err != nil {
			return Address{}, fmt.Errorf("the store's option %q: %w", name, err)
		}
	}
	a.TLS = a.TLS || a.CAFile != "" || a.CertFile != "" || a.KeyFile != ""
	return a, nil
}

func (a *Address) set(name, value string) (err error) {
	switch name {
	case "grpc": // everything goes through the MySQL port
	case "tls":
		a.TLS, err = strconv.ParseBool(value)
	case "ca":
		a.CAFile = value
	case "cert":
		a.CertFile = value
	case "key":
		a.KeyFile = value
	case "table":
		if a.Table = value; !identifier.MatchString(value) {
			err = errors.New("it takes up to 64 letters, digits, _ and -")
		}
	case "snapshots":
		if a.Snapshots, err = strconv.Atoi(value); err != nil || a.Snapshots < 1 {
			err = errors.New("it takes a number above 0")
		}
	default:
		err = errors.New("the options are tls, ca, cert, key, table, snapshots and grpc")
	}
	return err
}

// String names the keyspace and its gates.
func (a Address) String() string { return scheme + strings.Join(a.Gates, ",") + "/" + a.Keyspace }
