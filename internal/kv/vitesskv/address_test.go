package vitesskv

import (
	"fmt"
	"net"
	"reflect"
	"strings"
	"testing"
)

func TestParseAddress(t *testing.T) {
	got, err := ParseAddress("vitess://app:p%40ss%2Fw@a.example:15306,[::1]:3306/shop?grpc=15991&ca=ca.pem&snapshots=3")
	want := Address{
		User: "app", password: "p@ss/w", Gates: []string{"a.example:15306", "[::1]:3306"}, Keyspace: "shop",
		Table: "kv", Snapshots: 3, TLS: true, CAFile: "ca.pem",
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %#v, %v", got, err)
	}
	if printed := fmt.Sprintf("%v %s %+v", got, got, &got); strings.Contains(printed, "p@ss") {
		t.Errorf("an address prints as %s", printed)
	}
}

func TestABadAddressIsRefusedWithoutItsPassword(t *testing.T) {
	for _, url := range []string{
		"mysql://u:hunter2@h:1/ks", "vitess://u:hunter2@h/ks", "vitess://u:hunter2@h:1", "vitess://u:hunter2@h:1,/ks",
		"vitess://u:1/hunter2@h:1/ks", "vitess://u:1/ks?hunter2@h:1/ks", "vitess://u:%hunter2@h:1/ks", "vitess://u:a?hunter2@h:1/ks",
		"vitess://u:a#hunter2@h:1/ks", "vitess://u:hunter2/ks", "vitess://u:hunter2@h:1/k`s", "vitess://u:hunter2@h:1/ks?table=a;b",
		"vitess://h:1/ks?password=hunter2", "vitess://u:hunter2@h:1/ks?snapshots=0", "vitess://u:hunter2@h:1/ks?tls=maybe",
	} {
		if _, err := ParseAddress(url); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v", url, err)
		}
	}
}

func TestAnUnreachableClusterGetsOneSentence(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	address, _ := ParseAddress("vitess://u:hunter2@" + listener.Addr().String() + "/ks")
	_, err = Open(t.Context(), Options{Address: address})
	if err == nil || !strings.HasPrefix(err.Error(), "cannot use vtgate at "+listener.Addr().String()) || strings.ContainsAny(err.Error(), "\n@") {
		t.Errorf("got %v", err)
	}
}

func FuzzParseAddress(f *testing.F) {
	f.Add("vitess://u:p@h:1,i:2/ks?grpc=3&table=t")
	f.Fuzz(func(t *testing.T, url string) {
		if a, err := ParseAddress(url); err == nil && (len(a.Gates) == 0 || strings.Contains(a.Keyspace+a.Table, "`")) {
			t.Errorf("%q gives %#v", url, a)
		}
	})
}
