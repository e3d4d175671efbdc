package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/stubcheck/stubcheck/internal/input"
	"github.com/stubcheck/stubcheck/internal/input/generator"
	"github.com/stubcheck/stubcheck/internal/output/console"
	"github.com/stubcheck/stubcheck/internal/runner"
)

func generatorFlags() []cli.Flag {
	return []cli.Flag{
		textFlag(bridgeGroup, "generator", "judge the bridges of `COMMAND`, which reads a prototype a line and prints a stub for each"),
		durationFlag(bridgeGroup, "timeout", "stop a generator that gives no answer for `TIME`", generator.DefaultPatience),
		textFlag(bridgeGroup, "signature", "give the generator this one `PROTOTYPE`, in place of a sweep"),
	}
}

func sweepGenerator(ctx context.Context, con *console.Console, cmd *cli.Command, in input.Options, planned *runner.PrototypeSweep) error {
	if cmd.IsSet("signature") {
		if err := refuseFlags(cmd, "the one prototype of --signature", "depth", "random", "duration", "shard", "language"); err != nil {
			return err
		}
		planned.Only = cmd.String("signature")
		if strings.ContainsAny(planned.Only, "\r\n") {
			return errors.New("a generator reads a prototype a line, so --signature must be one line")
		}
	}
	rerun := []string{"sweep", "--from", in.From, "--to", in.To, "--generator", cmd.String("generator")}
	for _, name := range []string{"seed", "frames", "timeout"} {
		if cmd.IsSet(name) {
			rerun = append(rerun, "--"+name, fmt.Sprint(cmd.Value(name)))
		}
	}
	if cmd.IsSet("skip") {
		rerun = append(rerun, "--skip", strings.Join(commaList(cmd, "skip"), ","))
	}
	program := &generator.Program{Command: cmd.String("generator"), From: in.From, To: in.To, Patience: cmd.Duration("timeout")}
	return newRunner(con, cmd).SweepGenerator(ctx, planned, program, append(rerun, "--signature"))
}
