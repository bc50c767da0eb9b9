package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// headingAnnotation holds the heading under which the help lists a flag. The usual flags have none.
const headingAnnotation = "crdshift.dev/heading"

// The headings, in the help's order.
const (
	rareFlags       = "Less often needed:"
	connectionFlags = "Connection flags, as in kubectl:"
)

func init() {
	cobra.AddTemplateFunc("groupedFlagUsages", groupedFlagUsages)
}

func groupFlagsInHelp(root *cobra.Command) {
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), ".LocalFlags.FlagUsages", "groupedFlagUsages .LocalFlags", 1))
}

// addCommands lists some commands under a heading of the help.
func addCommands(root *cobra.Command, heading string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: heading, Title: heading})
	for _, cmd := range commands {
		cmd.GroupID = heading
		root.AddCommand(cmd)
	}
}

func addConnectionFlags(cmd *cobra.Command, flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) { setHeading(flags, flag, connectionFlags) })
	cmd.Flags().AddFlagSet(flags)
}

// usualFlags has the help list these first, and the command's other flags as less often needed.
func usualFlags(cmd *cobra.Command, names ...string) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if headingOf(flag) == "" && !slices.Contains(names, flag.Name) {
			setHeading(cmd.Flags(), flag, rareFlags)
		}
	})
}

func setHeading(flags *pflag.FlagSet, flag *pflag.Flag, heading string) {
	_ = flags.SetAnnotation(flag.Name, headingAnnotation, []string{heading}) // this fails only for a flag that does not exist
}

func headingOf(flag *pflag.Flag) string { return strings.Join(flag.Annotations[headingAnnotation], "") }

func groupedFlagUsages(flags *pflag.FlagSet) string {
	var text strings.Builder
	for _, heading := range []string{"", rareFlags, connectionFlags} {
		var group pflag.FlagSet
		flags.VisitAll(func(flag *pflag.Flag) {
			if headingOf(flag) == heading {
				group.AddFlag(flag)
			}
		})
		if heading != "" && group.HasFlags() {
			text.WriteString("\n" + heading + "\n")
		}
		text.WriteString(group.FlagUsages())
	}
	return text.String()
}
