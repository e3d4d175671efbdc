package main

import (
	"context"
	"fmt"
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

func usageError(_ context.Context, cmd *cli.Command, err error, _ bool) error {
	if name, ok := strings.CutPrefix(err.Error(), "flag provided but not defined: -"); ok {
		dashes := strings.Repeat("-", min(len(name), 2))
		err = fmt.Errorf("%s has no flag %s%.200s", cmd.Name, dashes, name)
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
