package main

import (
	"github.com/urfave/cli/v3"

	"github.com/stubcheck/stubcheck/internal/input"
	"github.com/stubcheck/stubcheck/internal/output/console"
)

func checkCommand(con *console.Console) *cli.Command {
	return &cli.Command{
		Name:      "check",
		Usage:     "Check stubs that something else made",
		ArgsUsage: "FILE...",
		Description: `A FILE is a stub file, or an object or assembly source with the labels
verified_entry and patch_offset. "-" is standard input.

Examples:
  stubcheck check stubs.json
  stubcheck check wrapper.o --signature 'static void f(int)'
  stubcheck check --signature 'static void f(int)' --patch-offset 16 \
      --code '89842400d0ffff 55 89e5 83ec08 890c24 90 c9 c3'`,
		Flags:  append(inputFlags(input.Stubs), runnerFlags()...),
		Action: judgeAction(con, input.Stubs),
	}
}
