package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/server"
	"github.com/steledb/stele/internal/transfer/client"
)

// userManager is a running server's users, or a store's.
type userManager interface {
	List(ctx context.Context) ([]auth.User, error)
	AddUser(ctx context.Context, name string, change auth.Change) error
	AlterUser(ctx context.Context, name string, change auth.Change) error
	RemoveUser(ctx context.Context, name string, turnLoginsOff bool) error
}

type storedUsers struct{ auth.Caller }

func (s storedUsers) List(context.Context) ([]auth.User, error) { return s.Users(), nil }

// userPlace is where the users are.
type userPlace struct {
	running    *client.Server
	dir, store string
}

func (p *userPlace) manage(cmd *cobra.Command, do func(context.Context, userManager) error) error {
	ctx := cmd.Context()
	switch {
	case p.running.User != "" && p.dir == os.Getenv("STELE_DATA") && p.store == os.Getenv("STELE_STORE"):
		// A login is for a running server, whose environment this command may share.
	case p.dir != "" && p.store != "":
		return errors.New("--store and --data name two stores: give one")
	case p.dir != "" || p.store != "":
		return server.ManageUsers(ctx, p.dir, p.store, cmd.Name() == "add", func(c auth.Caller) error { return do(ctx, storedUsers{c}) })
	}
	err := do(ctx, client.Users{Server: p.running})
	if client.IsUnreachable(err) {
		err = fmt.Errorf("%w\nIf the server is stopped, name its folder with --data", err)
	}
	return err
}

// change makes a change to a user, and then shows that user unless the change has ended the caller's login.
func (p *userPlace) change(cmd *cobra.Command, name string, change auth.Change) error {
	return p.manage(cmd, func(ctx context.Context, users userManager) error {
		if err := users.AlterUser(ctx, name, change); err != nil {
			return err
		}
		if change.Password != nil {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Changed the password of %s.\n", name)
			return err
		}
		return listUsers(ctx, cmd.OutOrStdout(), users, name)
	})
}

func listUsers(ctx context.Context, out io.Writer, users userManager, only string) error {
	all, err := users.List(ctx)
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, user := range all {
		if only == "" || user.Name == only {
			fmt.Fprintf(&text, "%-16s %s\n", user.Name, describeGrants(user.Grants))
		}
	}
	_, err = io.WriteString(out, text.String())
	return err
}

func describeGrants(grants []auth.Grant) string {
	if len(grants) == 0 {
		return "no grants"
	}
	texts := make([]string, len(grants))
	for i, grant := range grants {
		texts[i] = grant.String()
	}
	return strings.Join(texts, " ")
}

func userCommand() *cobra.Command {
	var place userPlace
	cmd := &cobra.Command{
		Use:   "user",
		Short: "Manage the users that every protocol shares",
		Long: "Manage the users of a running server, or with --data those of a stopped server's folder.\n" +
			"The first user turns logins on, and must be an admin. After that, log in with --user.\n\n" +
			"A grant is read, write or admin on a name: shop.orders, mongo_shop, redis_0, hbase_default.events,\n" +
			"memcached or *. A database stands for all its tables, and each part of a name may end in *.\n\n" +
			"A new password comes from " + newPasswordVariable + ", a prompt or a line of standard input.",
		Example: "  stele user add ada --admin\n  stele user add app --grant write:mongo_shop --user ada\n" +
			"  stele user grant app read shop.orders --user ada",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	flags := cmd.PersistentFlags()
	place.running = clientFlags(flags)
	flags.StringVar(&place.dir, "data", "", "the data `folder` of a stopped server, in place of --host")
	flags.StringVar(&place.store, "store", "", storeUsage+", in place of --host")
	cmd.AddCommand(place.addCommand(), place.removeCommand(), place.grantCommand("grant"), place.grantCommand("revoke"), &cobra.Command{
		Use:   "list",
		Short: "List the users and their grants",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return place.manage(cmd, func(ctx context.Context, users userManager) error {
				return listUsers(ctx, cmd.OutOrStdout(), users, "")
			})
		},
	}, &cobra.Command{
		Use:   "passwd USER",
		Short: "Change a user's password",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			password, err := newPassword(cmd.InOrStdin(), args[0])
			if err != nil {
				return err
			}
			return place.change(cmd, args[0], auth.Change{Password: &password})
		},
	})
	return cmd
}

func (p *userPlace) addCommand() *cobra.Command {
	var admin bool
	var grants []string
	cmd := &cobra.Command{
		Use:   "add USER",
		Short: "Add a user",
		Long:  "Add a user. The password comes from " + newPasswordVariable + ", a prompt or a line of standard input.",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var change auth.Change
			if admin {
				change.Grant = append(change.Grant, auth.ServerAdmin)
			}
			for _, text := range grants {
				grant, err := auth.ParseGrant(text)
				if err != nil {
					return err
				}
				change.Grant = append(change.Grant, grant)
			}
			password, err := newPassword(cmd.InOrStdin(), args[0])
			if err != nil {
				return err
			}
			change.Password = &password
			return p.manage(cmd, func(ctx context.Context, users userManager) error {
				if err := users.AddUser(ctx, args[0], change); err != nil {
					return err
				}
				_, err := fmt.Fprintf(cmd.OutOrStdout(), "Added %s, with %s. Every protocol needs a login.\n", args[0], describeGrants(change.Grant))
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&admin, "admin", false, "let the user do anything, as the first user must")
	cmd.Flags().StringArrayVar(&grants, "grant", nil, "a grant, as `LEVEL:NAME`; it may be repeated")
	return cmd
}

func (p *userPlace) removeCommand() *cobra.Command {
	var turnLoginsOff bool
	cmd := &cobra.Command{
		Use:   "remove USER",
		Short: "Remove a user, whose open connections can then do nothing",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return p.manage(cmd, func(ctx context.Context, users userManager) error {
				if err := users.RemoveUser(ctx, args[0], turnLoginsOff); err != nil {
					return err
				}
				_, err := fmt.Fprintf(cmd.OutOrStdout(), "Removed %s.\n", args[0])
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&turnLoginsOff, "turn-logins-off", false, "remove the last user, after which nobody on loopback needs a password")
	return cmd
}

func (p *userPlace) grantCommand(verb string) *cobra.Command {
	levels, short := "read|write|admin", "Give a user access to some names"
	if verb == "revoke" {
		levels, short = levels+"|all", "Take away a user's grants within some names"
	}
	return &cobra.Command{
		Use:   verb + " USER " + levels + " NAME...",
		Short: short,
		Long:  short + ". Quote a name that has a *, or the shell puts the names of files in its place.",
		Args:  cobra.MinimumNArgs(3),
		RunE: func(cmd *cobra.Command, args []string) error {
			var grants []auth.Grant
			for _, text := range args[2:] {
				name, err := auth.ParseName(text)
				if err != nil {
					return err
				}
				if verb == "revoke" && args[1] == "all" {
					grants = append(grants, auth.EveryLevel(name)...)
					continue
				}
				level, err := auth.ParseLevel(args[1])
				if err != nil {
					return err
				}
				grants = append(grants, auth.Grant{Level: level, On: name})
			}
			if verb == "revoke" {
				return p.change(cmd, args[0], auth.Change{Revoke: grants})
			}
			return p.change(cmd, args[0], auth.Change{Grant: grants})
		},
	}
}
