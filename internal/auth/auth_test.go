package auth_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/auth/authtest"
	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
)

const client = "192.0.2.1:4000"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, store kv.Store, options auth.Options) *auth.Users {
	users, err := auth.Open(t.Context(), store, options)
	must(t, err)
	t.Cleanup(users.Close)
	return users
}

func logIn(t *testing.T, users *auth.Users, name string) auth.Caller {
	t.Helper()
	caller, err := users.LogIn(t.Context(), client, name, authtest.Password(name))
	must(t, err)
	return caller
}

func wantRefusal(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v with %q", err, kind, text)
	}
}

func TestWhatGrantsAllow(t *testing.T) {
	users := authtest.Open(t)
	authtest.Add(t, users, "ada", "write:shop.orders", "read:shop.log_*", "admin:mongo_a*", "read:*.public")
	ada := logIn(t, users, "ada")
	for text, want := range map[string]bool{
		"read:shop.orders": true, "write:shop.orders": true, "admin:shop.orders": false, "read:shop.orders2": false, "read:shop.Orders": false,
		"read:shop.log_": true, "read:shop.log_1*": true, "write:shop.log_1": false, "read:shop.log*": false, "read:shop": false,
		"admin:mongo_ab.c.d": true, "admin:mongo_a*": true, "read:mongo_*": false, "read:any.public": true, "read:*": false,
	} {
		if g := authtest.Grants(t, text)[0]; ada.Allows(g.Level, g.On) != want || users.Anonymous().Allows(g.Level, g.On) {
			t.Errorf("%s: want %v", text, want)
		}
	}
	if allocations := testing.AllocsPerRun(10, func() { _ = ada.Check(auth.Read, auth.Collection("ab", "c")) }); allocations > 0 {
		t.Errorf("a check allocates %v times", allocations)
	}
}

func FuzzParseGrant(f *testing.F) {
	for _, text := range []string{"read:a", "write:a.b.c", "admin:*", "read:*.*", "read:a*b", "read:.", "read:a.", "all:a", "read:a\n", ":"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		g, err := auth.ParseGrant(text)
		if err != nil {
			wantRefusal(t, err, auth.ErrInvalid, "")
		} else if again, err := auth.ParseGrant(g.String()); err != nil || again != g || !g.On.Covers(g.On) {
			t.Errorf("%q reads back as %v, %v", text, again, err)
		}
	})
}

func TestThereIsAlwaysAnAdmin(t *testing.T) {
	users, ctx, password := authtest.Open(t), t.Context(), new("p")
	anyone, toAdmin := users.Anonymous(), []auth.Grant{auth.ServerAdmin}
	wantRefusal(t, anyone.AddUser(ctx, "ada", auth.Change{Password: password}), auth.ErrInvalid, "--admin")
	var racing sync.WaitGroup
	for range 3 {
		racing.Go(func() {
			_ = anyone.AddUser(ctx, "root", auth.Change{Password: new(authtest.Password("root")), Grant: toAdmin})
		})
	}
	racing.Wait()
	wantRefusal(t, anyone.AddUser(ctx, "eve", auth.Change{Password: password, Grant: toAdmin}), auth.ErrLoginNeeded, "")

	root := logIn(t, users, "root")
	authtest.Add(t, users, "ada", "admin:shop", "read:shop.a", "read:shop.b")
	ada := logIn(t, users, "ada")
	wantRefusal(t, ada.AlterUser(ctx, "ada", auth.Change{Grant: authtest.Grants(t, "read:shop")}), auth.ErrDenied, "")
	wantRefusal(t, ada.AlterUser(ctx, "nobody", auth.Change{Password: password}), auth.ErrDenied, "")
	wantRefusal(t, root.RemoveUser(ctx, "root", true), auth.ErrInvalid, "last admin")
	wantRefusal(t, root.AlterUser(ctx, "root", auth.Change{RevokeAll: true}), auth.ErrInvalid, "last admin")
	wantRefusal(t, root.AlterUser(ctx, "ada", auth.Change{Revoke: authtest.Grants(t, "read:shop.a")}), auth.ErrInvalid, "through the grant admin:shop")
	must(t, root.AlterUser(ctx, "ada", auth.Change{Revoke: authtest.Grants(t, "admin:shop", "read:shop.a*")}))
	if got := fmt.Sprint(ada.Users()); got != "[{ada [read:shop.b]}]" {
		t.Errorf("ada is shown %s", got)
	}
	for _, name := range []string{"", "a:b", "a b", "a\x00", "..", strings.Repeat("n", auth.MaxUserNameBytes+1)} {
		wantRefusal(t, root.AddUser(ctx, name, auth.Change{Password: password}), auth.ErrInvalid, "name")
	}
	must(t, root.RemoveUser(ctx, "ada", false))
	wantRefusal(t, root.RemoveUser(ctx, "root", false), auth.ErrInvalid, "--turn-logins-off")
	must(t, root.RemoveUser(ctx, "root", true))
	if !anyone.IsAdmin() {
		t.Error("logins are still on")
	}
}

func TestNodesShareUsersAndAnExposedOneNeverOpens(t *testing.T) {
	connect, ctx := storetest.Shared(t), t.Context()
	inner := open(t, clustertest.Join(t, connect()).Node, auth.Options{})
	outer := open(t, clustertest.Join(t, connect()).Node, auth.Options{Exposed: true})
	authtest.Add(t, inner, "ada", "read:*")
	ada := logIn(t, outer, "ada")
	authtest.Regrant(t, inner, "ada")
	if ada.Allows(auth.Read, auth.Items) || !ada.Admitted() {
		t.Error("a revoke has not reached the other node")
	}
	salt := func(users *auth.Users, name string) string {
		_, challenge, err := users.StartSCRAM(auth.SHA256, "n,,n="+name+",r=x")
		must(t, err)
		return challenge[strings.Index(challenge, ",s="):]
	}
	if made := salt(inner, "nobody"); made != salt(outer, "nobody") || made == salt(inner, "other") || len(made) != len(salt(inner, "ada")) {
		t.Errorf("the salt %s tells that there is no such user", made)
	}
	must(t, inner.Operator().RemoveUser(ctx, "ada", false))
	wantRefusal(t, outer.Operator().RemoveUser(ctx, "root", true), auth.ErrInvalid, "beyond loopback")
	must(t, inner.Operator().RemoveUser(ctx, "root", true))
	if ada.Admitted() || outer.Anonymous().Admitted() || !inner.Anonymous().Admitted() {
		t.Error("only the node on loopback may open")
	}
}

func TestPasswordsStayOutOfTheStoreAndTheLog(t *testing.T) {
	var log bytes.Buffer
	store, ctx := storetest.Open(t), t.Context()
	users := open(t, store, auth.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	authtest.Add(t, users, "ada")
	ada, old := logIn(t, users, "ada"), authtest.Password("ada")
	must(t, ada.AlterUser(ctx, "ada", auth.Change{Password: new("new-s3cret \U0001F511")}))
	for _, wrong := range [][2]string{{"ada", old}, {old, "ada"}, {"ada", "new-s3cret \U0001F511\x00"}} {
		if caller, err := users.LogIn(ctx, client, wrong[0], wrong[1]); err != auth.ErrBadLogin || caller.Admitted() {
			t.Errorf("%q gives %v", wrong, err)
		}
	}
	_, err := users.LogIn(ctx, client, "ada", "new-s3cret \U0001F511")
	must(t, err)
	for space := kv.FirstSpace; space < catalog.MigrationSpace; space++ {
		for pair, err := range store.Scan(ctx, kv.Whole(space)) {
			must(t, err)
			log.Write(pair.Value)
		}
	}
	if text := log.String(); strings.Contains(text, "s3cret") || !strings.Contains(text, "a login failed") || !strings.Contains(text, "storedKey") {
		t.Error(text)
	}
}

func TestFailuresSlowOnlyTheirSource(t *testing.T) {
	users := authtest.Open(t)
	authtest.Add(t, users, "ada")
	logIn(t, users, "root")
	logIn(t, users, "ada")
	var guessing sync.WaitGroup
	began := time.Now()
	for range 4 {
		guessing.Go(func() { _, _ = users.LogIn(t.Context(), client, "ada", "wrong") })
	}
	if guessing.Wait(); time.Since(began) < 100*time.Millisecond {
		t.Error("a failure was answered at once")
	}
	// A login that has no reason to wait, for a penalty or for the slow hash, never looks at its context.
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	for source, slowed := range map[[2]string]bool{{"192.0.2.1:5000", "ada"}: true, {"192.0.2.2:4000", "ada"}: false, {client, "root"}: false} {
		if _, err := users.LogIn(impatient, source[0], source[1], authtest.Password(source[1])); (err != nil) != slowed {
			t.Errorf("%v: %v", source, err)
		}
	}
	logIn(t, users, "ada")
	_, err := users.LogIn(impatient, client, "ada", authtest.Password("ada"))
	must(t, err)
}

func TestScrambledPasswordNeedsAnEarlierLogin(t *testing.T) {
	users, nonce := authtest.Open(t), []byte("01234567890123456789")
	authtest.Add(t, users, "root", "admin:*")
	try := func(password string) bool {
		once := sha256.Sum256([]byte(password))
		twice := sha256.Sum256(once[:])
		mask := sha256.Sum256(append(twice[:], nonce...))
		subtle.XORBytes(once[:], once[:], mask[:])
		caller, ok := users.LogInScrambled(t.Context(), client, "root", nonce, once[:])
		return ok && caller.IsAdmin()
	}
	first := try(authtest.Password("root"))
	logIn(t, users, "root")
	if first || !try(authtest.Password("root")) || try("wrong") {
		t.Error("only the right password, once it is known, may pass")
	}
}

type rawCodec struct{}

func (rawCodec) Encode(b []byte) []byte                          { return b }
func (rawCodec) Decode(_ catalog.Name, b []byte) ([]byte, error) { return b, nil }
func (rawCodec) Spaces([]byte) []kv.Space                        { return nil }

func TestTheDocumentedRecordLogsIn(t *testing.T) {
	page, err := os.ReadFile("../../docs/format/users.md")
	must(t, err)
	store := storetest.Open(t)
	records, err := catalog.Open(t.Context(), store, "auth", rawCodec{}, nil)
	must(t, err)
	_, err = records.Change(t.Context(), func(edit *catalog.Edit[[]byte]) error {
		edit.Put(catalog.Name{Database: "users", Object: "ada"}, regexp.MustCompile("(?s)```json(.*?)```").FindSubmatch(page)[1])
		return nil
	})
	records.Close()
	must(t, err)
	caller, err := open(t, store, auth.Options{}).LogIn(t.Context(), client, "ada", "pencil")
	if err != nil || !caller.IsAdmin() {
		t.Error(caller.Users(), err)
	}
}

func TestARevokeFailsIfPartOfItsAccessWouldStay(t *testing.T) {
	users := authtest.Open(t)
	authtest.Add(t, users, "app")
	for _, test := range []struct {
		held, revoked string
		fails         bool
	}{
		{"read:*.orders", "read:shop", true}, {"write:sh*.log_*", "read:shop.l*", true}, {"write:shop", "read:shop", true},
		{"read:*.orders", "write:shop", false}, {"read:*.orders", "read:shop.log*", false}, {"write:shop", "read:*", false},
		{"read:redis_*", "read:redis_metrics", false},
	} {
		authtest.Regrant(t, users, "app", test.held)
		err := users.Operator().AlterUser(t.Context(), "app", auth.Change{Revoke: authtest.Grants(t, test.revoked)})
		if errors.Is(err, auth.ErrInvalid) != test.fails {
			t.Errorf("%v: %v", test, err)
		}
	}
}
