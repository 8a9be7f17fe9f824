package main

import (
	"net"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/server"
)

func TestBucketTypes(t *testing.T) {
	s, err := server.Start(t.Context(), server.Config{Only: []string{"riak"}, Ports: map[string]int{"riak": 0}})
	check(t, err)
	defer func() { check(t, s.Close()) }()
	_, port, _ := net.SplitHostPort(s.Endpoints()[0].Address)
	for _, step := range [][2]string{
		{`create a/b {"props":{"datatype":"map"}}`, "activate a/b"}, {"list", "default is active\na/b is not active\n"},
		{"activate a/b", "Activated"}, {`update a/b {"props":{"n_val":5}}`, "Updated"}, {"status a/b", "n_val: 5\n"},
		{"create a/b", "already active"}, {"create c {", "must be JSON"}, {"status c", `no bucket type "c"`},
	} {
		output, err := run(t, append([]string{"bucket-type", "--port", port}, strings.Fields(step[0])...)...)
		if err != nil {
			output = err.Error()
		}
		if !strings.Contains(output, step[1]) {
			t.Errorf("%s gives %q", step[0], output)
		}
	}
}
