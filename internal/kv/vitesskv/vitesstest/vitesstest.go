// Package vitesstest gives tests a store of their own on a running Vitess.
package vitesstest

import (
	"context"
	"crypto/rand"
	"database/sql"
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
	url, joint := os.Getenv(Variable), "?"
	if strings.Contains(url, "?") {
		joint = "&"
	}
	url += joint + "table=test_" + strings.ToLower(rand.Text())
	address := parse(t, url)
	t.Cleanup(func() {
		db := DB(t, address)
		for _, format := range []string{"ALTER VSCHEMA ON %s DROP VINDEX stele_token", "DROP TABLE IF EXISTS %s"} {
			if _, err := db.ExecContext(context.Background(), fmt.Sprintf(format, address.Table)); err != nil {
				t.Log("clearing up:", err)
			}
		}
	})
	return url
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

// DB connects to a test cluster's last vtgate, for SQL that goes around the store.
func DB(t testing.TB, a vitesskv.Address) *sql.DB {
	db, err := sql.Open("mysql", fmt.Sprintf("%s@tcp(%s)/%s?interpolateParams=true", a.User, a.Gates[len(a.Gates)-1], a.Keyspace))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}
