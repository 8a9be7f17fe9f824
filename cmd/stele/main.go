// Command stele is the Stele database server.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal then ends the process at once
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "stele:", err)
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "stele",
		Short: "A database server for the drivers that you already use",
		Long: "Stele is a database server for the drivers that you already use.\n\n" +
			"Every flag is also an environment variable: --replica-set is STELE_REPLICA_SET.",
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return readEnvironment(cmd.Flags()) },
	}
	root.AddCommand(serveCommand(), demoCommand(), sqlCommand(), migrateCommand(), importCommand(), exportCommand(), userCommand())
	root.AddCommand(backupCommand(), restoreCommand(), checkCommand(), ringCommand(), bucketTypeCommand(), adviseCommand())
	addVersion(root)
	addCompletions(root)
	return root
}

// readEnvironment sets each flag that the command line left out from its variable, if it has one.
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "STELE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(variable); value != "" && !flag.Changed {
			if setErr := flags.Set(flag.Name, value); setErr != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", variable, setErr))
			}
		}
	})
	return err
}
