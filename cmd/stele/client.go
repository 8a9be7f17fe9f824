package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/steledb/stele/internal/server"
	"github.com/steledb/stele/internal/transfer/client"
)

// clientFlags adds the flags of a command that is a client of a running server.
func clientFlags(flags *pflag.FlagSet) *client.Server {
	target := &client.Server{Ports: map[string]int{}}
	flags.StringVar(&target.Host, "host", server.DefaultHost, "Stele's `address`")
	flags.Var(clientPorts(target.Ports), "port", "a port that Stele has moved, as `NAME=N`, or N for the one that the command uses")
	flags.StringVar(&target.User, "user", "", "the `name` to log in with; the password comes from "+passwordVariable+" or a prompt")
	flags.BoolVar(&target.TLS, "tls", false, "connect with TLS, trusting the system's authorities")
	flags.StringVar(&target.CAFile, "tls-ca", "", "connect with TLS, trusting the authorities in this PEM `file`")
	target.AskPassword = loginPassword
	return target
}

// clientPorts takes what serve takes, so that the two can share STELE_PORT.
type clientPorts map[string]int

func (p clientPorts) Set(text string) error {
	for setting := range strings.SplitSeq(text, ",") {
		name, number, named := strings.Cut(setting, "=")
		if !named {
			name, number = "", setting
		}
		port, err := strconv.ParseUint(number, 10, 16)
		if err != nil {
			return fmt.Errorf("%q is not a port", number)
		}
		p[name] = int(port)
	}
	return nil
}

func (p clientPorts) String() string { return "" }
func (p clientPorts) Type() string   { return "ports" }
