package auth

import (
	"reflect"
	"testing"

	"github.com/steledb/stele/internal/kv/pebblekv"
)

func TestStoresAgreeOnTheLaterChange(t *testing.T) {
	ctx, must := t.Context(), func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var nodes [2]*Users
	for i := range nodes {
		store, err := pebblekv.Open(pebblekv.Options{})
		must(err)
		defer func() { must(store.Close()) }()
		nodes[i], err = Open(ctx, store, Options{})
		must(err)
		defer nodes[i].Close()
	}
	a, b := nodes[0], nodes[1]
	exchange := func(users int) {
		t.Helper()
		must(a.Adopt(ctx, b.Versions()))
		must(b.Adopt(ctx, a.Versions()))
		if !reflect.DeepEqual(a.Versions(), b.Versions()) || a.Len() != users || b.Len() != users {
			t.Fatalf("the stores have %d and %d users, and not the same %d", a.Len(), b.Len(), users)
		}
	}
	admin := Change{Password: new("password"), Grant: []Grant{ServerAdmin}}
	must(a.Operator().AddUser(ctx, "ann", admin))
	must(b.Operator().AddUser(ctx, "bob", admin))
	exchange(2)
	must(a.Operator().AlterUser(ctx, "bob", Change{RevokeAll: true}))
	must(b.Operator().RemoveUser(ctx, "bob", false))
	exchange(1)
	must(a.Operator().AddUser(ctx, "bob", admin))
	exchange(2)
}
