package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/steledb/stele/internal/server"
)

// addCompletions tells the shell what each command and flag takes. It reads that from their usage,
// so a new one needs nothing here.
func addCompletions(cmd *cobra.Command) {
	cmd.ValidArgsFunction = completeArguments(strings.Fields(cmd.Use)[1:])
	for _, flags := range []*pflag.FlagSet{cmd.Flags(), cmd.PersistentFlags()} {
		flags.VisitAll(func(flag *pflag.Flag) {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, completeFlag(flag)) // it fails only for a flag that has its own
		})
	}
	for _, child := range cmd.Commands() {
		addCompletions(child)
	}
}

var (
	completeFiles   = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	completeFolders = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
)

func completeWords(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

func completeFlag(flag *pflag.Flag) cobra.CompletionFunc {
	if words, ok := flag.Value.(*choice); ok {
		return completeWords(words.allowed...)
	}
	switch placeholder, _ := pflag.UnquoteUsage(flag); {
	case flag.Name == "only":
		return completeProtocols("")
	case flag.Name == "port":
		return completeProtocols("=")
	case flag.Name == "log-level":
		return completeWords("debug", "info", "warn", "error")
	case placeholder == "file":
		return completeFiles
	case placeholder == "folder":
		return completeFolders
	}
	return cobra.NoFileCompletions
}

// completeProtocols completes the last name in a list with commas.
func completeProtocols(suffix string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) (lists []string, _ cobra.ShellCompDirective) {
		before := typed[:strings.LastIndex(typed, ",")+1]
		for _, name := range server.Protocols() {
			if list := before + name + suffix; strings.HasPrefix(list, typed) && !slices.Contains(strings.Split(before, ","), name) {
				lists = append(lists, list)
			}
		}
		return lists, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
}

func completeArguments(usage []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		complete := cobra.NoFileCompletions
		if len(args) < len(usage) {
			switch word := usage[len(args)]; {
			case strings.Contains(word, "FILE"):
				complete = completeFiles
			case word == "DIR":
				complete = completeFolders
			case word == strings.ToLower(word):
				complete = completeWords(strings.Split(word, "|")...)
			}
		}
		return complete(cmd, args, typed)
	}
}
