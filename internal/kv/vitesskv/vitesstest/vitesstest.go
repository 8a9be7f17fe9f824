// Package vitesstest gives tests and benchmarks a store of their own on a cluster from deploy/local-cluster.
package vitesstest

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/kv/vitesskv"
)

// Variable is the environment variable that holds the URL which deploy/local-cluster prints.
const Variable = "STELE_TEST_STORE"

// Wanted reports whether tests that can run on either store should use Vitess.
func Wanted() bool { return os.Getenv(Variable) != "" }

// URL returns the address of an empty store, whose table is dropped after the test.
func URL(t testing.TB) string {
	t.Helper()
	if !Wanted() {
		t.Fatalf("set %s to the URL that `deploy/local-cluster up --small` prints", Variable)
	}
	url := WithTable(os.Getenv(Variable), "test_"+strings.ToLower(rand.Text()))
	address := parse(t, url)
	db := DB(t, address)
	t.Cleanup(func() {
		if err := Drop(db, address.Table, "stele_token"); err != nil {
			t.Log("clearing up:", err)
		}
	})
	return url
}

// WithTable adds a table's name to a store's URL.
func WithTable(url, table string) string {
	if strings.Contains(url, "?") {
		return url + "&table=" + table
	}
	return url + "?table=" + table
}

// Drop removes a table from the VSchema and from the shards.
func Drop(db *sql.DB, table, vindex string) error {
	_, unrouted := db.Exec("ALTER VSCHEMA ON " + table + " DROP VINDEX " + vindex)
	_, dropped := db.Exec("DROP TABLE IF EXISTS " + table)
	return errors.Join(unrouted, dropped)
}

// Address is [URL], parsed.
func Address(t testing.TB) vitesskv.Address { return parse(t, URL(t)) }

func parse(t testing.TB, url string) vitesskv.Address {
	address, err := vitesskv.ParseAddress(url)
	if err != nil {
		t.Fatal(err)
	}
	return address
}

// Connect reaches a cluster's last vtgate with no password, for SQL that goes around the store.
func Connect(a vitesskv.Address) (*sql.DB, error) {
	const keptConnections = 64
	db, err := sql.Open("mysql", fmt.Sprintf("%s@tcp(%s)/%s?interpolateParams=true&clientFoundRows=true", a.User, a.Gates[len(a.Gates)-1], a.Keyspace))
	if err == nil {
		db.SetMaxIdleConns(keptConnections)
	}
	return db, err
}

// DB is [Connect] until the end of a test.
func DB(t testing.TB, a vitesskv.Address) *sql.DB {
	db, err := Connect(a)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}
