package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/steledb/stele/internal/demo"
	"github.com/steledb/stele/internal/server"
	"github.com/steledb/stele/internal/transfer/client"
)

func demoCommand() *cobra.Command {
	config := server.Config{CacheBytes: server.DefaultCacheBytes, SlowQuery: server.DefaultSlowQuery, MoveTaken: true}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Serve sample data from a temporary folder, and print things to try",
		Long: "Serve sample data from a temporary folder, and print things to try. The folder is removed at the end.\n" +
			"A protocol whose default port is taken gets a free one.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if host, err := netip.ParseAddr(config.Host); err == nil && !host.IsLoopback() {
				return errors.New("the demo has no passwords, so --host must be a loopback address: see `stele user` and `stele serve`")
			}
			if err := config.Check(); err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP) // a closed terminal must not leave the folder
			defer stop()
			cmd.SetContext(ctx)
			if config.Dir, err = os.MkdirTemp("", "stele-demo-"); err != nil {
				return err
			}
			defer func() { err = errors.Join(err, os.RemoveAll(config.Dir)) }()
			config.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
			if err := loadDemo(cmd.Context(), config); err != nil {
				return interrupted(err)
			}
			return serve(cmd, config, defaultRequestBytes, func(running *server.Server) (func(), error) {
				return showDemo(cmd, running, config.Logger)
			})
		},
	}
	cmd.Flags().SortFlags = false
	listeningFlags(cmd.Flags(), &config)
	return cmd
}

// loadDemo fills the folder through a server of its own, so that the demo may serve any protocols, and opens with all its data.
func loadDemo(ctx context.Context, config server.Config) error {
	config.Only, config.Ports, config.Periodic = demo.Protocols, map[string]int{}, true
	for _, name := range config.Only {
		config.Ports[name] = 0
	}
	loading, err := server.Start(ctx, config)
	if err != nil {
		return err
	}
	return errors.Join(demo.Load(ctx, clientOf(loading)), loading.Close())
}

func showDemo(cmd *cobra.Command, running *server.Server, log *slog.Logger) (stop func(), err error) {
	target := clientOf(running)
	if stop = func() {}; target.Ports["mongo"] != 0 {
		if stop, err = demo.Browse(cmd.Context(), target, log); err != nil {
			return nil, interrupted(err)
		}
	}
	_, _ = fmt.Fprint(cmd.OutOrStdout(), demo.Tour(programName(), target)) // the server is of use even so
	return stop, nil
}

func clientOf(running *server.Server) *client.Server {
	target := &client.Server{Ports: map[string]int{}}
	for _, endpoint := range running.Endpoints() {
		address := netip.MustParseAddrPort(endpoint.Address)
		target.Host, target.Ports[endpoint.Protocol] = address.Addr().String(), int(address.Port())
	}
	return target
}

var plainWord = regexp.MustCompile(`^[\w./\\:-]+$`)

// programName returns how a shell in the same folder runs this program.
func programName() string {
	name := os.Args[0]
	if _, err := os.Stat("cmd/stele/demo.go"); err == nil && strings.Contains(name, "go-build") {
		return "go run -tags gms_pure_go ./cmd/stele"
	} else if plainWord.MatchString(name) {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}
