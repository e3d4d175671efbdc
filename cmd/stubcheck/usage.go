package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/urfave/cli/v3"
)

// setUpParsing gives every command the same manners.
func setUpParsing(cmd *cli.Command) {
	cmd.DisableSliceFlagSeparator = true // signatures and JVM flags have commas
	cmd.OnUsageError = usageError
	cmd.HideHelpCommand = cmd.Commands == nil // or a file could not be called "help" or "h"
	for _, sub := range cmd.Commands {
		setUpParsing(sub)
	}
}

func flagName(name string) string { return strings.Repeat("-", min(len(name), 2)) + name }

func usageError(_ context.Context, cmd *cli.Command, err error, _ bool) error {
	if name, ok := strings.CutPrefix(err.Error(), "flag provided but not defined: -"); ok {
		err = fmt.Errorf("%s has no flag %.200s", cmd.Name, flagName(name))
	}
	// The library's message gives every flag one dash, and names Go's parsers.
	badValue := regexp.MustCompile(`^invalid value (".*?") for flag -([\w-]+): (?:strconv\.\w+: parsing ".*": )?(.*)$`)
	if parts := badValue.FindStringSubmatch(err.Error()); parts != nil {
		err = fmt.Errorf("invalid value %.200s for %s: %s", parts[1], flagName(parts[2]), parts[3])
	}
	return fmt.Errorf("%w; see `%s --help`", err, cmd.FullName())
}

// needSubcommand is the action of a command that only groups others.
func needSubcommand(_ context.Context, cmd *cli.Command) error {
	var names []string
	for _, sub := range cmd.VisibleCommands() {
		names = append(names, sub.Name)
	}
	problem := "a command is missing"
	if cmd.Args().Present() {
		problem = fmt.Sprintf("unknown command %.200q", cmd.Args().First())
	}
	return fmt.Errorf("%s; choose from %s, or see `%s --help`", problem, strings.Join(names, ", "), cmd.FullName())
}

func refuseArguments(cmd *cli.Command) error {
	if cmd.Args().Present() {
		return fmt.Errorf("%s takes no arguments, but got %.200q", cmd.Name, cmd.Args().First())
	}
	return nil
}

// refuseFlags reports the first of some flags that is set.
func refuseFlags(cmd *cli.Command, where string, names ...string) error {
	for _, name := range names {
		if cmd.IsSet(name) {
			return fmt.Errorf("--%s does not apply to %s", name, where)
		}
	}
	return nil
}
