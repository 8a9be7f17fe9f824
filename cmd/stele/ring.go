package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/steledb/stele/internal/ring"
	"github.com/steledb/stele/internal/transfer/client"
)

const ringPollPeriod = 250 * time.Millisecond

func ringCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ring", Short: "Show and change the members of a ring", Args: cobra.NoArgs}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	target := clientFlags(cmd.PersistentFlags())
	var asJSON, noWait bool
	status := &cobra.Command{Use: "status", Short: "List the members, and what each holds and has yet to do", Args: cobra.NoArgs}
	status.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	status.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := askRing(cmd.Context(), target, http.MethodGet, "")
		if err != nil {
			return err
		} else if asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(s)
		}
		return printRing(cmd.OutOrStdout(), s)
	}
	leave := &cobra.Command{Use: "leave", Short: "Have the node at --host hand its data to the others and leave", Args: cobra.NoArgs}
	leave.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := askRing(cmd.Context(), target, http.MethodPost, "/leave")
		if err != nil || noWait {
			return err
		}
		return awaitGone(cmd, target, s, func(m ring.Member) bool { return m.Name == s.Node }, s.Node+" has left the ring, and can be stopped.")
	}
	remove := &cobra.Command{Use: "remove MEMBER", Short: "Give up on a member that is lost, and copy its share anew", Args: cobra.ExactArgs(1)}
	remove.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := askRing(cmd.Context(), target, http.MethodDelete, "/members/"+url.PathEscape(args[0]))
		if err != nil || noWait {
			return err
		}
		return awaitGone(cmd, target, s, func(m ring.Member) bool { return m.State == ring.Removed.String() }, args[0]+" has been removed.")
	}
	for _, change := range []*cobra.Command{leave, remove} {
		change.Flags().BoolVar(&noWait, "no-wait", false, "return once the move has begun; it goes on either way")
	}
	cmd.AddCommand(status, leave, remove)
	return cmd
}

func askRing(ctx context.Context, target *client.Server, method, path string) (s ring.Status, _ error) {
	reply, err := target.HTTP(ctx, method, "/api/ring"+path, nil)
	if err != nil {
		return s, err
	}
	defer func() { _ = reply.Body.Close() }()
	err = json.NewDecoder(reply.Body).Decode(&s)
	return s, err
}

func printRing(out io.Writer, s ring.Status) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "MEMBER\tSITE\tSTATE\tREACHABLE\tSHARE\tKEYS\tHINTS\tWORK") // Flush returns the error
	for _, m := range s.Members {
		reachable, keys, hints, work := "down", "-", "-", "-"
		if m.Up {
			reachable = "up"
		}
		if w := m.Work; w != nil {
			if keys, hints = strconv.Itoa(w.Keys), strconv.Itoa(w.Hints); w.Scanning {
				work = "counting its keys"
			} else if w.Filled < 100 {
				work = fmt.Sprintf("fetched %d%%", w.Filled)
			} else if w.Behind {
				work = "catching up"
			}
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%.0f%%\t%s\t%s\t%s\n", m.Name, cmp.Or(m.Site, "-"), m.State, reachable, 100*m.Share, keys, hints, work)
	}
	if s.State == ring.Gone.String() {
		_, _ = fmt.Fprintf(table, "\n%s is no longer a member, and no longer follows the ring.\n", s.Node)
	}
	return table.Flush()
}

// awaitGone reports progress until no member is going.
func awaitGone(cmd *cobra.Command, target *client.Server, s ring.Status, going func(ring.Member) bool, done string) (err error) {
	var last string
	var reported time.Time
	for err == nil && slices.ContainsFunc(s.Members, going) {
		if progress := describeMove(s, going); progress != last && time.Since(reported) >= progressPeriod {
			last, reported = progress, time.Now()
			_, _ = fmt.Fprintln(cmd.ErrOrStderr(), progress) // it is only progress
		}
		time.Sleep(ringPollPeriod)
		s, err = askRing(cmd.Context(), target, http.MethodGet, "")
	}
	if err == nil {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), done)
	}
	return err
}

func describeMove(s ring.Status, going func(ring.Member) bool) string {
	filled := 100
	for _, m := range s.Members {
		switch {
		case !m.Up && !going(m):
			return "waiting for " + m.Name + ", which must come back or be removed"
		case m.Work != nil && m.State == ring.Draining.String() && going(m):
			return fmt.Sprintf("handing off the last %d keys", m.Work.Keys)
		case m.Work != nil:
			filled = min(filled, m.Work.Filled)
		}
	}
	return fmt.Sprintf("copying to the new owners: %d%%", filled)
}
