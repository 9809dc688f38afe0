package main

import (
	"cmp"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the release of occ",
		Args:  arguments(0),
		Run:   func(cmd *cobra.Command, _ []string) { say(cmd.OutOrStdout(), "occ version %s", release()) },
	}
}

// release returns the version that Go has recorded in the program: a tag, or one made from a commit.
func release() string {
	const unknown = "(devel)" // as Go has it
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return unknown
	}
	return cmp.Or(info.Main.Version, unknown)
}
