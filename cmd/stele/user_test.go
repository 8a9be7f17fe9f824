package main

import (
	"bytes"
	"net/url"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/steledb/stele/internal/auth/authtest"
)

func TestUsersOfAFolderAndOfARunningServer(t *testing.T) {
	authority := authtest.NewAuthority(t)
	certificate, data := authority.Issue(t, "server"), filepath.Join(t.TempDir(), "data")
	var place []string
	user := func(args, input, want string) {
		t.Helper()
		cmd, output := rootCommand(), new(bytes.Buffer)
		cmd.SetArgs(append(strings.Fields("user "+args), place...))
		cmd.SetIn(strings.NewReader(input))
		cmd.SetOut(output)
		if err := cmd.ExecuteContext(t.Context()); err != nil {
			output.WriteString("failed: " + err.Error())
		}
		if got := strings.Join(strings.Fields(output.String()), " "); !strings.HasPrefix(got, want) || strings.Contains(got, "s3cret") {
			t.Errorf("%s:\n got %s\nwant %s", args, got, want)
		}
	}
	place = []string{"--data", data}
	user("list", "", "failed: "+data+" is not a data folder")
	user("add ada", "s3cret\n", "failed: the first user")
	user("add ada --admin", "", "failed: no password was given")
	user("add ada --admin", "s3cret one\r\n", "Added ada, with admin:*.")

	server := stele(t, nil, "serve", "--data", data, "--only", "http", "--port", "http=0", "--tls-cert", certificate.CertFile, "--tls-key", certificate.KeyFile)
	var log bytes.Buffer
	server.Stderr = &log
	address, err := url.Parse(started(t, server))
	check(t, err)
	user("list", "", "failed: the data folder "+data+" is in use")
	place = []string{"--port", address.Port(), "--tls-ca", authority.CertFile}
	user("list", "", "failed: the server has users: log in with --user")
	t.Setenv(passwordVariable, "s3cret one")
	user("add a?b%c --grant read:shop --grant write:redis_0 --user ada", "s3cret two", "Added a?b%c, with read:shop write:redis_0.")
	user("grant a?b%c write shop.a mongo_* --user ada", "", "a?b%c read:shop write:redis_0 write:shop.a write:mongo_*")
	user("revoke a?b%c read shop.b --user ada", "", "failed: a?b%c would still have read:shop.b through the grant read:shop")
	user("revoke a?b%c all shop --user ada", "", "a?b%c write:redis_0 write:mongo_*")
	user("grant a?b%c own shop --user ada", "", `failed: "own" is not a level`)
	user("remove ada --user ada", "", "failed: ada is the last admin")
	user("list --user a?b%c", "", "failed: the user name or the password is wrong")
	t.Setenv(passwordVariable, "s3cret two")
	t.Setenv(newPasswordVariable, "s3cret three")
	user("passwd ada --user a?b%c", "", "failed: user a?b%c has no admin grant on *")
	user("passwd a?b%c --user a?b%c", "", "Changed the password")
	t.Setenv(passwordVariable, "s3cret three")
	t.Setenv("STELE_DATA", data)
	user("list --user a?b%c", "", "a?b%c write:redis_0")
	check(t, server.Process.Signal(syscall.SIGTERM))
	check(t, server.Wait())
	if strings.Contains(log.String(), "s3cret") {
		t.Error(log.String())
	}

	place = []string{"--data", data}
	user("list", "", "a?b%c write:redis_0 write:mongo_* ada admin:*")
	user("remove a?b%c", "", "Removed")
	user("remove ada", "", "failed: ada is the last user")
	user("remove ada --turn-logins-off", "", "Removed")
}
